package users

import (
	"fmt"
	"regexp"

	"tilemark/internal/driver"
	"tilemark/internal/driver/web"
	"tilemark/internal/record"
	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/browse"
	"tilemark/internal/workload/kit/datagen"
)

var assetLink = regexp.MustCompile(`"(/assets/[^"]+)"`)

func (req requester) homePage() error {
	page := browse.Fetch("/")
	if err := req.Send(page); err != nil {
		return err
	}
	var assets []*browse.Request
	linked := map[string]bool{}
	for _, link := range assetLink.FindAllSubmatch(page.Content.Bytes(), -1) {
		if target := string(link[1]); !linked[target] {
			linked[target] = true
			assets = append(assets, browse.Fetch(target))
		}
	}
	if len(assets) == 0 {
		return driver.Wrong("the home page links to no assets")
	}
	if err := req.Send(assets...); err != nil {
		return err
	}
	for _, asset := range assets {
		if len(asset.Content.Bytes()) == 0 {
			return driver.Wrong("%s is empty", asset.Target)
		}
	}
	return nil
}

func (u *user) logIn(req requester) error {
	var granted wire.Session
	req = req.as(session{})
	if err := req.Send(browse.Post("/api/login", u.browser.credentials(), &granted)); err != nil {
		return err
	}
	if granted.Account == 0 || granted.Token == "" {
		return driver.Wrong("a login gave no account or no token")
	}
	u.browser.session = session{granted.Account, []web.Field{{Name: "authorization", Value: "Bearer " + granted.Token}}}
	return nil
}

// loggedIn returns a requester with a session, logging in if the user has none.
func (u *user) loggedIn(req requester) (_ requester, err error) {
	if u.browser.session.account == 0 {
		err = u.logIn(req)
	}
	return req.as(u.browser.session), err
}

func (u *user) logOut(req requester) error {
	u.stopFollowing()
	var farewell wire.Farewell
	if err := req.Send(browse.Post("/api/logout", struct{}{}, &farewell)); err != nil {
		return err
	}
	return req.checkOwner("logout", farewell.Account)
}

// checkOwner checks that a reply is about the account that asked.
func (req requester) checkOwner(what string, account wire.AccountID) error {
	if account != req.account {
		return driver.Wrong("account %d got the %s of account %d", req.account, what, account)
	}
	return nil
}

func (u *user) getProfile(req requester) error {
	var profile wire.Profile
	if err := req.Send(browse.Get("/api/me", &profile)); err != nil {
		return err
	}
	if want := u.browser.credentials().Login; profile.Login != want {
		return driver.Wrong("%s got the profile of %q", want, profile.Login)
	}
	return req.checkOwner("profile", profile.Account)
}

// entry is whatever a page lists.
type entry interface {
	wire.Auction | wire.Lot | wire.PastBid | wire.Attendance
}

func pageTarget(path string, n int) string { return fmt.Sprintf("%s?page=%d", path, n) }

// checkPage checks that a page is the one asked for, and as full as its total implies.
func checkPage[T entry](path string, n int, page wire.Page[T]) error {
	want := min(max(page.Total-n*wire.PageSize, 0), wire.PageSize)
	if page.Page != n || len(page.Entries) != want {
		return driver.Wrong("%s gave page %d with %d of %d entries",
			pageTarget(path, n), page.Page, len(page.Entries), page.Total)
	}
	return nil
}

func readPage[T entry](req requester, path string, n int) (page wire.Page[T], err error) {
	if err = req.Send(browse.Get(pageTarget(path, n), &page)); err == nil {
		err = checkPage(path, n, page)
	}
	return page, err
}

// readHistory reads the first page of a history, all of which must be the user's own.
func readHistory[T entry](req requester, path string, owner func(T) wire.AccountID) error {
	page, err := readPage[T](req, path, 0)
	for i := 0; err == nil && i < len(page.Entries); i++ {
		err = req.checkOwner("history", owner(page.Entries[i]))
	}
	return err
}

func (u *user) getBidHistory(req requester) error {
	return readHistory(req, "/api/me/bids", func(b wire.PastBid) wire.AccountID { return b.Account })
}

func (u *user) getAttendanceHistory(req requester) error {
	return readHistory(req, "/api/me/attendances", func(a wire.Attendance) wire.AccountID { return a.Account })
}

func (u *user) getPurchaseHistory(req requester) error {
	page, err := readPage[wire.Lot](req, "/api/me/purchases", 0)
	if err != nil {
		return err
	}
	return req.viewThumbnails(page.Entries)
}

func (u *user) addItem(req requester) error {
	words := datagen.Stream{Rand: u.rng}
	item := wire.NewItem{
		Title:       words.Name() + " " + words.Name(),
		Description: words.Text(400),
		Price:       wire.OpeningPrice(u.rng),
	}
	var lot wire.Lot
	if err := req.Send(browse.Post("/api/items", item, &lot)); err != nil {
		return err
	}
	if lot.ID == 0 || lot.Title != item.Title || lot.Price != item.Price {
		return driver.Wrong("the item %q at %d was listed as item %d, %q at %d",
			item.Title, item.Price, lot.ID, lot.Title, lot.Price)
	}
	u.userCtx.Acknowledged(record.Write{
		Kind:  wire.ItemWrite,
		Key:   int64(lot.ID),
		Owner: int64(req.account),
		Value: int64(item.Price),
	})
	return nil
}
