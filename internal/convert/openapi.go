package convert

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"
	"github.com/tidwall/gjson"
	"sigs.k8s.io/yaml"

	"tilemark/internal/study"
	"tilemark/internal/support/textfile"
)

// largestAPI bounds a document, which takes some fifty times as much memory once it is read.
const largestAPI = 16 * textfile.MiB

// loadAPI reads a document of version 2 or 3. It follows no reference to another file.
func loadAPI(text string) (document *openapi3.T, err error) {
	defer func() {
		if recover() != nil { // the library trusts some of what it is given
			document, err = nil, errors.New("it is no valid OpenAPI document")
		}
	}()
	if len(text) > int(largestAPI) {
		return nil, largestAPI.Exceeded()
	}
	data := []byte(text)
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		err = explainJSON(text, "OpenAPI document", json.Unmarshal(data, new(struct{})))
	} else {
		data, err = yaml.YAMLToJSON(data)
	}
	switch {
	case err != nil:
		return nil, err
	case gjson.GetBytes(data, "openapi").Exists():
		document, err = openapi3.NewLoader().LoadFromData(data)
	case gjson.GetBytes(data, "swagger").Exists():
		var old openapi2.T
		if err = json.Unmarshal(data, &old); err == nil {
			document, err = openapi2conv.ToV3(&old)
		}
	default:
		return nil, errUnknown
	}
	if _, external := errors.AsType[*openapi3.DisallowedExternalRefError](err); external {
		return nil, errors.New("it refers to other files; bundle it into one")
	}
	return document, err
}

// fromOpenAPI makes a mix of an API's operations. Those that may change data get no weight.
func fromOpenAPI(text string) (*draft, error) {
	document, err := loadAPI(text)
	if err != nil {
		return nil, err
	}
	d := newDraft("an OpenAPI document")
	d.ofExamples = true
	d.note("Values are its examples, or are made up. Replace them with ones that your service knows.")
	d.setServer(document.Servers)
	calls := callsOf(document)
	if len(calls) == 0 {
		return nil, errors.New("it describes no operation")
	}
	if len(calls) > mostOperations {
		d.note("It has %d operations, of which the first %d are here.", len(calls), mostOperations)
		calls = calls[:mostOperations]
	}
	for _, c := range calls {
		op, err := d.operationOf(c.request(document), d.sendCredentials)
		if err != nil {
			return nil, err
		}
		// If all change data, there is nothing else to measure.
		op.name, op.disabled = c.OperationID, !c.reads() && calls[0].reads()
		if op.disabled {
			d.note("Operations that may change data have a weight of 0. Raise it for those that you want.")
		}
		d.add(op)
	}
	return d, nil
}

var placeholder = regexp.MustCompile(`\{([^{}]*)\}`)

// setServer takes the first server's URL. One that is relative, or missing, is on this machine.
func (d *draft) setServer(servers openapi3.Servers) {
	const local = "http://127.0.0.1:8080"
	var address string
	if len(servers) > 0 && servers[0] != nil {
		address = placeholder.ReplaceAllStringFunc(servers[0].URL, func(match string) string {
			return cmp.Or(servers[0].Variables[match[1:len(match)-1]], &openapi3.ServerVariable{}).Default
		})
	}
	u, err := parseWebURL(address)
	if err != nil {
		u, _ = url.Parse(local) // it is one
		if relative, err := url.Parse(address); err == nil {
			u.Path = "/" + strings.TrimPrefix(relative.Path, "/")
		}
	}
	d.url = originOf(u) + inTarget.Replace(strings.TrimSuffix(u.EscapedPath(), "/"))
	d.note("Set url to a deployment of your own, which you may put under load.")
}

// credentialMark starts the value that stands for a security scheme's credential. The scheme's name follows.
const credentialMark = "tilemark-credential-"

func (d *draft) sendCredentials(field, value string) (string, bool) {
	scheme, marked := strings.CutPrefix(value, credentialMark)
	if !marked {
		// What the document calls a password or a token is only an example, and no secret.
		return d.literal(value), study.MarksCredential(field) && !strings.HasSuffix(field, "/")
	}
	return d.secret(scheme, value), true
}

// call is one of an API's operations.
type call struct {
	*openapi3.Operation
	method, path string
	// shared are the parameters of all operations at its path.
	shared openapi3.Parameters
}

func (c call) reads() bool { return c.method == http.MethodGet || c.method == http.MethodHead }

// callsOf returns those that read first, and each kind in the order of their paths.
func callsOf(document *openapi3.T) []call {
	var reading, others []call
	paths := document.Paths.Map()
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if paths[path] == nil {
			continue
		}
		operations := paths[path].Operations()
		for _, method := range slices.Sorted(maps.Keys(operations)) {
			switch c := (call{operations[method], strings.ToUpper(method), path, paths[path].Parameters}); {
			case c.reads():
				reading = append(reading, c)
			case c.method != http.MethodConnect:
				others = append(others, c)
			}
		}
	}
	return append(reading, others...)
}

// request returns an example of the call, with the parameters that it must have.
func (c call) request(document *openapi3.T) request {
	values := map[string][]pair{}
	for _, ref := range slices.Concat(c.Parameters, c.shared) {
		if ref == nil || ref.Value == nil {
			continue
		}
		if p := ref.Value; (p.Required || p.In == openapi3.ParameterInPath) && valueOf(values[p.In], p.Name) == "" {
			values[p.In] = append(values[p.In], pair{p.Name, textOf(exampleOf(p.Example, p.Examples, p.Schema))})
		}
	}
	c.addCredentials(document, values)
	path := placeholder.ReplaceAllStringFunc(c.path, func(match string) string {
		return cmp.Or(valueOf(values[openapi3.ParameterInPath], match[1:len(match)-1]), "1")
	})
	path, _, _ = strings.Cut(path, "#") // some documents tell operations apart so
	path, query, _ := strings.Cut(path, "?")
	query = strings.Trim(query+"&"+encodeFields(values[openapi3.ParameterInQuery]), "&")
	r := request{method: c.method, url: &url.URL{Path: path, RawQuery: query}}
	for _, h := range values[openapi3.ParameterInHeader] {
		r.headers = append(r.headers, pair{strings.ToLower(h.name), h.value})
	}
	cookies := strings.ReplaceAll(encodeFields(values[openapi3.ParameterInCookie]), "&", "; ")
	r.headers = append(r.headers, pair{"cookie", cookies})
	if c.RequestBody != nil && c.RequestBody.Value != nil {
		r.setExampleBody(c.RequestBody.Value.Content)
	}
	return r
}

// addCredentials adds those of the first way to log in that the call allows.
func (c call) addCredentials(document *openapi3.T, values map[string][]pair) {
	ways := *cmp.Or(c.Security, &document.Security)
	if len(ways) == 0 || document.Components == nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(ways[0])) {
		ref := document.Components.SecuritySchemes[name]
		if ref == nil || ref.Value == nil {
			continue
		}
		in, field, value := openapi3.ParameterInHeader, "authorization", "Bearer "+credentialMark+name
		if scheme := ref.Value; scheme.Type == "apiKey" {
			in, field, value = scheme.In, scheme.Name, credentialMark+name
		} else if strings.EqualFold(scheme.Scheme, "basic") {
			value = "Basic " + credentialMark + name + "_base64"
		}
		values[in] = append([]pair{{field, value}}, values[in]...)
	}
}

func encodeFields(fields []pair) string {
	var encoded []string
	for _, f := range fields {
		encoded = append(encoded, fmt.Sprint(url.QueryEscape(f.name), "=", url.QueryEscape(f.value)))
	}
	return strings.Join(encoded, "&")
}
