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
	return linesOf[record.Second](r, step, secondsFile)
}

// Counters is Seconds for those.
func (r Run) Counters(step int) iter.Seq2[record.Counters, error] {
	return linesOf[record.Counters](r, step, countersFile)
}

// line is what a step has a file of.
type line interface {
	record.Second | record.Counters
}

func linesOf[Line line](r Run, step int, name string) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		if err := readLines(r, step, name, func(l Line) bool { return yield(l, nil) }); err != nil {
			var none Line
			yield(none, err)
		}
	}
}

func readLines[Line line](r Run, step int, name string, yield func(Line) bool) error {
	if r.Dir == "" {
		return unfit(name, "a summary without its folder has no records")
	}
	path := filepath.Join(stepDir(r.Dir, step), name)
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
		var value Line
		switch err := json.Unmarshal(line, &value); {
		case err != nil && !last:
			return unfit(path, "line %d is damaged: %v", number, err)
		case err == nil && !yield(value):
			return nil
		}
	}
	return nil
}
