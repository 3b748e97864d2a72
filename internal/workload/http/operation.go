package http

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"tilemark/internal/driver/web"
	"tilemark/internal/study"
	"tilemark/internal/workload/http/script"
)

// operationSettings is one entry of "setup", "operations" or "journey".
type operationSettings struct {
	Name      string                     `study:"name"`
	Method    string                     `study:"method"`
	Origin    string                     `study:"origin"`
	Path      string                     `study:"path"`
	Think     *pauseSetting              `study:"think"`
	Weight    *float64                   `study:"weight,max=1000000000"`
	Headers   map[string]string          `study:"headers"`
	Body      string                     `study:"body"`
	BodyFile  study.Section              `study:"body_file"`
	Form      map[string][]string        `study:"form"`
	Multipart map[string]partSetting     `study:"multipart"`
	Encoding  string                     `study:"encoding"`
	Verbatim  bool                       `study:"verbatim"`
	Redirects *bool                      `study:"redirects"`
	Expect    expectSettings             `study:"expect"`
	Capture   map[string]captureSettings `study:"capture"`
	Limit     study.Limits               `study:"limit"`
}

type expectSettings struct {
	Status   []int             `study:"status,min=200,max=599"`
	Contains []string          `study:"contains"`
	JSON     map[string]string `study:"json"`
}

// headerSetting is a header's value, and where the study gives it.
type headerSetting struct {
	value string
	at    study.Section
}

// suppliedValue matches a variable of the environment or of the study, as against a built-in one.
var suppliedValue = regexp.MustCompile(`\$\{|\{\{ *[^$ ]`)

// isPrivate reports whether a header may hold a secret, and so is for its own origin alone.
func (h headerSetting) isPrivate(name string) bool {
	return study.MarksCredential(name) || suppliedValue.MatchString(h.at.Written())
}

// compiler turns settings into a script.
type compiler struct {
	script  *script.Script
	section study.Section
	given   Keys
	// originNames and bases are in the order of the script's origins. A base's path goes before each operation's.
	originNames []string
	bases       []*url.URL
	common      map[string]headerSetting
	// pause is that of an operation without one of its own.
	pause script.Pause
	// places holds each operation's section, and uses every variable with the section that it stands in.
	places []study.Section
	uses   []use
}

// MostOperations is how many a journey, a mix or a setup can have.
const MostOperations = 200

func (c *compiler) operations() {
	list, at := c.given.Operations, c.section.Key("operations")
	if journey := c.section.Key("journey"); journey.Exists() {
		if at.Exists() {
			journey.Faultf(`workload has both "operations" and "journey"; keep one`)
		}
		list, at = c.given.Journey, journey
		c.script.Journey = true
	}
	setup := c.section.Key("setup")
	switch {
	case len(c.given.Setup) > MostOperations:
		setup.Faultf("%s can have at most %d entries", setup, MostOperations)
		return
	case !at.Exists():
		list = []operationSettings{{}} // the URL itself
	case len(list) == 0 || len(list) > MostOperations:
		at.Faultf("%s needs from 1 to %d entries", at, MostOperations)
		return
	}
	c.noteCaptured(c.given.Setup)
	c.script.Setup, c.script.Lasting = len(c.given.Setup), len(c.script.Captured)
	c.noteCaptured(list)
	for i, given := range c.given.Setup {
		c.add(setup.Index(i), c.setupOperation(setup.Index(i), given))
	}
	for i, given := range list {
		c.add(at.Index(i), c.measuredOperation(at.Index(i), given))
	}
	c.redactExpected()
	if !slices.ContainsFunc(c.script.Operations, func(o script.Operation) bool { return o.Weight > 0 }) {
		at.Faultf("%s needs an operation with a weight above 0", at)
	}
}

func (c *compiler) add(at study.Section, op script.Operation) {
	if slices.ContainsFunc(c.script.Operations, func(o script.Operation) bool { return o.Name == op.Name }) {
		at.Key("name").Faultf("two operations are called %q; give each a name of its own", op.Name)
	}
	c.script.Operations = append(c.script.Operations, op)
	c.places = append(c.places, at)
}

func (c *compiler) setupOperation(at study.Section, given operationSettings) script.Operation {
	for _, key := range []string{"weight", "limit", "think"} {
		if at := at.Key(key); at.Exists() {
			at.Faultf("a user does its setup once, before it is measured; remove %q", key)
		}
	}
	op := c.operation(at, given)
	op.Pause = c.pause
	return op
}

func (c *compiler) measuredOperation(at study.Section, given operationSettings) script.Operation {
	op := c.operation(at, given)
	op.Weight, op.Limits = *cmp.Or(given.Weight, new(1.0)), given.Limit
	op.Pause = c.pauseAfter(at.Key("think"), given.Think)
	if given.Weight != nil && c.script.Journey {
		at.Key("weight").Faultf(`a journey does each operation once, in order; remove the weight, or use "operations"`)
	}
	c.checkLimits(at.Key("limit"), given.Limit)
	if !at.Key("limit").Exists() && op.Weight > 0 {
		op.Limits = c.given.Limit
	}
	return op
}

func (c *compiler) checkLimits(at study.Section, limits study.Limits) {
	for _, limit := range limits {
		if limit.Within >= c.script.Timeout {
			at.Faultf("the limit of %v must be under workload.timeout, which is %v", limit.Within, c.script.Timeout)
		}
	}
}

// operation returns a request, and what its reply must be.
func (c *compiler) operation(at study.Section, given operationSettings) script.Operation {
	usualMethod := http.MethodGet
	if given.Form != nil || given.Multipart != nil {
		usualMethod = http.MethodPost
	}
	op := script.Operation{
		Method: strings.ToUpper(cmp.Or(strings.TrimSpace(given.Method), usualMethod)),
		Origin: c.originOf(at.Key("origin"), given.Origin), Statuses: given.Expect.Status,
		Redirects: *cmp.Or(given.Redirects, &c.given.Redirects),
	}
	if !httpguts.ValidHeaderFieldName(op.Method) || op.Method == http.MethodConnect {
		at.Key("method").Faultf("%s must be a method such as GET or POST", at.Key("method"))
	}
	op.Name = c.name(at, op.Method, given)
	target := c.target(at.Key("path"), c.bases[op.Origin], strings.TrimSpace(given.Path))
	op.Target = c.noteVariables(at.Key("path"), target)
	headers := c.sharedHeaders(op.Origin)
	maps.Copy(headers, headersOf(at.Key("headers"), given.Headers))
	op.Body, op.Charset = c.body(at, given, headers)
	op.Host, op.Header = c.header(headers)
	c.expect(at.Key("expect"), given.Expect, &op)
	op.Captures = c.captures(at.Key("capture"), given.Capture)
	return op
}

func (c *compiler) expect(at study.Section, given expectSettings, op *script.Operation) {
	parse := func(place study.Section, text string) script.Template {
		return c.noteVariables(place, script.Parse([]byte(text), script.Always(script.Verbatim)))
	}
	for i, text := range given.Contains {
		place := at.Key("contains").Index(i)
		if text == "" || op.Method == http.MethodHead {
			place.Faultf("%s needs some text, and a method whose reply has a body", place)
		}
		sought := script.Sought{Text: parse(place, text), Shown: strconv.Quote(place.Written())}
		op.Contains = append(op.Contains, sought)
	}
	for _, key := range at.Key("json").Keys() {
		place := at.Key("json").Key(key)
		path, ok := parseJSONPath(key)
		if !ok {
			place.Faultf("%q must be a path of keys and indexes, such as $.items[0].id", key)
		}
		op.Fields = append(op.Fields, script.Field{Path: path, Value: parse(place, given.JSON[key])})
	}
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
func (c *compiler) target(at study.Section, base *url.URL, path string) script.Template {
	t := script.ParseTarget(path)
	if len(t) == 1 && len(t[0].Text) == 0 && indexOfName(c.script.Captured, t[0].Name) >= 0 {
		t[0].Escape = script.Link
		return t
	}
	if before, _, found := strings.Cut(path, "://"); found && !strings.ContainsAny(before, "/?") {
		at.Faultf("%s must be a path such as /orders; the scheme and the host come from workload.url, "+
			`or from one of its "origins"`, at)
	}
	path, _, _ = strings.Cut(path, "#")
	path, query, _ := strings.Cut(path, "?")
	full := cmp.Or(base.EscapedPath(), "/")
	if path != "" {
		full = strings.TrimSuffix(full, "/") + "/" + strings.TrimPrefix(path, "/")
	}
	query = strings.Trim(query+"&"+base.RawQuery, "&")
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
			field := script.Header{Name: name, Value: c.noteVariables(h.at, value), Private: h.isPrivate(name)}
			fields = append(fields, field)
		}
	}
	return host, fields
}
