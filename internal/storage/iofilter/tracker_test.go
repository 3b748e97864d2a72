package iofilter

import (
	"math"
	"testing"
)

// trackedMemory returns a tracked disk, and the file of its register. All share a fuse.
func trackedMemory(t *testing.T, initial []byte, power *fuse) (tracked *tracker, disk, state *memory) {
	found, err := survey(newMemory(initial, &fuse{}), int64(len(initial)))
	must(t, err)
	content, err := newRegister(found)
	must(t, err)
	disk, state = newMemory(initial, power), newMemory(content, power)
	return &tracker{Filter: disk, current: found, save: (&register[fingerprint]{file: state}).store}, disk, state
}

// A crash must never make a disk look like another, or its cache's pages like stale ones.
func TestADiskIsKnownAfterPowerLossAtEveryCall(t *testing.T) {
	t.Parallel()
	const size = 3 * pageSize
	for seed, initial := range [][]byte{make([]byte, size), noise(seeded(1), size)} {
		steps := script(seed, size, 24)
		for i := range 6 { // a log, which rewrites its sectors
			steps = append(steps, step{'w', write{0, noise(seeded(i), Block)}}, step{"rf"[i%2], write{0, nil}})
		}
		for _, cached := range []bool{false, true} {
			for n, lost := 1, true; lost; n++ {
				power, disk := &fuse{first: n, last: math.MaxInt}, testDisk(size)
				disk.Temporary = false
				tracked, backing, state := trackedMemory(t, initial, power)
				store, flash := memoryStore(2, power)
				var top Filter = tracked
				if cached {
					top = newCache(disk, WriteBack, store, tracked)
				}
				runUntilFault(top, steps, initial)
				lost = power.disarm()
				for _, device := range []*memory{backing, state, flash} {
					device.losePower(seeded(n))
				}
				expectKnown(t, n, backing, state, store)
			}
		}
	}
}

func expectKnown(t *testing.T, call int, disk, state *memory, store *pageStore) {
	t.Helper()
	found, err := (&register[fingerprint]{file: state}).load()
	must(t, err)
	if same, err := found.matches(disk, int64(len(disk.data))); !same {
		t.Fatalf("after power was lost at call %d, the disk does not match its fingerprint: %v", call, err)
	}
	entries, err := store.recorded()
	must(t, err)
	for _, e := range entries {
		if e.base != unknownBase && e.base != baseOf(disk.data[e.page*pageSize:][:pageSize]) {
			t.Fatalf("after power was lost at call %d, page %d does not match its base", call, e.page)
		}
	}
}

func TestAFingerprintStaysSmallAndKeepsItsData(t *testing.T) {
	const blocks = 400
	tracked, _, _ := trackedMemory(t, make([]byte, blocks*Block), &fuse{})
	for i := range int64(blocks) {
		letter := byte('A')
		if i >= blocks/2 {
			letter = 0
		}
		must(t, tracked.Write(block(letter), i*Block))
		must(t, tracked.Flush())
	}
	if found := tracked.fingerprint(); len(found.Samples) != mostSamples || !found.hasData() {
		t.Errorf("after many writes of zeroes, it is %+v", found)
	}
}

func TestTheLargestStateFitsItsRegister(t *testing.T) {
	var largest fingerprint
	for range mostSamples {
		sums := []uint32{math.MaxUint32, math.MaxUint32, math.MaxUint32, math.MaxUint32}[:mostSums]
		largest.Samples = append(largest.Samples, sample{math.MaxInt64, longestSample, sums, true})
	}
	_, err := newRegister(pairState{Disk: largest, Replica: &largest})
	must(t, err)
}
