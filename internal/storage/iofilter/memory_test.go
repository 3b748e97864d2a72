package iofilter

import (
	"bytes"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
)

var (
	errInjected = errors.New("an injected fault")
	quiet       = slog.New(slog.DiscardHandler)
)

func must(t interface {
	Helper()
	Fatal(...any)
}, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 1)) }

func noise(random *rand.Rand, size int) []byte {
	p := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(random.Uint32()), byte(random.Uint32()), byte(random.Uint32())}).Read(p)
	return p
}

func testDisk(size int) Disk {
	return Disk{Name: "disk", Size: int64(size), Temporary: true, Log: quiet, Counts: &Counts{}}
}

// fuse counts the calls to some devices, and fails those from first to last. The zero value fails none.
type fuse struct {
	mu                 sync.Mutex
	calls, first, last int
}

func (f *fuse) call() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.calls++; f.first <= f.calls && f.calls <= f.last {
		return errInjected
	}
	return nil
}

// disarm reports whether a call has failed.
func (f *fuse) disarm() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.last = 0
	return f.calls >= f.first
}

type write struct {
	offset int64
	data   []byte
}

// memory is a device with a volatile write cache. A write that fails is half done, and a read that fails leaves rubbish.
type memory struct {
	fuse *fuse

	mu            sync.Mutex
	data, durable []byte
	pending       []write
}

func newMemory(content []byte, f *fuse) *memory {
	return &memory{fuse: f, data: slices.Clone(content), durable: slices.Clone(content)}
}

func (m *memory) Read(p []byte, offset int64) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.fuse.call(); err != nil {
		clear(p)
		return err
	}
	copy(p, m.data[offset:][:len(p)])
	return nil
}

func (m *memory) Write(p []byte, offset int64) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	err := m.fuse.call()
	if err != nil {
		p = p[:len(p)/2&^(wordSize-1)]
	}
	copy(m.data[offset:][:len(p)], p)
	m.pending = append(m.pending, write{offset, slices.Clone(p)})
	return err
}

func (m *memory) Flush() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.fuse.call(); err != nil {
		return err
	}
	for _, w := range m.pending {
		copy(m.durable[w.offset:], w.data)
	}
	m.pending = nil
	return nil
}

func (*memory) Close() error { return nil }

func (m *memory) content() []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.data)
}

// losePower drops, keeps or tears by sectors each write since the last flush.
func (m *memory) losePower(random *rand.Rand) {
	m.mu.Lock()
	defer m.mu.Unlock()
	const sector = 512
	for _, w := range m.pending {
		kept := float64(random.IntN(3)) / 2
		for len(w.data) > 0 {
			n := min(len(w.data), sector-int(w.offset%sector))
			if random.Float64() < kept {
				copy(m.durable[w.offset:], w.data[:n])
			}
			w.offset, w.data = w.offset+int64(n), w.data[n:]
		}
	}
	copy(m.data, m.durable)
	m.pending = nil
}

// memoryStore returns an empty store, and its file.
func memoryStore(slots int64, f *fuse) (*pageStore, *memory) {
	store := &pageStore{start: Block, slots: slots}
	file := newMemory(make([]byte, store.place(slots)), f)
	store.file = file
	return store, file
}

// ledger knows what a disk may hold: each byte is the sure one, or that of a doubtful write.
type ledger struct {
	sure     []byte
	doubtful []write
}

func (l *ledger) doubt(w write) {
	l.doubtful = append(l.doubtful, write{w.offset, slices.Clone(w.data)})
}

func (l *ledger) confirm(w write) {
	copy(l.sure[w.offset:], w.data)
	for _, d := range l.doubtful {
		if from, to := max(d.offset, w.offset), min(d.offset+int64(len(d.data)), w.offset+int64(len(w.data))); from < to {
			copy(d.data[from-d.offset:], l.sure[from:to])
		}
	}
}

func (l *ledger) check(t *testing.T, when string, p []byte, offset int64) {
	t.Helper()
	for ; len(p) > 0; p, offset = p[min(len(p), 256):], offset+256 {
		piece := p[:min(len(p), 256)]
		if bytes.HasPrefix(l.sure[offset:], piece) {
			continue
		}
		for i, b := range piece {
			at := offset + int64(i)
			if b != l.sure[at] && !slices.ContainsFunc(l.doubtful, func(w write) bool {
				return w.offset <= at && at < w.offset+int64(len(w.data)) && w.data[at-w.offset] == b
			}) {
				t.Fatalf("%s: byte %d is wrong", when, at)
			}
		}
	}
}

// step is a read into its data, a write of it, or a flush.
type step struct {
	kind byte
	write
}

func script(seed, size, steps int) []step {
	random, all := seeded(seed), make([]step, steps)
	for i := range all {
		offset := random.IntN(size)
		length := min(size-offset, 1+random.IntN([]int{100, 5000, 5000, 2 * pageSize}[random.IntN(4)]))
		all[i] = step{"rrwwwf"[random.IntN(6)], write{int64(offset), noise(random, length)}}
	}
	return all
}
