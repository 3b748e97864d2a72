package users

import (
	"context"
	"slices"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/driver/web"
	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/browse"
)

// recentImages is about two pages' worth. A larger cache would take minutes
// to fill, and a short step would then cost more than a long one.
const recentImages = 12

// browser holds a user's connection, session, links and images.
type browser struct {
	client *web.Client
	// viewer is the login of the session, and cookie its proof. Both are empty before the first login.
	viewer string
	cookie []web.Field

	// Each kind of link is from the latest page that had any.
	events, people []link
	cloud          []tag
	// more is the next page of the search on the screen, if there is one.
	more search

	// front holds the images of the front page, which is seen too often for them to leave the cache.
	front  []workload.Image
	recent browse.Cache
}

func newBrowser(client *web.Client) *browser {
	return &browser{client: client, recent: browse.Cache{Limit: recentImages}}
}

// requester makes the requests of one operation.
type requester struct {
	ctx      context.Context
	deadline time.Time
	*browser
}

func (req requester) requests() browse.Requester {
	return browse.Requester{Context: req.ctx, Deadline: req.deadline, Client: req.client, Header: req.cookie}
}

// load sends a request, whose reply must be a whole page that was made for the viewer.
func (req requester) load(r *browse.Request, viewer string) (page, error) {
	if err := req.requests().Send(r); err != nil {
		return page{}, err
	}
	p, err := scan(r.Content.Bytes())
	switch {
	case err != nil:
		return p, driver.Wrong("%s %s: %v", r.Method, r.Target, err)
	case p.viewer != viewer:
		return p, driver.Wrong("%s %s gave %q the page of %q", r.Method, r.Target, viewer, p.viewer)
	}
	return p, nil
}

// open loads the page at an address.
func (req requester) open(path string) (page, error) {
	p, err := req.load(browse.Fetch(path), req.viewer)
	if err == nil && p.path != path {
		err = driver.Wrong("GET %s gave the page of %s", path, p.path)
	}
	return p, err
}

// show puts a page on the screen, and fetches those of its images that the browser lacks.
func (req requester) show(p page) error {
	if len(p.events) > 0 {
		req.events = p.events
	}
	if len(p.people) > 0 {
		req.people = p.people
	}
	if len(p.cloud) > 0 {
		req.cloud = p.cloud
	}
	req.more = search{}
	onFront := func(image workload.Image) bool { return slices.Contains(req.front, image) }
	images := slices.DeleteFunc(slices.Clone(p.images), onFront)
	return req.requests().View(&req.recent, images...)
}
