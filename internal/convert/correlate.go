package convert

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"tilemark/internal/study"
)

// correlator finds the values that one reply gave and a later request sent, and has the study capture them.
type correlator struct {
	draft *draft
	// replies holds those so far that are not assets, the latest last.
	replies []*source
	// typed holds the tokens that a request sent before any reply had them. A reply that has one only echoes it.
	typed map[string]bool
	// captured gives the {{variable}} for each value that is captured, by the field and the value.
	captured map[pair]string
	// searches is how many more tokens may be looked for in the whole text of replies.
	searches int
}

// source is a reply, and the operation that can capture from it.
type source struct {
	*exchange
	op *operation
	// offers holds the values that it has in a known place.
	offers map[string][]offer
}

// offer is a place of a reply. Its field is what the reply calls the value there.
type offer struct {
	field string
	keys  []pair
	// created is true for what may be the number of something that the request made.
	created bool
}

func newCorrelator(d *draft) *correlator {
	return &correlator{draft: d, typed: map[string]bool{}, captured: map[pair]string{}, searches: 500}
}

// add makes an exchange's reply a source for those that follow.
func (c *correlator) add(e *exchange, op *operation) {
	if e.isAsset {
		return
	}
	s := &source{exchange: e, op: op, offers: map[string][]offer{}}
	s.offerPage()
	s.offerJSON()
	s.offerHeaders()
	c.replies = append(c.replies, s)
}

var (
	tokenShape = regexp.MustCompile(`^[\w+=~-][\w+/=.:~|-]{7,}$`)
	number     = regexp.MustCompile(`^\d+$`)
	// idField matches the name of something's number, and formToken that of a value that a page puts in its forms.
	idField   = regexp.MustCompile(`(?i)^(id|pk)$|[_-](id|pk)$|(?-i:[a-z]I[dD]$)`)
	formToken = regexp.MustCompile(
		`(?i)[cx]srf|authenticity_token|verificationtoken|nonce|viewstate|eventvalidation|^_token$`)
	// usualHeader matches those whose values come from the browser.
	usualHeader = regexp.MustCompile(`^(accept.*|content-.*|user-agent|origin|referer|date|etag|last-modified|server)$`)
)

// isToken reports whether a value is too odd to be the same in two places by chance.
func isToken(value string) bool {
	const long = 16
	digits, letters := strings.ContainsAny(value, "0123456789"), strings.ToLower(value) != strings.ToUpper(value)
	mixedCase := value != strings.ToLower(value) && value != strings.ToUpper(value)
	return tokenShape.MatchString(value) && (digits && letters || len(value) >= long && (digits || mixedCase))
}

// senderFor returns what stands for the values of a request.
func (c *correlator) senderFor(e *exchange) sender {
	return func(field, value string) (string, bool) {
		inAssetPath := e.isAsset && strings.HasSuffix(field, "/")
		if value == "" || inAssetPath || usualHeader.MatchString(field) || c.typed[value] {
			return "", false
		}
		key := pair{field, value}
		if isToken(value) {
			key.name = "" // it means the same in any field
		}
		if c.captured[key] == "" {
			from, found := c.find(field, value)
			if from == nil {
				c.typed[value] = isToken(value)
				return "", false
			}
			name := c.draft.newVariable(variableFor(field, found))
			from.op.captures = append(from.op.captures, capture{name, found.keys})
			c.captured[key] = "{{" + name + "}}"
		}
		return c.captured[key], true
	}
}

// variableFor returns a name for a value, which says that it is a credential if either side's does.
func variableFor(field string, found offer) string {
	if segment, inPath := strings.CutSuffix(field, "/"); inPath {
		return cmp.Or(segment, "path") + "_id"
	}
	if study.MarksCredential(found.field) && !study.MarksCredential(field) {
		return found.field
	}
	return field
}

// find returns the latest reply that gave a value, and where. It returns nil if none did.
func (c *correlator) find(field, value string) (*source, offer) {
	token := isToken(value)
	for _, s := range slices.Backward(c.replies) {
		for _, o := range s.offers[value] {
			sameToken := o.field == field && study.MarksCredential(field) && !strings.HasSuffix(field, "/")
			sameThing := o.created && number.MatchString(value) && o.suits(field)
			if token || sameToken || sameThing {
				return s, o
			}
		}
	}
	if c.searches--; token && c.searches >= 0 {
		for _, s := range slices.Backward(c.replies) {
			if pattern := patternFor(s.reply.body, value); pattern != "" {
				return s, offer{keys: []pair{{"regex", pattern}}}
			}
		}
	}
	return c.guess(field)
}

// suits reports whether a field of a request could hold the number that is offered.
func (o offer) suits(field string) bool {
	if strings.HasSuffix(o.field, "/") && strings.HasSuffix(field, "/") {
		return o.field == field
	}
	return idField.MatchString(field) || strings.HasSuffix(field, "/") && field != "page/"
}

// guess takes a form's token to come from the last page, if the browser has not kept that page.
func (c *correlator) guess(field string) (*source, offer) {
	if !formToken.MatchString(field) || strings.HasPrefix(field, "x-") || !fieldName.MatchString(field) {
		return nil, offer{}
	}
	for _, s := range slices.Backward(c.replies) {
		if s.reply.status != http.StatusOK || !strings.Contains(s.reply.mediaType, "html") {
			continue
		}
		if s.reply.body != "" {
			break
		}
		c.draft.note("The recording lacks the page of %s, so it is a guess that %s comes from there.", s.op.name, field)
		return s, offer{keys: elementKeys("input", field, "value")}
	}
	return nil, offer{}
}

func (s *source) offer(value string, o offer) {
	const most = 4
	if len(s.offers[value]) < most {
		s.offers[value] = append(s.offers[value], o)
	}
}

func elementKeys(element, name, attribute string) []pair {
	return []pair{{"css", element + `[name="` + name + `"]`}, {"attribute", attribute}}
}

// offerPage offers the first hidden input, and the first meta element, of each name.
func (s *source) offerPage() {
	if !strings.Contains(s.reply.mediaType, "html") {
		return
	}
	seen := map[pair]bool{}
	for tokens := html.NewTokenizer(strings.NewReader(s.reply.body)); tokens.Next() != html.ErrorToken; {
		element := tokens.Token()
		holder := map[atom.Atom]string{atom.Input: "value", atom.Meta: "content"}[element.DataAtom]
		var attributes []pair
		for _, a := range element.Attr {
			attributes = append(attributes, pair{a.Key, a.Val})
		}
		name := valueOf(attributes, "name")
		if holder == "" || !fieldName.MatchString(name) || seen[pair{element.Data, name}] {
			continue
		}
		seen[pair{element.Data, name}] = true
		if element.DataAtom == atom.Meta || strings.EqualFold(valueOf(attributes, "type"), "hidden") {
			s.offer(valueOf(attributes, holder), offer{field: name, keys: elementKeys(element.Data, name, holder)})
		}
	}
}

func (s *source) offerJSON() {
	if !json.Valid([]byte(s.reply.body)) {
		return
	}
	for _, l := range leavesOf(s.reply.body) {
		if l.path != "" {
			created := s.method == http.MethodPost && idField.MatchString(l.key) && !strings.Contains(l.path, "[")
			s.offer(l.value, offer{field: l.key, keys: []pair{{"json", l.path}}, created: created})
		}
	}
}

func (r reply) cookies() (cookies []pair) {
	for _, h := range r.headers {
		first, _, _ := strings.Cut(h.value, ";")
		name, value, found := strings.Cut(first, "=")
		if found && h.name == "set-cookie" && strings.TrimSpace(name) != "" {
			cookies = append(cookies, pair{strings.TrimSpace(name), strings.TrimSpace(value)})
		}
	}
	return cookies
}

func (s *source) offerHeaders() {
	for _, cookie := range s.reply.cookies() {
		s.offer(cookie.value, offer{field: cookie.name, keys: []pair{{"cookie", cookie.name}}})
	}
	for _, h := range s.reply.headers {
		if isKept(h) && !usualHeader.MatchString(h.name) {
			s.offer(h.value, offer{field: h.name, keys: []pair{{"header", h.name}}})
		}
	}
	location := valueOf(s.reply.headers, "location")
	link, err := url.Parse(location)
	if err != nil {
		return
	}
	within := func(field, value, pattern string) {
		if finds(pattern, location, value) {
			keys := []pair{{"header", "location"}, {"regex", pattern}}
			s.offer(value, offer{field: field, keys: keys, created: s.method == http.MethodPost})
		}
	}
	segments := strings.Split(link.Path, "/")
	for i := 1; i < min(len(segments), deepest); i++ {
		// The segments before it may be new each time too.
		pattern := `^(?:\w+://[^/]+)?(?:/[^/]*){` + strconv.Itoa(i-1) + `}/([^/?#]+)`
		if before := segments[i-1]; before != "" && !isToken(before) && !number.MatchString(before) {
			pattern = "/" + regexp.QuoteMeta(before) + "/([^/?#]+)"
		}
		within(segments[i-1]+"/", segments[i], pattern)
	}
	for field := range strings.SplitSeq(link.RawQuery, "&") {
		name, value, _ := strings.Cut(field, "=")
		within(name, value, "[?&]"+regexp.QuoteMeta(name)+"=([^&#]+)")
	}
}

// finds reports whether a regular expression's first match in a text gives a value.
func finds(pattern, text, value string) bool {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return false
	}
	match := compiled.FindStringSubmatch(text)
	return match != nil && match[1] == value
}

// changing matches what may be another value that is new each time.
var changing = regexp.MustCompile(`[\w+=-]*\d[\w+=-]*|\w{20,}|\n`)

// patternFor returns a regular expression that finds a token in a text by what stands before it, or "" if none does.
func patternFor(text, token string) string {
	const context = 30
	at := strings.Index(text, token)
	if at < 0 {
		return ""
	}
	before := strings.ToValidUTF8(text[max(0, at-context):at], "")
	if others := changing.FindAllStringIndex(before, -1); others != nil {
		before = before[others[len(others)-1][1]:]
	}
	for _, characters := range []string{`[\w-]`, `[\w+/=.:~|-]`} {
		pattern := regexp.QuoteMeta(before) + "(" + characters + "+)"
		if before != "" && finds(pattern, text[:min(len(text), at+len(token)+1)], token) {
			return pattern
		}
	}
	return ""
}
