package iofilter

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"tilemark/internal/node"
	"tilemark/internal/storage/rawdisk"
)

func TestMain(m *testing.M) {
	// The command line can still choose others.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "40"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

// served is a chain on a real file.
type served struct {
	Filter
	disk Disk
}

// serve starts as the command does.
func serve(source Source, chain Chain) (served, error) {
	disk, file, err := source.Open(chain)
	if err != nil {
		return served{}, err
	}
	disk.Log, disk.Counts = quiet, &Counts{}
	filtered, err := chain.Attach(disk, file)
	if err != nil {
		return served{}, errors.Join(err, disk.Discard())
	}
	return served{filtered, disk}, nil
}

func offersDirect(t *testing.T) bool {
	file, err := rawdisk.Scratch(t.TempDir())
	must(t, err)
	defer file.Close()
	return rawdisk.BypassCache(file) == nil
}

// rig is a drawn chain and disk, and the plain array that they must behave as.
type rig struct {
	Filter
	source    Source
	chain     Chain
	temporary bool
	plain     []byte
}

func drawRig(t *rapid.T, root string, direct bool) *rig {
	folder, err := os.MkdirTemp(root, "")
	must(t, err)
	r := &rig{temporary: rapid.Bool().Draw(t, "temporary")}
	size := rapid.SampledFrom([]int{5*pageSize + 4097, 3 * pageSize, regionSize + pageSize + 1, pageSize - 1, 1}).Draw(t, "size")
	if direct = direct && rapid.Bool().Draw(t, "direct"); direct {
		size = (size + Block - 1) / Block * Block
	}
	r.source, r.plain = Source{Path: filepath.Join(folder, "disk"), Size: node.Bytes(size), Direct: direct}, make([]byte, size)
	r.open(t)
	return r
}

func drawChain(t *rapid.T) Chain {
	return rapid.Permutation(Chain{
		{"cache", &Cache{
			Mode: rapid.SampledFrom([]Mode{WriteBack, WriteThrough}).Draw(t, "mode"),
			Size: node.Bytes(rapid.IntRange(1, 4).Draw(t, "slots") * pageSize),
		}},
		{"mirror", &Mirror{}},
		{"shares", &Shares{Threshold: 10 * time.Microsecond}},
		{"delay", &Delay{Latency: time.Microsecond, Parallel: 2}},
		{"null", &Null{}},
	}).Draw(t, "order")[rapid.IntRange(0, 4).Draw(t, "left out"):]
}

func (r *rig) open(t *rapid.T) {
	r.chain = drawChain(t)
	disk, file, err := r.source.Open(r.chain)
	must(t, err)
	disk.Log, disk.Temporary = quiet, r.temporary
	r.Filter, err = r.chain.Attach(disk, file)
	must(t, err)
}

// close checks all of the disk, through the chain and then without it.
func (r *rig) close(t *rapid.T) {
	all := make([]byte, len(r.plain))
	if must(t, errors.Join(r.Read(all, 0), r.Close())); !bytes.Equal(all, r.plain) {
		t.Fatalf("through %v, the disk differs", r.chain)
	}
	if left, _ := os.ReadDir(filepath.Dir(r.source.Path)); r.temporary && len(left) != 1 {
		t.Fatalf("a temporary disk has left %v", left)
	}
	if file, err := os.ReadFile(r.source.Path); !r.temporary && !bytes.Equal(file, r.plain) {
		t.Fatalf("after %v, the file differs (%v)", r.chain, err)
	}
}

// drawRange favours the edges of blocks and pages.
func (r *rig) drawRange(t *rapid.T) (offset, length int) {
	near := func(name string, most int) int {
		unit := rapid.SampledFrom([]int{pageSize, Block, 1}).Draw(t, name+" unit")
		return max(0, min(most, unit*rapid.IntRange(0, most/unit+1).Draw(t, name)+rapid.IntRange(-1, 1).Draw(t, name+" slip")))
	}
	offset = near("offset", len(r.plain)-1)
	return offset, max(1, near("length", min(len(r.plain)-offset, 4*pageSize)))
}

func TestEveryChainIsAPlainArray(t *testing.T) {
	t.Parallel()
	root, direct := t.TempDir(), offersDirect(t)
	rapid.Check(t, func(t *rapid.T) {
		r, random := drawRig(t, root, direct), seeded(1)
		for range 30 {
			switch offset, length := r.drawRange(t); rapid.SampledFrom([]byte("wrwrwrwrwrwrwfffo")).Draw(t, "step") {
			case 'w':
				p := noise(random, length)
				copy(r.plain[offset:], p)
				must(t, r.Write(p, int64(offset)))
				clear(p) // no filter may have kept it
			case 'r':
				p := noise(random, length)
				if must(t, r.Read(p, int64(offset))); !bytes.HasPrefix(r.plain[offset:], p) {
					t.Fatalf("through %v, %d bytes at %d differ", r.chain, length, offset)
				}
			case 'f':
				must(t, r.Flush())
			case 'o':
				if !r.temporary {
					r.close(t)
					r.open(t)
				}
			}
		}
		r.close(t)
	})
}

// Each client owns every fourth stripe, so they share blocks, pages and regions, but no bytes.
func TestEveryChainIsAPlainArrayToConcurrentClients(t *testing.T) {
	t.Parallel()
	const clients = 4
	root, direct := t.TempDir(), offersDirect(t)
	rapid.Check(t, func(t *rapid.T) {
		r, stripe := drawRig(t, root, direct), rapid.SampledFrom([]int{700, 30_000, 70_000}).Draw(t, "stripe")
		var group errgroup.Group
		for client := range clients {
			group.Go(func() error {
				random := seeded(client)
				for i := range 16 {
					from := min(len(r.plain), (random.IntN(min(6, len(r.plain)/stripe/clients+1))*clients+client)*stripe)
					if own := r.plain[from:min(len(r.plain), from+stripe)]; len(own) > 0 {
						if err := checkAndReplace(r, own, noise(random, len(own)), int64(from), i == 4*client); err != nil {
							return err
						}
					}
				}
				return nil
			})
		}
		must(t, group.Wait())
		r.close(t)
	})
}

func checkAndReplace(f Filter, own, next []byte, offset int64, flush bool) error {
	found := slices.Clone(next)
	if err := f.Read(found, offset); err != nil {
		return err
	} else if !bytes.Equal(found, own) {
		return fmt.Errorf("%d bytes at %d differ", len(own), offset)
	}
	copy(own, next)
	if err := f.Write(next, offset); err != nil || !flush {
		return err
	}
	return f.Flush()
}
