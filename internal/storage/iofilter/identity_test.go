package iofilter

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

// transcript is a log that a test can search.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *transcript) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *transcript) has(words string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Contains(l.text.String(), words)
}

// session is a chain on a real file, with its log.
type session struct {
	Filter
	t      *testing.T
	counts *Counts
	log    *transcript
}

func start(t *testing.T, source Source, chain Chain) session {
	t.Helper()
	s := session{t: t, counts: &Counts{}, log: &transcript{}}
	disk, file, err := source.Open(chain)
	must(t, err)
	disk.Log, disk.Counts = slog.New(slog.NewTextHandler(s.log, nil)), s.counts
	s.Filter, err = chain.Attach(disk, file)
	must(t, err)
	return s
}

func block(letter byte) []byte { return bytes.Repeat([]byte{letter}, Block) }

// put writes a block of one letter, and flushes it.
func (s session) put(letter byte, offset int64) session {
	s.t.Helper()
	must(s.t, errors.Join(s.Write(block(letter), offset), s.Flush()))
	return s
}

func (s session) expect(letter byte, offset int64) session {
	s.t.Helper()
	found := make([]byte, Block)
	must(s.t, s.Read(found, offset))
	if !bytes.Equal(found, block(letter)) {
		s.t.Errorf("the block at %d starts with %q, and not %q", offset, found[0], letter)
	}
	return s
}

func (s session) expectLog(words string) session {
	s.t.Helper()
	if !s.log.has(words) {
		s.t.Errorf("the log does not say %q:\n%s", words, &s.log.text)
	}
	return s
}

func (s session) catchUp() session {
	s.t.Helper()
	eventually(s.t, "the replica has caught up", func() bool { return s.counts.Tally().Behind == 0 })
	return s
}

func (s session) stop() {
	s.t.Helper()
	must(s.t, s.catchUp().Close())
}

// kill closes the chain's files as kill -9 would, with nothing more written to them.
func (s session) kill() { killLink(s.t, s.catchUp().Filter) }

func killLink(t *testing.T, link Filter) {
	switch link := link.(type) {
	case *cache:
		killLink(t, link.store.file)
		killLink(t, link.next)
	case *mirror:
		close(link.stop)
		link.following.Wait()
		killLink(t, link.replica)
		killLink(t, link.Filter)
	case *pair:
		killLink(t, link.saved.file)
		killLink(t, link.Filter)
	case *tracker:
		killLink(t, link.Filter)
	case *admitted:
		killLink(t, link.Filter)
	case *File:
		must(t, link.file.Close())
	default:
		t.Fatalf("a %T cannot be killed", link)
	}
}

// shell does what a user would to the files.
func shell(t *testing.T, script string) {
	t.Helper()
	if said, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", script, err, said)
	}
}

// unlabel leaves a disk as it would be on a file system without extended attributes.
func unlabel(path string) {
	for _, kind := range []noteKind{owedNote, mirroredNote} {
		_ = unix.Removexattr(path, kind.labelName()) // it may have none
	}
}

func needLabels(t *testing.T) {
	if unix.Setxattr(".", "user.test", []byte("1"), 0) != nil {
		t.Skip("this file system has no extended attributes")
	}
}

// overwrite writes a block as another program would.
func overwrite(t *testing.T, path string, letter byte, offset int64) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	_, err = file.WriteAt(block(letter), offset)
	must(t, errors.Join(err, file.Close()))
}

func expectInFile(t *testing.T, path string, letter byte, offset int) {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	if len(content) < offset || !bytes.HasPrefix(content[offset:], block(letter)) {
		t.Errorf("%s lacks the block of %q at %d", path, letter, offset)
	}
}

// keptAside returns the one file of displaced blocks.
func keptAside(t *testing.T) string {
	t.Helper()
	files, _ := filepath.Glob("*.displaced-*")
	if len(files) != 1 {
		t.Fatalf("the files of displaced blocks are %v", files)
	}
	return files[0]
}

func expectNothingAside(t *testing.T) {
	t.Helper()
	if files, _ := filepath.Glob("*.displaced-*"); len(files) > 0 {
		t.Errorf("nothing was in doubt, and yet there is %v", files)
	}
}

// loopDevice returns a blank block device.
func loopDevice(t *testing.T, size int) string {
	image := filepath.Join(t.TempDir(), "image")
	must(t, os.WriteFile(image, make([]byte, size), 0o600))
	output, err := exec.Command("losetup", "--find", "--show", image).Output()
	if err != nil {
		t.Skip("there is no loop device to be had:", err)
	}
	loop := strings.TrimSpace(string(output))
	t.Cleanup(func() { must(t, exec.Command("losetup", "--detach", loop).Run()) })
	return loop
}
