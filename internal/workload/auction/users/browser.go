package users

import (
	"tilemark/internal/driver/web"
	"tilemark/internal/workload"
	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/browse"
)

// browser is one user's connection, login and cache of images. Each visit starts with none of them.
type browser struct {
	client *web.Client
	seed   uint64
	user   int
	// visits counts the visits ended, and so selects the account.
	visits  int
	session session
	images  browse.Cache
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
	b.images.Clear()
	b.visits++
}

// requester makes the requests of one operation, under one login.
type requester struct {
	browse.Requester
	browser *browser
	account wire.AccountID
}

// as returns a copy that makes its requests under another login.
func (req requester) as(s session) requester {
	req.account, req.Header = s.account, s.header
	return req
}

func (req requester) view(images ...workload.Image) error {
	return req.View(&req.browser.images, images...)
}

// Close drops the browser's connection.
func (b *browser) Close() { b.client.Close() }
