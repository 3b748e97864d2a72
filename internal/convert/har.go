package convert

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// harEntry is as much as we read of an entry of a HAR file.
type harEntry struct {
	Started   string  `json:"startedDateTime"`
	Millis    float64 `json:"time"`
	FromCache string  `json:"_fromCache"`
	Request   struct {
		Method, URL string
		Headers     []harField
		PostData    struct {
			MimeType, Text string
			Params         []harField
		}
	}
	Response struct {
		Status  int
		Headers []harField
		Content struct{ MimeType, Text, Encoding string }
	}
}

type harField struct {
	Name, FileName, ContentType string
	Value                       harValue
}

// harValue is a field's value. Some recorders write one that is JSON as JSON, and not as a string.
type harValue string

// UnmarshalJSON implements json.Unmarshaler.
func (v *harValue) UnmarshalJSON(data []byte) error {
	*v = harValue(gjson.ParseBytes(data).String())
	return nil
}

// exchange is a recorded request, and its reply.
type exchange struct {
	request
	reply      reply
	start, end time.Time
	isAsset    bool
}

// reply is a recorded one. Its body is empty if the browser did not keep that.
type reply struct {
	status          int
	headers         []pair
	mediaType, body string
}

// mostEntries bounds those of a file, of all origins.
const mostEntries = 100_000

// readHAR returns the exchanges that reached a web server, in the order of their start.
func readHAR(text string) ([]*exchange, error) {
	if count := gjson.Get(text, "log.entries.#").Int(); count > mostEntries {
		return nil, fmt.Errorf("it has %d requests, which is over the limit of %d; record a shorter visit",
			count, mostEntries)
	}
	var file struct {
		Log struct{ Entries []harEntry }
	}
	if err := json.Unmarshal([]byte(text), &file); err != nil {
		return nil, explainJSON(text, "HAR file", err)
	}
	var all []*exchange
	for i := range file.Log.Entries {
		entry := &file.Log.Entries[i]
		address, err := parseWebURL(entry.Request.URL)
		if err != nil || entry.FromCache != "" {
			continue // such as data: or wss:
		}
		start, err := parseStart(entry.Started)
		if err != nil {
			return nil, fmt.Errorf("request %d has no startedDateTime such as 2026-01-31T12:00:00Z", i+1)
		}
		took := time.Duration(min(max(0, entry.Millis), float64(time.Hour.Milliseconds())) * float64(time.Millisecond))
		e := &exchange{request: entry.request(address), reply: entry.reply(), start: start, end: start.Add(took)}
		e.isAsset = e.method == http.MethodGet &&
			(assetType.MatchString(e.reply.mediaType) || assetName.MatchString(path.Ext(address.Path)))
		all = append(all, e)
	}
	slices.SortStableFunc(all, func(a, b *exchange) int { return a.start.Compare(b.start) })
	return all, nil
}

// parseStart reads a time of ISO 8601, whose offset need not have a colon.
func parseStart(text string) (time.Time, error) {
	text = strings.Replace(text, " ", "T", 1)
	if start, err := time.Parse("2006-01-02T15:04:05Z0700", text); err == nil {
		return start, nil
	}
	return time.Parse(time.RFC3339, text)
}

var (
	assetType = regexp.MustCompile(`^(image|font|audio|video)/|css|(java|ecma)script|wasm`)
	assetName = regexp.MustCompile(`(?i)^\.(css|m?js|map|png|jpe?g|gif|svg|ico|webp|avif|woff2?|ttf)$`)
)

// explainJSON says where a document is broken, and quotes none of it.
func explainJSON(text, what string, err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		if strings.Contains(syntax.Error(), "unexpected end") {
			return errors.New("it is cut short; save it again")
		}
		return fmt.Errorf("it is not valid JSON, at line %d", 1+strings.Count(text[:syntax.Offset], "\n"))
	}
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("it is no %s: %s cannot be a JSON %.6s", what, mistyped.Field, mistyped.Value)
	}
	return err
}

func pairsOf(fields []harField) (pairs []pair) {
	for _, f := range fields {
		// Firefox joins the values of a repeated field.
		for value := range strings.SplitSeq(string(f.Value), "\n") {
			pairs = append(pairs, pair{strings.ToLower(f.Name), strings.TrimSpace(value)})
		}
	}
	return pairs
}

func (e *harEntry) request(address *url.URL) request {
	posted := e.Request.PostData
	r := request{
		method: strings.ToUpper(cmp.Or(e.Request.Method, http.MethodGet)), url: address,
		headers: pairsOf(e.Request.Headers), body: posted.Text,
	}
	if valueOf(r.headers, "content-type") == "" && posted.MimeType != "" {
		r.headers = append(r.headers, pair{"content-type", posted.MimeType})
	}
	if posted.Text != "" {
		return r
	}
	var fields []string
	for _, p := range posted.Params {
		value := string(p.Value)
		if strings.HasPrefix(posted.MimeType, "multipart/") {
			field := part{name: p.Name, content: value, filename: p.FileName, mediaType: p.ContentType}
			r.parts = append(r.parts, field)
		}
		fields = append(fields, url.QueryEscape(p.Name)+"="+url.QueryEscape(value))
	}
	r.body = strings.Join(fields, "&")
	return r
}

// largestSearched is the largest reply from which a study can capture.
const largestSearched = 2 << 20

func (e *harEntry) reply() reply {
	content := e.Response.Content
	r := reply{status: e.Response.Status, headers: pairsOf(e.Response.Headers), body: content.Text}
	r.mediaType = strings.ToLower(cmp.Or(valueOf(r.headers, "content-type"), content.MimeType))
	// Firefox gives a redirect the body of the page that it led to.
	if len(r.body) > largestSearched || r.status/100 == 3 {
		r.body = ""
	} else if content.Encoding == "base64" {
		decoded, _ := base64.StdEncoding.DecodeString(r.body) // what cannot be decoded is not searched
		r.body = string(decoded)
	}
	return r
}
