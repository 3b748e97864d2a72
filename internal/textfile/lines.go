package textfile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"

	"golang.org/x/text/encoding/unicode"
)

// LongestLine is the most that Lines holds at once.
const LongestLine = 32 << 20

// Lines scans a file too large for Decode, in UTF-8 or UTF-16 with any line ends. It passes over empty lines.
func Lines(r io.Reader) *bufio.Scanner {
	buffered := bufio.NewReaderSize(r, 64<<10)
	head, _ := buffered.Peek(4096) // a failure comes again when scanning
	r = buffered
	switch utf16Order(head) {
	case binary.LittleEndian:
		r = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Reader(r)
	case binary.BigEndian:
		r = unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder().Reader(r)
	}
	scanner := bufio.NewScanner(r)
	scanner.Buffer(nil, LongestLine)
	// searched keeps a long line from being searched again each time that more of it comes.
	searched := 0
	scanner.Split(func(data []byte, atEnd bool) (int, []byte, error) {
		start := len(data) - len(bytes.TrimLeft(data, "\r\n\ufeff\x1a"))
		searched = max(searched, start)
		end := len(data)
		for _, mark := range []byte("\n\r") {
			if i := bytes.IndexByte(data[searched:end], mark); i >= 0 {
				end = searched + i
			}
		}
		if end == start {
			searched = 0
			return start, nil, nil
		}
		if searched = end; end == len(data) && !atEnd {
			return 0, nil, nil
		}
		searched = 0
		return end, data[start:end], nil
	})
	return scanner
}
