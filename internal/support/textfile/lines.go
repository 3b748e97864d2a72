package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"
)

// longestLine is the most that Lines holds at once.
const longestLine = 32 * MiB

// Lines reads a file that is too large for Decode a line at a time. It passes over empty lines.
type Lines struct {
	encoding Encoding
	scanner  *bufio.Scanner
	line     []byte
	number   int
	// searched keeps a long line from being searched again each time that more of it comes.
	searched int
	err      error
}

// Lines returns a reader of the lines of r, which may end in any way.
func (e Encoding) Lines(r io.Reader) *Lines {
	l := &Lines{encoding: e, scanner: bufio.NewScanner(e.reader(r))}
	l.scanner.Buffer(make([]byte, 64*KiB), int(longestLine))
	l.scanner.Split(l.split)
	return l
}

func (l *Lines) split(data []byte, atEnd bool) (advance int, line []byte, _ error) {
	end := len(data)
	if i := bytes.IndexAny(data[l.searched:], "\r\n"); i >= 0 {
		end = l.searched + i
	}
	// A CR that comes last may yet be followed by an LF.
	incomplete := end == len(data) || string(data[end:]) == "\r"
	if len(data) == 0 || incomplete && !atEnd {
		l.searched = end
		return 0, nil, nil
	}
	l.searched = 0
	if bytes.HasPrefix(data[end:], []byte("\r\n")) {
		return end + 2, data[:end], nil
	}
	return min(end+1, len(data)), data[:end], nil
}

// Scan moves to the next line. It returns false at the end, or on an error.
func (l *Lines) Scan() bool {
	for l.err == nil && l.scanner.Scan() {
		l.number++
		l.line = bytes.TrimLeft(l.scanner.Bytes(), "\ufeff\x1a") // Joined files have these marks between them.
		switch {
		case bytes.IndexByte(l.line, 0) >= 0:
			l.err = l.encoding.binary(l.number)
		case !utf8.Valid(l.line), l.encoding.charset != nil && bytes.ContainsRune(l.line, utf8.RuneError):
			l.err = l.encoding.invalid(l.number)
		case len(l.line) > 0:
			return true
		}
	}
	return false
}

// Bytes returns the line without its end, even one that Scan refused. The next Scan overwrites it.
func (l *Lines) Bytes() []byte { return l.line }

// Err returns what stopped Scan before the end.
func (l *Lines) Err() error {
	switch err := l.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d is longer than the limit of %v", l.number+1, longestLine)
	case err != nil:
		return err
	}
	return l.err
}
