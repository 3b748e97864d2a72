package script

import (
	"bytes"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// Charset is the encoding in which a body with variables is sent.
type Charset uint8

// The charsets. UTF-16 starts with its byte-order mark.
const (
	AsWritten Charset = iota
	UTF16LE
	UTF16BE
)

var wideEncodings = map[Charset]encoding.Encoding{
	UTF16LE: unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
	UTF16BE: unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
}

var marks = map[Charset][]byte{UTF16LE: {0xff, 0xfe}, UTF16BE: {0xfe, 0xff}}

// DecodeWide returns a body of UTF-16 in UTF-8, with the charset that gives it back. Any other body is AsWritten.
func DecodeWide(body []byte) ([]byte, Charset) {
	for charset, wide := range wideEncodings {
		if !bytes.HasPrefix(body, marks[charset]) {
			continue
		}
		if text, err := wide.NewDecoder().Bytes(body); err == nil && bytes.Equal(charset.Encode(text), body) {
			return text, charset
		}
	}
	return body, AsWritten
}

// Encode converts a body from UTF-8.
func (c Charset) Encode(body []byte) []byte {
	if c == AsWritten {
		return body
	}
	encoded, _ := wideEncodings[c].NewEncoder().Bytes(body) // UTF-16 can hold any character
	return encoded
}
