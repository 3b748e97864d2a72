package libvirt

import (
	"net"
	"sync/atomic"
	"testing"
)

func TestAHostThatFailedIsAskedAgain(t *testing.T) {
	daemon, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer daemon.Close()
	var connections atomic.Int32
	go func() {
		for conn, err := daemon.Accept(); err == nil; conn, err = daemon.Accept() {
			connections.Add(1)
			_, _ = conn.Read(make([]byte, 1024)) // it hangs up on the first call, as one that is restarting may
			conn.Close()
		}
	}()
	c := &cluster{hosts: []*host{{uri: "qemu+tcp://" + daemon.Addr().String() + "/system"}}}
	for want := range int32(2) {
		if _, err := c.Describe(t.Context()); err == nil || connections.Load() != want+1 {
			t.Fatalf("question %d made %d connections in all, and gave %v", want+1, connections.Load(), err)
		}
	}
}
