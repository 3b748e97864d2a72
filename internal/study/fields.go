package study

import (
	"net/url"
	"regexp"
	"strings"
)

// A body is a template, and need not be valid in its format until its variables are filled in. So fields are
// found by their shape, in any text: name=value, "name": value, <name>value</name>, --name value, and multipart.

// valueEnds is the characters that end a value without quotes, in one kind of text.
type valueEnds string

const (
	formEnds       valueEnds = "&\r\n"
	urlEnds        valueEnds = "&\t\r\n"
	parameterEnds  valueEnds = "/;?#\r\n"
	jsonEnds       valueEnds = "&\"\\\r\n"
	jsonNumberEnds valueEnds = ",}])\"\\ \t\r\n"
	markupEnds     valueEnds = "&\"<\r\n"
	commandEnds    valueEnds = "&\"' \t\r\n"
	lineEnds       valueEnds = "\r\n"
)

func bodyEnds(text string) valueEnds {
	text = strings.TrimSpace(text)
	switch {
	case strings.HasPrefix(text, "<"):
		return markupEnds
	case strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "{{"):
		return jsonEnds
	default:
		return formEnds
	}
}

const (
	// quotedText is a string, perhaps within another one. Its one group that matches is the content.
	quotedText = `"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|\\"((?:[^"\\]|\\\\\\"|\\[^"])*)\\"`
	anyQuote   = `\\?["']`
	// templateVariable is a ${NAME} or a {{name}}.
	templateVariable = `\$\{\w+\}|\{\{[^{}]*\}\}`
)

var (
	// The groups of assignment are a name in quotes, one without, and the sign.
	assignment = regexp.MustCompile(`(?:` + anyQuote + `([\w$@%.:/\[\] -]+)` + anyQuote + `|([\w$%.\[\]-]+))` +
		`(?:[ \t]*(=)[ \t]*|\s*(:)\s*)`)
	// namedPair is a name and a value that are fields of their own, as in {"name": "password", "value": "x"}.
	namedPair = regexp.MustCompile(`(?i)\b(?:name|key)"?\s*[:=]\s*["']([^"'\r\n]+)["']\s*,?\s*"?value"?\s*[:=]\s*`)
	// namedPart is the header of one part of a multipart body.
	namedPart = regexp.MustCompile(`(?i)form-data;\s*name="?([^"\s;]+)[^\n]*\n(?:[^\r\n][^\n]*\n)*\r?\n`)
	// The groups of element are its name, and what its attribute "name" or "key" holds.
	element = regexp.MustCompile(`<([\w.:-]+)(?:[^<>]*?\s(?:name|key)=["']([^"'<>]*)["'])?[^<>]*>`)
	option  = regexp.MustCompile(`(?:^|\s)--([\w-]+)[ \t]+`)

	leadingString   = regexp.MustCompile(`(?s)^(?:` + quotedText + `)(?:[\s,;&)}\]/>"\\]|$)`)
	leadingVariable = regexp.MustCompile(`^(?:` + templateVariable + `)`)
	// jsonToken is a bracket, a key with its colon, or a single value, which is then a group.
	jsonToken = regexp.MustCompile(`(?s)` + templateVariable + `|[\[\]{}]|(?:\\?"[^"\\]*\\?"|'[^']*'|\w+)\s*:|` +
		quotedText + `|(-?\d[\w.+-]*)`)
	// markupToken is a tag, or text, which is then a group.
	markupToken = regexp.MustCompile(`(?s)<!\[CDATA\[(.*?)\]\]>|<[^<>]*>|([^<\s](?:[^<]*[^<\s])?)`)
	// noValue is a keyword of JSON, or a variable of GraphQL.
	noValue = regexp.MustCompile(`^(true|false|null|\$[A-Za-z_]\w*)$`)
)

// fieldScanner collects the values of a text's fields whose names mark credentials.
type fieldScanner struct {
	text  string
	ends  valueEnds
	found []span
	// query is where a URL's query starts, or the text's length.
	query int
}

// credentialFields returns the values of the fields whose names mark credentials. They may overlap.
func credentialFields(text string, ends valueEnds) []span {
	s := fieldScanner{text: text, ends: ends, query: strings.IndexByte(text+"?", '?')}
	s.each(assignment, s.assignment)
	s.each(namedPair, s.ifNamed(func(at int) int { return s.value(at, jsonNumberEnds) }))
	s.each(namedPart, s.ifNamed(s.part))
	s.each(element, s.element)
	if ends == commandEnds {
		s.each(option, s.ifNamed(func(at int) int { return s.value(at, commandEnds) }))
	}
	s.encoded()
	return s.found
}

// each calls take for the matches of a pattern. It returns how far it has read, and no match before that is taken.
func (s *fieldScanner) each(pattern *regexp.Regexp, take func(match []int) int) {
	done := 0
	for _, match := range pattern.FindAllStringSubmatchIndex(s.text, -1) {
		if match[1] > done {
			done = take(match)
		}
	}
}

func (s *fieldScanner) group(match []int, n int) string {
	if match[2*n] < 0 {
		return ""
	}
	return s.text[match[2*n]:match[2*n+1]]
}

// ifNamed takes the value after a match whose first group marks a credential.
func (s *fieldScanner) ifNamed(take func(at int) int) func([]int) int {
	return func(match []int) int {
		if MarksCredential(s.group(match, 1)) {
			return take(match[1])
		}
		return match[1]
	}
}

func (s *fieldScanner) assignment(match []int) int {
	name, quoted := s.group(match, 1)+s.group(match, 2), match[2] >= 0
	before, at := s.text[:match[0]], match[1]
	if s.group(match, 3) == "=" {
		switch {
		case !MarksCredential(name) && name != "code": // which OAuth and Azure put in queries
			return at
		case s.ends == urlEnds && strings.HasSuffix(before, ";") && at <= s.query:
			return s.value(at, parameterEnds)
		default:
			return s.value(at, s.ends)
		}
	}
	// Without quotes or a space, a colon parts a host from its port, or a namespace from a name.
	joined := !quoted && s.text[at-1] == ':' && !strings.ContainsAny(s.text[at:min(at+1, len(s.text))], `"'\`)
	switch {
	case !MarksCredential(name) || joined || !quoted && (name[0] == '$' || s.ends == urlEnds):
		return at
	case quoted || s.ends == jsonEnds:
		return s.value(at, jsonNumberEnds)
	default:
		return s.value(at, lineEnds)
	}
}

// value takes the value that starts at a position, and returns its end.
func (s *fieldScanner) value(at int, ends valueEnds) int {
	rest := s.text[at:]
	if match := leadingString.FindStringSubmatchIndex(rest); match != nil {
		content, _ := firstGroup(match)
		return s.take(at+content.start, at+content.end)
	}
	structured := ends == jsonNumberEnds || ends == lineEnds
	if structured && bodyEnds(rest) == jsonEnds {
		return s.members(at)
	}
	n := 0
	for n < len(rest) && strings.IndexByte(string(ends), rest[n]) < 0 {
		if rest[n] == '$' || rest[n] == '{' {
			n += max(len(leadingVariable.FindString(rest[n:]))-1, 0)
		}
		n++
	}
	value := strings.TrimRight(rest[:n], " \t")
	if ends == commandEnds {
		value = strings.TrimRight(value, ";|)") // these are the shell's
	}
	if !structured || !noValue.MatchString(value) {
		s.take(at, at+len(value))
	}
	return at + n
}

func (s *fieldScanner) take(start, end int) int {
	s.found = append(s.found, span{start, end})
	return end
}

// tokens takes the groups of a pattern's matches from a position on, until last says so, and returns their end.
func (s *fieldScanner) tokens(pattern *regexp.Regexp, at int, last func(token string) bool) int {
	for {
		match := pattern.FindStringSubmatchIndex(s.text[at:])
		if match == nil {
			return len(s.text)
		}
		if content, ok := firstGroup(match); ok {
			s.take(at+content.start, at+content.end)
		}
		token := s.text[at+match[0] : at+match[1]]
		at += match[1]
		if last(token) {
			return at
		}
	}
}

// members takes every string and number within a JSON object or array.
func (s *fieldScanner) members(at int) int {
	depth := 0
	return s.tokens(jsonToken, at, func(token string) bool {
		switch token {
		case "{", "[":
			depth++
		case "}", "]":
			depth--
		}
		return depth == 0
	})
}

// element takes all the text within an XML element.
func (s *fieldScanner) element(match []int) int {
	name := s.group(match, 1)
	local := name[strings.LastIndexByte(name, ':')+1:]
	if strings.HasSuffix(s.group(match, 0), "/>") || !MarksCredential(local) && !MarksCredential(s.group(match, 2)) {
		return match[1]
	}
	return s.tokens(markupToken, match[1], func(token string) bool { return token == "</"+name+">" })
}

// part takes the content of one part of a multipart body.
func (s *fieldScanner) part(at int) int {
	content, _, _ := strings.Cut(s.text[at:], "\n--")
	return s.take(at, at+len(strings.TrimRight(content, "\r\n")))
}

// percentEncoded is a value of a query or a form that has an escape in it.
var percentEncoded = regexp.MustCompile(`=([^&\s"=]*%[[:xdigit:]]{2}[^&\s"]*)`)

// encoded takes whole each percent-encoded value with a credential inside, such as a URL or a JSON document.
func (s *fieldScanner) encoded() {
	s.each(percentEncoded, func(match []int) int {
		decoded, err := url.QueryUnescape(s.group(match, 1))
		if err != nil {
			return match[1]
		}
		inner := fieldScanner{text: decoded, ends: bodyEnds(decoded)}
		inner.each(assignment, inner.assignment)
		inner.each(element, inner.element)
		if len(inner.found) > 0 || len(urlPasswords(decoded)) > 0 {
			s.take(match[2], match[3])
		}
		return match[1]
	})
}
