package runfolder

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"path/filepath"

	"tilemark/internal/record"
	"tilemark/internal/support/textfile"
)

// Seconds streams a step's records in the order in which they were stored,
// which interleaves drivers and instances and is not strictly that of At.
// A last line that was cut short is left out. Damage elsewhere, or a missing
// file, ends the sequence with an *InputError.
func (r Run) Seconds(step int) iter.Seq2[record.Second, error] {
	return linesOf[record.Second](r, step, secondsFile)
}

// Counters streams a step's counters, as Seconds does its records.
func (r Run) Counters(step int) iter.Seq2[record.Counters, error] {
	return linesOf[record.Counters](r, step, countersFile)
}

// line is a type of which a step has a file, with one value on each line.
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
		return inputErrorf(name, "a summary without its folder has no records")
	}
	path := filepath.Join(stepDir(r.Dir, step), name)
	f, err := openFile(path, streamLimit)
	if err != nil {
		return asInputError(err)
	}
	defer f.Close()
	lines, number := scanLines(f, lineLimit), 0
	for lines.Scan() {
		number++
		line := lines.Bytes()
		last := !bytes.HasSuffix(line, []byte("\n"))
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		var value Line
		switch err := json.Unmarshal(line, &value); {
		case err != nil && !last:
			return inputErrorf(path, "line %d is damaged: %v", number, err)
		case err == nil && !yield(value):
			return nil
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return inputErrorf(path, "line %d is longer than the limit of %v", number+1, lineLimit)
	}
	return asInputError(lines.Err())
}

// scanLines reads lines of up to a limit, each with its newline if it has one.
func scanLines(r io.Reader, limit textfile.Limit) *bufio.Scanner {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 1<<16), int(limit))
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		length, _, err := bufio.ScanLines(data, atEOF)
		if length == 0 {
			return 0, nil, err
		}
		return length, data[:length], err
	})
	return lines
}
