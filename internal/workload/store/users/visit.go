package users

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"tilemark/internal/driver"
	"tilemark/internal/record"
	"tilemark/internal/workload/store/wire"
)

// visit is one order under way. Each of its stages is one call.
type visit struct {
	*user
	ctx      context.Context
	deadline time.Time

	session wire.Session
	// found holds the results of the searches.
	found []wire.Product
}

// ask calls a procedure.
func ask[Message any](v *visit, procedure wire.Procedure, message Message) (gjson.Result, error) {
	text, _ := json.Marshal(message) // those of package wire always encode
	reply, err := v.link.call(v.ctx, v.deadline, v.front, procedure, text)
	if err == nil && !gjson.Valid(reply) {
		err = driver.Wrong("%v gave what is not JSON: %.100s", procedure, reply)
	}
	return gjson.Parse(reply), err
}

// askEach calls a procedure that answers each item of a list.
func askEach[Item any](v *visit, procedure wire.Procedure, items []Item) ([]gjson.Result, error) {
	reply, err := ask(v, procedure, items)
	answers := reply.Array()
	if err == nil && len(answers) != len(items) {
		err = driver.Wrong("%v gave %d answers for %d", procedure, len(answers), len(items))
	}
	return answers, err
}

func (v *visit) enter() (err error) {
	customer := v.plan.customer
	var reply gjson.Result
	if v.plan.registers {
		reply, err = ask(v, wire.Register, customer)
	} else {
		reply, err = ask(v, wire.LogIn, customer.Credentials)
	}
	if err != nil {
		return err
	}
	s := readSession(reply)
	switch {
	case s.Login != customer.Login:
		return driver.Wrong("%s got the session of %q", customer.Login, s.Login)
	case s.Customer < 1 || s.Token == "":
		return driver.Wrong("%s got no id or no token", customer.Login)
	case len(s.Offers) != wire.MostLines || !ascending(0, s.Offers):
		return driver.Wrong("%s did not get %d different offers", customer.Login, wire.MostLines)
	case slices.ContainsFunc(s.Offers, incomplete) || slices.ContainsFunc(s.Bought, incomplete):
		return driver.Wrong("%s was shown an incomplete product", customer.Login)
	}
	v.session = s
	if v.plan.registers {
		v.userCtx.Acknowledged(record.Write{
			Kind:  wire.CustomerWrite,
			Key:   int64(s.Customer),
			Owner: customer.Phone,
			Value: customer.Card,
		})
	}
	return nil
}

func (v *visit) search() error {
	answers, err := askEach(v, wire.SearchProducts, v.plan.searches)
	if err != nil {
		return err
	}
	for i, s := range v.plan.searches {
		products := readProducts(answers[i])
		if len(products) != s.Rows || !ascending(s.After, products) {
			return driver.Wrong("a search by %s for %q gave %d rows, not the %d in order that were asked for",
				s.By, s.For, len(products), s.Rows)
		}
		for _, p := range products {
			if incomplete(p) || !matches(p, s) {
				return driver.Wrong("a search by %s for %q found %+v", s.By, s.For, p)
			}
		}
		v.found = append(v.found, products...)
	}
	return nil
}

func incomplete(p wire.Product) bool {
	return p.ID < 1 || p.Title == "" || p.Actor == "" || p.Category == "" ||
		p.Price < 1 || p.Stars < 1 || p.Stars > wire.MostStars
}

func ascending(after wire.ProductID, products []wire.Product) bool {
	for _, p := range products {
		if p.ID <= after {
			return false
		}
		after = p.ID
	}
	return true
}

func matches(p wire.Product, s wire.Search) bool {
	switch s.By {
	case wire.ByActor:
		return p.Actor == s.For
	case wire.ByCategory:
		return p.Category == s.For
	default:
		return slices.Contains(strings.Split(p.Title, " "), s.For)
	}
}

// pick chooses one of the products that were found.
func (v *visit) pick() wire.ProductID { return v.found[v.rng.IntN(len(v.found))].ID }

func (v *visit) readReviews() error {
	products := make([]wire.ProductID, v.plan.pages)
	for i := range products {
		products[i] = v.pick()
	}
	pages, err := askEach(v, wire.ReadReviews, products)
	for i := 0; err == nil && i < len(pages); i++ {
		err = checkReviews(products[i], readPage(pages[i]))
	}
	return err
}

func (v *visit) writeReview() error {
	own := v.plan.review
	if own == nil {
		return nil
	}
	own.Token = v.session.Token
	own.Product = v.pick()
	reply, err := ask(v, wire.WriteReview, own)
	if err != nil {
		return err
	}
	stored := readReview(reply)
	if stored.ID < 1 || stored.Product != own.Product || stored.Stars != own.Stars || stored.Text != own.Text {
		return driver.Wrong("a review of product %d was stored as %+v", own.Product, stored)
	}
	v.userCtx.Acknowledged(record.Write{
		Kind:  wire.ReviewWrite,
		Key:   int64(stored.ID),
		Owner: int64(v.session.Customer),
		Value: int64(own.Product),
	})
	return nil
}

// checkReviews checks a page of reviews. It relies on every product having at least one.
func checkReviews(product wire.ProductID, page []wire.Review) error {
	if len(page) < 1 || len(page) > wire.ReviewsPerPage {
		return driver.Wrong("product %d has a page of %d reviews", product, len(page))
	}
	for i, r := range page {
		complete := r.Author != "" && r.Text != "" && r.Stars >= 1 && r.Stars <= wire.MostStars
		inOrder := i == 0 || r.ID < page[i-1].ID
		if r.Product != product || !complete || !inOrder {
			return driver.Wrong("the reviews of product %d include %+v", product, r)
		}
	}
	return nil
}
