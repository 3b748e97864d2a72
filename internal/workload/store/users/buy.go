package users

import (
	"slices"

	"tilemark/internal/driver"
	"tilemark/internal/record"
	"tilemark/internal/workload/store/wire"
)

func (v *visit) buy() error {
	basket, net := v.fillBasket()
	reply, err := ask(v, wire.Purchase, basket)
	if err != nil {
		return err
	}
	got := readReceipt(reply)
	if got == (wire.Receipt{Short: got.Short}) && holds(basket, got.Short) {
		return driver.Instead(rolledBack)
	}
	if got.Order < 1 || got != (wire.Receipt{Order: got.Order, Net: net, Tax: net.Tax(), Total: net + net.Tax()}) {
		return driver.Wrong("a basket worth %d cents got the receipt %+v", net, got)
	}
	v.userCtx.Acknowledged(record.Write{
		Kind:  wire.OrderWrite,
		Key:   int64(got.Order),
		Owner: int64(v.session.Customer),
		Value: int64(got.Total),
	})
	return nil
}

// fillBasket chooses among the products that were found, and among the offers when those run out.
// It also returns what they cost at the prices shown.
func (v *visit) fillBasket() (basket wire.Basket, net wire.Cents) {
	basket = wire.Basket{Token: v.session.Token, Lines: make([]wire.Line, 0, len(v.plan.units))}
	v.rng.Shuffle(len(v.found), func(i, j int) { v.found[i], v.found[j] = v.found[j], v.found[i] })
	for _, shown := range [][]wire.Product{v.found, v.session.Offers} {
		for _, p := range shown {
			if n := len(basket.Lines); n < len(v.plan.units) && !holds(basket, p.ID) {
				basket.Lines = append(basket.Lines, wire.Line{Product: p.ID, Units: v.plan.units[n]})
				net += p.Price * wire.Cents(v.plan.units[n])
			}
		}
	}
	return basket, net
}

func holds(basket wire.Basket, product wire.ProductID) bool {
	return slices.ContainsFunc(basket.Lines, func(l wire.Line) bool { return l.Product == product })
}
