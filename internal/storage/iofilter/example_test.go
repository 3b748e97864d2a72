package iofilter

import "errors"

// Guard refuses writes to the start of a disk.
type Guard struct {
	Sectors int `study:"sectors,min=1"`
}

// Attach implements Settings.
func (g *Guard) Attach(_ Disk, next Filter) (Filter, error) {
	return guarded{next, 512 * int64(g.Sectors)}, nil
}

// guarded inherits Read, Flush and Close from the next link.
type guarded struct {
	Filter
	end int64
}

func (g guarded) Write(p []byte, offset int64) error {
	if offset < g.end {
		return errors.New("the start of this disk is guarded")
	}
	return g.Filter.Write(p, offset)
}

func init() { kinds["guard"] = func() Settings { return &Guard{Sectors: 1} } }
