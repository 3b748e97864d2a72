//go:build accept && linux

package accept

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

const adminPassword = "correct horse & battery"

// djangoSite installs Django, and returns the folder of a project that has only its admin site.
func djangoSite(t *testing.T) string {
	tool(t, append([]string{"../../scripts/install-packages"}, djangoPackages...)...)
	site, err := filepath.Abs("testdata/django")
	orFatal(t, err)
	t.Setenv("SITE", site)
	t.Setenv("APP_PASSWORD", adminPassword)
	t.Setenv("DB_PASSWORD", "of-the-database")
	return site
}

var djangoPackages = []string{"python3-django", "python3-gunicorn", "python3-psycopg2", "postgresql"}

// serveDjango starts the site as its owner would, without tilemark, and returns its URL.
func serveDjango(t *testing.T) string {
	site := djangoSite(t)
	data, err := os.MkdirTemp("", "django") //nolint:usetesting // another user must reach it
	orFatal(t, err)
	t.Cleanup(func() { os.RemoveAll(data) })
	tool(t, "install", "-o", "postgres", site+"/database.sh", data)
	tool(t, "chown", "postgres", data)
	database, web := freePort(t), freePort(t)
	inSite := func(words ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
		cmd.Dir, cmd.Stderr, cmd.Cancel = site, t.Output(), func() error { return cmd.Process.Signal(os.Interrupt) }
		cmd.Env = append(os.Environ(), "DJANGO_SETTINGS_MODULE=project", "DJANGO_SUPERUSER_PASSWORD="+adminPassword,
			"DB_HOST=127.0.0.1", "DB_PORT="+database, "PYTHONDONTWRITEBYTECODE=1")
		return cmd
	}
	keepRunning := func(cmd *exec.Cmd) {
		orFatal(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() })
	}
	keepRunning(inSite("setpriv", "--reuid=postgres", "env", "-C", data, "sh", "database.sh", data, "127.0.0.1", database))
	eventually(t, "the database is ready", func() bool {
		return exec.Command("pg_isready", "-h", "127.0.0.1", "-p", database).Run() == nil
	})
	orFatal(t, inSite("/usr/bin/python3", "load.py").Run())
	url := "http://127.0.0.1:" + web
	keepRunning(inSite("/usr/bin/python3", "-m", "gunicorn", "--bind", strings.TrimPrefix(url, "http://"), "--threads", "8", "wsgi"))
	eventually(t, "the site is ready", func() bool { return exec.Command("curl", "-sfo/dev/null", url+"/admin/login/").Run() == nil })
	return url
}

// exportHAR is what the Network panel does when its log is saved, with the default of leaving sensitive data out.
const exportHAR = `(async () => {
	const [HAR, Logs, Common] = await Promise.all(["models/har/har", "models/logs/logs", "core/common/common"].map((m) => import("./" + m + ".js")));
	const stream = new Common.StringOutputStream.StringOutputStream();
	await HAR.Writer.Writer.write(stream, Logs.NetworkLog.NetworkLog.instance().requests(), {sanitize: true}, new Common.Progress.Progress());
	window.saved = stream.data();
})()`

const preserveLog = `import("./core/common/common.js").then((Common) => {
	Common.Settings.Settings.instance().moduleSetting("network-log.preserve-log").set(true);
	window.preserving = true;
})`

// recordVisit has Chromium's developer tools record what a person does, and returns their HAR file.
func recordVisit(t *testing.T, visit func(person)) string {
	t.Helper()
	port := freePort(t)
	tools := "127.0.0.1:" + port
	// The port is for the developer tools alone. Given as the flag's value, chromedp would use it in place of its pipe.
	browser := launchChromium(t, chromedp.Flag("remote-debugging-port="+port, true), chromedp.Flag("remote-allow-origins", "http://"+tools))
	open := func() (context.Context, person) {
		window, closeWindow := chromedp.NewContext(browser, chromedp.WithNewWindow(true))
		t.Cleanup(closeWindow)
		orFatal(t, chromedp.Do(window))
		return window, person{t: t, window: window, patience: 20 * time.Second}
	}
	window, visitor := open()
	_, panel := open()
	panel.do("opening the Network panel", chromedp.Navigate(fmt.Sprintf("http://%s/devtools/inspector.html?ws=%[1]s/devtools/page/%s&panel=network",
		tools, chromedp.FromContext(window).Target.TargetID)))
	panel.await(`document.querySelector(".panel.network") !== null`)
	perform(panel, "preserving the log", chromedp.Evaluate[bool](preserveLog+", true"))
	panel.await("window.preserving")
	visit(visitor)
	perform(panel, "saving the log", chromedp.Evaluate[bool](exportHAR+", true"))
	panel.await("window.saved !== undefined")
	path := filepath.Join(t.TempDir(), "visit.har")
	if keep := os.Getenv("TILEMARK_ACCEPT_RESULTS"); keep != "" {
		path = filepath.Join(keep, "visit.har")
	}
	orFatal(t, os.WriteFile(path, []byte(perform(panel, "reading the log", chromedp.Evaluate[string]("window.saved"))), 0o600))
	return path
}

// recordDjango returns the study that "convert" makes of a visit in which a group is edited.
func recordDjango(t *testing.T, binary string, flags ...string) string {
	url := serveDjango(t)
	har := recordVisit(t, func(p person) {
		reads := func(selector, text string) {
			eventually(t, "the page says "+text, func() bool {
				shown := fmt.Sprintf("document.readyState == 'complete' && document.querySelector(%q).innerText.includes(%q)", selector, text)
				found, _ := chromedp.Run(p.window, chromedp.Evaluate[bool](shown)) // it fails while the page changes
				return found
			})
			time.Sleep(time.Second)
		}
		p.do("opening the site", chromedp.Navigate(url+"/admin/"))
		reads("#login-form", "Username")
		p.do("typing", chromedp.SendKeys(chromedp.CSS("#id_username"), "admin"), chromedp.SendKeys(chromedp.CSS("#id_password"), adminPassword))
		p.clicks("#login-form [type=submit]")
		reads("#content h1", "Site administration")
		p.clicks(".model-group th a")
		reads("#content h1", "Select group")
		p.clicks("#result_list tbody a")
		reads("#content h1", "Change group")
		p.clicks("[name=_save]")
		reads(".success", "changed successfully")
		p.clicks(`#user-tools [href$="logout/"]`)
		reads("#content h1", "Logged out")
	})
	study, err := exec.Command(binary, append([]string{"convert", har}, flags...)...).Output()
	if t.Logf("%s", study); err != nil || strings.Contains(string(study), "horse") {
		t.Fatalf("it failed, or has the password: %#v", err)
	}
	return string(study)
}

func TestLabDjangosAdminIsRecordedAndRuns(t *testing.T) {
	binary := build(t)
	study := writeStudy(t, recordDjango(t, binary))
	if output := command(t, binary, 0, "try", study); strings.Contains(output, "horse") {
		t.Error("that shows the password")
	}
	r, _ := run(t, binary, 0, study)
	var done int64
	for _, op := range r.Summary.Steps[0].Operations {
		if done += op.OK; op.OK == 0 || op.Failed > 0 {
			t.Errorf("got %+v", op)
		}
	}
	t.Logf("RESULT %d operations of %d kinds succeeded", done, len(r.Summary.Steps[0].Operations))
	t.Setenv("APP_PASSWORD", "another")
	command(t, binary, 1, "try", study)
}
