package convert

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"
)

// request is one as it was sent.
type request struct {
	method string
	url    *url.URL
	// headers have their names in lower case.
	headers []pair
	body    string
	// parts is set for a multipart body that is not given as text.
	parts []part
}

func valueOf(pairs []pair, name string) string {
	if i := slices.IndexFunc(pairs, func(p pair) bool { return p.name == name }); i >= 0 {
		return pairs[i].value
	}
	return ""
}

// originOf returns a URL's scheme, host and port, as a study's url has them.
func originOf(u *url.URL) string {
	usual := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), usual)
}

// parseWebURL refuses what a study's url cannot be.
func parseWebURL(text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || !webHost.MatchString(u.Host) {
		return nil, errors.New("a URL must look like http://127.0.0.1:8080 or https://shop.example")
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return nil, errors.New("a URL's port must be from 1 to 65535")
	}
	return u, nil
}

var webHost = regexp.MustCompile(`^([\pL\d_.-]+|\[[[:xdigit:]:.]+\])(:\d+)?$`)

// sender returns what a study sends for the value of a field, or false if that is the value itself.
// The field of a path's segment is the segment before it, with a slash after.
type sender func(field, value string) (string, bool)

// operationOf turns a request into an operation. send is asked first about each of its values.
func (d *draft) operationOf(r request, send sender) (*operation, error) {
	if !httpguts.ValidHeaderFieldName(r.method) || r.method == http.MethodConnect {
		return nil, fmt.Errorf("%.20q is no method that a study can use", r.method)
	}
	b := builder{draft: d, send: send, op: &operation{method: r.method}}
	b.op.path = b.path(r.url) + b.query(r.url.RawQuery)
	mediaType := valueOf(r.headers, "content-type")
	isForm := b.body(r, mediaType)
	for _, h := range r.headers {
		if isKept(h) && valueOf(b.op.headers, h.name) == "" && (h.name != "content-type" || !isForm) {
			b.op.headers = append(b.op.headers, pair{h.name, b.header(h)})
		}
	}
	return b.op, nil
}

// driversOwn matches the headers that the driver sets, or that would mean something else when they are sent again.
var driversOwn = regexp.MustCompile(
	`^(content-length|transfer-encoding|upgrade|connection|keep-alive|te|expect|proxy-.*)$`)

func isKept(h pair) bool {
	return httpguts.ValidHeaderFieldName(h.name) && httpguts.ValidHeaderFieldValue(h.value) && h.value != "" &&
		!driversOwn.MatchString(h.name) && (h.name != "host" || webHost.MatchString(h.value) && isASCII(h.value))
}

func isASCII(text string) bool { return utf8.RuneCountInString(text) == len(text) }

// builder fills in one operation.
type builder struct {
	*draft
	send sender
	op   *operation
}

// field returns what is sent for a value, and whether that differs from it.
func (b builder) field(name, value string) (string, bool) {
	if sent, ok := b.send(name, value); ok {
		return sent, true
	}
	sent := b.value(name, value)
	return sent, sent != value
}

// inTarget keeps braces, even escaped ones, from being taken for a variable in a path or a query.
var inTarget = strings.NewReplacer("{", "%7b", "%7B", "%7b", "#", "%23")

func (b builder) path(u *url.URL) string {
	segments := strings.Split(strings.TrimPrefix(u.EscapedPath(), "/"), "/")
	field := "/"
	for i, escaped := range segments {
		segment, _ := url.PathUnescape(escaped) // the URL has been parsed
		if sent, ok := b.send(field, segment); ok {
			segments[i] = sent
		} else {
			segments[i] = b.text(inTarget.Replace(escaped))
		}
		field = segment + "/"
	}
	return "/" + strings.Join(segments, "/")
}

func (b builder) query(raw string) string {
	if raw == "" {
		return ""
	}
	return "?" + b.encodedFields(raw)
}

// encodedFields returns a query or a form as it was, but for the values that become variables.
func (b builder) encodedFields(raw string) string {
	fields := strings.Split(inTarget.Replace(raw), "&")
	for i, field := range fields {
		name, value, hasValue := strings.Cut(field, "=")
		sent, differs := b.field(unescaped(name), unescaped(value))
		switch {
		case !hasValue:
			fields[i] = b.literal(field)
		case differs:
			fields[i] = b.literal(name) + "=" + aroundVariables(sent, url.QueryEscape)
		}
	}
	return b.masked(strings.Join(fields, "&"))
}

func unescaped(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}

var ownVariable = regexp.MustCompile(`\{\{[a-z][a-z0-9_]*\}\}`)

// aroundVariables encodes a text, and leaves its variables as they are.
func aroundVariables(text string, encode func(string) string) string {
	var out strings.Builder
	done := 0
	for _, match := range ownVariable.FindAllStringIndex(text, -1) {
		out.WriteString(encode(text[done:match[0]]) + text[match[0]:match[1]])
		done = match[1]
	}
	return out.String() + encode(text[done:])
}

func (b builder) header(h pair) string {
	switch scheme, token, found := strings.Cut(h.value, " "); {
	case h.name == "authorization" && found:
		sent, _ := b.field("token", token)
		return b.literal(scheme) + " " + sent
	case h.name == "cookie":
		cookies := strings.Split(h.value, ";")
		for i, cookie := range cookies {
			name, value, _ := strings.Cut(strings.TrimSpace(cookie), "=")
			sent, _ := b.field(name+"_cookie", value)
			cookies[i] = b.literal(name) + "=" + sent
		}
		return strings.Join(cookies, "; ")
	case h.name == "host":
		return h.value
	}
	sent, _ := b.field(h.name, h.value)
	return sent
}

// longestBody bounds one that is written into the study.
const longestBody = 64 << 10

// body gives the operation its body, and reports whether that is a form, which sets its own media type.
func (b builder) body(r request, mediaType string) bool {
	kind, parameters, _ := mime.ParseMediaType(mediaType) // one that is malformed is no form
	if parts := partsOf(r.body, parameters["boundary"]); parts != nil && r.parts == nil {
		r.parts = parts
	}
	switch {
	case r.parts != nil:
		b.multipart(r.parts)
		return true
	case !isText(r.body):
		b.note(`A body of %s is too large for a study, or is no text. Save it, and name it under "body_file".`,
			b.op.path)
	case r.body == "":
	case json.Valid([]byte(r.body)) && strings.ContainsAny(r.body[:1], "{["):
		b.op.body = b.json(r.body)
	case kind == "application/x-www-form-urlencoded":
		return b.form(r.body)
	default:
		b.op.body = b.text(r.body)
	}
	return false
}

func isText(body string) bool {
	return len(body) <= longestBody && utf8.ValidString(body) && !strings.Contains(body, "\x00")
}

// form writes a map of fields, unless their names are such that a map would not keep them apart.
func (b builder) form(body string) bool {
	var fields []pair
	spellings := map[string]string{}
	for field := range strings.SplitSeq(body, "&") {
		name, value, hasValue := strings.Cut(field, "=")
		name, value = unescaped(name), unescaped(value)
		key := strings.ToLower(name)
		if !hasValue || !fieldName.MatchString(name) || !isText(value) || cmp.Or(spellings[key], name) != name {
			b.op.body = b.encodedFields(body)
			return false
		}
		spellings[key] = name
		fields = append(fields, pair{name, value})
	}
	for _, field := range fields {
		sent, _ := b.field(field.name, field.value)
		b.op.form = append(b.op.form, pair{field.name, sent})
	}
	return true
}

var fieldName = regexp.MustCompile(`^[\w$.:\[\]-]{1,200}$`)

// json replaces values within a document, and leaves the rest as it was written.
func (b builder) json(document string) string {
	var out strings.Builder
	done := 0
	for _, leaf := range leavesOf(document) {
		sent, differs := b.field(leaf.key, leaf.value)
		if !differs {
			continue
		}
		if document[leaf.start] == '"' {
			sent = `"` + aroundVariables(sent, jsonContent) + `"`
		}
		out.WriteString(b.literal(document[done:leaf.start]) + sent)
		done = leaf.end
	}
	return b.masked(out.String() + b.literal(document[done:]))
}

func jsonContent(text string) string {
	quoted, _ := json.Marshal(text) // a string always can be
	return string(quoted[1 : len(quoted)-1])
}

// partsOf returns nil unless a body is multipart.
func partsOf(body, boundary string) (parts []part) {
	for reader := multipart.NewReader(strings.NewReader(body), boundary); ; {
		next, err := reader.NextRawPart()
		if err != nil {
			return parts
		}
		content, _ := io.ReadAll(next) // a browser may have recorded only its start
		parts = append(parts, part{
			name: next.FormName(), content: string(content), filename: next.FileName(),
			mediaType: next.Header.Get("Content-Type"),
		})
	}
}

func (b builder) multipart(parts []part) {
	for _, p := range parts {
		taken := slices.ContainsFunc(b.op.parts, func(other part) bool { return strings.EqualFold(other.name, p.name) })
		switch {
		case taken || !fieldName.MatchString(p.name) || !httpguts.ValidHeaderFieldValue(p.mediaType):
			b.note("A part of %s is left out, since its name is repeated or odd.", b.op.path)
			continue
		case p.path != "":
		case !isText(p.content) || p.content == "" && p.filename != "":
			b.note(`The recording lacks a file that %s uploads, so letters stand in for it. Name it under "file".`,
				b.op.path)
			p.content = fmt.Sprintf("{{$text %d}}", min(cmp.Or(len(p.content), 1000), 1<<20))
		default:
			p.content, _ = b.field(p.name, p.content)
		}
		p.filename = b.literal(p.filename)
		b.op.parts = append(b.op.parts, p)
	}
}
