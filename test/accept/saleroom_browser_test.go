//go:build accept

package accept

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"tilemark/internal/workload/auction/wire"
)

// launchChromium starts it headless, for the length of the test.
func launchChromium(t *testing.T, further ...chromedp.ExecAllocatorOption) context.Context {
	t.Helper()
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath("chromium"), chromedp.IgnoreCertErrors, chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	})
	for _, flag := range []string{"disable-background-networking", "disable-component-update", "disable-sync", "disable-quic", "no-first-run", "no-proxy-server"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	allocator, release := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), append(options, further...)...)
	t.Cleanup(release)
	browser, quit := chromedp.NewContext(allocator)
	t.Cleanup(quit)
	if err := chromedp.Do(browser); err != nil {
		t.Fatal(err)
	}
	return browser
}

// person has a window of their own. Their methods take CSS selectors.
type person struct {
	t      *testing.T
	window context.Context
	// patience is how long they wait for the page.
	patience time.Duration
}

// arrive opens the site. The test fails if its scripts throw anything that they do not catch.
func arrive(browser context.Context, t *testing.T, site saleroom, width, height int64) person {
	t.Helper()
	window, closeWindow := chromedp.NewContext(browser, chromedp.WithNewWindow(true))
	if err := chromedp.Do(window); err != nil {
		t.Fatal(err)
	}
	console, drained := chromedp.Console(window), make(chan struct{})
	go func() {
		defer close(drained)
		for message, err := range console {
			if err == nil && message.IsException() {
				t.Errorf("the page threw %s", message)
			}
		}
	}()
	t.Cleanup(func() { closeWindow(); <-drained })
	p := person{t: t, window: window, patience: 20 * time.Second}
	p.do("opening the site", chromedp.EmulateViewport(width, height), chromedp.Navigate(site.front))
	return p
}

func perform[T any](p person, what string, action chromedp.Action[T]) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.window, p.patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	if err != nil {
		ctx, cancel := context.WithTimeout(p.window, 5*time.Second)
		defer cancel()
		text, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("document.body.innerText"))
		p.t.Fatalf("%s: %v\nThe page reads:\n%s", what, err, text)
	}
	return value
}

func (p person) do(what string, steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	perform(p, what, chromedp.Steps(steps...))
}

// await waits until an expression of JavaScript is true.
func (p person) await(format string, args ...any) {
	p.t.Helper()
	expression := fmt.Sprintf(format, args...)
	perform(p, "waiting for "+expression, chromedp.Poll[bool](expression, chromedp.WithPollingInterval(20*time.Millisecond), chromedp.WithPollingTimeout(0)))
}

// sees waits until a visible element holds all the texts.
func (p person) sees(selector string, texts ...string) {
	p.t.Helper()
	condition := "e.checkVisibility()"
	for _, text := range texts {
		condition += fmt.Sprintf(" && e.innerText.includes(%q)", text)
	}
	p.await("[...document.querySelectorAll(%q)].some((e) => %s)", selector, condition)
}

func (p person) clicks(selector string) {
	p.t.Helper()
	p.sees(selector)
	p.do("clicking "+selector, chromedp.Click(chromedp.CSS(selector)))
}

// submits types into a form's fields, given as names and values in turn, and presses its button.
func (p person) submits(form string, fields ...string) {
	p.t.Helper()
	p.sees(form + ":not([aria-busy])")
	for pair := range slices.Chunk(fields, 2) {
		field := fmt.Sprintf("%s [name=%s]", form, pair[0])
		p.await("(document.querySelector(%q).value = '') === ''", field)
		p.do("typing in "+field, chromedp.SendKeys(chromedp.CSS(field), pair[1]))
	}
	p.clicks(form + " button")
}

func (p person) logsIn(n int) {
	p.t.Helper()
	credentials := wire.CredentialsOf(sampleSeed, n)
	p.submits("#login", "login", credentials.Login, "password", credentials.Password)
	p.sees("#view", "Live auctions")
}

// inspects checks what holds for every view. It keeps a screenshot if $TILEMARK_ACCEPT_RESULTS names a folder.
func (p person) inspects(name string) {
	p.t.Helper()
	p.await("[...document.images].every((image) => image.complete && image.naturalWidth > 0)")
	expectSame(p.t, name+": elements made of a title", perform(p, name, chromedp.Evaluate[int](`document.querySelectorAll("b").length`)), 0)
	expectSame(p.t, name+": pixels beyond the window's width", perform(p, name, chromedp.Evaluate[int]("document.documentElement.scrollWidth - document.documentElement.clientWidth")), 0)
	if keep := os.Getenv("TILEMARK_ACCEPT_RESULTS"); keep != "" {
		err := os.MkdirAll(keep, 0o755)
		if err == nil {
			err = os.WriteFile(filepath.Join(keep, "auction-site-"+name+".png"), perform(p, name, chromedp.FullScreenshot(100)), 0o644)
		}
		if err != nil {
			p.t.Fatal(err)
		}
	}
}
