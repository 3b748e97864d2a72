package app

import (
	"sync"

	"tilemark/internal/workload/auction/wire"
)

// shelf caches what changes in a live auction only when an item is sold, and is replaced then.
type shelf struct {
	auction cache[wire.Auction]
	pages   cache[wire.Page[wire.Lot]]
	items   cache[wire.Item]
}

type cache[T any] struct {
	mu   sync.Mutex
	held map[int64]T
}

// get reads what it does not hold, and keeps it if there is room.
func (c *cache[T]) get(key int64, read func() (T, error)) (value T, err error) {
	const most = 64
	c.mu.Lock()
	value, held := c.held[key]
	c.mu.Unlock()
	if held {
		return value, nil
	}
	if value, err = read(); err != nil {
		return value, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held == nil {
		c.held = map[int64]T{}
	}
	if len(c.held) < most {
		c.held[key] = value
	}
	return value, nil
}

// shelf returns an empty one for an auction that is not live. It does so on the embedded stack too, whose database is in the same process.
func (f *floor) shelf(auction int64) *shelf {
	if r := f.room(wire.AuctionID(auction)); r != nil && f.relay != nil {
		return r.latest.Load().shelf
	}
	return new(shelf)
}
