package http

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"tilemark/internal/driver/web"
	"tilemark/internal/study"
	"tilemark/internal/workload/http/script"
)

// operationSettings is one entry of "operations" or "journey".
type operationSettings struct {
	Name      string                     `study:"name"`
	Method    string                     `study:"method"`
	Path      string                     `study:"path"`
	Weight    *float64                   `study:"weight,max=1000000000"`
	Headers   map[string]string          `study:"headers"`
	Body      string                     `study:"body"`
	BodyFile  study.Section              `study:"body_file"`
	Encoding  string                     `study:"encoding"`
	Verbatim  bool                       `study:"verbatim"`
	Redirects *bool                      `study:"redirects"`
	Expect    expectSettings             `study:"expect"`
	Capture   map[string]captureSettings `study:"capture"`
	Limit     study.Limits               `study:"limit"`
}

type expectSettings struct {
	Status   []int    `study:"status,min=200,max=599"`
	Contains []string `study:"contains"`
}

// headerSetting is a header's value, and where the study gives it.
type headerSetting struct {
	value string
	at    study.Section
}

// compiler turns settings into a script.
type compiler struct {
	script    *script.Script
	base      *url.URL
	common    map[string]headerSetting
	redirects bool
	// places holds each operation's section, and uses every variable with the section that it stands in.
	places []study.Section
	uses   []use
}

const mostOperations = 200

func (c *compiler) operations(section study.Section, given settings) {
	list, at := given.Operations, section.Key("operations")
	if journey := section.Key("journey"); journey.Exists() {
		if at.Exists() {
			journey.Faultf(`workload has both "operations" and "journey"; keep one`)
		}
		list, at = given.Journey, journey
		c.script.Journey = true
	}
	if !at.Exists() {
		list = []operationSettings{{}} // the URL itself
	} else if len(list) == 0 || len(list) > mostOperations {
		at.Faultf("%s needs from 1 to %d entries", at, mostOperations)
		return
	}
	for _, op := range list {
		for _, name := range slices.Sorted(maps.Keys(op.Capture)) {
			if indexOfName(c.script.Captured, name) < 0 {
				c.script.Captured = append(c.script.Captured, name)
			}
		}
	}
	for i, op := range list {
		compiled := c.operation(at.Index(i), op)
		if slices.ContainsFunc(c.script.Operations, func(o script.Operation) bool { return o.Name == compiled.Name }) {
			at.Index(i).Key("name").Faultf("two operations are called %q; give each a name of its own", compiled.Name)
		}
		c.script.Operations = append(c.script.Operations, compiled)
		c.places = append(c.places, at.Index(i))
	}
	c.redactExpected()
	if !slices.ContainsFunc(c.script.Operations, func(o script.Operation) bool { return o.Weight > 0 }) {
		at.Faultf("%s needs an operation with a weight above 0", at)
	}
}

func (c *compiler) operation(at study.Section, given operationSettings) script.Operation {
	op := script.Operation{
		Method: strings.ToUpper(cmp.Or(strings.TrimSpace(given.Method), http.MethodGet)), Weight: 1,
		Limits: given.Limit, Statuses: given.Expect.Status, Redirects: *cmp.Or(given.Redirects, &c.redirects),
	}
	if !httpguts.ValidHeaderFieldName(op.Method) || op.Method == http.MethodConnect {
		at.Key("method").Faultf("%s must be a method such as GET or POST", at.Key("method"))
	}
	op.Name = c.name(at, op.Method, given)
	if given.Weight != nil {
		op.Weight = *given.Weight
		if c.script.Journey {
			at.Key("weight").Faultf("a journey does each operation once, in order; " +
				"remove the weight, or use \"operations\"")
		}
	}
	for _, limit := range op.Limits {
		if limit.Within >= c.script.Timeout {
			at.Key("limit").Faultf("the limit of %v must be under workload.timeout, which is %v",
				limit.Within, c.script.Timeout)
		}
	}
	op.Target = c.noteVariables(at.Key("path"), c.target(at.Key("path"), strings.TrimSpace(given.Path)))
	headers := maps.Clone(c.common)
	maps.Copy(headers, headersOf(at.Key("headers"), given.Headers))
	op.Body, op.Charset = c.body(at, given, headers)
	op.Host, op.Header = c.header(headers)
	for i, text := range given.Expect.Contains {
		place := at.Key("expect").Key("contains").Index(i)
		if text == "" || op.Method == http.MethodHead {
			place.Faultf("%s needs some text, and a method whose reply has a body", place)
		}
		op.Contains = append(op.Contains, script.Sought{
			Text:  c.noteVariables(place, script.Parse([]byte(text), script.Always(script.Verbatim))),
			Shown: strconv.Quote(place.Written()),
		})
	}
	op.Captures = c.captures(at.Key("capture"), given.Capture)
	return op
}

// name returns what reports call an operation. It is taken as written, so that it shows no secret.
func (c *compiler) name(at study.Section, method string, given operationSettings) string {
	if name := strings.TrimSpace(at.Key("name").Written()); name != "" && given.Name != "" {
		return study.WithoutCredentials(name)
	}
	path, _, _ := strings.Cut(strings.TrimSpace(at.Key("path").Written()), "?")
	return study.WithoutCredentials(method + " " + cmp.Or(path, "/"))
}

// target puts an operation's path below the URL's, and the URL's query after the operation's.
// A path that is only a captured value is a whole link, such as a Location.
func (c *compiler) target(at study.Section, path string) script.Template {
	t := script.ParseTarget(path)
	if len(t) == 1 && len(t[0].Text) == 0 && indexOfName(c.script.Captured, t[0].Name) >= 0 {
		t[0].Escape = script.Link
		return t
	}
	if before, _, found := strings.Cut(path, "://"); found && !strings.ContainsAny(before, "/?") {
		at.Faultf("%s must be a path such as /orders; the scheme and the host come from workload.url", at)
	}
	path, _, _ = strings.Cut(path, "#")
	path, query, _ := strings.Cut(path, "?")
	full := cmp.Or(c.base.EscapedPath(), "/")
	if path != "" {
		full = strings.TrimSuffix(full, "/") + "/" + strings.TrimPrefix(path, "/")
	}
	query = strings.Trim(query+"&"+c.base.RawQuery, "&")
	if query != "" {
		full += "?" + query
	}
	// Parsing the URL escaped the braces of any variable in its path.
	return script.ParseTarget(strings.NewReplacer("%7B%7B", "{{", "%7D%7D", "}}").Replace(full))
}

// headersOf checks a section's headers, and returns them by their names in lower case.
func headersOf(section study.Section, given map[string]string) map[string]headerSetting {
	headers := map[string]headerSetting{}
	for name, value := range given {
		at, lower := section.Key(name), strings.ToLower(name)
		value = strings.TrimSpace(value)
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			at.Faultf("%q cannot be the name of a header", name)
		case !httpguts.ValidHeaderFieldValue(value):
			at.Faultf("the header %s holds a line break or a control character", name)
		case lower == "content-length" || lower == "transfer-encoding" || lower == "upgrade":
			at.Faultf("the header %s is the driver's own; remove it", name)
		default:
			headers[lower] = headerSetting{value, at}
		}
	}
	return headers
}

func (c *compiler) header(headers map[string]headerSetting) (host string, fields []script.Header) {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		h, escape := headers[name], script.HeaderText
		if name == "cookie" {
			escape = script.CookieText
		}
		value := script.Parse([]byte(h.value), script.Always(escape))
		if name == "connection" && strings.EqualFold(h.value, "close") {
			if c.script.Protocol == web.HTTP2 {
				h.at.Faultf("HTTP/2 has no Connection: close; set workload.protocol to http1")
			} else {
				c.script.Protocol = web.HTTP1
			}
		}
		switch {
		case name == "host" && (!value.IsFixed() || !httpguts.ValidHostHeader(h.value)):
			h.at.Faultf("the header Host must be a plain host name, without variables")
		case name == "host":
			host = h.value
		case h.value != "": // an empty one takes back a header that all operations share
			fields = append(fields, script.Header{Name: name, Value: c.noteVariables(h.at, value)})
		}
	}
	return host, fields
}
