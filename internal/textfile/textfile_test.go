package textfile_test

import (
	"encoding/binary"
	"errors"
	"testing"
	"unicode/utf16"

	"tilemark/internal/textfile"
)

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestDecode(t *testing.T) {
	const want, windows = "name: café 😀\nseed: 1\n", "name: café 😀\r\nseed: 1\r\n"
	for name, test := range map[string]struct {
		data, want string
		err        error
	}{
		"empty":              {},
		"UTF-8":              {data: want, want: want},
		"UTF-8 with a mark":  {data: "\ufeff" + windows, want: want},
		"CR alone":           {data: "a\rb\r", want: "a\nb\n"},
		"CRLF twice over":    {data: "a\r\r\nb", want: "a\nb"},
		"end-of-file mark":   {data: windows + "\x1a", want: want},
		"UTF-16LE with mark": {data: inUTF16("\ufeff"+windows, binary.LittleEndian), want: want},
		"UTF-16BE with mark": {data: inUTF16("\ufeff"+windows, binary.BigEndian), want: want},
		"UTF-16LE":           {data: inUTF16(windows, binary.LittleEndian), want: want},
		"UTF-16BE":           {data: inUTF16(windows, binary.BigEndian), want: want},
		"Windows-1252":       {data: "caf\xe9 \x80", want: "café €"},
		"cut short":          {data: "\xff\xfea\x00b", err: textfile.ErrTruncated},
		"binary":             {data: "PK\x03\x04\x00\x00\x08\x00", err: textfile.ErrBinary},
		"UTF-32":             {data: "\xff\xfe\x00\x00a\x00\x00\x00", err: textfile.ErrBinary},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := textfile.Decode([]byte(test.data))
			if got != test.want || !errors.Is(err, test.err) {
				t.Errorf("got %q, %v; want %q, %v", got, err, test.want, test.err)
			}
		})
	}
}
