package http_test

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"gonum.org/v1/gonum/stat"

	"tilemark/internal/driver"
	"tilemark/internal/record"
	"tilemark/internal/workload/workloadtest"
)

// formSite has a login form with a token, which must agree with a cookie. Its login is slow, and takes one at a time.
type formSite struct {
	t      *testing.T
	logins atomic.Int64
	cpu    chan struct{}
}

func (s *formSite) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	cookie := func(name string) string {
		if c, err := r.Cookie(name); err == nil {
			return c.Value
		}
		return ""
	}
	switch {
	case r.URL.Path == "/login" && r.Method == http.MethodGet && cookie("sid") == "":
		token := rand.Text()
		http.SetCookie(w, &http.Cookie{Name: "csrf", Value: token})
		fmt.Fprintf(w, `<form><input name=other value=1><INPUT type=hidden name='token' value="%s&amp;"></form>`, token)
	case r.URL.Path == "/login" && r.FormValue("token") == cookie("csrf")+"&" && r.FormValue("password") == `a&b "c"`:
		s.cpu <- struct{}{}
		time.Sleep(300 * time.Millisecond)
		<-s.cpu
		http.SetCookie(w, &http.Cookie{Name: "sid", Value: fmt.Sprint(s.logins.Add(1))})
		w.WriteHeader(http.StatusFound)
	case r.URL.Path == "/list" && cookie("sid") != "" && r.Header.Get("X-Token") == cookie("csrf"):
		fmt.Fprint(w, `<a class=item href="/item/7">x</a> <a class=item href="/item/8">y</a> <b> total: <i>2</i> </b>`)
	case regexp.MustCompile(`^/item/[78]$`).MatchString(r.URL.Path) && r.FormValue("of") == "total: 2":
		fmt.Fprintf(w, `{"id": %s.0, "tags": ["a"], "sold": false}`, r.URL.Path[len("/item/"):])
	default:
		w.WriteHeader(http.StatusForbidden)
	}
}

const (
	login = `
    - {name: form, path: /login, capture: {token: {css: "input[name=token]", attribute: value}, csrf: {cookie: csrf}}}
    - {name: login, path: /login, form: {token: "{{token}}", password: "{{password}}"}, expect: {status: 302}}`
	browse = `
    - name: list
      path: /list
      headers: {X-Token: "{{csrf}}"}
      capture: {id: {regex: 'href="/item/(\d+)"', pick: random}, total: {css: b}}
    - {name: item, path: "/item/{{id}}?of={{total}}", expect: {json: {id: "{{id}}", "$.tags[0]": a, sold: false}}}`
	password = "variables: {password: 'a&b \"c\"'}\n  limit: {p99: 9s}\n  "
)

func TestUsersLogInOnceByTheirSetup(t *testing.T) {
	for _, kind := range []string{"journey", "operations"} {
		synctest.Test(t, func(t *testing.T) {
			site := &formSite{t: t, cpu: make(chan struct{}, 1)}
			step := run(t, shop(password+"setup:"+login+"\n  "+kind+":"+browse, "{users: 100}", "10s"), nil, inMemory(t, site.ServeHTTP))
			if step.Verdict != record.Pass || site.logins.Load() != 100 || step.Operations[0].Due+step.Operations[1].Due > 0 {
				t.Errorf("%s after %d logins: %q", step.Verdict, site.logins.Load(), step.Reasons)
			}
			step.Operations = step.Operations[2:]
			expectClean(t, step)
			if len(step.Operations[1].Limits) != 1 {
				t.Error("the workload's limit is not the operation's")
			}
		})
	}
}

func TestASetupThatFailsIsSeenUnderLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		study := shop("variables: {password: wrong}\n  setup:"+login+"\n  journey:"+browse, "{users: 3}", "10s")
		step := run(t, study, nil, inMemory(t, (&formSite{t: t}).ServeHTTP))
		if step.Verdict != record.Fail || !strings.Contains(strings.Join(step.Reasons, " "), "chiefly login by status: status 403") {
			t.Errorf("%s: %q", step.Verdict, step.Reasons)
		}
	})
}

func TestASessionForEachPassLogsInAgain(t *testing.T) {
	for keys, passes := range map[string]bool{"session_per: pass\n  ": true, "": false} {
		synctest.Test(t, func(t *testing.T) {
			site := &formSite{t: t, cpu: make(chan struct{}, 1)}
			step := run(t, shop(password+keys+"journey:"+login+browse, "{users: 2}", "20s"), nil, inMemory(t, site.ServeHTTP))
			if (step.Verdict == record.Pass) != passes {
				t.Errorf("%q: %s: %q", keys, step.Verdict, step.Reasons)
			}
		})
	}
}

func TestWhatAReplyLacksIsNamed(t *testing.T) {
	for keys, want := range map[string]string{
		"capture: {a: {css: form}}":               "the page has no form, to capture as a",
		"capture: {a: {css: p, attribute: id}}":   "no p has the attribute id",
		"capture: {a: {regex: 'x(y)'}}":           "nothing matches the regex",
		"capture: {a: {cookie: sid}}":             "the user has no cookie sid",
		"capture: {a: {json: text, regex: 'z+'}}": "nothing matches the regex",
		"expect: {json: {count: 3}}":              `does not have the expected value at "count"`,
		"expect: {json: {absent: ''}}":            `has nothing at "absent"`,
		"expect: {status: 302}":                   "status 200 OK, where 302 was expected",
	} {
		synctest.Test(t, func(t *testing.T) {
			reply := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"text": "<p>", "count": 2}`) }
			op := run(t, shop("operations: [{"+keys+"}]", "{users: 1}", "2s"), nil, inMemory(t, reply)).Operations[0]
			if op.OK > 0 || !strings.Contains(op.Failures[0].Example, want) {
				t.Errorf("%s gave %+v", keys, op)
			}
		})
	}
}

func TestFormsAndUploadsKeepEachValueWhole(t *testing.T) {
	const odd = "a=b&c \"d\"\r\n--é"
	synctest.Test(t, func(t *testing.T) {
		check := func(_ http.ResponseWriter, r *http.Request) {
			if r.FormValue("odd key") != "<"+odd+">" || r.Method != http.MethodPost {
				t.Errorf("%s got %q", r.URL, r.Form)
			}
			if r.URL.Path == "/form" {
				if got := fmt.Sprint(r.Form["tag"]); got != "[1 2]" {
					t.Errorf("the tags are %s", got)
				}
				return
			}
			file, header, err := r.FormFile("photo")
			if err != nil {
				t.Error(err)
				return
			}
			content, _ := io.ReadAll(file)
			if string(content) != "\x00{{odd}}" || header.Filename != "a.png" || header.Header.Get("Content-Type") != "image/png" {
				t.Errorf("the file is %q, with %v", content, header.Header)
			}
		}
		keys := fmt.Sprintf(`variables: {odd: %q}
  journey:
    - {path: /form, form: {odd key: "<{{odd}}>", tag: [1, 2]}}
    - {path: /upload, multipart: {odd key: "<{{odd}}>", photo: {file: a.png}}}`, odd)
		expectClean(t, run(t, shop(keys, "{users: 1}", "4s"), files{"a.png": "\x00{{odd}}"}, inMemory(t, check)))
	})
}

func TestPausesHaveTheirDistribution(t *testing.T) {
	for think, want := range map[string]struct{ mean, deviation float64 }{
		"2s": {2, 0}, "1s to 3s": {2, 0.577}, "1s-3s": {2, 0.577}, "{min: 1s, max: 3s}": {2, 0.577},
		"{mean: 2s}": {2, 2}, "{mean: 2s, deviation: 1s}": {2, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			var last time.Time
			pauses := map[string][]float64{}
			note := func(_ http.ResponseWriter, r *http.Request) {
				if !last.IsZero() {
					pauses[r.URL.Path] = append(pauses[r.URL.Path], time.Since(last).Seconds())
				}
				last = time.Now()
			}
			run(t, shop("think: "+think+"\n  journey: [{path: /a}, {path: /b, think: 0s}]", "{users: 1}", "1h"), nil, inMemory(t, note))
			mean, deviation := stat.MeanStdDev(pauses["/b"], nil)
			if math.Abs(mean-want.mean) > 0.12 || math.Abs(deviation-want.deviation) > 0.15 || stat.Mean(pauses["/a"], nil) > 0 {
				t.Errorf("%s gives pauses of %.2f ± %.2f s", think, mean, deviation)
			}
		})
	}
}

func TestRandomValuesCoverTheirRange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		seen, ids := map[string]bool{}, map[string]bool{}
		note := func(_ http.ResponseWriter, r *http.Request) {
			seen[fmt.Sprint(r.URL.Path, len(r.FormValue("t")))], ids[r.FormValue("id")] = true, true
		}
		keys := "operations: [{path: '/{{$random -1 1}}/{{$choice a | b c}}?t={{$text 2 3}}&id={{$uuid}}'}]"
		step := run(t, shop(keys, "{users: 1}", "200s"), nil, inMemory(t, note))
		if len(seen) != 3*2*2 || !seen["/-1/b c3"] || int64(len(ids)) < step.Operations[0].OK {
			t.Errorf("%d ids, and %v", len(ids), seen)
		}
	})
}

func TestAnErrorBudgetExcusesErrorsAndNotSlowness(t *testing.T) {
	for _, c := range []struct {
		budget string
		slow   bool
		want   record.Verdict
	}{{"", false, record.Fail}, {"3%", false, record.Pass}, {"1%", false, record.Fail}, {"3%", true, record.Fail}} {
		synctest.Test(t, func(t *testing.T) {
			var count atomic.Int64
			fail := func(w http.ResponseWriter, r *http.Request) {
				if count.Add(1)%50 == 0 && c.slow {
					hold(r, 3*time.Second)
				} else if count.Load()%50 == 0 {
					w.WriteHeader(http.StatusServiceUnavailable)
				}
			}
			keys := "timeout: 2s\n  limit: {p99: 1s}"
			if c.budget != "" {
				keys += "\n  error_budget: " + c.budget
			}
			if step := run(t, shop(keys, "{rate: 50}", "20s"), nil, inMemory(t, fail)); step.Verdict != c.want {
				t.Errorf("%+v gave %s: %q", c, step.Verdict, step.Reasons)
			}
		})
	}
}

func TestASecondOriginGetsOnlyItsOwnCredentials(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		seen := map[string]bool{}
		serve := inMemory(t, func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			seen[r.Host+r.URL.Path+" "+r.Header.Get("X-Api-Key")+r.Header.Get("X-Shop")+" "+r.Header.Get("Cookie")] = true
			if r.URL.Path == "/start" {
				http.SetCookie(w, &http.Cookie{Name: "shop", Value: "1"})
				http.Redirect(w, r, "http://login.test/sso/ask", http.StatusFound)
			}
		})
		dial := func(ctx context.Context, address string) (net.Conn, error) {
			mu.Lock()
			seen[address] = true
			mu.Unlock()
			return serve(ctx, address)
		}
		keys := "origins: {login: 'http://login.test/sso'}\n  variables: {v: op}\n  headers: {X-Api-Key: sh, X-Shop: '{{v}}'}\n  session_per: pass\n" +
			"  journey: [{path: /start, redirects: true}, {origin: login, path: /token}, {path: /back}]"
		expectClean(t, run(t, shop(keys, "{users: 1}", "6s"), nil, dial))
		const want = "map[login.test/sso/ask  :true login.test/sso/token  :true login.test:80:true " +
			"shop.test/back shop shop=1:true shop.test/start shop :true shop.test:80:true]"
		if fmt.Sprint(seen) != want {
			t.Errorf("got %v", seen)
		}
	})
}

func TestAProxyForwardsPlainRequestsAndTunnelsOthers(t *testing.T) {
	secure := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "from the server", r.Header.Get("Proxy-Authorization"), ".")
	}))
	defer secure.Close()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Proxy-Authorization") != "Basic YW5uOnB3":
			w.WriteHeader(http.StatusProxyAuthRequired)
		case r.RequestURI == "http://shop.test/a":
			fmt.Fprint(w, "from the proxy")
		case r.RequestURI == "secure.test:443":
			client, _, _ := http.NewResponseController(w).Hijack()
			defer client.Close()
			server, _ := net.Dial("tcp", secure.Listener.Addr().String())
			defer server.Close()
			fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(client, server) }()
			_, _ = io.Copy(server, client)
		}
	}))
	defer proxy.Close()
	study := func(login string) string {
		return shop("proxy: http://"+login+proxy.Listener.Addr().String()+"\n  origins: {secure: 'https://secure.test'}\n  tls: {insecure: true}\n  cycle: 50ms\n"+
			"  journey: [{path: /a, expect: {contains: the proxy}}, {origin: secure, expect: {contains: the server.}}]", "{users: 1}", "1s")
	}
	expectClean(t, run(t, study("ann:pw@"), nil, driver.Dialer(0)))
	refused := run(t, study(""), nil, driver.Dialer(0)).Operations[1]
	if refused.OK > 0 || !strings.Contains(refused.Failures[0].Example, "the proxy refused a tunnel, with status 407") {
		t.Errorf("got %+v", refused)
	}
}

func TestSilentConnectionsDoNotHoldUpAServerWithOneWorker(t *testing.T) {
	for _, load := range []string{"{users: 20}", "{rate: 500}"} {
		synctest.Test(t, func(t *testing.T) {
			network := workloadtest.NewNetwork()
			defer network.Close()
			go func() {
				for conn, err := network.Accept(); err == nil; conn, err = network.Accept() {
					if _, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
						fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
					}
					conn.Close()
				}
			}()
			step := run(t, shop("cycle: 5s\n  limit: {p99: 10ms}", load, "10s"), nil, network.Dial)
			if expectClean(t, step); step.Verdict != record.Pass {
				t.Errorf("%s gave %q", load, step.Reasons)
			}
		})
	}
}

func TestAnErrorBudgetDoesNotHideARareOperationThatAlwaysFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		serve := inMemory(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/pay" {
				w.WriteHeader(http.StatusInternalServerError)
			}
		})
		keys := "error_budget: 10%\n  limit: {p99: 1s}\n  operations: [{weight: 49}, {name: pay, path: /pay}]"
		if step := run(t, shop(keys, "{rate: 50}", "20s"), nil, serve); step.Verdict != record.Fail || !strings.HasPrefix(step.Reasons[0], "pay failed") {
			t.Errorf("got %s: %q", step.Verdict, step.Reasons)
		}
	})
}
