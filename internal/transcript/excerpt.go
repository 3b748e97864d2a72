package transcript

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"tilemark/internal/workload"
)

// The characters that are shown of a reply that was as expected, and of any other body.
const shortExcerpt, longExcerpt = 160, 1500

// excerpt returns the start of a body. It is masked first, since half a secret would not be recognised.
func (t *Transcript) excerpt(m workload.Message, length int) string {
	text := string(m.Body)
	isPage := func(f workload.Pair) bool { return f.Name == "content-type" && strings.Contains(f.Value, "html") }
	switch {
	case bytes.IndexByte(m.Body, 0) >= 0:
		return "(a body that is not text)"
	case t.full:
		return t.mask.text(text)
	case slices.ContainsFunc(m.Header, isPage):
		text = visibleText(text)
	}
	text = t.mask.text(text)
	if length == shortExcerpt {
		text = strings.Join(strings.Fields(text), " ")
	}
	if count := utf8.RuneCountInString(text); count > length {
		return fmt.Sprintf("%.*s … (--full shows more)", length, text)
	}
	return text
}

// visibleText returns the words of a page, without its markup, scripts and styles.
func visibleText(page string) string {
	var words []string
	hidden := false
	for tokens := html.NewTokenizer(strings.NewReader(page)); tokens.Next() != html.ErrorToken; {
		switch token := tokens.Token(); {
		case token.Type != html.TextToken:
			hidden = token.Type == html.StartTagToken && (token.DataAtom == atom.Script || token.DataAtom == atom.Style)
		case !hidden:
			words = append(words, strings.Fields(token.Data)...)
		}
	}
	return strings.Join(words, " ")
}
