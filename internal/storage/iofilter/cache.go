package iofilter

import (
	"container/list"
	"errors"
	"fmt"
	"sync"

	"tilemark/internal/node"
	"tilemark/internal/storage/iofilter/nbd"
	"tilemark/internal/study"
)

// pageSize is the unit in which a cache fetches and keeps data.
const pageSize = 64 << 10

// Mode says when a write through a cache reaches the disk.
type Mode string

// The modes.
const (
	WriteThrough Mode = "write-through"
	WriteBack    Mode = "write-back"
)

// Cache keeps the most recently used pages of each disk on a faster file or device.
type Cache struct {
	// On is a folder, a file or a device. The default is the disk's folder.
	On          string   `study:"on"`
	DestroyData []string `study:"destroy_data"`
	// Size is for each disk. The default is a tenth of it.
	Size node.Bytes `study:"size,min=64KiB,max=16TiB"`
	Mode Mode       `study:"mode,oneof=write-through|write-back"`
}

func (c *Cache) check(s study.Section) {
	if len(c.DestroyData) > 0 && c.On == "" {
		s.Key("destroy_data").Faultf(`destroy_data permits a device under "on", and there is none`)
	}
}

// SizeFor returns how much it holds of a disk.
func (c *Cache) SizeFor(disk node.Bytes) node.Bytes {
	size := c.Size
	if size == 0 {
		size = disk / 10
	}
	return max(1, min(size, disk+pageSize-1)/pageSize) * pageSize
}

func (c *Cache) String() string {
	if c.Size == 0 {
		return string(c.Mode) + ", a tenth of each disk"
	}
	return fmt.Sprintf("%s, %v", c.Mode, c.Size)
}

// Attach implements Settings. The cache starts cold, once what a crash left in it has been written back.
func (c *Cache) Attach(disk Disk, next Filter) (Filter, error) {
	store, next, err := c.openStore(disk, next)
	if err != nil {
		return nil, err
	}
	return newCache(disk, c.Mode, store, next), nil
}

func newCache(disk Disk, mode Mode, store *pageStore, next Filter) *cache {
	return &cache{
		next: next, disk: disk, mode: mode, store: store,
		pages: map[int64]*slot{}, unrecorded: map[*slot]bool{},
	}
}

// slot is a page's place in the store. Its flags are guarded by the page's lock, or by an exclusive lock on the gate.
type slot struct {
	index, page int64
	// dirty is true if the disk lacks its content, and recorded if the store's table may say so.
	dirty, recorded bool
	// base is the checksum of the page as the disk has it. A temporary disk has no need of it.
	base base
	use  *list.Element
}

type cache struct {
	next  Filter
	disk  Disk
	mode  Mode
	store *pageStore
	// gate is shared by requests, and held alone by a flush.
	gate   sync.RWMutex
	locked spans

	mu    sync.Mutex
	pages map[int64]*slot
	// lru has the most recently used slot first. made counts the slots that have ever been used, and spare holds
	// those that are free again.
	lru   list.List
	made  int64
	spare []*slot
	// unrecorded holds the dirty slots that the next flush is to record.
	unrecorded map[*slot]bool
}

func (c *cache) Read(p []byte, offset int64) error  { return c.eachPage(p, offset, c.readPage) }
func (c *cache) Write(p []byte, offset int64) error { return c.eachPage(p, offset, c.writePage) }

// eachPage does a request's part in each page. The parts run at once, so that the misses of a large request do not
// queue behind each other.
func (c *cache) eachPage(p []byte, offset int64, do func(p []byte, page, within int64) error) error {
	c.gate.RLock()
	defer c.gate.RUnlock()
	touched := spanOf(offset, len(p), pageSize)
	one := func(page int64) error {
		from, to := max(offset, page*pageSize), min(offset+int64(len(p)), (page+1)*pageSize)
		c.locked.lock(span{page, page + 1})
		defer c.locked.unlock(span{page, page + 1})
		return do(p[from-offset:to-offset], page, from-page*pageSize)
	}
	if touched.end-touched.first == 1 {
		return one(touched.first)
	}
	return forEachParallel(touched, one)
}

// find returns a page's slot, or nil, and makes it the most recently used. If asked, it counts a hit or a miss.
func (c *cache) find(page int64, counted bool) *slot {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.pages[page]
	if s != nil {
		c.lru.MoveToFront(s.use)
	}
	if counted && s != nil {
		c.disk.Counts.hits.Add(1)
	} else if counted {
		c.disk.Counts.misses.Add(1)
	}
	return s
}

func (c *cache) readPage(p []byte, page, within int64) error {
	if s := c.find(page, true); s != nil {
		if err := c.store.read(p, s.index, within); err == nil || s.dirty {
			return err
		}
		c.drop(s)
	}
	whole := c.buffer(page)
	defer nbd.Release(whole)
	if err := c.next.Read(*whole, page*pageSize); err != nil {
		return err
	}
	copy(p, (*whole)[within:])
	c.keep(*whole, page, c.baseOf(*whole)) // the read succeeds even if the page cannot be cached
	return nil
}

func (c *cache) writePage(p []byte, page, within int64) error {
	s := c.find(page, c.mode == WriteBack)
	if c.mode == WriteThrough {
		err := c.next.Write(p, page*pageSize+within)
		if s != nil && (err != nil || c.store.write(p, s.index, within) != nil) {
			c.drop(s)
		}
		return err
	}
	if s == nil {
		return c.writeMissed(p, page, within)
	}
	if err := c.store.write(p, s.index, within); err == nil || s.dirty {
		c.markDirty(s)
		return err
	}
	c.drop(s)
	return c.next.Write(p, page*pageSize+within)
}

// writeMissed writes to a page that is not in the cache. It goes straight to the disk if there is no room for it.
func (c *cache) writeMissed(p []byte, page, within int64) error {
	whole := c.buffer(page)
	defer nbd.Release(whole)
	if len(p) < len(*whole) || c.checksBases() {
		if err := c.next.Read(*whole, page*pageSize); err != nil {
			return err
		}
	}
	onDisk := c.baseOf(*whole)
	copy((*whole)[within:], p)
	s := c.keep(*whole, page, onDisk)
	if s == nil {
		return c.next.Write(p, page*pageSize+within)
	}
	c.markDirty(s)
	return nil
}

// checksBases reports whether a later start may have to write dirty pages back.
func (c *cache) checksBases() bool { return c.mode == WriteBack && !c.disk.Temporary }

func (c *cache) baseOf(page []byte) base {
	if !c.checksBases() {
		return unknownBase
	}
	return baseOf(page)
}

// buffer returns a buffer as long as a page. A disk's last page can be short.
func (c *cache) buffer(page int64) *[]byte {
	return nbd.Buffer(int(min(pageSize, c.disk.Size-page*pageSize)))
}

func (c *cache) markDirty(s *slot) {
	if !s.dirty {
		c.mu.Lock()
		defer c.mu.Unlock()
		s.dirty = true
		c.unrecorded[s] = true
	}
}

// Flush makes the dirty pages durable where they are, and only then records them, so that the table never names a
// torn page.
func (c *cache) Flush() error {
	if c.mode == WriteThrough {
		return c.next.Flush()
	}
	c.gate.Lock()
	defer c.gate.Unlock()
	if err := errors.Join(c.next.Flush(), c.store.flush()); err != nil || len(c.unrecorded) == 0 {
		return err
	}
	for s := range c.unrecorded {
		s.recorded = true
		if err := c.store.record(entry{s.index, s.page, s.base}); err != nil {
			return err
		}
	}
	err := c.store.file.Flush()
	if err == nil {
		clear(c.unrecorded)
	}
	return err
}

// Close writes everything back. What cannot be written stays in the store for the next start.
func (c *cache) Close() (err error) {
	if !c.disk.Temporary {
		if err = c.Flush(); err == nil {
			err = c.store.settle(c.disk, c.next)
		}
	}
	return errors.Join(err, c.store.file.Close(), c.next.Close())
}
