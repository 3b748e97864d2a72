package app

import (
	"image"
	"image/jpeg"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/social/wire"
)

func TestTheSite(t *testing.T) {
	a := openApp(t, workload.Site{})
	if w := (visitor{t: t, app: a}).get("/"); w.Code != http.StatusServiceUnavailable {
		t.Errorf("status %d before Prepare", w.Code)
	}
	for name, test := range map[string]func(*testing.T, visitor){
		"uploads are resized":           testResizing,
		"bad requests get clean errors": testBadRequests,
		"text is escaped":               testEscaping,
		"a newcomer can log in and out": testJoining,
		"a search finds every event":    testSearching,
		"no page scans or sorts":        testQueryPlans,
	} {
		t.Run(name, func(t *testing.T) { test(t, member(t, prepared(t, a, 1))) })
	}
}

func testResizing(t *testing.T, v visitor) {
	for _, c := range []struct{ original, display, thumbnail image.Point }{
		{image.Pt(1024, 768), image.Pt(400, 300), image.Pt(120, 90)},
		{image.Pt(300, 600), image.Pt(150, 300), image.Pt(45, 90)},
		{image.Pt(2000, 2), image.Pt(400, 1), image.Pt(120, 1)},
		{image.Pt(64, 48), image.Pt(64, 48), image.Pt(64, 48)},
	} {
		shown := first(firstImage, v.add(wire.EventForm, fields{"photo": flag(c.original.X, c.original.Y)}))
		for url, want := range map[string]image.Point{shown: c.display, strings.Replace(shown, "display", "thumbnail", 1): c.thumbnail} {
			picture, err := jpeg.Decode(v.ok(v.get(url)).Body)
			must(t, err)
			left, _, _, _ := picture.At(want.X*2/5, want.Y/2).RGBA()
			right, _, _, _ := picture.At(want.X*3/5, want.Y/2).RGBA()
			if got := picture.Bounds().Size(); got != want || left > 0x2000 || right < 0xe000 {
				t.Errorf("%v became %v, with halves of %#x and %#x; want %v, black and white", c.original, got, left, right, want)
			}
		}
	}
}

// claiming returns a small JPEG that gives other dimensions.
func claiming(heightAndWidth string) string {
	const startOfFrame = "\xff\xc0\x00\x0b\x08"
	before, after, _ := strings.Cut(flag(64, 48), startOfFrame)
	return before + startOfFrame + heightAndWidth + after[4:]
}

func testBadRequests(t *testing.T, v visitor) {
	stranger := visitor{t: t, app: v.app}
	forger := visitor{t, v.app, []*http.Cookie{{Name: wire.SessionCookie, Value: strings.Repeat("A", 64)}}}
	event := func(changes fields) *httptest.ResponseRecorder { return v.submit(wire.EventForm, changes) }
	whole := flag(640, 480)
	for _, c := range []struct {
		name   string
		reply  *httptest.ResponseRecorder
		status int
		says   string
	}{
		{"not a JPEG", event(fields{"photo": "GIF89a"}), 400, "not a whole JPEG"},
		{"half a JPEG", event(fields{"photo": whole[:len(whole)/2]}), 400, "not a whole JPEG"},
		{"huge dimensions", event(fields{"photo": claiming("\xff\xff\xff\xff")}), 400, "more than 4 megapixels"},
		{"no height", event(fields{"photo": claiming("\x00\x00\x00\x40")}), 400, "not a whole JPEG"},
		{"oversize", event(fields{"photo": whole + strings.Repeat("x", 2<<20)}), 413, "too large"},
		{"no photo", event(fields{"photo": ""}), 400, "a photo is needed"},
		{"no title", event(fields{"name": " "}), 400, "1 to 120 characters"},
		{"a long title", event(fields{"name": strings.Repeat("x", 121)}), 400, "1 to 120 characters"},
		{"broken text", event(fields{"text": "\xff"}), 400, "1 to 4000 characters"},
		{"no date", event(fields{"starts": "soon"}), 400, "a date and a time"},
		{"too many tags", event(fields{"tags": "aa bb cc dd ee ff"}), 400, "up to 5 words"},
		{"a tag that is no word", event(fields{"tags": "a/b"}), 400, "up to 5 words"},
		{"no form", v.send(http.MethodPost, "/towns/1/events", "application/json", strings.NewReader("{}")), 400, "not the expected form"},
		{"no session", stranger.submit(wire.EventForm, nil), 401, "log in first"},
		{"a forged session", forger.submit(wire.EventForm, nil), 401, "log in first"},
		{"a login with a space", v.submit(wire.PersonForm, fields{"login": "a b"}), 400, "small letters"},
		{"a login that is taken", v.submit(wire.PersonForm, fields{"login": "member3"}), 409, "someone else"},
		{"a wrong password", v.logIn(wire.Credentials{Login: "member0", Password: "guess"}), 401, "is wrong"},
		{"an unknown login", v.logIn(wire.Credentials{Login: "nobody"}), 401, "is wrong"},
		{"an unknown town", v.send(http.MethodPost, "/towns/2/people", "", nil), 404, "no such town"},
		{"an unknown tag", v.get("/towns/1/tags/nothing"), 404, "no such tag"},
		{"a negative page", v.get("/towns/1/tags/jazz?page=-1"), 400, "whole number"},
		{"an unknown event", v.get("/events/51"), 404, "no such event"},
		{"an unknown person", v.get("/people/2001"), 404, "no such person"},
		{"an id that is no number", v.get("/people/x"), 400, "whole number"},
		{"an image of no town", v.get("/images/2501/thumbnail.jpg"), 404, "nothing at this address"},
		{"an image of no size", v.get("/images/1/huge.jpg"), 404, "nothing at this address"},
	} {
		if c.reply.Code != c.status || !strings.Contains(c.reply.Body.String(), c.says) {
			t.Errorf("%s: status %d, want %d and %q: %s", c.name, c.reply.Code, c.status, c.says, c.reply.Body)
		}
	}
	if files, err := os.ReadDir(v.app.uploads.Dir); err != nil || len(files) > 0 {
		t.Errorf("refused forms left %v, %v", files, err)
	}
}

func testEscaping(t *testing.T, v visitor) {
	const markup, escaped = `<b id="x">Loud</b>`, `&lt;b id=&#34;x&#34;&gt;Loud&lt;/b&gt;`
	loud := fields{"name": markup, "address": markup, "text": markup, "starts": "2030-01-01T10:00"}
	for i, page := range []string{v.add(wire.EventForm, loud), v.add(wire.PersonForm, loud), v.read("/"), v.read("/towns/1/tags/picnics"), v.read("/people/1")} {
		if strings.Contains(page, "<b ") || strings.Count(page, escaped) < 3 {
			t.Errorf("page %d: %s", i, page)
		}
	}
}

func testJoining(t *testing.T, v visitor) {
	const viewer = `data-viewer="([^"]*)"`
	v.add(wire.PersonForm, nil)
	v.cookies = v.ok(v.logIn(wire.Credentials{Login: "newcomer", Password: " open sesame"})).Result().Cookies()
	if got := first(viewer, v.read("/")); got != "newcomer" {
		t.Errorf("logged in as %q", got)
	}
	farewell := v.ok(v.send(http.MethodPost, "/logout", "", nil))
	if cookie := farewell.Header().Get("Set-Cookie"); !strings.Contains(cookie, "Max-Age=0") || first(viewer, farewell.Body.String()) != "" {
		t.Errorf("logging out set %q, and gave %s", cookie, farewell.Body)
	}
	prepared(t, v.app, 1)
	if got := first(viewer, v.read("/")); got != "" {
		t.Errorf("logged in as %q, who has been removed", got)
	}
}

func testSearching(t *testing.T, v visitor) {
	most, uses := "", 0
	cloud := regexp.MustCompile(`data-uses="(\d+)" href="[^"]+/([^"]+)"`).FindAllStringSubmatch(v.read("/"), -1)
	for _, tag := range cloud {
		if n, _ := strconv.Atoi(tag[1]); n > uses {
			most, uses = tag[2], n
		}
	}
	if mean := v.app.events * 4 / len(cloud); uses < 3*mean {
		t.Errorf("the most popular tag has %d events, and the mean is about %d", uses, mean)
	}
	added := first(canonical, v.add(wire.EventForm, fields{"tags": most}))
	found, last := map[string]bool{}, ""
	for next := "/towns/1/tags/" + most; next != ""; {
		page := v.read(next)
		for _, link := range regexp.MustCompile(`href="(/events/\d+)"`).FindAllStringSubmatch(page, -1) {
			found[link[1]], last = true, link[1]
		}
		next = first(`rel="next" href="([^"]+)"`, page)
	}
	if len(found) != uses+1 || last != added {
		t.Errorf("found %d events up to %s, want %d up to %s", len(found), last, uses+1, added)
	}
}

// The cost of a page must not grow with the data.
func testQueryPlans(t *testing.T, v visitor) {
	for _, s := range []sqldb.Statement{
		accountByLogin, townByID, viewerByID, eventsOfTown, eventsOfTag, tagByName, cloudOfTown,
		eventByID, cardByID, attendeesOfEvent, commentsOnEvent, personByID, friendsOfPerson, eventsOfPerson,
	} {
		var arguments []any
		for range strings.Count(string(s), "?") {
			arguments = append(arguments, 1)
		}
		must(t, v.app.db.Read(t.Context(), func(c *sqldb.Conn) error {
			return c.Each(func(row sqldb.Row) error {
				var number int
				var detail string
				err := row.Scan(&number, &number, &number, &detail)
				if strings.Contains(detail, "SCAN") || strings.Contains(detail, "TEMP") || strings.Contains(detail, "AUTOMATIC") {
					t.Errorf("%s: %s", s, detail)
				}
				return err
			}, "EXPLAIN QUERY PLAN "+s, arguments...)
		}))
	}
}
