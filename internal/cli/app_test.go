package cli_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"tilemark/internal/record"
)

// asApplication is the first argument that makes the test binary a part of a user's application.
const asApplication = "application"

// playApplication is a database that counts, or a site in front of that, or something that goes wrong.
func playApplication(args []string) int {
	fmt.Println("starting as", args[0], "with", os.Getenv("DB_PASSWORD"), os.Getenv("GOMAXPROCS"))
	switch args[0] {
	case "exit":
		return 3
	case "deaf":
		time.Sleep(time.Hour)
	case "wrapper":
		child := exec.Command(os.Args[0], append([]string{asApplication}, args[1:]...)...)
		child.Stdout = os.Stdout
		_ = child.Run()
	case "db":
		_ = http.ListenAndServe(args[1], http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "rows") }))
	case "web":
		_ = http.ListenAndServe(args[1], loginSite(args[2]))
	}
	return 1
}

func loginSite(database string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		token, _ := r.Cookie("csrftoken")
		switch {
		case r.URL.Path == "/health":
		case r.URL.Path == "/crash":
			fmt.Println("out of luck")
			os.Exit(5)
		case r.URL.Path == "/login" && r.Method == http.MethodGet:
			fresh := "t0" + rand.Text()
			http.SetCookie(w, &http.Cookie{Name: "csrftoken", Value: fresh})
			w.Header().Set("Content-Type", "text/html")
			fmt.Fprintf(w, `<style>b {}</style><b>Log in</b><input type="hidden" name="csrf" value="%s">`, fresh)
		case r.URL.Path == "/login" && token != nil && r.FormValue("csrf") == token.Value && r.FormValue("password") == "open sesame":
			http.SetCookie(w, &http.Cookie{Name: "sid", Value: "5e55ion-0f-the-user"})
			http.Redirect(w, r, "/", http.StatusFound)
		case r.URL.Path == "/login":
			fmt.Println("refused a login")
			http.Error(w, "wrong password \x1b[2J"+r.FormValue("password"), http.StatusForbidden)
		default:
			greeting, _ := os.ReadFile("pages/home.txt")
			if reply, err := http.Get("http://" + database); err == nil {
				defer reply.Body.Close()
				rows, _ := io.ReadAll(reply.Body)
				fmt.Fprint(w, string(greeting), " ", string(rows))
			}
		}
	}
}

// ownApplication is the keys of an app workload, which finds its program as ${SELF}.
const ownApplication = `kind: app, cycle: 200ms, limit: {p99: 5s},
  roles: [
    {name: db, command: ["${SELF}", application, db, "{{host}}:{{port}}"], env: {DB_PASSWORD: hunter2-of-the-db}},
    {name: web, command: ["${SELF}", application, wrapper, web, "{{host}}:{{port}}", "{{db.address}}"], files: site, ready: {path: /health},
      load: [sh, -c, 'echo {{users}} > "$0"', "{{data}}/loaded"], audit: [test, -s, "{{data}}/loaded"]}],
  setup: [
    {name: form, path: /login, capture: {csrf: {css: input, attribute: value}}},
    {name: login, path: /login, form: {csrf: "{{csrf}}", password: "${PASSWORD}"}, expect: {status: 302}}],
  journey: [{name: home, expect: {contains: welcome rows}}]`

const shortStep = "timing: {ramp: 0s, warmup: 1s, measure: 2s}\n"

func applicationDesk(t *testing.T, study string) *desk {
	t.Parallel()
	d := newDesk(t)
	self, err := os.Executable()
	if err == nil {
		err = os.MkdirAll(filepath.Join(d.dir, "site", "pages"), 0o700)
	}
	if err != nil {
		t.Fatal(err)
	}
	d.env = []string{"SELF=" + self, "PASSWORD=open sesame"}
	d.write("site/pages/home.txt", "welcome")
	d.write("s.yaml", study)
	t.Cleanup(func() {
		d.expectNothingLeft()
		// The application's programs work in the scratch folder.
		folders, _ := filepath.Glob("/proc/[0-9]*/cwd")
		for _, link := range folders {
			if folder, _ := os.Readlink(link); strings.HasPrefix(folder, d.scratch) {
				t.Errorf("%s is still in %s", link, folder)
			}
		}
	})
	return d
}

const oneApplication = "workload: {" + ownApplication + "}\nload: {users: 4}\n" + shortStep

func TestAnApplicationIsDeployedLoadedAndAudited(t *testing.T) {
	d := applicationDesk(t, oneApplication+"nodes: {web: {count: 2}}")
	d.start(runService...).end(1, `In the "audit" of web, test failed`) // only the first server loads data
	d.start("run", "s.yaml", "--out", "second", "--set", "nodes.web.count=1").end(0)
	s := d.summary()
	if step := s.Steps[0]; step.Operations[2].OK == 0 || step.Operations[2].Failed > 0 || len(step.Usage) != 4 || s.Setup.Instances[0].Build == "" {
		t.Errorf("got %+v", step)
	}
	log, _ := os.ReadFile(filepath.Join(d.dir, "out", "nodes", "db-1", "output.log"))
	if got := string(log); got != "starting as db with ${TILEMARK_SECRET_1} \n" {
		t.Errorf("the log is %q", got)
	}
}

func TestAnApplicationThatDoesNotServeEndsTheRunWithItsLog(t *testing.T) {
	for name, c := range map[string]struct{ set, want, log string }{
		"exits":       {"roles.0.command.2=exit", "ended before it was ready (exit status 3)", "starting as exit"},
		"is a daemon": {`roles.0.command=[sh, -c, 'echo leaving; setsid sleep 600 &']`, "must stay in the foreground", "leaving"},
		"is deaf":     {`roles.0={name: db, command: ["${SELF}", application, deaf], ready: {timeout: 2s}}`, "it does not listen on port", "starting as deaf"},
		"is not well": {"roles.1.ready={path: /login, command: [sh, -c, exit 1], timeout: 8s}", "ready.command did not succeed", "starting as web"},
		"cannot load": {"roles.1.load=[sh, -c, 'echo no table; exit 1']", `its "load" command: sh failed`, "no table"},
		"crashes":     {"journey=[{path: /crash}]", "has ended", "out of luck"},
	} {
		t.Run(name, func(t *testing.T) {
			applicationDesk(t, oneApplication).start(append(runService, "--set", "workload."+c.set)...).end(4, c.want, c.log)
		})
	}
}

func TestBadApplicationsAreRefused(t *testing.T) {
	d := applicationDesk(t, oneApplication)
	for set, want := range map[string]string{
		"workload.roles.0={name: db, image: 'postgres:17'}":                                                     "has only an image, which the local platform cannot run",
		"variants=[{name: a, set: {workload.roles.0.image: aa}}, {name: b, set: {workload.roles.0.image: bb}}]": "different images",
		"workload={kind: tile, parts: [{kind: app, users: 5, think: 0s, roles: [{name: a, command: [x]}]}]}":    "needs a pause",
		"workload.roles.0={name: db}":                                `needs an "image" or a "command"`,
		"workload.roles.0.command=python3 app.py":                    "must be a list of a program and its arguments",
		"workload.roles.0.command=[x, '{{web.address}}']":            "each role before it",
		"workload.roles.0.command=[x, '{{prot}}']":                   `did you mean "port"?`,
		"workload.roles.0.name=web":                                  `two roles are called "web"`,
		"workload.roles.1.files=gone":                                "no such file",
		"elastic={cpu: {max_count: 2}}":                              "elastic needs a workload",
		"workload={kind: tile, parts: [{kind: mail}, {kind: mail}]}": `two parts are called "mail"`,
		"workload={kind: tile, parts: [{kind: http}]}":               `cannot have a part of the kind "http"`,
		"workload={kind: tile, size: large, parts: [{kind: mail}]}":  "is for the standard tile",
	} {
		d.start("plan", "s.yaml", "--set", set).end(2, want)
	}
}

func TestTheUsersOfALostServerGoToTheOther(t *testing.T) {
	d := applicationDesk(t, oneApplication+"nodes: {web: {count: 2}}\nfailover: {node: web-1, at: 1s}")
	d.start(append(runService, "--set", "timing.measure=12s", "--set", "workload.roles.1.audit=null")...).end(0)
	metrics := d.summary().Metrics
	has := func(name string) bool {
		return slices.ContainsFunc(metrics, func(m record.Metric) bool { return m.Name == name })
	}
	if !has("recovery") || has("lost_writes") {
		t.Errorf("got %+v", metrics)
	}
}

func TestATileOfOnesOwnIsLabelledAndComparesOnlyWithItsLike(t *testing.T) {
	d := applicationDesk(t, "workload: {kind: tile, parts: [{name: site, users: 10, "+ownApplication+"}, {kind: mail, users: 500}]}\n"+
		"load: {tiles: 1.2}\ntiming: {ramp: 0s, warmup: 1s, measure: 4s}\nrelax: 20")
	d.start(runService...).end(0, "own-tile", "app score")
	var names []string
	for _, in := range d.summary().Steps[0].Instances {
		names = append(names, fmt.Sprint(in.Name, " ", in.Load.Users))
	}
	if got := strings.Join(names, ", "); got != "tile-1/site 10, tile-1/mail 500, tile-2/site 2, tile-2/mail 100" {
		t.Error(got)
	}
	d.start("run", "s.yaml", "--out", "other", "--set", "workload.parts.0.journey.0.path=/other").end(0)
	d.start("compare", "out", "other").end(3, "their tile size is own-")
}

func TestTryShowsWhyAStepFailedAndNoSecret(t *testing.T) {
	d := applicationDesk(t, oneApplication)
	good := d.start("try", "s.yaml").end(0, "1. form > GET http://localhost/login", "< 200 OK", "< set-cookie: csrftoken={{csrf}}", "< Log in",
		"captured csrf, a secret of 28 characters", "> csrf={{csrf}}&password=", "> cookie: csrftoken={{csrf}}; sid=***", "3 operations succeeded.")
	d.env = append(d.env, "PASSWORD=abra cadabra")
	bad := d.start("try", "s.yaml", "--full").end(1, "< 403 Forbidden", "< wrong password", "FAILED: status 403 Forbidden",
		"The output of web-1 ends:", "refused a login", "1 of 2 operations failed.")
	for _, secret := range []string{"sesame", "cadabra", "5e55ion", "=t0", `"t0`, "hunter2", "\x1b"} {
		if output := good.stdout.String() + bad.stdout.String(); strings.Contains(output, secret) {
			t.Errorf("%q is in\n%s", secret, output)
		}
	}
	d.start("try", "s.yaml", "--set", "workload.setup.0.capture.csrf={cookie: csrftoken}").end(1, "< set-cookie: csrftoken={{csrf}}")
	d.start(append(runService, "--set", "workload.roles.0.load=[sh, -c, 'echo --token=hunter3; exit 1']")...).end(4, "--token=${TILEMARK_SECRET_")
	d.start("try", "auction").end(2, "try is for the http and app workloads")
}

func TestAURLIsAStudyAndItsFailuresShowAtOnce(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	url := d.service(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) }, "", "").URL
	d.start("run", url+"/tea?token=hunter2", "--rate", "20", "--duration", "2s", "--out", "out").end(1, "failed, such as GET /tea: status 418")
	if step := d.summary().Steps[0]; step.Rate != 20 || step.Seconds != 2 {
		t.Errorf("it ran %v for %v s", step.Load, step.Seconds)
	}
	d.start("plan", url, "--users", "7").end(0, "7 users")
	d.start("run", url, "--users", "2", "--rate", "5").end(2, "give one of them")
	d.start("run", url, "--users", "many").end(2, "--users must be a number")
	d.start("run", url, "--duration", "30").end(2, "write 30ms, 30s or 30min")
	d.start("run", strings.TrimPrefix(url, "http://")).end(2, `did you mean "`+url)
	d.write("c.txt", "curl "+url+"/a")
	d.write("c.yaml", d.start("convert", "c.txt").end(0).stdout.String())
	d.start("try", "c.yaml").end(1, "> GET "+url+"/a")
	d.start("convert", "gone.har").end(2, "cannot convert gone.har: no such file")
}
