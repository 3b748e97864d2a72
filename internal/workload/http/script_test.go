package http_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"tilemark/internal/record"
)

const journey = `journey:
    - name: login
      method: post
      path: /login
      capture: {token: {json: "$.session.tokens[1]"}, id: {json: session.id}, next: {header: Location}}
    - {name: cart, path: "/cart/{{id}}", headers: {Authorization: "Bearer {{token}}"}, expect: {contains: "cart {{ id }}"}}
    - {name: pay, path: "{{next}}"}`

// sessions is a shop that knows its users by cookie, and checks that all else agrees with it.
func sessions(t *testing.T, refuseEvery int64) http.HandlerFunc {
	var logins atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			id := logins.Add(1)
			if id%refuseEvery == 0 {
				w.WriteHeader(http.StatusForbidden)
				return
			}
			http.SetCookie(w, &http.Cookie{Name: "sid", Value: fmt.Sprint(id)})
			http.SetCookie(w, &http.Cookie{Name: "elsewhere", Value: "1", Path: "/admin"})
			w.Header().Set("Location", fmt.Sprintf("http://shop.test/pay?for=%d", id))
			fmt.Fprintf(w, `{"session": {"id": %d, "tokens": ["old", "t%[1]d"]}}`, id)
			return
		}
		id, _ := strings.CutPrefix(r.Header.Get("Cookie"), "sid=")
		if r.RequestURI != "/pay?for="+id && (r.RequestURI != "/cart/"+id || r.Header.Get("Authorization") != "Bearer t"+id) {
			t.Errorf("%s came with %v", r.RequestURI, r.Header)
		}
		fmt.Fprint(w, "cart ", id)
	}
}

func TestAJourneyCarriesCookiesAndCaptures(t *testing.T) {
	everyLoad(t, func(t *testing.T, study func(string, string) string) {
		expectClean(t, run(t, study(journey, "3s"), nil, inMemory(t, sessions(t, 1<<60))))
	})
}

func TestAJourneyStartsAgainWhenACaptureFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ops := run(t, shop(journey, "{users: 1}", "40s"), nil, inMemory(t, sessions(t, 2))).Operations
		if ops[0].OK != 10 || ops[0].Failed != 10 || ops[1].OK != 10 || ops[2].OK != 10 {
			t.Errorf("%+v", ops)
		}
	})
}

func TestAWeightedOperationWaitsForItsCapture(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		weighted := strings.NewReplacer("journey:", "operations:", "method: post", "method: post\n      weight: 0").Replace(journey)
		step := run(t, shop(weighted, "{users: 5}", "20s"), nil, inMemory(t, sessions(t, 1<<60)))
		if expectClean(t, step); step.Operations[0].OK != 5 {
			t.Errorf("5 users logged in %d times", step.Operations[0].OK)
		}
	})
}

func TestAValueStaysOneValueWhereverItLands(t *testing.T) {
	values := []string{"a/b?c=d&e#f", `say "hi" \ <b>`, "two\nlines: x", "..", "100% é+ü; x", "007", "{{v}}", "1,5"}
	var table strings.Builder
	out := csv.NewWriter(&table)
	out.Comma = ';'
	_ = out.Write([]string{"V", "n"})
	for i, v := range values {
		_ = out.Write([]string{v, fmt.Sprint(i)})
	}
	out.Flush()
	const keys = `data: rows.csv
  operations:
    - {name: json, method: PUT, path: "/x/{{v}}/é?q={{v}}&n={{n}}", headers: {X-V: "<{{v}}>"}, body_file: body.json}
    - {name: form, method: POST, path: "/x/{{v}}/é?q={{v}}&n={{n}}", headers: {X-V: "<{{v}}>", content-type: application/x-www-form-urlencoded}, body: "f={{v}}"}`
	beside := files{"rows.csv": "\ufeffMy values\r\n\r\n" + table.String(), "body.json": "\ufeff" + `{"in": "\"{{v}}\"", "bare": {{v}}, "o": {"n":{{n}}}}`}
	everyLoad(t, func(t *testing.T, study func(string, string) string) {
		var seen [8]atomic.Int64
		step := run(t, study(keys, "2s"), beside, inMemory(t, func(_ http.ResponseWriter, r *http.Request) {
			n := r.URL.Query().Get("n")[0] - '0'
			seen[n].Add(1)
			v, segments := values[n], strings.Split(r.URL.EscapedPath(), "/")
			if r.URL.Path != "/x/"+v+"/é" || len(segments) != 4 || segments[2] == ".." || r.URL.Query().Get("q") != v {
				t.Errorf("%q went into the target as %s", v, r.RequestURI)
			}
			if got := r.Header.Get("X-V"); got != "<"+strings.ReplaceAll(v, "\n", "%0A")+">" {
				t.Errorf("%q went into a header as %q", v, got)
			}
			if r.Method == http.MethodPost {
				if r.PostFormValue("f") != v {
					t.Errorf("%q went into a form as %v", v, r.PostForm)
				}
				return
			}
			var body struct {
				In, Bare string
				O        struct{ N byte }
			}
			if err := json.NewDecoder(r.Body).Decode(&body); err != nil || body.In != `"`+v+`"` || body.Bare != v || body.O.N != n || r.Header.Get("Content-Type") != "application/json" {
				t.Errorf("%q went into JSON as %+v: %v", v, body, err)
			}
		}))
		expectClean(t, step)
		for i := range seen {
			if seen[i].Load() != 50 {
				t.Errorf("row %d was used %d times in 400", i, seen[i].Load())
			}
		}
	})
}

func TestUsersCanKeepARowAndMakeUniqueValues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var uniques sync.Map
		keys := "data: rows.csv\n  row_per: user\n  operations: [{path: '/{{name}}/{{$user}}?{{$unique}}'}]"
		expectClean(t, run(t, shop(keys, "{users: 3}", "5s"), files{"rows.csv": "name\nann\nbob\n"}, inMemory(t, func(_ http.ResponseWriter, r *http.Request) {
			if _, repeated := uniques.LoadOrStore(r.URL.RawQuery, true); repeated || !slices.Contains([]string{"/ann/1", "/bob/2", "/ann/3"}, r.URL.Path) {
				t.Errorf("got %s", r.RequestURI)
			}
		})))
	})
}

func TestOnlyACapturedValueIsALink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var targets []string
		keys := "data: rows.csv\n  journey: [{path: '{{sku}}', capture: {next: {header: Link}}}, {path: '{{next}}'}]"
		text := strings.Replace(shop(keys, "{rate: 2}", "1s"), "shop.test", "shop.test/api?key=k", 1)
		run(t, text, files{"rows.csv": "sku\na/b\n"}, inMemory(t, func(w http.ResponseWriter, r *http.Request) {
			targets = append(targets, r.RequestURI)
			w.Header().Set("Link", "?page=2")
		}))
		if want := []string{"/api/a%2Fb?key=k", "/api/a%2Fb?page=2"}; !slices.Equal(targets, want) {
			t.Errorf("%q, want %q", targets, want)
		}
	})
}

func TestAJarForgetsItsOldestCookies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var requests int
		var last []*http.Cookie
		run(t, shop("cycle: 10ms", "{users: 1}", "3s"), nil, inMemory(t, func(w http.ResponseWriter, r *http.Request) {
			requests, last = requests+1, r.Cookies()
			http.SetCookie(w, &http.Cookie{Name: fmt.Sprint("c", requests), Value: "1"})
		}))
		if len(last) != 180 || last[179].Name != "c299" {
			t.Errorf("request %d had %v", requests, last)
		}
	})
}

func TestAJourneyThatNeverReachesItsEndCannotPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		step := run(t, shop("think: 5s\n  journey: [{path: /a}, {path: /b}, {path: /c}]", "{users: 20}", "8s"), nil, inMemory(t, func(http.ResponseWriter, *http.Request) {}))
		if step.Verdict != record.Invalid || !strings.Contains(step.Reasons[0], "GET /c has no samples") {
			t.Errorf("%s: %q", step.Verdict, step.Reasons)
		}
	})
}

func TestRedirects(t *testing.T) {
	for _, c := range []struct{ operation, requests, failure string }{
		{"{path: /302}", "GET /302", `status 302 Found; to follow it, set "redirects: true"`},
		{"{path: /302, expect: {status: 302}}", "GET /302", ""},
		{"{path: /302, redirects: true, expect: {contains: end}}", "GET /302 GET /end", ""},
		{"{path: /303, method: POST, body: x, redirects: true}", "POST /303 GET /end", ""},
		{"{path: /307, redirects: true}", "GET /307 GET /end", ""},
		{"{path: /307, method: POST, redirects: true}", "POST /307", "never sent twice"},
		{"{path: /302, method: DELETE, redirects: true}", "DELETE /302", "never sent twice"},
		{"{path: '/302?http://other.test/end', redirects: true}", "GET /302", "out of the study's origin, to http://other.test"},
		{"{path: '/302?https://shop.test/end', redirects: true}", "GET /302", "out of the study's origin"},
		{"{path: '/302?//shop.test:81/end', redirects: true}", "GET /302", "out of the study's origin"},
		{"{path: '/302?http://SHOP.test:80/end', redirects: true}", "GET /302 GET /end", ""},
		{"{path: /301, redirects: true}", strings.Repeat(" GET /301", 11)[1:], "more than 10 redirects"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var requests []string
			op := run(t, shop("operations: ["+c.operation+"]", "{rate: 1}", "1s"), nil, inMemory(t, func(w http.ResponseWriter, r *http.Request) {
				requests = append(requests, r.Method, r.URL.Path)
				status, to := 0, "end"
				if _, err := fmt.Sscanf(r.URL.Path, "/%d", &status); err != nil {
					fmt.Fprint(w, "the end")
					return
				}
				if r.URL.RawQuery != "" {
					to = r.URL.RawQuery
				} else if status == http.StatusMovedPermanently {
					to = "/301"
				}
				w.Header().Set("Location", to)
				w.WriteHeader(status)
			})).Operations[0]
			failed := op.Failed == 1 && op.Failures[0].Class == record.BadStatus && strings.Contains(op.Failures[0].Example, c.failure)
			if strings.Join(requests, " ") != c.requests || failed != (c.failure != "") || op.Due != 1 {
				t.Errorf("%s made %q, and %+v", c.operation, requests, op.Failures)
			}
		})
	}
}
