package app

import (
	"bytes"
	"cmp"
	"image"
	"image/color"
	"image/jpeg"
	"io"
	"maps"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"tilemark/internal/record"
	"tilemark/internal/workload"
	"tilemark/internal/workload/social/wire"
)

const testSeed = 7

// openApp opens an App that closes with the test. Unless the site says otherwise, it has a folder of its own and the quick profile.
func openApp(t *testing.T, site workload.Site) *App {
	t.Helper()
	site.Seed, site.Profile, site.Dir = cmp.Or(site.Seed, testSeed), cmp.Or(site.Profile, record.Quick), cmp.Or(site.Dir, t.TempDir())
	site.Fault = func(err error) { t.Errorf("fault: %v", err) }
	a, err := Open(site)
	must(t, err)
	t.Cleanup(func() { must(t, a.Close()) })
	return a
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func prepared(t *testing.T, a *App, users int) *App {
	t.Helper()
	must(t, a.Prepare(t.Context(), record.Load{Users: users}, 1))
	return a
}

// visitor uses the site, with a session if it has one.
type visitor struct {
	t       *testing.T
	app     *App
	cookies []*http.Cookie
}

// member returns a visitor who is logged in.
func member(t *testing.T, a *App) visitor {
	t.Helper()
	v := visitor{t: t, app: a}
	v.cookies = v.ok(v.logIn(wire.CredentialsOf(a.seed, 0))).Result().Cookies()
	return v
}

func (v visitor) send(method, target, mediaType string, body io.Reader) *httptest.ResponseRecorder {
	r := httptest.NewRequestWithContext(v.t.Context(), method, target, body)
	r.Header.Set("Content-Type", mediaType)
	for _, cookie := range v.cookies {
		r.AddCookie(cookie)
	}
	w := httptest.NewRecorder()
	v.app.ServeHTTP(w, r)
	return w
}

func (v visitor) ok(w *httptest.ResponseRecorder) *httptest.ResponseRecorder {
	v.t.Helper()
	if w.Code != http.StatusOK {
		v.t.Fatalf("status %d: %s", w.Code, w.Body)
	}
	return w
}

func (v visitor) get(target string) *httptest.ResponseRecorder {
	return v.send(http.MethodGet, target, "", nil)
}

func (v visitor) read(target string) string {
	v.t.Helper()
	return v.ok(v.get(target)).Body.String()
}

func (v visitor) logIn(c wire.Credentials) *httptest.ResponseRecorder {
	form := url.Values{"login": {c.Login}, "password": {c.Password}}
	return v.send(http.MethodPost, wire.LoginPath, "application/x-www-form-urlencoded", strings.NewReader(form.Encode()))
}

type fields map[wire.Field]string

// submit sends a form of the first town, with sound values but for the changes.
func (v visitor) submit(form wire.Form, changes fields) *httptest.ResponseRecorder {
	all := fields{
		"login": "newcomer", "password": " open sesame", "name": "A picnic", "address": "The park", "text": "Bring a rug.",
		"starts": "2041-05-31T19:30", "tags": "jazz Picnics jazz", "photo": flag(64, 48),
	}
	maps.Copy(all, changes)
	var body bytes.Buffer
	parts := multipart.NewWriter(&body)
	for name, value := range all {
		if name != wire.PhotoField {
			must(v.t, parts.WriteField(string(name), value))
		} else if value != "" {
			file, err := parts.CreateFormFile(string(name), "photo.jpg")
			must(v.t, err)
			_, err = io.WriteString(file, value)
			must(v.t, err)
		}
	}
	must(v.t, parts.Close())
	return v.send(http.MethodPost, firstTown.Path()+form.Action, parts.FormDataContentType(), &body)
}

// add returns the page of what a form added.
func (v visitor) add(form wire.Form, changes fields) string {
	v.t.Helper()
	return v.ok(v.submit(form, changes)).Body.String()
}

// flag returns a JPEG whose left half is black, and whose right half is white.
func flag(width, height int) string {
	picture := image.NewGray(image.Rect(0, 0, width, height))
	for y := range height {
		for x := width / 2; x < width; x++ {
			picture.SetGray(x, y, color.Gray{Y: 255})
		}
	}
	var encoded strings.Builder
	if err := jpeg.Encode(&encoded, picture, nil); err != nil {
		panic(err)
	}
	return encoded.String()
}

// first returns the group of a pattern's first match, or "".
func first(pattern, page string) string {
	if match := regexp.MustCompile(pattern).FindStringSubmatch(page); match != nil {
		return match[1]
	}
	return ""
}

const canonical, firstImage = `canonical" href="([^"]+)"`, `<img src="([^"]+)"`
