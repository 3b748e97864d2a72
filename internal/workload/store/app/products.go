package app

import (
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/store/wire"
)

const (
	selectProducts = `SELECT p.id, p.title, p.actor, p.category, p.price,
		(SELECT coalesce((2 * CAST(sum(r.stars) AS BIGINT) + count(*)) / nullif(2 * count(*), 0), 0)
			FROM reviews r WHERE r.product = p.id),
		(SELECT s.on_hand FROM stock s WHERE s.id = p.id) `
	// Without the cast, SQLite would plan the query anew whenever its limit is bound.
	limit = ` LIMIT CAST(? AS INTEGER)`
)

func scanProduct(row sqldb.Row) (p wire.Product, err error) {
	err = row.Scan((*int64)(&p.ID), &p.Title, &p.Actor, &p.Category, (*int64)(&p.Price), &p.Stars, &p.InStock)
	return p, err
}

// searches each take the term, the id to start after and the number of rows.
var searches = map[wire.Field]sqldb.Statement{
	wire.ByTitle: selectProducts + `FROM title_words w JOIN products p ON p.id = w.product
		WHERE w.word = ? AND w.product > ? ORDER BY w.product` + limit,
	wire.ByActor:    selectProducts + `FROM products p WHERE p.actor = ? AND p.id > ? ORDER BY p.id` + limit,
	wire.ByCategory: selectProducts + `FROM products p WHERE p.category = ? AND p.id > ? ORDER BY p.id` + limit,
}

func (r request) search(wanted []wire.Search) ([][]wire.Product, error) {
	if err := checkCount("the number of searches", len(wanted), wire.MostSearches); err != nil {
		return nil, err
	}
	found := make([][]wire.Product, len(wanted))
	return found, r.read(func(c *sqldb.Conn) (err error) {
		for i := 0; i < len(wanted) && err == nil; i++ {
			found[i], err = find(c, wanted[i])
		}
		return err
	})
}

func find(c *sqldb.Conn, s wire.Search) ([]wire.Product, error) {
	query, known := searches[s.By]
	if !known {
		return nil, serve.BadRequest("a search is by title, actor or category")
	}
	if err := checkCount("rows", s.Rows, wire.MostRows); err != nil {
		return nil, err
	}
	return sqldb.All(c, scanProduct, query, s.For, int64(s.After), s.Rows)
}

func (r request) checkProduct(id wire.ProductID) error {
	if id < 1 || int(id) > r.shop.catalog.Products() {
		return errNoProduct
	}
	return nil
}
