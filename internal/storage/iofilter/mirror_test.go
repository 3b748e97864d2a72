package iofilter

import (
	"bytes"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/storage/iofilter/nbd"
)

// eventually polls for what happens behind real sockets and files.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for tick, limit := time.Tick(5*time.Millisecond), time.After(time.Minute); !done(); {
		select {
		case <-tick:
		case <-limit:
			t.Fatalf("still waiting until %s", what)
		}
	}
}

// socketAddress is short enough for a socket, which a test's own folder may not be.
func socketAddress(t *testing.T) nbd.Address {
	folder, err := os.MkdirTemp("", "nbd") //nolint:usetesting // see above
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(folder) })
	return nbd.Address{Network: "unix", Address: filepath.Join(folder, "s"), Export: "replica"}
}

func export(t *testing.T, at nbd.Address, device *memory) *nbd.Server {
	listener, err := net.Listen(at.Network, at.Address)
	must(t, err)
	server := &nbd.Server{Log: quiet}
	server.Add(at.Export, int64(len(device.data)), device)
	server.Listen(listener)
	t.Cleanup(server.Close)
	return server
}

func TestAMirrorCatchesUpAfterAnOutageOfItsExport(t *testing.T) {
	const size = 4*regionSize + 10
	at, second, plain := socketAddress(t), newMemory(make([]byte, size), &fuse{}), make([]byte, size)
	server, source := export(t, at, second), Source{Path: filepath.Join(t.TempDir(), "disk"), Size: size}
	s, err := serve(source, Chain{{"mirror", &Mirror{To: at.String(), DestroyData: []string{at.String()}}}})
	must(t, err)
	put := func(offset int) {
		t.Helper()
		copy(plain[offset:], noise(seeded(offset), 5000))
		must(t, s.Write(plain[offset:min(size, offset+5000)], int64(offset)))
	}
	expectCaughtUp := func(outages int64) {
		t.Helper()
		eventually(t, "it has caught up", func() bool { return s.disk.Counts.Tally().Behind == 0 })
		if must(t, s.Flush()); !bytes.Equal(second.content(), plain) || s.disk.Counts.Tally().Outages != outages {
			t.Fatalf("the replica differs, or the outages are not %d: %v", outages, s.disk.Counts.Tally())
		}
	}
	expectCaughtUp(0)
	if put(10); !bytes.Equal(second.content(), plain) {
		t.Fatal("a write returned before the replica had it")
	}

	server.Close()
	copy(second.data, second.durable) // it loses the write that was not flushed
	second.pending = nil
	put(3*regionSize - 10)
	put(size - 5)
	if behind := s.disk.Counts.Tally().Behind; behind != 3*regionSize+10 {
		t.Errorf("it is %v behind", behind)
	}
	server = export(t, at, second)
	expectCaughtUp(1)

	// A replica that the disk knows needs no permission, and may be away at the start.
	server.Close()
	must(t, s.Close())
	s, err = serve(source, Chain{{"mirror", &Mirror{To: at.String()}}})
	must(t, err)
	put(regionSize)
	export(t, at, second)
	expectCaughtUp(0)
	must(t, s.Close())
}

func TestOverlappingWritesEndAlikeOnBothSides(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, backing, second := testDisk(10), newMemory(make([]byte, 10), &fuse{}), newMemory(make([]byte, 10), &fuse{})
		disk.New = true
		m := newMirror(disk, replica{open: slowWithOnes{second}, blank: true}, backing)
		var both sync.WaitGroup
		for _, value := range []byte{1, 2} {
			both.Go(func() { _ = m.Write([]byte{value, value}, int64(value)) })
			synctest.Wait()
		}
		if both.Wait(); !bytes.Equal(backing.content(), second.content()) || second.content()[3] != 2 {
			t.Errorf("the disk has %v, and the replica %v", backing.content(), second.content())
		}
		must(t, m.Close())
	})
}

type slowWithOnes struct{ Filter }

func (s slowWithOnes) Write(p []byte, offset int64) error {
	if p[0] == 1 {
		time.Sleep(time.Second)
	}
	return s.Filter.Write(p, offset)
}
