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
	// arguments holds the words of commands that are credentials by the option before them.
	arguments map[*value]bool
}

// secrets searches the tree, once for each state of its decoding.
func (d *Document) secrets() *secrets {
	d = d.top()
	if known := d.known.Load(); known != nil {
		return known
	}
	s := &secrets{
		concealed: map[*value]string{}, origins: map[*origin]bool{},
		names: map[string]string{}, taken: map[string]bool{}, forms: redactions{}, arguments: map[*value]bool{},
	}
	d.root.walk(nil, func(_ []string, v *value) {
		for _, variable := range v.variables {
			s.taken[variable.name] = true
		}
	})
	d.root.walk(nil, s.search)
	s.replacer = s.forms.replacer()
	d.root.walk(nil, s.searchExpected)
	s.replacer = s.forms.replacer()
	d.known.Store(s)
	return s
}

// search conceals the credentials in a value.
func (s *secrets) search(keys []string, v *value) {
	if placeOf(keys).isCommand() {
		s.markArguments(v.items)
	}
	if v.shape != scalar {
		return
	}
	written := cmp.Or(v.resolved, v.written)
	spans := credentialsIn(keys, written)
	if v.secret || s.arguments[v] || isCredential(keys) {
		spans = []span{{0, len(written)}}
	}
	s.concealSpans(v, spans)
	inCredential := map[string]bool{}
	for _, found := range spans {
		for _, name := range reference.FindAllString(written[found.start:found.end], -1) {
			inCredential[name] = true
		}
	}
	seen := map[variable]bool{}
	for _, variable := range v.variables {
		switch name := placeholder(variable.name); {
		case seen[variable]:
		case inCredential[name] || !v.public && MarksCredential(variable.name):
			s.forms.addCredential(variable.value, name)
		case !v.public:
			s.forms.addVariable(variable.value, name)
		}
		seen[variable] = true
	}
}

// markArguments notes the words of a command that follow an option such as --password.
func (s *secrets) markArguments(words []*value) {
	for i := 1; i < len(words); i++ {
		name, isOption := strings.CutPrefix(words[i-1].written, "--")
		takesNext := isOption && !strings.Contains(name, "=") && !strings.HasPrefix(words[i].written, "--")
		if takesNext && MarksCredential(name) {
			s.arguments[words[i]] = true
		}
	}
}

// searchExpected conceals a text that a reply must contain, if it repeats a secret from elsewhere.
func (s *secrets) searchExpected(keys []string, v *value) {
	if v.shape == scalar && placeOf(keys).is("contains") && s.replacer.Replace(s.concealed[v]) != s.concealed[v] {
		s.concealSpans(v, []span{{0, len(v.written)}})
	}
}

func (s *secrets) concealSpans(v *value, spans []span) {
	written := cmp.Or(v.resolved, v.written)
	s.concealed[v] = replaceSpans(written, spans, s.conceal)
	if s.concealed[v] != written {
		s.origins[v.at.origin] = true
	}
}

// conceal replaces the text around a credential's variables by placeholders, unless it only frames them.
func (s *secrets) conceal(written string) string {
	literals := literalsOf(written)
	return replaceSpans(written, literals, func(part string) string { return s.placeholderOf(unescape(part)) })
}

// literalsOf returns the parts of a credential that the study itself gives away.
func literalsOf(written string) (literals []span) {
	var parts []span
	done := 0
	for _, match := range reference.FindAllStringSubmatchIndex(written, -1) {
		if isVariable := match[2] >= 0; isVariable {
			parts = append(parts, span{done, match[0]})
			done = match[1]
		}
	}
	parts = append(parts, span{done, len(written)})
	for _, part := range parts {
		frames := filledIn.Split(written[part.start:part.end], -1)
		framesOnly := !slices.ContainsFunc(frames, func(frame string) bool { return !framing.MatchString(frame) })
		if part.end > part.start && (len(parts) == 1 && len(frames) == 1 || !framesOnly) {
			literals = append(literals, part)
		}
	}
	return literals
}

func (s *secrets) placeholderOf(secret string) string {
	for n := len(s.names) + 1; s.names[secret] == ""; n++ {
		if name := secretPrefix + strconv.Itoa(n); !s.taken[name] {
			s.taken[name] = true
			s.names[secret] = placeholder(name)
			s.forms.addCredential(secret, placeholder(name))
		}
	}
	return s.names[secret]
}

var (
	// framing is what stands around a variable in "Bearer ${TOKEN}" or "id=${ID}; key=${KEY}".
	framing = regexp.MustCompile(`(?i)^((bearer|basic|token|digest|negotiate|apikey) )?[\s;:,"]*([\w.-]+="?)?$`)
	// filledIn is what a workload replaces as it runs, as in "Bearer {{token}}".
	filledIn = regexp.MustCompile(`\{\{[^{}]*\}\}`)
)
