// Package textfile reads users' files: up to a limit, as text, as lines and as tables.
package textfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Encoding is that of a file without a byte-order mark. The zero Encoding is UTF-8.
type Encoding struct {
	// option is the key or flag that names the encoding, for messages. It is empty if there is none.
	option string
	// name is empty, and charset nil, for UTF-8.
	name    string
	charset encoding.Encoding
}

// LookupEncoding returns the encoding that a key or flag names, by the names of the WHATWG Encoding Standard.
// An empty name means UTF-8.
func LookupEncoding(option, name string) (Encoding, error) {
	charset, err := htmlindex.Get(cmp.Or(name, "utf-8"))
	switch {
	case err != nil:
		return Encoding{}, fmt.Errorf("%s names no known encoding; use a name such as %s", option, examples)
	case charset == unicode.UTF8:
		return Encoding{option: option}, nil
	}
	return Encoding{option: option, name: name, charset: charset}, nil
}

const examples = "windows-1252, windows-1251, shift_jis, gbk or utf-16le"

// ErrBinary is in the error for a file with a NUL character, which no text has.
var ErrBinary = errors.New("this is not a text file")

// reader converts to UTF-8. A byte-order mark wins over the encoding, and is dropped. UTF-8 passes unchanged even
// where it is invalid, and what is invalid in another encoding becomes U+FFFD.
func (e Encoding) reader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(cmp.Or(e.charset, encoding.Nop).NewDecoder()))
}

// Decode reads UTF-8, or UTF-16 with its byte-order mark. It is [Encoding.Decode] where no option names an encoding.
func Decode(data []byte) (string, error) { return Encoding{}.Decode(data) }

// Decode returns a file's text in UTF-8, with "\n" ending its lines and no byte-order mark.
// Its errors give the line and the remedy, and read well after a file's name.
func (e Encoding) Decode(data []byte) (string, error) {
	var decoded strings.Builder
	decoded.Grow(len(data))
	if _, err := io.Copy(&decoded, e.reader(bytes.NewReader(data))); err != nil {
		return "", err
	}
	text := strings.TrimLeft(decoded.String(), "\ufeff")
	text = strings.TrimSuffix(text, "\x1a") // Windows' copy appends this end-of-file mark.
	for _, lineEnd := range []string{"\r\r\n", "\r\n", "\r"} {
		text = strings.ReplaceAll(text, lineEnd, "\n")
	}
	lineAt := func(offset int) int { return 1 + strings.Count(text[:offset], "\n") }
	if at := strings.IndexByte(text, 0); at >= 0 {
		return "", e.binary(lineAt(at))
	}
	// In a file that is valid UTF-8, U+FFFD is a character like any other.
	if e.charset != nil || !utf8.Valid(data) {
		if at := strings.IndexRune(text, utf8.RuneError); at >= 0 {
			return "", e.invalid(lineAt(at))
		}
	}
	return text, nil
}

// DecodePEM returns a file of certificates or keys without the byte-order mark or UTF-16 that an editor may have given
// it. PEM blocks are ASCII, so a file whose comments are not valid text is returned as it is.
func DecodePEM(data []byte) []byte {
	if text, err := Decode(data); err == nil {
		return []byte(text)
	}
	return data
}

func (e Encoding) binary(line int) error {
	return fmt.Errorf("%w, since line %d has a NUL character; if it is no archive or workbook, %s",
		ErrBinary, line, e.remedy())
}

func (e Encoding) invalid(line int) error {
	return fmt.Errorf("line %d is not valid %s; %s", line, cmp.Or(e.name, "UTF-8 or UTF-16"), e.remedy())
}

func (e Encoding) remedy() string {
	if e.option == "" {
		return "save the file as UTF-8"
	}
	return fmt.Sprintf("save the file as UTF-8, or set %s to its encoding, such as %s", e.option, examples)
}
