package script

import (
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"strings"
)

// Escape is the way in which a value is written, so that it stays one value in its place.
type Escape uint8

// The escapes.
const (
	Verbatim   Escape = iota
	Path              // one segment of a path
	Query             // a name or a value of a query or a form
	Link              // a whole target, which the user must resolve against its origin
	HeaderText        // part of a header field
	CookieText        // a cookie's value
	JSONString        // between a JSON string's quotes
	JSONValue         // a JSON value of its own: a number stays a number, and text gains quotes
	Markup            // text in XML or HTML
	PartName          // between the quotes of a name in a multipart body
)

// Append writes a value.
func (e Escape) Append(out []byte, value string) []byte {
	switch e {
	case Path:
		if value == "." || value == ".." {
			return append(out, strings.Repeat("%2E", len(value))...)
		}
		return append(out, url.PathEscape(value)...)
	case Query:
		return append(out, url.QueryEscape(value)...)
	case HeaderText:
		return appendEncoded(out, value, func(c byte) bool { return c < ' ' && c != '\t' || c == 0x7f })
	case CookieText:
		return appendEncoded(out, value, func(c byte) bool {
			return c <= ' ' || c >= 0x7f || strings.IndexByte(`",;\`, c) >= 0
		})
	case JSONValue:
		if json.Valid([]byte(value)) {
			return append(out, value...)
		}
		return append(JSONString.Append(append(out, '"'), value), '"')
	case JSONString:
		quoted, _ := json.Marshal(value) // a string always can be
		return append(out, quoted[1:len(quoted)-1]...)
	case PartName:
		return appendEncoded(out, value, func(c byte) bool { return c == '"' || c == '\r' || c == '\n' })
	case Markup:
		return append(out, html.EscapeString(value)...)
	default:
		return append(out, value...)
	}
}

// AppendTarget writes part of a target as a browser would: what is already escaped stays so.
func AppendTarget(out []byte, text string) []byte {
	return appendEncoded(out, text, func(c byte) bool {
		return c <= ' ' || c >= 0x7f || strings.IndexByte("\"#<>`{}|\\^", c) >= 0
	})
}

func appendEncoded(out []byte, text string, unsafe func(byte) bool) []byte {
	for i := range len(text) {
		if unsafe(text[i]) {
			out = fmt.Appendf(out, "%%%02X", text[i])
		} else {
			out = append(out, text[i])
		}
	}
	return out
}
