package result

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"os"
	"path/filepath"

	"tilemark/internal/record"
)

// Seconds streams a step's records in the order in which they were stored,
// which interleaves drivers and instances and is not strictly that of At.
// A last line that was cut short is left out. Damage elsewhere, or a missing
// file, ends the sequence with an *InputError.
func (r Run) Seconds(step int) iter.Seq2[record.Second, error] {
	return func(yield func(record.Second, error) bool) {
		if err := r.readSeconds(step, func(s record.Second) bool { return yield(s, nil) }); err != nil {
			yield(record.Second{}, err)
		}
	}
}

func (r Run) readSeconds(step int, yield func(record.Second) bool) error {
	if r.Dir == "" {
		return unfit(secondsFile, "a summary without its folder has no records")
	}
	path := filepath.Join(stepDir(r.Dir, step), secondsFile)
	f, err := os.Open(path)
	if err != nil {
		return blame(err)
	}
	defer f.Close()
	lines := bufio.NewReaderSize(f, 1<<16)
	for number, last := 1, false; !last; number++ {
		line, err := lines.ReadBytes('\n')
		if last = errors.Is(err, io.EOF); err != nil && !last {
			return blame(err)
		}
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		switch second, err := decodeSecond(line); {
		case err != nil && !last:
			return unfit(path, "line %d is damaged: %v", number, err)
		case err == nil && !yield(second):
			return nil
		}
	}
	return nil
}

func decodeSecond(line []byte) (second record.Second, err error) {
	err = json.Unmarshal(line, &second)
	return second, err
}
