// Package pattern says what I/O a storage worker does: a built-in profile, or what can be honoured of an Iometer or
// fio file.
package pattern

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tilemark/internal/node"
)

// Block sizes are whole Sectors, up to LargestBlock.
const (
	Sector       node.Bytes = 512
	LargestBlock            = 32 * node.MiB
	// MostOutstanding bounds one stream, and MostStreams those of a worker.
	MostOutstanding = 4096
	MostStreams     = 256
)

// Pattern is one test: the streams that each worker runs at once.
type Pattern struct {
	Name    string   `json:"name"`
	Streams []Stream `json:"streams"`
}

// Stream is one of fio's jobs, on its own part of the worker's data. Shares are in per cent.
type Stream struct {
	Read        int  `json:"read"`
	Reads       Side `json:"reads"`
	Writes      Side `json:"writes"`
	Outstanding int  `json:"outstanding"`
	// Log marks a database's log, which a study's keys leave as it is.
	Log bool `json:"log,omitempty"`
	// Options are more of fio's, as KEY=VALUE. None can name a file or a command.
	Options []string `json:"options,omitempty"`
}

// Side is a stream's reads, or its writes.
type Side struct {
	Sizes  []Size `json:"sizes"`
	Random int    `json:"random"`
}

// Size is a block size, with its share of the I/Os.
type Size struct {
	Bytes node.Bytes `json:"bytes"`
	Share int        `json:"share"`
}

func plain(size node.Bytes, read, random, outstanding int, options ...string) Stream {
	side := Side{[]Size{{size, 100}}, random}
	return Stream{Read: read, Reads: side, Writes: side, Outstanding: outstanding, Options: options}
}

// Builtin returns a built-in profile.
func Builtin(name string) Pattern {
	log := plain(8*node.KiB, 0, 0, 1, "fsync=1")
	log.Log = true
	return Pattern{name, map[string][]Stream{
		"datacenter": {plain(4*node.KiB, 70, 100, 64)},
		"max-iops":   {plain(4*node.KiB, 100, 0, 32)},
		"throughput": {plain(node.MiB, 100, 0, 8)},
		"database":   {plain(8*node.KiB, 70, 100, 16), log},
		"skewed":     {plain(4*node.KiB, 100, 100, 16, "random_distribution=zoned:92/8:8/92")},
	}[name]}
}

// Changed returns a copy in which each stream but a log has been changed.
func (p Pattern) Changed(change func(*Stream)) Pattern {
	p.Streams = slices.Clone(p.Streams)
	for i := range p.Streams {
		if !p.Streams[i].Log {
			change(&p.Streams[i])
		}
	}
	return p
}

// sides returns the stream's reads, its writes or both, leaving out a side that has no I/O.
func (s Stream) sides() []Side {
	switch s.Read {
	case 100:
		return []Side{s.Reads}
	case 0:
		return []Side{s.Writes}
	}
	return []Side{s.Reads, s.Writes}
}

// Largest returns the stream's largest block.
func (s Stream) Largest() (largest node.Bytes) {
	for _, size := range slices.Concat(s.Reads.Sizes, s.Writes.Sizes) {
		largest = max(largest, size.Bytes)
	}
	return largest
}

// Flushes reports whether the stream asks for fsync or fdatasync.
func (s Stream) Flushes() bool {
	return slices.ContainsFunc(s.Options, func(option string) bool {
		key, every, _ := strings.Cut(option, "=")
		return (key == "fsync" || key == "fdatasync") && strings.Trim(every, "0") != ""
	})
}

// Outstanding returns a worker's number of I/Os under way, not counting a log's.
func (p Pattern) Outstanding() (total int) {
	p.Changed(func(s *Stream) { total += s.Outstanding })
	return total
}

// BlockSize returns the block size of all I/O other than a log's, or 0 if there are several.
func (p Pattern) BlockSize() node.Bytes {
	var all []node.Bytes
	p.Changed(func(s *Stream) {
		for _, side := range s.sides() {
			for _, size := range side.Sizes {
				all = append(all, size.Bytes)
			}
		}
	})
	if slices.Min(all) != slices.Max(all) {
		return 0
	}
	return all[0]
}

// String reads like "4 KiB, 70% read, 100% random, 64 outstanding".
func (s Stream) String() string {
	sides := s.sides()
	text := fmt.Sprintf("%s, %d%% read, %d%% random", sides[0].sizes(), s.Read, sides[0].Random)
	if w := sides[len(sides)-1]; w.sizes() != sides[0].sizes() || w.Random != sides[0].Random {
		text += fmt.Sprintf(" (writes: %s, %d%% random)", w.sizes(), w.Random)
	}
	return strings.Join(append([]string{text, fmt.Sprint(s.Outstanding, " outstanding")}, s.Options...), ", ")
}

func (s Side) sizes() string {
	var parts []string
	for _, size := range s.Sizes {
		amount := strings.Replace(size.Bytes.String(), ".0 ", " ", 1)
		parts = append(parts, strings.TrimPrefix(fmt.Sprintf("%d%% %s", size.Share, amount), "100% "))
	}
	return strings.Join(parts, " + ")
}

// String gives its name and its streams, and counts those that are alike.
func (p Pattern) String() string {
	var parts []string
	for rest := p.Streams; len(rest) > 0; {
		n, text := 1, rest[0].String()
		for n < len(rest) && rest[n].String() == text {
			n++
		}
		parts = append(parts, strings.TrimPrefix(fmt.Sprintf("%d × %s", n, text), "1 × "))
		rest = rest[n:]
	}
	return fmt.Sprintf("%s: %s", p.Name, strings.Join(parts, ", and "))
}

// FioOptions returns the lines of a job file that make the stream.
func (s Stream) FioOptions() []string {
	mode, options := map[int]string{100: "read", 0: "write"}[s.Read], s.Options
	lines := []string{
		fmt.Sprint("iodepth=", s.Outstanding),
		fmt.Sprintf("bssplit=%s,%s", s.Reads.split(), s.Writes.split()),
	}
	if mode == "" {
		mode = "rw"
		lines = append(lines, fmt.Sprint("rwmixread=", s.Read))
	}
	if slices.ContainsFunc(s.sides(), Side.uneven) {
		lines = append(lines, "bs_unaligned=1")
	}
	if slices.ContainsFunc(s.sides(), func(side Side) bool { return side.Random > 0 }) {
		mode = "rand" + mode
		lines = append(lines, fmt.Sprintf("percentage_random=%d,%d", s.Reads.Random, s.Writes.Random))
	} else if mode != "rw" && !s.Log {
		// Sequential I/O takes one random offset, and then a billion in order. If it began at the start of the data,
		// every run would go over the last run's blocks. The options for random offsets are dropped, since they
		// would only misalign that first offset, and so all the others.
		mode = "rand" + mode + ":1000000000"
		options = slices.DeleteFunc(slices.Clone(options), func(option string) bool {
			return strings.HasPrefix(option, "blockalign=") || strings.HasPrefix(option, "random_distribution=")
		})
	}
	return slices.Concat([]string{"rw=" + mode}, lines, options)
}

// uneven reports whether some size is no multiple of the smallest, to which fio would round it down.
func (s Side) uneven() bool {
	smallest := slices.MinFunc(s.Sizes, func(a, b Size) int { return cmp.Compare(a.Bytes, b.Bytes) })
	return slices.ContainsFunc(s.Sizes, func(size Size) bool { return size.Bytes%smallest.Bytes != 0 })
}

func (s Side) split() string {
	var parts []string
	for _, size := range s.Sizes {
		parts = append(parts, fmt.Sprintf("%d/%d", size.Bytes, size.Share))
	}
	return strings.Join(parts, ":")
}

// CheckBlock returns an error for a size that direct I/O or NBD cannot carry.
func CheckBlock(size node.Bytes) error {
	if size < Sector || size > LargestBlock || size%Sector != 0 {
		return fmt.Errorf("a block size must be a multiple of 512 bytes, up to 32 MiB, and not %d bytes", size)
	}
	return nil
}
