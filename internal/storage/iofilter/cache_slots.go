package iofilter

import "tilemark/internal/storage/iofilter/nbd"

// keep stores a whole page, which the caller has locked, as a clean one. It returns nil if it cannot.
func (c *cache) keep(whole []byte, page int64, onDisk base) *slot {
	s := c.freeSlot()
	if s == nil {
		return nil
	}
	err := c.store.write(whole, s.index, 0)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.spare = append(c.spare, s)
		return nil
	}
	s.base, s.page = onDisk, page
	s.use = c.lru.PushFront(s)
	c.pages[page] = s
	return s
}

// freeSlot returns a free slot, or nil if all are in use this moment or the oldest cannot be written back.
func (c *cache) freeSlot() *slot {
	s, taken := c.oldest()
	if !taken {
		return s
	}
	defer c.locked.unlock(span{s.page, s.page + 1})
	if s.dirty && c.writeBack(s) != nil {
		c.find(s.page, false) // so that the next request tries another
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forget(s)
	return s
}

// oldest returns a free slot if there is one. Otherwise it returns the least recently used slot that nobody is
// using, with its page locked, and taken is true.
func (c *cache) oldest() (s *slot, taken bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := len(c.spare) - 1; last >= 0 {
		s, c.spare = c.spare[last], c.spare[:last]
		return s, false
	}
	if c.made < c.store.slots {
		c.made++
		return &slot{index: c.made - 1}, false
	}
	for use := c.lru.Back(); use != nil; use = use.Prev() {
		if s := use.Value.(*slot); c.locked.tryLock(span{s.page, s.page + 1}) {
			return s, true
		}
	}
	return nil, false
}

// writeBack cleans a slot. A recorded page was flushed, so it must be durable on the disk before
// its record goes, and the record durably gone before another page takes its place.
func (c *cache) writeBack(s *slot) error {
	whole := c.buffer(s.page)
	defer nbd.Release(whole)
	if err := c.store.read(*whole, s.index, 0); err != nil {
		return err
	}
	if s.recorded {
		if err := c.store.forgetBases(entry{s.index, s.page, s.base}); err != nil {
			return err
		}
	}
	s.base = unknownBase
	if err := c.next.Write(*whole, s.page*pageSize); err != nil || !s.recorded {
		return err
	}
	if err := c.next.Flush(); err != nil {
		return err
	}
	// Should this fail, the record may be gone, and the next flush must make it again.
	c.mu.Lock()
	c.unrecorded[s] = true
	c.mu.Unlock()
	if err := c.store.record(entry{s.index, noPage, unknownBase}); err != nil {
		return err
	}
	return c.store.file.Flush()
}

// drop frees the slot of a clean page that the caller has locked.
func (c *cache) drop(s *slot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forget(s)
	c.spare = append(c.spare, s)
}

func (c *cache) forget(s *slot) {
	c.lru.Remove(s.use)
	delete(c.pages, s.page)
	delete(c.unrecorded, s)
	s.dirty, s.recorded = false, false
}
