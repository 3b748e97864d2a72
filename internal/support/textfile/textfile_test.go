package textfile_test

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"tilemark/internal/support/textfile"
)

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

const unix, windows = "name: café 😀\nseed: 1\n", "name: café 😀\r\nseed: 1\r\n"

var savedFiles = map[string]struct{ encoding, data, want, err string }{
	"empty":                {},
	"UTF-8":                {data: unix, want: unix},
	"UTF-8 by name":        {encoding: "UTF8", data: "a\ufffd", want: "a\ufffd"},
	"UTF-8 with a mark":    {data: "\ufeff" + windows, want: unix},
	"CR alone":             {data: "a\rb\r", want: "a\nb\n"},
	"CRLF twice over":      {data: "a\r\r\nb", want: "a\nb"},
	"end-of-file mark":     {data: windows + "\x1a", want: unix},
	"UTF-16LE with a mark": {data: inUTF16("\ufeff"+windows, binary.LittleEndian), want: unix},
	"UTF-16BE with a mark": {data: inUTF16("\ufeff"+windows, binary.BigEndian), want: unix},
	"UTF-16LE by name":     {encoding: "utf-16le", data: inUTF16(windows, binary.LittleEndian), want: unix},
	"a mark wins":          {encoding: "windows-1251", data: "\ufeff" + unix, want: unix},
	"Windows-1252":         {encoding: "cp1252", data: "caf\xe9 \x80", want: "café €"},
	"Cyrillic":             {encoding: "Windows-1251", data: "\xcc\xe8\xf0", want: "Мир"},
	"Japanese":             {encoding: "shift_jis", data: "\x93\xfa\x96\x7b", want: "日本"},

	"unnamed Cyrillic": {
		data: "a\r\n\r\n\xcc\xe8\xf0",
		err:  "line 3 is not valid UTF-8 or UTF-16; save the file as UTF-8, or set --encoding to its encoding",
	},
	"the wrong name":        {encoding: "shift_jis", data: "a\n\x93\n", err: "line 2 is not valid shift_jis"},
	"bad UTF-8 with a mark": {data: "\ufeffa\n\xe9", err: "line 2 is not valid"},
	"UTF-16 without a mark": {data: inUTF16("name", binary.LittleEndian), err: "or utf-16le"},
	"binary":                {data: "PK\x03\x04\x00\x00\x08\x00", err: "not a text file, since line 1"},
	"UTF-32":                {data: "\xff\xfe\x00\x00a\x00\x00\x00", err: "not a text file"},
}

func TestDecodeAndLinesAgreeOnSavedFiles(t *testing.T) {
	for name, file := range savedFiles {
		t.Run(name, func(t *testing.T) {
			encoding, err := textfile.LookupEncoding("--encoding", file.encoding)
			if err != nil {
				t.Fatal(err)
			}
			asWanted := func(err error) bool {
				if file.err == "" {
					return err == nil
				}
				return err != nil && strings.Contains(err.Error(), file.err)
			}
			if got, err := encoding.Decode([]byte(file.data)); got != file.want || !asWanted(err) {
				t.Errorf("Decode gave %q, %v; want %q, %s", got, err, file.want, file.err)
			}
			var got []string
			lines := encoding.Lines(iotest.OneByteReader(strings.NewReader(file.data)))
			for lines.Scan() {
				got = append(got, string(lines.Bytes()))
			}
			want := strings.FieldsFunc(file.want, func(r rune) bool { return r == '\n' })
			if !asWanted(lines.Err()) || file.err == "" && !slices.Equal(got, want) {
				t.Errorf("Lines gave %q, %v; want %q, %s", got, lines.Err(), want, file.err)
			}
		})
	}
}

func TestUTF16ThatIsCutWithinACharacterIsRefused(t *testing.T) {
	const want = "line 2 is not valid UTF-8 or UTF-16; save the file as UTF-8"
	if _, err := textfile.Decode([]byte("\xff\xfea\x00\n\x00b")); err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

func TestAnUnknownEncodingIsRefused(t *testing.T) {
	_, err := textfile.LookupEncoding("--encoding", "ansi")
	if err == nil || !strings.HasPrefix(err.Error(), "--encoding names no known encoding") {
		t.Errorf("got %v", err)
	}
}
