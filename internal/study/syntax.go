package study

import (
	"errors"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/scanner"
	"github.com/goccy/go-yaml/token"
)

// syntax turns one text into YAML's syntax tree, or says why it cannot.
type syntax struct {
	origin *origin
	text   string
	lines  []string
}

func newSyntax(text string, from *origin) syntax {
	return syntax{origin: from, text: text, lines: strings.Split(text, "\n")}
}

// parse returns the one document in the text, or nil if it is empty.
func (s syntax) parse() (body ast.Node, refusal *finding) {
	if at, r, ok := s.search(1, unprintable); ok {
		return nil, findingf(at, "this is a control character (%U); remove it", r)
	}
	defer func() {
		// The parser follows nil pointers on some malformed texts.
		if recover() != nil {
			body, refusal = nil, findingf(position{origin: s.origin}, "this is not valid YAML")
		}
	}()
	tokens, refusal := s.scan()
	if refusal != nil {
		return nil, refusal
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return nil, s.explain(err)
	}
	for _, document := range file.Docs {
		if document.Body != nil && document.Body.Type() != ast.DirectiveType {
			return document.Body, nil
		}
	}
	return nil, nil
}

// scan splits the text into tokens, and stops at the first sign that the parser should not see them.
func (s syntax) scan() (token.Tokens, *finding) {
	var (
		lexer            scanner.Scanner
		tokens           token.Tokens
		size             sizeCounter
		begun, separated bool
	)
	lexer.Init(mask(s.text))
	for {
		batch, err := lexer.Scan()
		for _, t := range batch {
			if t.Type == token.CommentType {
				continue
			}
			tokens.Add(t)
			at := s.at(t)
			if excess := size.add(t); excess != "" {
				return nil, findingf(at, "%s", excess)
			}
			if refusal := s.checkSpaces(t, size.flow > 0); refusal != nil {
				return nil, refusal
			}
			switch {
			case t.Type == token.DocumentHeaderType || t.Type == token.DocumentEndType:
				separated = begun
				tokens = withoutMarker(tokens, begun)
			case separated:
				return nil, findingf(at, `a second YAML document starts here, and a file holds one study; `+
					`remove the "---" or split the file`)
			case !strings.HasPrefix(s.line(at.line), "%"):
				begun = true
			}
		}
		if err != nil {
			// The last token of a text that cannot be scanned carries the reason, which the parser reports.
			return tokens, nil
		}
	}
}

// withoutMarker drops the "---" or "..." that was just added, and any
// directives before it, so that the parser sees one bare document.
func withoutMarker(tokens token.Tokens, begun bool) token.Tokens {
	if !begun {
		return nil
	}
	tokens = tokens[:len(tokens)-1]
	tokens[len(tokens)-1].Next = nil
	return tokens
}

// checkSpaces refuses the white space that looks like indentation or a gap, but to YAML is neither.
func (s syntax) checkSpaces(t *token.Token, inFlow bool) *finding {
	if t.Prev != nil && (t.Prev.Type == token.LiteralType || t.Prev.Type == token.FoldedType) {
		return nil
	}
	startsLine := t.Prev == nil || t.Prev.Position.Line != t.Position.Line
	if startsLine && !inFlow && t.Type != token.MappingEndType && t.Type != token.SequenceEndType {
		if refusal := s.checkTab(t.Position.Line); refusal != nil {
			return refusal
		}
	}
	// The parser drops a tab inside a plain value, which would make one number of two.
	if t.Type != token.InvalidType && t.Indicator == token.NotIndicator && innerTab.MatchString(t.Origin) {
		return findingf(s.at(t), "this value has a tab in it; use a space, or put quotes around it")
	}
	if t.Type == token.StringType && strayOddSpace.MatchString(unmask(t.Value)) {
		if at, r, ok := s.search(t.Position.Line, oddSpace); ok {
			return findingf(at, "this is a non-breaking or invisible space (%U), "+
				"as pasted from a web page or a document; type ordinary spaces", r)
		}
	}
	return nil
}

func (s syntax) checkTab(number int) *finding {
	line := s.line(number)
	rest := strings.TrimLeft(line, " ")
	if content := strings.TrimSpace(rest); !strings.HasPrefix(rest, "\t") || content == "" || content[0] == '#' {
		return nil
	}
	at := position{s.origin, number, len(line) - len(rest) + 1}
	return findingf(at, "this line is indented with a tab; YAML needs spaces")
}

const oddSpaces = "\u00a0\u2002\u2003\u2007\u2009\u200b\u202f\u2060\u3000\ufeff"

var (
	// strayOddSpace leaves alone those inside a value, as in "250 ms".
	strayOddSpace = regexp.MustCompile(`(^-?|:|\s)[` + oddSpaces + `]|[` + oddSpaces + `]$`)
	innerTab      = regexp.MustCompile(`\S *\t[ \t]*\S`)
)

func oddSpace(r rune) bool { return strings.ContainsRune(oddSpaces, r) }

func unprintable(r rune) bool {
	return unicode.IsControl(r) && r != '\t' || isMask(r)
}

func (s syntax) line(number int) string {
	if number < 1 || number > len(s.lines) {
		return ""
	}
	return s.lines[number-1]
}

// search finds the first matching character from a line on.
func (s syntax) search(from int, matches func(rune) bool) (position, rune, bool) {
	for number := from; number <= len(s.lines); number++ {
		line := s.line(number)
		if i := strings.IndexFunc(line, matches); i >= 0 {
			r, _ := utf8.DecodeRuneInString(line[i:])
			return position{s.origin, number, utf8.RuneCountInString(line[:i]) + 1}, r, true
		}
	}
	return position{}, 0, false
}

// plainWords rewords the parser's commonest complaints, by a part of each.
var plainWords = []struct{ part, message string }{
	{
		"mapping value is not allowed",
		`a key cannot start here; check the indentation of this line and the next, ` +
			`and put quotes around a value that holds ": "`,
	},
	{"value is not allowed in this context", "this does not line up with the keys above it; check the indentation"},
	{"non-map value", `expected "key: value" here, with a space after the colon`},
	{"unexpected key name", `expected "key: value" here, with a space after the colon`},
	{"could not find flow mapping end", `this "{" is never closed`},
	{"sequence end token", `this "[" is never closed`},
	{"',' or '}' must", `expected "," or "}" here; is a "{" above left open?`},
	{"',' or ']' must", `expected "," or "]" here; is a "[" above left open?`},
	{"could not find end character of", "this quote is never closed"},
	{"tab character", "YAML does not allow a tab here; use spaces"},
	{"unknown escape character", `inside double quotes "\" starts an escape; use single quotes`},
}

// explain rewords the parser's error, which would quote the text around it, secrets and all.
func (s syntax) explain(err error) *finding {
	var failure yaml.Error
	if !errors.As(err, &failure) || failure.GetToken() == nil {
		return findingf(position{origin: s.origin}, "this is not valid YAML")
	}
	at := s.at(failure.GetToken())
	for _, line := range []int{at.line, at.line + 1} {
		if refusal := s.checkTab(line); refusal != nil {
			return refusal
		}
	}
	if strings.HasPrefix(s.line(at.line), "```") {
		return findingf(at, "this is a Markdown fence, copied along with the study; remove the lines of backticks")
	}
	if i := strings.IndexAny(s.line(at.line), smartQuotes); i >= 0 {
		at.column = utf8.RuneCountInString(s.line(at.line)[:i]) + 1
		return findingf(at, smartQuoteFault)
	}
	for _, words := range plainWords {
		if strings.Contains(failure.GetMessage(), words.part) {
			return findingf(at, "%s", words.message)
		}
	}
	return findingf(at, "this is not valid YAML: %s", oneLine.Replace(unmask(failure.GetMessage())))
}

const (
	smartQuotes     = "“”„‘’‚«"
	smartQuoteFault = `this is a typographic quote, which YAML takes as text; type a plain " or '`
)

// at returns where a token starts.
func (s syntax) at(t *token.Token) position {
	at := position{s.origin, max(t.Position.Line, 1), max(t.Position.Column, 1)}
	// The scanner places a plain value too far right by the spaces that end its line.
	line := s.line(at.line)
	endsLine := t.Next == nil || t.Next.Position.Line > at.line
	if t.Indicator == token.NotIndicator && strings.HasSuffix(line, " ") && endsLine {
		if before, ok := strings.CutSuffix(strings.TrimRight(line, " "), unmask(t.Value)); ok {
			at.column = min(at.column, utf8.RuneCountInString(before)+1)
		}
	}
	return at
}
