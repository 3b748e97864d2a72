package record

import (
	"unicode"
	"unicode/utf8"
)

// Sentence makes a reason of an error's text, by giving it a capital.
func Sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:]
}
