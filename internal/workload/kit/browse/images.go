package browse

import (
	"hash/crc32"
	"net/http"
	"slices"
	"sync"

	"tilemark/internal/driver"
	"tilemark/internal/driver/web"
	"tilemark/internal/record"
	"tilemark/internal/workload"
)

// Cache is the images that a browser has already fetched. It is safe for concurrent use.
type Cache struct {
	// Limit, if not zero, is how many it keeps. The oldest goes first.
	Limit int

	mu   sync.Mutex
	held []workload.Image
}

func (c *Cache) has(image workload.Image) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Contains(c.held, image)
}

func (c *Cache) add(image workload.Image) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Limit > 0 && len(c.held) >= c.Limit {
		c.held = slices.Delete(c.held, 0, 1)
	}
	c.held = append(c.held, image)
}

// Clear empties the cache.
func (c *Cache) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held = nil
}

// download is an exchange whose reply is checksummed and discarded.
type download struct {
	web.Exchange
	want  workload.Image
	bytes int64
	crc   uint32
}

func (d *download) Write(p []byte) (int, error) {
	d.bytes += int64(len(p))
	d.crc = crc32.Update(d.crc, workload.CRCTable, p)
	return len(p), nil
}

// View fetches those of the images that are not in the cache, and checks every byte.
func (req Requester) View(cache *Cache, images ...workload.Image) error {
	var downloads []*download
	var exchanges []*web.Exchange
	for _, image := range images {
		if image.URL == "" {
			return driver.Wrong("a reply lacks an image")
		}
		if !cache.has(image) {
			d := &download{want: image}
			d.Exchange = web.Exchange{Method: http.MethodGet, Target: image.URL, Sink: d}
			downloads = append(downloads, d)
			exchanges = append(exchanges, &d.Exchange)
		}
	}
	if err := req.Client.Do(req.Context, req.Deadline, exchanges...); err != nil {
		return err
	}
	for _, d := range downloads {
		switch {
		case d.Status != http.StatusOK:
			return driver.Failf(record.BadStatus, "GET %s gave status %d", d.Target, d.Status)
		case d.bytes != d.want.Bytes:
			return driver.Wrong("%s has %d bytes, not %d", d.Target, d.bytes, d.want.Bytes)
		case d.crc != d.want.CRC:
			return driver.Wrong("%s has the wrong checksum", d.Target)
		}
		cache.add(d.want)
	}
	return nil
}
