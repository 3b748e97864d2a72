package convert_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"tilemark/internal/convert"
	"tilemark/internal/study"
	"tilemark/internal/workload/http"
)

// faultsOf reads a study as a run would, with a value for every variable of the environment.
func faultsOf(t *testing.T, text []byte) error {
	for _, match := range regexp.MustCompile(`\$\{(\w+)\}`).FindAllSubmatch(text, -1) {
		text = []byte(strings.ReplaceAll(string(text), string(match[0]), "value"))
	}
	document, err := study.Read(study.Source{Name: "s.yaml", Dir: t.TempDir(), Text: text}, study.Options{})
	if err != nil {
		return err
	}
	http.Kind().New().Configure(document.Study.Workload.Settings)
	return document.Err()
}

// converted returns a valid study, which must hold some texts and lack those that start with "not ".
func converted(t *testing.T, input string, options convert.Options, texts ...string) {
	t.Helper()
	text, err := convert.Study(input, options)
	if err == nil && !strings.Contains(string(text), "file") {
		err = faultsOf(t, text)
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	flowed := strings.Join(strings.Fields(string(text)), " ")
	for _, want := range texts {
		if unwanted, absent := strings.CutPrefix(want, "not "); strings.Contains(flowed, unwanted) == absent {
			t.Errorf("want %s in\n%s", want, text)
		}
	}
}

// visit is one request at so many seconds, and its reply. Each starts with its first line, as in HTTP.
type visit struct {
	at             float64
	request, reply string
}

func har(visits ...visit) string {
	type object = map[string]any
	parse := func(message string) (first []string, headers []object, body string) {
		head, body, _ := strings.Cut(message, "\n\n")
		lines := strings.Split(head, "\n")
		for _, line := range lines[1:] {
			name, value, _ := strings.Cut(line, ": ")
			headers = append(headers, object{"name": name, "value": value})
		}
		return strings.Fields(lines[0]), headers, body
	}
	var entries []object
	for _, v := range visits {
		line, headers, body := parse(v.request)
		status, replyHeaders, content := parse(v.reply)
		if strings.HasPrefix(line[1], "/") {
			line[1] = "https://shop.test" + line[1]
		}
		entries = append(entries, object{
			"startedDateTime": time.Unix(0, int64(v.at*1e9)).Format(time.RFC3339Nano), "time": 50,
			"request":  object{"method": line[0], "url": line[1], "headers": headers, "postData": object{"text": body}},
			"response": object{"status": json.Number(status[0]), "headers": replyHeaders, "content": object{"text": content}},
		})
	}
	text, _ := json.Marshal(object{"log": object{"entries": entries}})
	return string(text)
}

const (
	page = "200\nContent-Type: text/html\n\n"
	form = "\nContent-Type: application/x-www-form-urlencoded\n\n"
)

var shopping = har(
	visit{0, "GET /login\nUser-Agent: Firefox\nCookie: _ga=GA1.2.3; old_session=0ld5e55ion\nIf-None-Match: x", "200\nContent-Type: text/html\nSet-Cookie: csrf=c00kie12345; Path=/\nsid=5e55ion12345\n\n" +
		`<input type=hidden name=_token value="t0ken+12345"><input type=hidden name=next value=/><script>app = {build: 7, nonce: "n0nce12345"}</script>`},
	visit{0.1, "GET /app.3f9a8c1b.js\nUser-Agent: Firefox", "304"},
	visit{0.1, "GET /favicon.ico", "404"},
	visit{0.2, "POST https://tracker.test/hit", "204"},
	visit{3.15, "POST /login\nCookie: csrf=c00kie12345" + form + "_token=t0ken%2B12345&next=%2F&user=ann1234567&password=hunter2%26", "302\nLocation: /orders/42?ticket=t1cket12345"},
	visit{3.2, "GET /orders/42?ticket=t1cket12345&page=42", page + "ann1234567"},
	visit{5.25, "POST /api/cart\nX-CSRF: c00kie12345\nAuthorization: Bearer 5ecret-t0ken\nContent-Type: application/json\n\n" +
		`{"nonce": "n0nce12345", "user": "ann1234567", "note": "{{x}} ${HOME}", "count": 7}`, "201\n\n" + `{"cart": {"id": 7}}`},
	visit{5.3, "PUT /api/cart/7?api_key=k3y\n\n" + `{"cartId": 7}`, "200"},
)

func TestARecordingBecomesAJourney(t *testing.T) {
	converted(t, shopping, convert.Options{},
		`url: "https://shop.test"`, "session_per: pass", "Requests to https://tracker.test are left out", "not /hit", "not favicon",
		"headers: user-agent: Firefox", "not if-none-match", "not GA1", "path: /app.3f9a8c1b.js think: 3s", "think: 2s",
		`token: {css: 'input[name="_token"]', attribute: value}`, `"_token": "{{token}}" next: / user: ann1234567 password: "{{password}}"`,
		"expect: {status: 302}", `orders_id: {header: location, regex: "/orders/([^/?#]+)"}`, "/orders/{{orders_id}}?ticket={{ticket}}&page=42",
		"x_csrf: {cookie: csrf}", `nonce: {regex: ', nonce: "([\w-]+)'}`, `"user": "ann1234567", "note": "{{braces}}x}} $${HOME}", "count": 7}`,
		`cart_id: {json: "$.cart.id"}`, "/api/cart/{{cart_id}}?api_key={{api_key}}", `{"cartId": {{cartid_2}}}`,
		`password: "${APP_PASSWORD}"`, "Bearer {{token_2}}", "old_session={{old_session_cookie}}",
		"not hunter2", "not 5ecret", "not k3y", "not t0ken", "not 5e55ion", "not c00kie")
	converted(t, shopping, convert.Options{NoAssets: true}, "not app.3f9a8c1b.js")
	converted(t, shopping, convert.Options{Origin: "https://tracker.test"}, "path: /hit", "not /login")
}

func TestNoCredentialReachesTheStudy(t *testing.T) {
	for _, command := range []string{
		`curl http://shop.test --json '{"password": {"first": "hunter2"}}'`,
		`curl http://shop.test --json '[{"name": "password", "value": "hunter2"}]'`,
		`curl 'http://shop.test/back?code=hunter2'`,
		`curl http://shop.test -u hunter2:x-oauth-basic`,
		`curl http://shop.test -u hunter2:X`,
		`curl http://hunter2@shop.test`,
	} {
		converted(t, command, convert.Options{}, "not hunter2", "${APP_")
	}
}

func TestOtherRecordersFormsConvert(t *testing.T) {
	const entry = `{"startedDateTime": %q, "response": {"status": 200},
		"request": {"method": "POST", "url": "http://x.test/", "postData": {"params": [{"name": "a", "value": {"b": 1}}]}}}`
	file := fmt.Sprintf(`{"log": {"entries": [`+entry+", "+entry+"]}}", "2026-01-31T13:00:00.5+0100", "2026-01-31 12:00:03Z")
	converted(t, file, convert.Options{}, "think: 2.5s")
	converted(t, "---\n  swagger: '2.0'\n  paths: {/a: {get: {}}}", convert.Options{}, "path: /a")
}

func TestAWordOfAPathIsNoToken(t *testing.T) {
	converted(t, har(visit{0, "POST /auth/group/1", "302\nLocation: /auth/group/"}, visit{1, "GET /auth/group/", page}),
		convert.Options{}, "not capture")
}

func TestATokenIsGuessedWhereTheBrowserKeptNoPage(t *testing.T) {
	converted(t, har(visit{0, "GET /", page}, visit{1, "POST /" + form + "csrf_token=a1b2c3d4e5", "302"}), convert.Options{},
		`csrf_token: {css: 'input[name="csrf_token"]', attribute: value}`, "it is a guess")
}

var commands = map[string][]string{
	"$ curl -sSL localhost:8080/a?b=c | jq .": {`url: "http://localhost:8080"`, `path: "/a?b=c" redirects: true`},
	"curl 'https://x.test/in' \\\r\n  -H \"Authorization: Bearer $TOKEN\" -b 'sid=abcdef' --data-raw $'{\"a\":\"it\\'s\"}' -H 'Content-Type: application/json' --compressed -k": {
		"method: POST", `token: "${TOKEN}"`, "Bearer {{token}}", `body: '{"a":"it''s"}'`, "insecure: true", "accept-encoding", "not abcdef",
	},
	"curl -u ann:hunter2 -x proxy.test:3128 -XPUT -d a=1 -d pwd=hunter3 http://x.test": {
		"http://ann:${APP_LOGIN_PASSWORD}@x.test", `proxy: "http://proxy.test:3128"`, "method: PUT", `a: "1" pwd: "{{pwd}}"`, "${APP_PWD}", "not hunter",
	},
	"curl -G --data-urlencode 'q=a b' http://x.test/s": {`path: "/s?q=a+b"`, "not POST"},
	"curl -F name=ann -F 'photo=@a.png' http://x.test": {"multipart: name: ann photo: {file: a.png}"},
}

func TestACommandBecomesAnOperation(t *testing.T) {
	for command, want := range commands {
		converted(t, command, convert.Options{}, want...)
	}
}

const (
	petsAPI = `openapi: 3.0.3
servers: [{url: "https://{region}.pets.test/v1", variables: {region: {default: eu}}}]
security: [{key: []}]
paths:
  /pets:
    post:
      operationId: addPet
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Pet"}}}}
  /pets/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: integer, minimum: 5}}]
    get:
      parameters: [{name: kind, in: query, required: true, schema: {enum: [cat, dog]}}, {name: spare, in: query}]
components:
  securitySchemes: {key: {type: apiKey, in: header, name: X-Key}}
  schemas:
    Pet:
      required: [name, password, parent]
      properties: {name: {example: Rex}, password: {type: string}, parent: {$ref: "#/components/schemas/Pet"}, age: {type: integer}}
`
	oldAPI = `{"swagger": "2.0", "host": "old.test", "schemes": ["http"], "paths": {"/a": {"delete": {}}}}`
)

func TestAnAPIBecomesAMixThatChangesNothing(t *testing.T) {
	converted(t, petsAPI, convert.Options{}, `url: "https://eu.pets.test/v1"`, `path: "/pets/5?kind=cat" headers: x-key: "{{key}}" - name: addPet`,
		"path: /pets weight: 0", `{"name":"Rex","parent":{`, "${APP_KEY}", "not APP_PASSWORD", "not spare", `not "age"`)
	converted(t, oldAPI, convert.Options{}, `url: "http://old.test"`, "method: DELETE", "not weight")
}

func TestWhatCannotBeConvertedIsRefusedWithItsCause(t *testing.T) {
	var long []visit
	for i := range 201 {
		long = append(long, visit{0, fmt.Sprint("GET /", i), page})
	}
	for input, want := range map[string]string{
		" \n":                       "it is empty",
		"hello":                     "no HAR file, OpenAPI document or curl command",
		shopping[:len(shopping)/2]:  "it is cut short",
		`{"log": {"entries": 5}}`:   "it is no HAR file: Log.Entries cannot be a JSON number",
		`{"log": {"entries": []}}`:  "no request to a web server",
		har(visit{0, "GET /", "0"}): "none of its requests",
		har(long...):                "201 requests to https://shop.test, and a study can have 200; pass --no-assets",
		`{"log": {"entries": [` + strings.Repeat("{},", 100_000) + `{}]}}`: "over the limit of 100000",

		"curl --cert-status http://x.test":       "no key for, or that lacks its value: cert-status",
		"curl http://x.test/?a=1&b=2":            "must be one command",
		"curl 'http://x.test":                    "a quote that is not closed",
		`curl ^"http://x.test^"`:                 "Windows' cmd",
		"curl http://x.test/$(rm -r a)":          "runs another command",
		"curl http://x.test/{1..99999999}":       "computes a value",
		"curl $SITE/a":                           "starts with a variable",
		"openapi: 3.0.0\npaths: {}":              "describes no operation",
		"openapi: 3.0.0\npaths: {/a: {$ref: b}}": "refers to other files",
	} {
		if _, err := convert.Study(input, convert.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q gave %v, want %s", input, err, want)
		}
	}
}

// Whatever is converted must be a valid study, unless it names a file.
func fuzz(f *testing.F, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		text, err := convert.Study(strings.ToValidUTF8(input, ""), convert.Options{})
		if err != nil || strings.Contains(string(text), "file: ") {
			return
		}
		if err := faultsOf(t, text); err != nil {
			t.Errorf("%v\n%s", err, text)
		}
	})
}

func FuzzHAR(f *testing.F)     { fuzz(f, shopping) }
func FuzzOpenAPI(f *testing.F) { fuzz(f, petsAPI, oldAPI) }

func FuzzCurl(f *testing.F) {
	var seeds []string
	for command := range commands {
		seeds = append(seeds, command)
	}
	fuzz(f, seeds...)
}

func TestRealFilesConvert(t *testing.T) {
	dir := filepath.Join(os.Getenv("TILEMARK_SAMPLES"), "convert")
	entries, err := fs.Glob(os.DirFS(dir), "*.*")
	if err != nil || os.Getenv("TILEMARK_SAMPLES") == "" || len(entries) == 0 {
		t.Skip("TILEMARK_SAMPLES has no folder convert")
	}
	for _, name := range entries {
		if text, err := os.ReadFile(filepath.Join(dir, name)); err == nil && filepath.Ext(name) != ".md" {
			t.Run(name, func(t *testing.T) { converted(t, strings.TrimPrefix(string(text), "\ufeff"), convert.Options{}) })
		}
	}
}
