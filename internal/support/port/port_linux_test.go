package port_test

import (
	"errors"
	"net"
	"runtime"
	"strconv"
	"syscall"
	"testing"

	"tilemark/internal/support/port"
)

// The kernel gives a socket that asks for any port only one that this could bind.
func bindExclusively(t *testing.T, number string) error {
	t.Helper()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(socket)
	n, _ := strconv.Atoi(number)
	return syscall.Bind(socket, &syscall.SockaddrInet4{Port: n, Addr: [4]byte{127, 0, 0, 1}})
}

func TestAPortStaysTakenUntilItsServerListens(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", ":0"} {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		host, number, err := port.HandOver(listener)
		if err != nil {
			t.Fatal(err)
		}
		runtime.GC()
		if err := bindExclusively(t, number); !errors.Is(err, syscall.EADDRINUSE) {
			t.Errorf("%s: anyone could have had the port: %v", address, err)
		}
		if conn, err := net.Dial("tcp", "127.0.0.1:"+number); err == nil {
			conn.Close()
			t.Errorf("%s: the port seems ready without its server", address)
		}
		server, err := net.Listen("tcp", net.JoinHostPort(host, number))
		if err != nil {
			t.Fatalf("%s: the server cannot have it: %v", address, err)
		}
		server.Close()
	}
}
