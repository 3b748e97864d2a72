// Package telemetry reads what a Linux kernel counts, and what it says of its machine.
package telemetry

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Descriptors is the most that all of a process's samplers keep open.
const Descriptors = 64

// held counts the descriptors that all samplers have open.
var held atomic.Int64

// files reads the kernel's small files again and again.
// Opening one costs more than reading it, so the first few stay open.
type files struct {
	root   string
	open   map[string]int
	buffer []byte
}

func newFiles(root string) *files {
	return &files{root: root, open: map[string]int{}, buffer: make([]byte, 4096)}
}

// read returns nil for a file that cannot be read. The text lasts until the next call.
func (f *files) read(path string) []byte {
	fd, kept := f.open[path]
	if !kept {
		var err error
		if fd, err = unix.Open(filepath.Join(f.root, path), unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
			return nil
		}
		f.open[path] = fd
		if held.Add(1) > Descriptors {
			defer f.forget(path)
		}
	}
	n, err := pread(fd, f.buffer)
	if err != nil || n == 0 {
		f.forget(path)
		return nil
	}
	return f.buffer[:n]
}

// readOnce is read for a file that is not worth keeping open.
func (f *files) readOnce(path string) []byte {
	defer f.forget(path)
	return f.read(path)
}

// names lists a folder. That of a process which has just ended has none.
func (f *files) names(dir string) []string {
	folder, err := os.Open(filepath.Join(f.root, dir))
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(0)
	return names
}

func (f *files) forget(path string) {
	if fd, kept := f.open[path]; kept {
		_ = unix.Close(fd) // it was only read
		delete(f.open, path)
		held.Add(-1)
	}
}

func (f *files) close() {
	for path := range f.open {
		f.forget(path)
	}
}

// list returns the paths that match a pattern.
func (f *files) list(pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(f.root, pattern)) // no pattern of ours is malformed
	for i := range paths {
		paths[i], _ = filepath.Rel(f.root, paths[i])
	}
	return paths
}

// field returns a text's nth number, counting words from 0.
func field(text []byte, n int) (float64, bool) {
	for word := range bytes.FieldsSeq(text) {
		n--
		if n < 0 {
			value, err := strconv.ParseFloat(string(word), 64)
			return value, err == nil
		}
	}
	return 0, false
}

// keyed returns the number after the first place at which a key starts a line or a word.
func keyed(text []byte, key string) (float64, bool) {
	for from := 0; ; {
		i := bytes.Index(text[from:], []byte(key))
		if i < 0 {
			return 0, false
		}
		from += i + len(key)
		if from == len(key) || text[from-len(key)-1] <= ' ' {
			return field(text[from:], 0)
		}
	}
}
