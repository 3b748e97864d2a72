// Package textfile reads text as editors, spreadsheets and shells save it.
package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// The reasons that Decode gives. Each reads well after a file's name.
var (
	ErrBinary    = errors.New("this is not a text file; save it as plain text in UTF-8")
	ErrTruncated = errors.New("this UTF-16 file ends in the middle of a character; it may have been cut short")
)

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// Decode returns a file's text in UTF-8, with "\n" ending its lines and no
// byte-order mark. It reads UTF-8, and UTF-16 in either byte order with or
// without a mark. Bytes that are neither are taken as Windows-1252.
func Decode(data []byte) (string, error) {
	var text string
	if order := utf16Order(data); order == nil {
		text = fromUTF8(data)
	} else if len(data)%2 == 0 {
		text = fromUTF16(data, order)
	} else {
		return "", ErrTruncated
	}
	if strings.ContainsRune(text, 0) {
		return "", ErrBinary
	}
	text = strings.TrimLeft(text, "\ufeff")
	text = strings.TrimSuffix(text, "\x1a") // the end-of-file mark that Windows' copy appends
	return lineEnds.Replace(text), nil
}

// utf16Order returns nil unless the data is UTF-16. Without a mark, it is
// known by its ASCII characters, whose high bytes are zero.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		return binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		return binary.BigEndian
	}
	var zeros [2]int
	for i, b := range data {
		if b == 0 {
			zeros[i%2]++
		}
	}
	const oneIn = 8 // at least a quarter of the characters are ASCII
	switch {
	case zeros[1]*oneIn >= len(data) && zeros[1] > oneIn*zeros[0]:
		return binary.LittleEndian
	case zeros[0]*oneIn >= len(data) && zeros[0] > oneIn*zeros[1]:
		return binary.BigEndian
	}
	return nil
}

func fromUTF16(data []byte, order binary.ByteOrder) string {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units))
}

func fromUTF8(data []byte) string {
	if utf8.Valid(data) {
		return string(data)
	}
	var text strings.Builder
	for len(data) > 0 {
		r, size := utf8.DecodeRune(data)
		if r == utf8.RuneError && size == 1 {
			r = charmap.Windows1252.DecodeByte(data[0])
		}
		text.WriteRune(r)
		data = data[size:]
	}
	return text.String()
}
