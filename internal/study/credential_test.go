package study_test

import (
	"maps"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"tilemark/internal/study"
)

// plain reads a study that no kind decodes, so that it may hold any keys.
func plain(t *testing.T, text string, env environment) *study.Document {
	t.Helper()
	document, err := study.Read(study.Source{Name: "s.yaml", Text: []byte(text)}, study.Options{LookupEnv: env.lookup})
	if err != nil {
		t.Fatal(err)
	}
	return document
}

var marked = regexp.MustCompile(`«(.*?)»`)

// Each value's secrets are marked. They must be concealed exactly, so that setting them gives the request back.
func TestFieldsWhoseNamesMarkCredentialsAreConcealed(t *testing.T) {
	for key, values := range map[string][]string{
		"url": {
			"https://«ghp_token»@shop/?api_key=«k%2F1»&page=2&accessToken=«t2»&code=«c3»&zip_code=12345",
			"https://«sk_live»:@shop", "https://«token»:«x-oauth-basic»@shop", "https://ann:«pass»@shop",
			"https://blob/x?sv=2020&sig=«a%3D»&X-Amz-Signature=«f00»&user%5Bpassword%5D=«p»",
			"ssh://root@auth:22/key", "http://session:8080/token:refresh?author=ann&keyword=a&monkey=1",
		},
		"path": {
			"/cart;jsessionid=«A1»/items?n=1", "/in?next=«%2Fhome%3Ftoken%3Dabc»&to=%2Fhome",
			"/in?token={{token}}&key=${WORD}", `/q?filter={"apiKey":"«k»"}`,
		},
		"headers.X-Functions-Key": {"«abc»", "{{key}}"},
		"headers.X-JWT":           {"«abc»"},
		"headers.X.Api.Key":       {"«abc»"},
		"headers.Idempotency-Key": {"order-{{$unique}}"},
		"headers.Referer":         {"https://shop/?token=«abc»&a=1"},
		"body": {
			`{"user": "ann", "PassWord": "«a\"b, c»", "pin": «1234», "max_tokens": 100, "auth": true}`,
			`{"credentials": {"id": "«a»", "n": [«12», "«b]»"], "x": "{{x}}"}, "after": "kept"}`,
			`{"password": "{{password}}", "otp": {{otp}}, "secret": "«pre-»${WORD}", "token": "«c2VjcmV0=»"}`,
			`{"inner": "{\"api key\": \"«abc»\", \"n\": 1}", "link": "http://x/?token=«t»", "b": 2}`,
			`[{"name": "password", "value": "«abc»"}, {"name": "town", "value": "Oslo"}]`,
			`{"query": "mutation($password: String!) { in(password: $password, key:\"«abc»\") }"}`,
			"{\n  \"client_secret\":\n    \"«abc»\"\n}", `{'token': '«abc»'}`, `{"token": "«a$${b}»"}`,
			`grant_type=password&client_secret=«a b;"c»&user[pwd]=«x»&scope=all`,
			`<in user="ann" apiKey="«k»"><w:Password Type="text">«a&amp;b»</w:Password><a>kept</a></in>`,
			`<in><auth><id>«a»</id><x><![CDATA[«<b>»]]></x></auth><p name="token">«t»</p><key/>kept</in>`,
			"--b\r\nContent-Disposition: form-data; name=\"password\"\r\n\r\n«a b»\r\n--b\r\n" +
				"Content-Disposition: form-data; name=\"town\"\r\n\r\nOslo\r\n--b--",
			"user: ann\npassword: «a b»\ntown: Oslo",
		},
		"before":          {"API_TOKEN=«abc» ./switch --password «def» --level 3"},
		"operations.name": {"auth: login", "key=1", "GET /in?token=«abc»"},
	} {
		for _, value := range values {
			line := func(value string) string { return key + ": " + strconv.Quote(value) + "\n" }
			names := map[string]string{}
			want := marked.ReplaceAllStringFunc(value, func(secret string) string {
				if names[secret] == "" {
					names[secret] = "${TILEMARK_SECRET_" + strconv.Itoa(len(names)+1) + "}"
				}
				return names[secret]
			})
			given := plain(t, "workload:\n  "+line(marked.ReplaceAllString(value, "$1")), testEnvironment)
			got := string(given.Resolved())
			if !strings.Contains(got, line(want)) && !strings.Contains(got, strconv.Quote(want)) {
				t.Errorf("want %sin %s", line(want), got)
			}
		}
	}
}

func TestSecretsThatAreRepeatedOrFollowAnOptionAreConcealed(t *testing.T) {
	const text = `workload: {kind: shop, body: "password=hunter2", contains: [hello hunter2, hello], n: "${MY_PIN}"}
variants: [{name: "auth=jwt", before: [./switch, --api-token, abcdef, on], set: {workload.body: "pwd=letmein"}}]`
	document := plain(t, text, environment{"MY_PIN": "4711"})
	resolved := string(document.Resolved())
	if regexp.MustCompile("hunter2|abcdef|letmein").MatchString(resolved) ||
		!strings.Contains(resolved, "- hello\n") || !strings.Contains(resolved, "auth=jwt") {
		t.Error(resolved)
	}
	if got := document.Redact("hunter2 4711"); got != "${TILEMARK_SECRET_1} ${MY_PIN}" {
		t.Error(got)
	}
}

func TestAStandInIsNeverSent(t *testing.T) {
	resolved := read(inWorkload("url: http://shop/?token=abcdef&page=2") + "load: {users: 1}").Resolved()
	env := environment{"TILEMARK_SECRET_1": ""}
	maps.Copy(env, testEnvironment)
	faults := readWith(string(resolved), study.Options{LookupEnv: env.lookup}).faults
	if !strings.Contains(faults, "set it") {
		t.Errorf("an empty secret gave %q", faults)
	}
	if faults := read(study.Share(resolved).Text).faults; !strings.Contains(faults, "a report leaves out") {
		t.Errorf("a report's study gave %q", faults)
	}
}

func TestASharedStudyShowsNoValueOfARequest(t *testing.T) {
	shared := study.Share([]byte(`workload:
  url: "https://SEKuser:SEKpass@shop/api?a=SEKa&SEKbare&SEKpadded==&b=x=SEKb#SEKfragment"
  headers: {Accept: SEKaccept, X.Dotted: SEKdotted}
  journey:
    - {name: in, path: "/in;sid=SEKsid?q=SEKq", body: "SEKbody", expect: {contains: [hello SEKq, welcome]}}
tenants: [{workload: {Body: SEKtenant}}]
variants:
  - before: [./switch, --token=SEKhook]
    set: {workload.journey.0.body: SEKset, "workload.journey[0].path": "?SEKindex", workload.headers: {A: SEKmap}}
`))
	if strings.Contains(shared.Text, "SEK") {
		t.Error(shared.Text)
	}
	for _, want := range []string{"@shop/api?a=${HIDDEN}&", `Accept: "${HIDDEN}"`, "name: in", "- welcome"} {
		if !strings.Contains(shared.Text, want) {
			t.Errorf("%s is not in\n%s", want, shared.Text)
		}
	}
	if broken := study.Share([]byte("body: 'SEK")); broken.Text != "" || !broken.Repeats("anything") {
		t.Errorf("a study that cannot be parsed gave %q", broken.Text)
	}
}

func TestANameHoldsNoCredentialAndSurvivesResuming(t *testing.T) {
	for name, want := range map[string]string{
		"GET /a;sid=abc/b":                  "GET /a;sid=.../b",
		"GET /a;sid=${TILEMARK_SECRET_1}/b": "GET /a;sid=.../b",
		"GET /a;sid=${SID}/{{b}}":           "GET /a;sid=${SID}/{{b}}",
		"auth: login":                       "auth: login",
	} {
		if got := study.WithoutCredentials(name); got != want {
			t.Errorf("%s gave %s, want %s", name, got, want)
		}
	}
}
