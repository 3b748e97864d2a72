package users

import (
	"fmt"
	"time"

	"tilemark/internal/workload/kit/datagen"
	"tilemark/internal/workload/store/wire"
)

// The shares of orders in which the user registers, and in which it writes a review.
const (
	registering = 0.2
	reviewing   = 0.05
)

// plan is all of an order that does not depend on replies.
type plan struct {
	think time.Duration
	// customer has only its credentials, unless it registers.
	customer  wire.NewCustomer
	registers bool
	searches  []wire.Search
	// pages is how many products' reviews are read.
	pages int
	// review is nil in most orders, and lacks its product.
	review *wire.NewReview
	// units holds the number of units in each line of the basket.
	units []int
}

// planner draws one user's orders.
type planner struct {
	datagen.Stream
	catalog wire.Catalog
	think   time.Duration
	// user and orders make a new login unique.
	user, orders int
}

func (p *planner) next() plan {
	next := plan{think: p.pause(), registers: p.Float64() < registering, pages: p.Between(1, wire.MostPages)}
	p.orders++
	if p.orders == 1 {
		// This is how the rest of a pause under way is distributed, so the load is steady from the start.
		next.think = min(next.think, p.pause())
	}
	if next.registers {
		next.customer = wire.DrawCustomer(p.Stream, wire.Credentials{
			Login: fmt.Sprintf("%s.%d.%d", p.Name(), p.user, p.orders), Password: fmt.Sprintf("%016x", p.Uint64()),
		})
	} else {
		next.customer.Credentials = p.catalog.Credentials(p.IntN(p.catalog.Customers()))
	}
	next.searches = make([]wire.Search, p.Between(1, wire.MostSearches))
	for i := range next.searches {
		next.searches[i] = p.search()
	}
	if p.Float64() < reviewing {
		next.review = new(wire.DrawReview(p.Stream))
	}
	next.units = make([]int, p.Between(1, wire.MostLines))
	for i := range next.units {
		next.units[i] = p.Between(1, wire.MostUnits)
	}
	return next
}

func (p *planner) pause() time.Duration { return time.Duration(p.Int64N(int64(2*p.think) + 1)) }

// search draws a search that has enough matches to fill its rows.
func (p *planner) search() wire.Search {
	s := wire.Search{Rows: p.Between(1, wire.MostRows)}
	switch block := p.IntN(p.catalog.Blocks); p.IntN(3) {
	case 0:
		s.By = wire.ByTitle
		s.For = p.catalog.Word(block, p.IntN(wire.WordsPerBlock))
	case 1:
		s.By = wire.ByActor
		s.For = p.catalog.Actor(block, p.IntN(wire.ActorsPerBlock))
	default:
		// A category is long, and users open it anywhere.
		s.By = wire.ByCategory
		s.For = datagen.Pick(p.Stream, wire.Categories)
		s.After = wire.ProductID(p.IntN(p.catalog.Products() - s.Rows*len(wire.Categories) + 1))
	}
	return s
}
