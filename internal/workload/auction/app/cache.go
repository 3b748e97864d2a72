package app

import (
	"sync"

	"tilemark/internal/workload/auction/wire"
)

// auctionCache caches what changes in a live auction only when an item is sold, and is replaced then.
type auctionCache struct {
	auction cache[wire.Auction]
	pages   cache[wire.Page[wire.Lot]]
	items   cache[wire.Item]
}

type cache[T any] struct {
	mu   sync.Mutex
	held map[int64]T
}

// get returns the cached value for a key. On a miss it calls read, and caches the result if there is room.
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

// auctionCache returns an auction's cache. It returns a new, empty one if the auction is not live, and always on the
// embedded stack, whose database is in the same process.
func (state *stepState) auctionCache(auction int64) *auctionCache {
	if r := state.room(wire.AuctionID(auction)); r != nil && state.relay != nil {
		return r.latest.Load().auctionCache
	}
	return new(auctionCache)
}
