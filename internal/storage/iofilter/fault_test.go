package iofilter

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/storage/iofilter/nbd"
)

func TestPowerLossAtEveryCallLosesNothingFlushed(t *testing.T) {
	t.Parallel()
	const size = 4*pageSize + 1000
	for seed := range 3 {
		initial, steps := noise(seeded(seed), size), script(seed, size, 40)
		for n, lost := 1, true; lost; n++ {
			power, random, disk := &fuse{first: n, last: math.MaxInt}, seeded(n), testDisk(size)
			disk.Temporary = false
			backing := newMemory(initial, power)
			store, flash := memoryStore(int64(1+seed%3), power)
			known := runUntilFault(newCache(disk, WriteBack, store, backing), steps, initial)
			if lost = power.disarm(); !lost && n < 50 {
				t.Fatalf("the script made only %d calls", n)
			}
			// The power goes once more during the recovery.
			for _, last := range []int{math.MaxInt, 0} {
				backing.losePower(random)
				flash.losePower(random)
				*power = fuse{first: 1 + random.IntN(8), last: last}
				if err := store.settle(disk, backing); last == 0 {
					must(t, err)
				}
			}
			known.check(t, fmt.Sprintf("seed %d, power lost at call %d", seed, n), backing.durable, 0)
		}
	}
}

// runUntilFault returns what has been promised to be durable.
func runUntilFault(f Filter, steps []step, initial []byte) *ledger {
	known := &ledger{sure: slices.Clone(initial)}
	for _, s := range append(slices.Clip(steps), step{kind: 'c'}) {
		var err error
		switch s.kind {
		case 'r':
			err = f.Read(make([]byte, len(s.data)), s.offset)
		case 'w':
			known.doubt(s.write)
			err = f.Write(s.data, s.offset)
		case 'f':
			err = f.Flush()
		default:
			err = f.Close()
		}
		if err != nil {
			break
		} else if s.kind == 'f' || s.kind == 'c' {
			for _, w := range known.doubtful {
				copy(known.sure[w.offset:], w.data)
			}
			known.doubtful = nil
		}
	}
	return known
}

// runThroughFaults checks each read, and then the whole disk. It reports whether the fuse blew, and how many requests failed.
func runThroughFaults(t *testing.T, f Filter, steps []step, known *ledger, faulty *fuse) (blown bool, failures int) {
	t.Helper()
	when := fmt.Sprintf("calls %d to %d failed", faulty.first, faulty.last)
	for _, s := range steps {
		var err error
		switch p := make([]byte, len(s.data)); s.kind {
		case 'r':
			if err = f.Read(p, s.offset); err == nil {
				known.check(t, when, p, s.offset)
			}
		case 'w':
			if err = f.Write(s.data, s.offset); err == nil {
				known.confirm(s.write)
			} else {
				known.doubt(s.write)
			}
		default:
			err = f.Flush()
		}
		if err != nil {
			failures++
		}
	}
	blown, all := faulty.disarm(), make([]byte, len(known.sure))
	must(t, f.Read(all, 0))
	known.check(t, when, all, 0)
	return blown, failures
}

func TestAFailingFileUnderACacheGivesAnErrorOrRightData(t *testing.T) {
	t.Parallel()
	const size = 3*pageSize + 77
	initial, steps := noise(seeded(1), size), script(2, size, 30)
	for _, mode := range []Mode{WriteThrough, WriteBack} {
		for _, failing := range []string{"disk", "cache"} {
			t.Run(string(mode)+" "+failing, func(t *testing.T) {
				failures := 0
				for n, blown := 2, true; blown; n++ {
					fuses, disk := map[string]*fuse{"disk": {}, "cache": {}}, testDisk(size)
					fuses[failing], disk.Temporary = &fuse{first: n / 2, last: n/2 + n%2*5}, false
					backing, known := newMemory(initial, fuses["disk"]), &ledger{sure: slices.Clone(initial)}
					store, _ := memoryStore(2, fuses["cache"])
					c, failed := newCache(disk, mode, store, backing), 0
					blown, failed = runThroughFaults(t, c, steps, known, fuses[failing])
					failures += failed
					must(t, c.Close())
					known.check(t, fmt.Sprint("closed after a fault at call ", n/2), backing.durable, 0)
				}
				if hidden := mode == WriteThrough && failing == "cache"; hidden != (failures == 0) {
					t.Errorf("%d requests failed; only the faults of a write-through cache's own file are all hidden", failures)
				}
			})
		}
	}
}

func TestAMirrorComesThroughAFaultAtEveryCall(t *testing.T) {
	t.Parallel()
	const size = regionSize + 5000
	initial, steps := noise(seeded(1), size), script(3, size, 24)
	steps = append(steps, step{'w', write{regionSize - 100, noise(seeded(2), 200)}}, step{kind: 'f'})
	for _, failing := range []string{"disk", "replica"} {
		for n, blown := 2, true; blown; n++ {
			synctest.Test(t, func(t *testing.T) {
				fuses, disk := map[string]*fuse{"disk": {}, "replica": {}}, testDisk(size)
				fuses[failing] = &fuse{first: n / 2, last: n/2 + n%2*5}
				backing, second := newMemory(initial, fuses["disk"]), newMemory(initial, fuses["replica"])
				disk.New = true
				m := newMirror(disk, replica{open: second, blank: true, reopen: func() (Filter, error) {
					second.losePower(seeded(n))
					return second, nil
				}}, backing)
				defer m.Close()
				var failures int
				blown, failures = runThroughFaults(t, m, steps, &ledger{sure: slices.Clone(initial)}, fuses[failing])
				if failing == "replica" && failures > 0 {
					t.Errorf("the client saw the replica's fault at call %d", n/2)
				}
				time.Sleep(10 * retryPause)
				must(t, m.Flush())
				if second.losePower(seeded(n)); !bytes.Equal(second.content(), backing.content()) || disk.Counts.Tally().Behind != 0 {
					t.Errorf("the replica differs after call %d to the %s failed: %v", n/2, failing, disk.Counts.Tally())
				}
			})
		}
	}
}

type panicking struct{ Filter }

func (panicking) Read([]byte, int64) error  { panic("a bug") }
func (panicking) Write([]byte, int64) error { panic("a bug") }

func TestAPanicBelowACacheReachesTheServer(t *testing.T) {
	store, _ := memoryStore(2, &fuse{})
	c := newCache(testDisk(3*pageSize), WriteBack, store, panicking{})
	if err := c.Read(make([]byte, 3*pageSize), 0); !errors.Is(err, nbd.ErrPanic) {
		t.Errorf("got %v", err)
	}
}

func TestAPanicBelowAMirrorDoesNotEndTheProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, second := testDisk(100), newMemory(make([]byte, 100), &fuse{})
		m := newMirror(disk, replica{open: second}, panicking{newMemory(nil, &fuse{})})
		if err := catchPanic(func() error { return m.Write([]byte{1}, 0) }); !errors.Is(err, nbd.ErrPanic) {
			t.Errorf("got %v", err)
		}
		if time.Sleep(10 * retryPause); disk.Counts.Tally().Behind != 100 {
			t.Errorf("the replica cannot have caught up: %v", disk.Counts.Tally())
		}
		must(t, m.Close())
	})
}
