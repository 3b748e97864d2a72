package iofilter

import "testing"

// hollow is a device that keeps nothing, and takes no time.
type hollow struct{}

func (hollow) Read([]byte, int64) error  { return nil }
func (hollow) Write([]byte, int64) error { return nil }
func (hollow) Flush() error              { return nil }
func (hollow) Close() error              { return nil }

func TestAWarmCacheOfATenthHitsFourInFive(t *testing.T) {
	const pages, hot = 5000, 400
	for _, mode := range []Mode{WriteThrough, WriteBack} {
		disk, random, p := testDisk(pages*pageSize), seeded(1), make([]byte, Block)
		c := newCache(disk, mode, &pageStore{file: hollow{}, slots: int64((&Cache{}).SizeFor(pages*pageSize) / pageSize)}, hollow{})
		var warm Tally
		for i := range 50_000 {
			page, do := hot+random.Int64N(pages-hot), c.Read
			if random.IntN(100) < 92 {
				page = random.Int64N(hot)
			}
			if random.IntN(100) < 30 {
				do = c.Write
			}
			if must(t, do(p, page*pageSize)); i == 10_000 {
				warm = disk.Counts.Tally()
			}
		}
		rate, _ := disk.Counts.Tally().Since(warm).HitRate()
		if t.Logf("%s: %.1f%%", mode, 100*rate); rate < 0.8 || rate > 0.93 {
			t.Errorf("%s hit %.1f%%", mode, 100*rate)
		}
	}
}

func TestTheLeastRecentlyUsedPageGoes(t *testing.T) {
	disk := testDisk(4 * pageSize)
	c := newCache(disk, WriteThrough, &pageStore{file: hollow{}, slots: 2}, hollow{})
	got := ""
	for _, page := range []int64{0, 1, 0, 2, 0, 1, 2} {
		before := disk.Counts.Tally()
		must(t, c.Read(make([]byte, 1), page*pageSize))
		got += string("-h"[disk.Counts.Tally().Since(before).Hits])
	}
	if got != "--h-h--" {
		t.Errorf("the hits were %s", got)
	}
}
