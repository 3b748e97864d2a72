package users

import (
	"context"
	"encoding/json"
	"hash/crc32"
	"net/http"
	"slices"
	"sync"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/driver/web"
	"tilemark/internal/record"
	"tilemark/internal/workload/auction/wire"
)

// browser is one user's connection, login and cache of images. Each visit starts with none of them.
type browser struct {
	client *web.Client
	seed   uint64
	user   int
	// visits counts the visits ended, and so selects the account.
	visits  int
	session session
	images  imageCache
}

// session is a logged-in account. The zero value is a visitor who has not logged in.
type session struct {
	account wire.AccountID
	header  []web.Field
}

func newBrowser(origin *web.Origin, seed uint64, user int) *browser {
	return &browser{client: web.NewClient(origin), seed: seed, user: user}
}

func (b *browser) credentials() wire.Credentials {
	return wire.CredentialsOf(b.seed, b.user*wire.AccountsPerUser+b.visits%wire.AccountsPerUser)
}

// leave ends a visit.
func (b *browser) leave() {
	b.client.Close()
	b.session = session{}
	b.images.clear()
	b.visits++
}

// imageCache is the images that a visit has already fetched. Followers use it too.
type imageCache struct {
	mu   sync.Mutex
	held []wire.Image
}

func (c *imageCache) has(image wire.Image) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Contains(c.held, image)
}

func (c *imageCache) add(image wire.Image) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held = append(c.held, image)
}

func (c *imageCache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held = nil
}

// errand is the requests of one operation: who makes them, and by when.
type errand struct {
	ctx      context.Context
	deadline time.Time
	browser  *browser
	session  session
}

// largestReply is far above any page or JSON reply of the site.
const largestReply = 256 << 10

// request is an exchange whose reply is kept, and decoded if it has somewhere to go.
type request struct {
	web.Exchange
	reply  web.Buffer
	decode func([]byte) error
}

func fetch(target string) *request {
	r := &request{Exchange: web.Exchange{Method: http.MethodGet, Target: target}, reply: web.Buffer{Limit: largestReply}}
	r.Sink = &r.reply
	return r
}

func get[Reply any](target string, into *Reply) *request {
	r := fetch(target)
	r.decode = func(body []byte) error { return json.Unmarshal(body, into) }
	return r
}

func post[Message, Reply any](target string, message Message, into *Reply) *request {
	r := get(target, into)
	r.Method = http.MethodPost
	r.Body, _ = json.Marshal(message) // the wire types hold nothing that could fail
	return r
}

// send makes the requests at once, as a browser would.
func (e errand) send(requests ...*request) error {
	exchanges := make([]*web.Exchange, len(requests))
	for i, r := range requests {
		r.Header, exchanges[i] = e.session.header, &r.Exchange
		if r.Method == http.MethodPost {
			r.Header = append(slices.Clip(r.Header), web.Field{Name: "content-type", Value: "application/json"})
		}
	}
	if err := e.browser.client.Do(e.ctx, e.deadline, exchanges...); err != nil {
		return err
	}
	for _, r := range requests {
		if r.Status != http.StatusOK {
			return driver.Failf(record.BadStatus, "%s %s gave status %d: %.100s", r.Method, r.Target, r.Status, r.reply.Bytes())
		}
		if r.decode != nil {
			if err := r.decode(r.reply.Bytes()); err != nil {
				return wrong("%s %s: %v", r.Method, r.Target, err)
			}
		}
	}
	return nil
}

// download is an exchange whose reply is summed and dropped.
type download struct {
	web.Exchange
	want  wire.Image
	bytes int64
	crc   uint32
}

func (d *download) Write(p []byte) (int, error) {
	d.bytes += int64(len(p))
	d.crc = crc32.Update(d.crc, wire.CRCTable, p)
	return len(p), nil
}

// view fetches those of the images that are not in the cache, and checks every byte.
func (e errand) view(images ...wire.Image) error {
	var downloads []*download
	var exchanges []*web.Exchange
	for _, image := range images {
		if image.URL == "" {
			return wrong("an item lacks an image")
		}
		if !e.browser.images.has(image) {
			d := &download{want: image}
			d.Exchange = web.Exchange{Method: http.MethodGet, Target: image.URL, Sink: d}
			downloads, exchanges = append(downloads, d), append(exchanges, &d.Exchange)
		}
	}
	if err := e.browser.client.Do(e.ctx, e.deadline, exchanges...); err != nil {
		return err
	}
	for _, d := range downloads {
		switch {
		case d.Status != http.StatusOK:
			return driver.Failf(record.BadStatus, "GET %s gave status %d", d.Target, d.Status)
		case d.bytes != d.want.Bytes:
			return wrong("%s has %d bytes, not %d", d.Target, d.bytes, d.want.Bytes)
		case d.crc != d.want.CRC:
			return wrong("%s has the wrong checksum", d.Target)
		}
		e.browser.images.add(d.want)
	}
	return nil
}

// wrong returns the failure of an operation whose reply was not what it should be.
func wrong(format string, args ...any) error { return driver.Failf(record.BadContent, format, args...) }
