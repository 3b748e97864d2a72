package script

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Source is where a variable's value comes from.
type Source uint8

// The sources.
const (
	None     Source = iota // the part is only text
	Unbound                // a name that has not been looked up yet
	Captured               // Index is into Script.Captured
	Column                 // Index is into a row of Script.Rows
	Constant               // Index is into Script.Constants
	Drawn                  // Index is into Script.Randoms
	UserNumber
	Unique
)

// BuiltIn holds the variables that need no data file.
var BuiltIn = map[string]Source{"$user": UserNumber, "$unique": Unique}

// Part is some text, and then perhaps a variable.
type Part struct {
	Text   []byte
	Name   string
	Source Source
	Index  int
	Escape Escape
}

// Template is a text with {{variables}} in it.
type Template []Part

// Fixed returns a template that is only text.
func Fixed(text []byte) Template { return Template{{Text: text}} }

// Concat joins templates, and the texts that then meet.
func Concat(templates ...Template) (whole Template) {
	var text []byte
	for _, part := range slices.Concat(templates...) {
		text = append(text, part.Text...)
		if part.Source != None {
			part.Text, text = text, nil
			whole = append(whole, part)
		}
	}
	if text != nil {
		whole = append(whole, Part{Text: text})
	}
	return whole
}

// IsFixed reports whether the template has no variables.
func (t Template) IsFixed() bool { return len(t) == 0 || len(t) == 1 && t[0].Source == None }

// Append renders the template, escaping each value for its place.
func (t Template) Append(out []byte, value func(*Part) string) []byte {
	for i := range t {
		out = append(out, t[i].Text...)
		if t[i].Source != None {
			out = t[i].Escape.Append(out, value(&t[i]))
		}
	}
	return out
}

// variable matches {{name}}, and not the braces of nested JSON. A random value's words may have any punctuation.
var variable = regexp.MustCompile(`\{\{ *((?i:\$(?:random|choice|text))[^{}\n]*?|[^\s{}"':,][^{}"':,\n]*?) *\}\}`)

// Parse cuts a text at its variables. escape is given each stretch of text
// before a variable in turn, and says how a value is written after it.
func Parse(text []byte, escape func(before []byte) Escape) (t Template) {
	done, binary := 0, bytes.IndexByte(text, 0) >= 0
	for _, match := range variable.FindAllSubmatchIndex(text, -1) {
		if binary && !isPrintable(text[match[2]:match[3]]) {
			continue // compressed data has pairs of braces by chance
		}
		before := text[done:match[0]]
		name := string(text[match[2]:match[3]])
		t = append(t, Part{Text: before, Name: name, Source: Unbound, Escape: escape(before)})
		done = match[1]
	}
	if done < len(text) {
		t = append(t, Part{Text: text[done:]})
	}
	return t
}

func isPrintable(name []byte) bool {
	return utf8.Valid(name) && !bytes.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) })
}

// Always returns an escape for Parse that does not depend on the text.
func Always(e Escape) func([]byte) Escape { return func([]byte) Escape { return e } }

// ParseTarget parses a path and query.
func ParseTarget(text string) Template {
	place := Path
	t := Parse([]byte(text), func(before []byte) Escape {
		if bytes.ContainsRune(before, '?') {
			place = Query
		}
		return place
	})
	for i := range t {
		t[i].Text = AppendTarget(nil, string(t[i].Text))
	}
	return t
}

// ParseBody parses a body of a media type.
func ParseBody(text []byte, mediaType string) Template {
	mediaType = strings.ToLower(mediaType)
	switch {
	case strings.Contains(mediaType, "json"):
		return Parse(text, inJSON())
	case strings.Contains(mediaType, "x-www-form-urlencoded"):
		return Parse(text, Always(Query))
	case strings.Contains(mediaType, "xml") || strings.Contains(mediaType, "html"):
		return Parse(text, Always(Markup))
	default:
		return Parse(text, Always(Verbatim))
	}
}

// inJSON follows a JSON text into and out of its strings.
func inJSON() func([]byte) Escape {
	quoted := false
	return func(before []byte) Escape {
		for i := 0; i < len(before); i++ {
			switch before[i] {
			case '\\':
				i++
			case '"':
				quoted = !quoted
			}
		}
		if quoted {
			return JSONString
		}
		return JSONValue
	}
}
