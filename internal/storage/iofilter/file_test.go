package iofilter

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestAFileThatIsCutShortNeverReadsAsZeroes(t *testing.T) {
	for _, direct := range []bool{false, offersDirect(t)} {
		source := Source{Path: filepath.Join(t.TempDir(), "disk"), Size: 4 * Block, Direct: direct}
		_, file, err := source.Open(nil)
		must(t, err)
		p := noise(seeded(1), Block)
		must(t, errors.Join(file.Write(p, 2*Block), file.Flush(), os.Truncate(source.Path, Block)))
		for i, err := range []error{file.Write(p, 3*Block), file.Read(p, 2*Block), file.Flush(), file.Close()} {
			if !errors.Is(err, errCutShort) {
				t.Errorf("direct %v: call %d gave %v", direct, i, err)
			}
		}
	}
}

func TestAfterAFailedFlushEverythingFails(t *testing.T) {
	zero, err := os.OpenFile("/dev/zero", os.O_RDWR, 0) // which can be read and written, but not flushed
	must(t, err)
	file, p := NewFile(zero, 0, false), make([]byte, 10)
	defer file.Close()
	if must(t, errors.Join(file.Read(p, 0), file.Write(p, 0))); file.Flush() == nil {
		t.Skip("this system flushes /dev/zero")
	}
	if file.Read(p, 0) == nil || file.Write(p, 0) == nil {
		t.Error("it is still trusted")
	}
}
