package textfile_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tilemark/internal/support/textfile"
)

func TestReadFileStopsAtItsLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	content := strings.Repeat("x", 1024)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := textfile.ReadFile(path, textfile.KiB); err != nil || string(got) != content {
		t.Errorf("at the limit: %d bytes, %v", len(got), err)
	}
	if err := os.Truncate(path, 1<<40); err != nil { // A sparse file takes no room.
		t.Fatal(err)
	}
	for _, name := range []string{path, "/dev/zero"} {
		_, err := textfile.ReadFile(name, textfile.KiB)
		want := "read " + name + ": it is larger than the limit of 1 KiB"
		if !errors.Is(err, textfile.ErrTooLarge) || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := textfile.ReadFile(path+".missing", textfile.KiB); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: %v", err)
	}
}

func TestCheckFileRefusesWhatMayBeOverItsLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte("12345"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(textfile.CheckFile(path, 5), textfile.CheckFile(path+".missing", 5)); err != nil {
		t.Error(err)
	}
	if err := textfile.CheckFile(path, 4); !errors.Is(err, textfile.ErrTooLarge) {
		t.Errorf("over the limit: %v", err)
	}
	if err := textfile.CheckFile("/dev/zero", 4); err == nil || !strings.Contains(err.Error(), "name a regular file") {
		t.Errorf("a device: %v", err)
	}
}

func TestReadAllReadsOneBytePastItsLimit(t *testing.T) {
	stream := strings.NewReader("0123456789")
	if _, err := textfile.ReadAll(stream, 4); !errors.Is(err, textfile.ErrTooLarge) || stream.Len() != 5 {
		t.Errorf("%v, with %d bytes left", err, stream.Len())
	}
	if got, err := textfile.ReadAll(stream, 5); err != nil || string(got) != "56789" {
		t.Errorf("at the limit: %q, %v", got, err)
	}
}
