package driver_test

import (
	"errors"
	"net"
	"os"
	"testing"
	"time"

	"tilemark/internal/driver"
)

func TestAStalledWriteEndsAtItsDeadline(t *testing.T) {
	deaf, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer deaf.Close()
	conn, err := driver.Dialer(0)(t.Context(), deaf.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	giveUp := time.AfterFunc(time.Minute, func() { conn.Close() })
	defer giveUp.Stop()
	err = driver.SetStallDeadline(conn, time.Now().Add(50*time.Millisecond))
	for filler := make([]byte, 1<<20); err == nil; {
		_, err = conn.Write(filler)
	}
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
