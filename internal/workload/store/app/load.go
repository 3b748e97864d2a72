package app

import (
	"cmp"
	"strings"

	"tilemark/internal/workload/kit/datagen"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/store/wire"
)

// The history is the year 1999. A fixed date keeps the data a function of the seed alone.
const (
	historyBegins = 915_148_800
	year          = 365 * 24 * 60 * 60
)

// dateOf returns the time of the nth of a number of events that are spread over the history.
func dateOf(s datagen.Stream, n, of int) int64 {
	return int64(historyBegins + n*(year/of) + s.IntN(year/of))
}

func (l loader) stream(purpose string, b block) datagen.Stream {
	return datagen.New(l.catalog.Seed, purpose, int(b))
}

func (l loader) addBlock(tx *sqldb.Tx, b block) error {
	if err := l.addCustomers(tx, b); err != nil {
		return err
	}
	prices, err := l.addProducts(tx, b)
	if err != nil {
		return err
	}
	if err := l.addOrders(tx, b, prices); err != nil {
		return err
	}
	return l.addReviews(tx, b)
}

func (l loader) addCustomers(tx *sqldb.Tx, b block) (err error) {
	s := l.stream("customers", b)
	first := int(b) * wire.CustomersPerBlock
	var salts, hashes [wire.PasswordsPerBlock][]byte
	for i := range salts {
		salts[i] = s.Bytes(serve.SaltBytes)
		hashes[i], err = serve.HashPassword(l.catalog.Credentials(first+i).Password, salts[i])
		if err != nil {
			return err
		}
	}
	customers := tx.Bulk("customers", "id", "login", "salt", "hash", "name", "address", "phone", "card")
	for i := range wire.CustomersPerBlock {
		c := wire.DrawCustomer(s, wire.Credentials{Login: wire.Login(first + i)})
		password := i % wire.PasswordsPerBlock
		customers.Add(b.customer(i), c.Login, salts[password], hashes[password], c.Name, c.Address, c.Phone, c.Card)
	}
	return customers.Flush()
}

// addProducts adds a block's products with their words and stock, and returns their prices.
func (l loader) addProducts(tx *sqldb.Tx, b block) ([]wire.Cents, error) {
	products := tx.Bulk("products", "id", "title", "actor", "category", "price")
	words := tx.Bulk("title_words", "id", "word", "product")
	stock := tx.Bulk("stock", "id", "opening", "received", "on_hand")

	s := l.stream("products", b)
	actors, categories := s.Deck(wire.ActorsPerBlock), s.Deck(len(wire.Categories))
	// Each place in a title has words of its own, so that no title has one twice.
	var places [wire.WordsPerTitle]*datagen.Deck
	for place := range places {
		places[place] = s.Deck(wire.WordsPerBlock / wire.WordsPerTitle)
	}
	prices := make([]wire.Cents, wire.ProductsPerBlock)
	for i := range prices {
		id := b.product(i)
		var title [wire.WordsPerTitle]string
		for place, deck := range places {
			title[place] = l.catalog.Word(int(b), deck.Deal()*wire.WordsPerTitle+place)
			words.Add(wordID(id, place), title[place], id)
		}
		prices[i] = wire.Cents(s.Between(4, 39)*100 + 99)
		actor := l.catalog.Actor(int(b), actors.Deal())
		category := wire.Categories[categories.Deal()]
		products.Add(id, strings.Join(title[:], " "), actor, category, int64(prices[i]))
		opening := s.IntN(lotSize)
		stock.Add(id, opening, 0, opening)
	}
	return prices, cmp.Or(products.Flush(), words.Flush(), stock.Flush())
}

func (l loader) addOrders(tx *sqldb.Tx, b block, prices []wire.Cents) error {
	orders := tx.Bulk("orders", "id", "customer", "front", "at", "net", "tax", "total")
	lines := tx.Bulk("order_lines", "id", "product", "units", "price")
	s := l.stream("orders", b)
	products := s.Deck(len(prices))
	for n := range l.history.orders {
		id := b.id(l.history.orders, n)
		var net wire.Cents
		for position := range s.Between(1, wire.MostLines) {
			product := products.Deal()
			units := s.Between(1, wire.MostUnits)
			net += prices[product] * wire.Cents(units)
			lines.Add(lineID(id, position), b.product(product), units, int64(prices[product]))
		}
		orders.Add(id, b.customer(s.IntN(wire.CustomersPerBlock)), s.Between(int(wire.Steady), int(wire.ThreeInFive)),
			dateOf(s, n, l.history.orders), int64(net), int64(net.Tax()), int64(net+net.Tax()))
	}
	return cmp.Or(orders.Flush(), lines.Flush())
}

// addReviews gives every product of a block the same number of reviews.
func (l loader) addReviews(tx *sqldb.Tx, b block) error {
	reviews := tx.Bulk("reviews", "id", "product", "customer", "at", "stars", "text")
	s := l.stream("reviews", b)
	products := s.Deck(wire.ProductsPerBlock)
	for n := range l.history.reviews {
		review := wire.DrawReview(s)
		reviews.Add(b.id(l.history.reviews, n), b.product(products.Deal()), b.customer(s.IntN(wire.CustomersPerBlock)),
			dateOf(s, n, l.history.reviews), review.Stars, review.Text)
	}
	return reviews.Flush()
}
