package agent

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"os"
	"sync"

	"tilemark/internal/record"
)

// ledger keeps one instance's acknowledged writes on disk, so that a long step takes no more memory than a short one.
type ledger struct {
	mu     sync.Mutex
	file   *os.File
	buffer *bufio.Writer
}

// newLedger opens a file without a name, which is gone once it is closed.
func newLedger(dir string) (*ledger, error) {
	file, err := os.CreateTemp(dir, "writes")
	if err != nil {
		return nil, err
	}
	return &ledger{file: file, buffer: bufio.NewWriter(file)}, os.Remove(file.Name())
}

func (l *ledger) add(w record.Write) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = json.NewEncoder(l.buffer).Encode(w) // the buffer keeps an error, and contents returns it
}

func (l *ledger) contents() (*io.SectionReader, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.buffer.Flush(); err != nil {
		return nil, err
	}
	size, err := l.file.Seek(0, io.SeekCurrent)
	return io.NewSectionReader(l.file, 0, size), err
}

func (l *ledger) close() { l.file.Close() }

// readWrites decodes what ledgers hold.
func readWrites(r io.Reader) iter.Seq2[record.Write, error] {
	return func(yield func(record.Write, error) bool) {
		decoder := json.NewDecoder(r)
		for {
			var w record.Write
			err := decoder.Decode(&w)
			if errors.Is(err, io.EOF) || !yield(w, err) || err != nil {
				return
			}
		}
	}
}
