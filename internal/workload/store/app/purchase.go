package app

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/store/wire"
)

// lotSize is how many units a reorder brings. A product runs short once in each lot, and an order takes
// ten units, so one order in 400 is rolled back. The loader leaves each product at a random point
// of a lot, and no clock is involved, so that rate holds for a step of any length and speed.
const lotSize = 4000

// shortage is the error that rolls a purchase back.
type shortage struct{ wire.Line }

func (*shortage) Error() string { return "too few are in stock" }

// insertLines holds a statement for each number of lines.
var insertLines = func() (statements [wire.MostLines + 1]sqldb.Statement) {
	for n := 1; n < len(statements); n++ {
		statements[n] = sqldb.Statement(`INSERT INTO order_lines (id, product, units, price) VALUES (?, ?, ?, ?)` +
			strings.Repeat(`, (?, ?, ?, ?)`, n-1))
	}
	return statements
}()

// order is a basket that has been priced.
type order struct {
	wire.Receipt
	customer int64
	front    wire.Front
	lines    []wire.Line
	// lineValues holds the arguments of insertLines.
	lineValues []any
}

func (r request) purchase(basket wire.Basket) (wire.Receipt, error) {
	if err := checkBasket(basket); err != nil {
		return wire.Receipt{}, err
	}
	o, err := r.price(basket)
	if err != nil {
		return wire.Receipt{}, err
	}
	err = r.write(o.store)
	if short, ok := errors.AsType[*shortage](err); ok {
		return wire.Receipt{Short: short.Product}, r.write(short.reorder)
	}
	return o.Receipt, err
}

func checkBasket(basket wire.Basket) error {
	if err := checkCount("the number of lines", len(basket.Lines), wire.MostLines); err != nil {
		return err
	}
	for i, line := range basket.Lines {
		if err := checkCount("units", line.Units, wire.MostUnits); err != nil {
			return err
		}
		if slices.ContainsFunc(basket.Lines[:i], func(l wire.Line) bool { return l.Product == line.Product }) {
			return serve.BadRequest("a product may be in only one line")
		}
	}
	return nil
}

// price does the part of a purchase that needs no lock, to spare the single writer. Prices never change.
func (r request) price(basket wire.Basket) (*order, error) {
	o := &order{front: r.front, lines: basket.Lines, lineValues: make([]any, 0, 4*len(basket.Lines))}
	o.Order = wire.OrderID(r.shop.orders.next())
	err := r.read(func(c *sqldb.Conn) error {
		buyer, err := r.customer(c, basket.Token)
		if err != nil {
			return err
		}
		o.customer = buyer.id
		for i, line := range basket.Lines {
			var price int64
			if err := c.Row(`SELECT price FROM products WHERE id = ?`, int64(line.Product)).Scan(&price); err != nil {
				return serve.OrMissing(err, errNoProduct)
			}
			o.Net += wire.Cents(price * int64(line.Units))
			o.lineValues = append(o.lineValues, lineID(int64(o.Order), i), int64(line.Product), line.Units, price)
		}
		return nil
	})
	o.Tax = o.Net.Tax()
	o.Total = o.Net + o.Tax
	return o, err
}

// store is the purchase's transaction.
func (o *order) store(tx *sqldb.Tx) error {
	// Rows are locked in the order of their ids, so that two purchases which share products cannot deadlock.
	byProduct := func(a, b wire.Line) int { return cmp.Compare(a.Product, b.Product) }
	for _, line := range slices.SortedFunc(slices.Values(o.lines), byProduct) {
		taken, err := tx.Change(`UPDATE stock SET on_hand = on_hand - ?1 WHERE id = ?2 AND on_hand >= ?1`,
			line.Units, int64(line.Product))
		if err != nil {
			return err
		}
		if taken == 0 {
			return &shortage{line}
		}
	}
	err := tx.Exec(`INSERT INTO orders (id, customer, front, at, net, tax, total) VALUES (?, ?, ?, ?, ?, ?, ?)`,
		int64(o.Order), o.customer, int64(o.front), time.Now().Unix(), int64(o.Net), int64(o.Tax), int64(o.Total))
	if err != nil {
		return err
	}
	return tx.Exec(insertLines[len(o.lines)], o.lineValues...)
}

// reorder brings a lot, unless another purchase has just done so.
func (s *shortage) reorder(tx *sqldb.Tx) error {
	return tx.Exec(`UPDATE stock SET received = received + ?1, on_hand = on_hand + ?1 WHERE id = ?2 AND on_hand < ?3`,
		lotSize, int64(s.Product), s.Units)
}
