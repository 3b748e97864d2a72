package study

import (
	"regexp"
	"strings"

	"tilemark/internal/support/textfile"
)

// hidden stands for a value that a report leaves out. It is a variable, so that a
// study copied from a report is refused, and does not send the stand-in.
const hidden = "${HIDDEN}"

// Shared is a resolved study as a report shows it: without credentials, and without
// the header values, bodies and query values of its requests.
type Shared struct {
	// Text is empty if the study cannot be parsed, since nothing in it is then known to be safe.
	Text string
	// private holds the words of all that is left out. It is nil if the study is not known.
	private map[string]bool
}

// Share takes a run folder's study. It needs no environment, and does not rely on secrets having been concealed.
func Share(resolved []byte) Shared {
	d := newDocument("", nil)
	if d.buildRoot(Source{Text: resolved}, textfile.Encoding{}) != nil {
		return Shared{}
	}
	shared := Shared{private: map[string]bool{}}
	known := d.secrets()
	shown := &secrets{concealed: map[*value]string{}}
	d.root.walk(nil, func(keys []string, v *value) {
		if v.shape != scalar {
			return
		}
		shown.concealed[v] = known.concealed[v]
		shared.note(v.written, credentialsIn(keys, v.written))
		if spans := requestValues(placeOf(keys), v.written); len(spans) > 0 {
			shared.note(v.written, spans)
			spans = merged(append(spans, credentialsIn(keys, v.written)...))
			shown.concealed[v] = replaceSpans(v.written, spans, func(string) string { return hidden })
		}
	})
	d.root.walk(nil, func(keys []string, v *value) {
		if v.shape == scalar && placeOf(keys).is("contains") && shared.Repeats(v.written) {
			shown.concealed[v] = hidden
		}
	})
	w := writer{secrets: shown}
	w.entries(d.root.entries, "", "")
	shared.Text = w.String()
	return shared
}

var anyVariable = regexp.MustCompile(templateVariable)

// wordsOf returns a text's words, apart from the names of its variables.
func wordsOf(text string) []string {
	return word.FindAllString(strings.ToLower(anyVariable.ReplaceAllString(text, " ")), -1)
}

func (s Shared) note(text string, spans []span) {
	for _, found := range spans {
		for _, w := range wordsOf(text[found.start:found.end]) {
			s.private[w] = true
		}
	}
}

// Repeats reports whether a text may give away some of what is left out. Any may, if the study is not known.
func (s Shared) Repeats(text string) bool {
	for _, w := range wordsOf(text) {
		if s.private[w] {
			return true
		}
	}
	return s.private == nil || len(credentialsIn([]string{"contains"}, text)) > 0
}

var (
	// webUser is what stands before the host of a web address.
	webUser = regexp.MustCompile(`(?i)https?://([^\s/?#]+)@`)
	// queryField is one field of a query. Its group is the value if it plainly has a name, and otherwise all of it.
	queryField = regexp.MustCompile(`[\w$%.\[\]-]{1,40}=([^&=][^&]*)|([^&]+)`)
)

// requestValues finds what a report leaves out of a value.
func requestValues(at place, text string) []span {
	if at.isNamedValue() || at.is("body") {
		return merged([]span{{0, len(text)}})
	}
	if !at.is("url", "path") && !strings.Contains(text, "://") {
		return nil
	}
	var spans []span
	for _, match := range webUser.FindAllStringSubmatchIndex(text, -1) {
		spans = append(spans, span{match[2], match[3]})
	}
	if query := strings.IndexAny(text, "?#") + 1; query > 0 {
		for _, match := range queryField.FindAllStringSubmatchIndex(text[query:], -1) {
			found, _ := firstGroup(match)
			spans = append(spans, span{query + found.start, query + found.end})
		}
	}
	return spans
}

// WithoutCredentials returns a name that is made from a path or a URL, with "..." for each literal credential.
// It is the same for the study and for its resolved form, so that a resumed run keeps its names.
func WithoutCredentials(name string) string {
	return replaceSpans(name, credentialsIn([]string{"operations", "name"}, name), func(credential string) string {
		if len(literalsOf(credential)) > 0 || strings.Contains(credential, secretPrefix) {
			return "..."
		}
		return credential
	})
}
