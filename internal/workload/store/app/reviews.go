package app

import (
	"cmp"
	"time"

	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/store/wire"
)

func scanReview(row sqldb.Row) (r wire.Review, err error) {
	err = row.Scan((*int64)(&r.ID), (*int64)(&r.Product), &r.Author, &r.Stars, &r.Text)
	return r, err
}

func (r request) readReviews(products []wire.ProductID) ([][]wire.Review, error) {
	if err := checkCount("the number of products", len(products), wire.MostPages); err != nil {
		return nil, err
	}
	pages := make([][]wire.Review, len(products))
	return pages, r.read(func(c *sqldb.Conn) (err error) {
		for i, product := range products {
			if err := r.checkProduct(product); err != nil {
				return err
			}
			pages[i], err = sqldb.All(c, scanReview, `
				SELECT r.id, r.product, c.name, r.stars, r.text FROM reviews r JOIN customers c ON c.id = r.customer
				WHERE r.product = ? ORDER BY r.id DESC`+limit, int64(product), wire.ReviewsPerPage)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (r request) writeReview(n wire.NewReview) (wire.Review, error) {
	err := cmp.Or(
		checkCount("stars", n.Stars, wire.MostStars), checkText("text", n.Text, longestText), r.checkProduct(n.Product))
	if err != nil {
		return wire.Review{}, err
	}
	var author customer
	err = r.read(func(c *sqldb.Conn) (err error) {
		author, err = r.customer(c, n.Token)
		return err
	})
	if err != nil {
		return wire.Review{}, err
	}
	id := r.shop.reviews.next()
	err = r.write(func(tx *sqldb.Tx) error {
		return tx.Exec(`INSERT INTO reviews (id, product, customer, at, stars, text) VALUES (?, ?, ?, ?, ?, ?)`,
			id, int64(n.Product), author.id, time.Now().Unix(), n.Stars, n.Text)
	})
	return wire.Review{
		ID:      wire.ReviewID(id),
		Product: n.Product,
		Author:  author.name,
		Stars:   n.Stars,
		Text:    n.Text,
	}, err
}
