//go:build accept

package accept

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFullBackingFile(t *testing.T) {
	binary := build(t)
	for name, args := range map[string]string{
		"null":          "--chain null",
		"write-through": "--chain cache",
		"write-back":    "--chain cache --set cache.mode=write-back",
		"mirror":        "--chain mirror",
	} {
		t.Run(name+" full", func(t *testing.T) { fillBackingFile(t, binary, name, args) })
		t.Run(name+" cut short", func(t *testing.T) { cutBackingFile(t, binary, name, args) })
	}
}

func fillBackingFile(t *testing.T, binary, name, args string) {
	const size, piece = 8 << 20, 64 << 10
	data := filterNoise(1, size)
	// Only the disk is on the small file system, which only this process sees.
	dir, own := filterFolder(t), []string{"unshare", "--map-root-user", "--mount"}
	if err := exec.Command(own[0], append(own[1:], "true")...).Run(); err != nil {
		t.Skip("there is no mount namespace to be had:", err)
	}
	// There is room for a whole number of pieces, and for the note that some filters keep beside the disk.
	room := 2 << 20
	if name == "mirror" || name == "write-back" {
		room += os.Getpagesize()
	}
	script := fmt.Sprintf(`mkdir small && mount -t tmpfs -o size=%d tmpfs small && cd small && exec "$@"`, room)
	s := startFilter(t, dir, append(own, "sh", "-c", script, "sh", binary), "--size 8MiB --state .. "+args)
	client, taken := s.dial(), map[int]bool{}
	for at := 0; at < size; at += piece {
		err := client.Write(data[at:][:piece], int64(at))
		if taken[at] = err == nil; err != nil && !strings.Contains(err.Error(), "error 28") {
			t.Fatalf("want ENOSPC: %v", err)
		}
	}
	if err := client.Flush(); err != nil || !taken[0] || taken[size-piece] {
		t.Fatalf("the flush gave %v; of the writes, only the early ones should fit: %v", err, taken)
	}
	for at, found := 0, make([]byte, piece); at < size; at += piece {
		want := make([]byte, piece)
		if taken[at] {
			want = data[at:][:piece]
		}
		if err := client.Read(found, int64(at)); err != nil || !bytes.Equal(found, want) {
			t.Fatalf("the data at %d is wrong (%v)", at, err)
		}
	}
	if name != "write-back" {
		s.interrupt(130)
		return
	}
	s.interrupt(4)
	if _, err := os.Stat(filepath.Join(dir, "disk.owed")); err != nil {
		t.Errorf("the cache could not be written back, and nothing says so: %v", err)
	}
}

func cutBackingFile(t *testing.T, binary, name, args string) {
	const size, piece = 8 << 20, 64 << 10
	data := filterNoise(1, size)
	dir := filterFolder(t)
	s := startFilter(t, dir, []string{binary}, "--size 8MiB "+args)
	client, failed := s.dial(), 0
	if err := errors.Join(client.Write(data, 0), client.Flush(), os.Truncate(filepath.Join(dir, "disk"), 1<<20)); err != nil {
		t.Fatal(err)
	}
	_ = client.Write(data[size-2<<20:], size-2<<20) // which must not make the file long again
	for at, found := 0, make([]byte, piece); at < size; at += piece {
		if client.Read(found, int64(at)) != nil {
			failed++
		} else if !bytes.Equal(found, data[at:][:piece]) {
			t.Fatalf("the data at %d is wrong", at)
		}
	}
	if s.interrupt(4); failed == 0 || !strings.Contains(fmt.Sprint(&s.stderr), "has been cut short") {
		t.Errorf("%d reads failed, and it said:\n%s", failed, &s.stderr)
	}
	if replica, _ := os.ReadFile(filepath.Join(dir, "disk.mirror")); name == "mirror" && !bytes.Equal(replica, data) {
		t.Error("the damage has reached the replica")
	}
}
