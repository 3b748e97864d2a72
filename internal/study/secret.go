package study

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const secretPrefix = "TILEMARK_SECRET_"

// secrets is what a study must not show.
type secrets struct {
	// concealed is each scalar as the resolved study writes it.
	concealed map[*value]string
	// origins holds the flags that gave a literal secret.
	origins  map[*origin]bool
	replacer *strings.Replacer

	// names maps each literal secret to its placeholder, and taken holds the variables in use.
	names map[string]string
	taken map[string]bool
	forms redactions
}

// secrets searches the tree, once for each state of its decoding.
func (d *Document) secrets() *secrets {
	d = d.top()
	if known := d.known.Load(); known != nil {
		return known
	}
	s := &secrets{
		concealed: map[*value]string{}, origins: map[*origin]bool{},
		names: map[string]string{}, taken: map[string]bool{}, forms: redactions{},
	}
	d.root.walk(nil, func(_ []string, v *value) {
		for _, variable := range v.variables {
			s.taken[variable.name] = true
		}
	})
	d.root.walk(nil, func(keys []string, v *value) {
		if v.shape == scalar { // a variant's keys are dotted
			s.search(v, v.secret || isCredential(keys) || isCredential(splitKey(strings.Join(keys, "."))))
		}
	})
	s.replacer = s.forms.replacer()
	d.known.Store(s)
	return s
}

func (s *secrets) search(v *value, credential bool) {
	written := cmp.Or(v.resolved, v.written)
	var concealed string
	if credential {
		concealed = s.conceal(written, func(part string) bool {
			frames := filledIn.Split(part, -1)
			return (len(v.variables) > 0 || len(frames) > 1) && !slices.ContainsFunc(frames, func(frame string) bool { return !framing.MatchString(frame) })
		})
	} else {
		concealed = s.concealPasswords(written)
	}
	s.concealed[v] = concealed
	if concealed != written {
		s.origins[v.at.origin] = true
	}
	seen := map[variable]bool{}
	for _, variable := range v.variables {
		switch name := placeholder(variable.name); {
		case seen[variable]:
		case credential || strings.Contains(written, ":"+name+"@") || strings.Contains(written, "password="+name):
			s.forms.addCredential(variable.value, name)
		case !v.public:
			s.forms.addVariable(variable.value, name)
		}
		seen[variable] = true
	}
}

func (s *secrets) concealPasswords(written string) string {
	var text strings.Builder
	done := 0
	for _, password := range urlPasswords(written) {
		text.WriteString(written[done:password.start])
		text.WriteString(s.conceal(written[password.start:password.end], func(string) bool { return false }))
		done = password.end
	}
	return text.String() + written[done:]
}

// conceal replaces the text around a secret's variables by placeholders, apart from what is harmless.
func (s *secrets) conceal(written string, harmless func(string) bool) string {
	var text strings.Builder
	hide := func(part string) {
		if part == "" || harmless(part) {
			text.WriteString(part)
		} else {
			text.WriteString(s.placeholderOf(unescape(part)))
		}
	}
	done := 0
	for _, match := range reference.FindAllStringSubmatchIndex(written, -1) {
		if isVariable := match[2] >= 0; isVariable {
			hide(written[done:match[0]])
			text.WriteString(written[match[0]:match[1]])
			done = match[1]
		}
	}
	hide(written[done:])
	return text.String()
}

func (s *secrets) placeholderOf(secret string) string {
	for n := len(s.names) + 1; s.names[secret] == ""; n++ {
		if name := secretPrefix + strconv.Itoa(n); !s.taken[name] {
			s.taken[name], s.names[secret] = true, placeholder(name)
			s.forms.addCredential(secret, placeholder(name))
		}
	}
	return s.names[secret]
}

var (
	credentialKey    = regexp.MustCompile(`(?i)^((proxy-)?authorization|cookie|x-api-key|password)$`)
	credentialHeader = regexp.MustCompile(`(?i)authoriz|authentic|auth\b|cookie|token|secret|passw|session|(api|access|private|subscription)[-_]?key`)
	// framing is what stands around a variable in "Bearer ${TOKEN}" or "id=${ID}; key=${KEY}".
	framing = regexp.MustCompile(`(?i)^((bearer|basic|token|digest|negotiate|apikey) )?[\s;:,"]*([\w.-]+="?)?$`)
	// filledIn is what a workload replaces as it runs, as in "Bearer {{token}}".
	filledIn = regexp.MustCompile(`\{\{[^{}]*\}\}`)
	// A password may hold "@" or "/", though it should not; digits and then "/" are a port.
	userInfo = regexp.MustCompile(`://[^\s:/?#\[]*:(?:\d*[/?#]|([^\s/]+)@|([^\s@]+)@)`)
	// Databases also take one in the query.
	queryPassword = regexp.MustCompile(`(?i)[?&](?:ssl)?password=([^\s&]+)`)
)

// isCredential reports whether these keys lead to a secret, whatever kind decodes them.
func isCredential(keys []string) bool {
	n := len(keys)
	return n > 0 && credentialKey.MatchString(keys[n-1]) ||
		n > 1 && strings.EqualFold(keys[n-2], "headers") && credentialHeader.MatchString(keys[n-1])
}

type span struct{ start, end int }

func urlPasswords(text string) []span {
	var spans []span
	for _, match := range userInfo.FindAllStringSubmatchIndex(text, -1) {
		if start, end := max(match[2], match[4]), max(match[3], match[5]); start >= 0 {
			spans = append(spans, span{start, end})
		}
	}
	for _, match := range queryPassword.FindAllStringSubmatchIndex(text, -1) {
		if strings.Contains(text[:match[0]], "://") && (spans == nil || spans[len(spans)-1].end <= match[2]) {
			spans = append(spans, span{match[2], match[3]})
		}
	}
	return spans
}
