package users

import (
	"bytes"
	"net/http"
	"net/url"

	"tilemark/internal/driver"
	"tilemark/internal/driver/web"
	"tilemark/internal/workload/kit/browse"
	"tilemark/internal/workload/kit/datagen"
	"tilemark/internal/workload/social/wire"
)

func (u *user) goHome(req requester) error {
	p, err := req.open(u.town.Path())
	if err != nil {
		return err
	}
	return req.showFront(p)
}

func (req requester) showFront(p page) error {
	if len(p.events) != wire.FrontEvents || len(p.images) != wire.FrontEvents || len(p.cloud) == 0 {
		return driver.Wrong("%s has %d events, %d images and %d tags",
			p.path, len(p.events), len(p.images), len(p.cloud))
	}
	err := req.show(p)
	if err == nil {
		req.front = p.images
	}
	return err
}

// logIn starts a session on one of the user's accounts, in place of any other.
func (u *user) logIn(req requester) error {
	const setCookie = "set-cookie"
	account := wire.CredentialsOf(u.seed, u.number*wire.PeoplePerUser+u.rng.IntN(wire.AccountsPerUser))
	form := url.Values{string(wire.LoginField): {account.Login}, string(wire.PasswordField): {account.Password}}
	request := browse.Submit(wire.LoginPath, "application/x-www-form-urlencoded", []byte(form.Encode()))
	request.Keep = []string{setCookie}
	p, err := req.load(request, account.Login)
	if err != nil {
		return err
	}
	header, _ := request.Field(setCookie)
	cookie, err := http.ParseSetCookie(header)
	if err != nil || cookie.Name != wire.SessionCookie {
		return driver.Wrong("the login of %s set no session", account.Login)
	}
	if p.path != u.town.Path() {
		return driver.Wrong("the login of %s led to %s, not %s", account.Login, p.path, u.town.Path())
	}
	req.viewer = account.Login
	req.cookie = []web.Field{{Name: "cookie", Value: cookie.Name + "=" + cookie.Value}}
	return req.showFront(p)
}

// search is a page of the events that have a tag. skipped counts the events on earlier pages.
type search struct {
	link
	skipped int64
}

// searchTag goes to the next page of the search half of the times that there is one.
// Otherwise it starts another search.
func (u *user) searchTag(req requester) error {
	if len(req.cloud) == 0 {
		if err := u.goHome(req); err != nil {
			return err
		}
	}
	s := req.more
	if s.path == "" || u.rng.IntN(2) == 0 {
		s = search{link: req.popularTag(u.rng)}
	}
	p, err := req.follow(s.link)
	if err != nil {
		return err
	}
	total := p.html.after(`data-total="`).number()
	listed := len(p.events)
	tagged := bytes.Count(p.html, []byte(`rel="tag">`+s.text+`<`))
	expected := min(total-s.skipped, wire.SearchEvents)
	if listed == 0 || int64(listed) != expected || tagged != listed || len(p.images) != listed {
		return driver.Wrong("%s lists %d of %d events, with %d images and the tag on %d",
			s.path, listed, total, len(p.images), tagged)
	}
	err = req.show(p)
	req.more = search{link{p.html.value(`<a rel="next" href="`), s.text}, s.skipped + int64(listed)}
	return err
}

// popularTag draws from the cloud, each tag as often as it is used.
func (b *browser) popularTag(rng datagen.Stream) link {
	return b.cloud[drawBy(rng.Rand, b.cloud, func(t tag) float64 { return float64(t.uses) })].link
}

// follow opens a link, whose text must be the heading of its page.
func (req requester) follow(l link) (page, error) {
	p, err := req.open(l.path)
	if err == nil && p.heading != l.text {
		err = driver.Wrong("the link to %s says %q, and the page %q", l.path, l.text, p.heading)
	}
	return p, err
}

func (u *user) viewEvent(req requester) error {
	if len(req.events) == 0 {
		if err := u.goHome(req); err != nil {
			return err
		}
	}
	p, err := req.follow(datagen.Pick(u.rng, req.events))
	if err != nil {
		return err
	}
	return req.showEvent(p)
}

// showEvent expects the event's picture, and its host's.
func (req requester) showEvent(p page) error {
	if len(p.images) != 2 || len(p.people) == 0 {
		return driver.Wrong("%s has %d images and %d people", p.path, len(p.images), len(p.people))
	}
	return req.show(p)
}

func (u *user) viewPerson(req requester) error {
	if len(req.people) == 0 {
		if err := u.viewEvent(req); err != nil {
			return err
		}
	}
	p, err := req.follow(datagen.Pick(u.rng, req.people))
	if err != nil {
		return err
	}
	return req.showPerson(p)
}

// showPerson expects a portrait, and a thumbnail for each friend and each event.
func (req requester) showPerson(p page) error {
	if len(p.images) != 1+len(p.people)+len(p.events) {
		return driver.Wrong("%s has %d images for %d friends and %d events",
			p.path, len(p.images), len(p.people), len(p.events))
	}
	return req.show(p)
}
