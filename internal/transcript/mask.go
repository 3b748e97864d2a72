package transcript

import (
	"cmp"
	"encoding/json"
	"fmt"
	"html"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"tilemark/internal/study"
	"tilemark/internal/workload"
)

// mask hides secrets. One that a variable holds is shown by that name wherever it stands, so that it can be followed.
type mask struct {
	redact func(string) string
	// labels holds what stands for each form of each secret.
	labels   map[string]string
	replacer *strings.Replacer
}

const hidden = "***"

func newMask(redact func(string) string) *mask {
	return &mask{redact: redact, labels: map[string]string{}, replacer: strings.NewReplacer()}
}

// learn notes the secrets of some operations: variables with the name of a credential, and values that were sent or
// set as credentials.
func (m *mask) learn(all []workload.Tried) {
	for _, op := range all {
		for _, variable := range slices.Concat(op.Used, op.Captured) {
			if study.MarksCredential(variable.Name) {
				m.add(variable.Value, "{{"+variable.Name+"}}")
			}
		}
	}
	for _, op := range all {
		for _, e := range op.Exchanges {
			for _, field := range slices.Concat(e.Request.Header, e.Reply.Header) {
				maskField(field, m.note)
			}
			for _, text := range []string{e.URL, string(e.Request.Body), string(e.Reply.Body)} {
				study.MaskCredentials(text, m.note)
			}
		}
	}
	// One secret may begin another, so the longest goes first.
	var pairs []string
	for _, form := range slices.SortedFunc(maps.Keys(m.labels), func(a, b string) int { return len(b) - len(a) }) {
		pairs = append(pairs, form, m.labels[form])
	}
	m.replacer = strings.NewReplacer(pairs...)
}

// note remembers a credential, unless it is so short that it would be found in ordinary words.
func (m *mask) note(value string) string {
	const shortest = 12
	if len(value) >= shortest && !strings.ContainsAny(value, " \n") {
		m.add(value, hidden)
		if decoded, err := url.QueryUnescape(value); err == nil {
			m.add(decoded, hidden)
		}
	}
	return value
}

func (m *mask) add(secret, label string) {
	const shortest = 4
	quoted, _ := json.Marshal(secret) // a string always can be
	forms := []string{
		secret, url.QueryEscape(secret), url.PathEscape(secret), html.EscapeString(secret),
		string(quoted[1 : len(quoted)-1]),
	}
	for _, form := range forms {
		if len(secret) >= shortest {
			m.labels[form] = cmp.Or(m.labels[form], label)
		}
	}
}

// known hides the secrets that have been learnt, and the study's.
func (m *mask) known(text string) string { return m.redact(m.replacer.Replace(text)) }

// text also hides the values of fields with the name of a credential.
func (m *mask) text(text string) string { return study.MaskCredentials(m.known(text), hide) }

// hide leaves a value alone if it is empty, or only names a secret.
func hide(value string) string {
	if value == "" || label.MatchString(value) {
		return value
	}
	return hidden
}

var label = regexp.MustCompile(`^(\{\{[^{}]*\}\}|\$\{\w+\})$`)

func (m *mask) field(f workload.Pair) string {
	f.Value = m.known(f.Value)
	return f.Name + ": " + maskField(f, hide)
}

// maskField returns a header field's value with each of its credentials replaced.
func maskField(f workload.Pair, replace func(string) string) string {
	switch {
	case f.Name == "cookie" || f.Name == "set-cookie":
		pairs := strings.Split(f.Value, ";")
		for i, pair := range pairs {
			if name, value, found := strings.Cut(pair, "="); found && (i == 0 || f.Name == "cookie") {
				pairs[i] = name + "=" + replace(value)
			}
		}
		return strings.Join(pairs, ";")
	case f.Name == "www-authenticate" || !study.MarksCredential(f.Name):
		return study.MaskCredentials(f.Value, replace)
	}
	if scheme, token, found := strings.Cut(f.Value, " "); found && strings.HasSuffix(f.Name, "authorization") {
		return scheme + " " + replace(token)
	}
	return replace(f.Value)
}

// variable reads like "id = 42", or like "token, a secret of 64 characters".
func (m *mask) variable(v workload.Pair) string {
	if study.MarksCredential(v.Name) || m.labels[v.Value] != "" {
		return fmt.Sprintf("%s, a secret of %d characters", v.Name, utf8.RuneCountInString(v.Value))
	}
	return fmt.Sprintf("%s = %.200s", v.Name, m.text(v.Value))
}
