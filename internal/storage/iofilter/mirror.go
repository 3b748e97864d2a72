package iofilter

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"tilemark/internal/storage/iofilter/nbd"
	"tilemark/internal/study"
)

// regionSize is the unit in which a mirror notes what its replica may lack.
const regionSize = 1 << 20

// Mirror writes everything to a replica too, before it answers.
// Without the replica it goes on alone, and catches up afterwards.
type Mirror struct {
	// To is a folder, a file or the URI of an NBD export. The default is the disk's folder.
	To          string   `study:"to"`
	DestroyData []string `study:"destroy_data"`
}

func (m *Mirror) remote() bool { return isURI(m.To) }

func isURI(place string) bool { return strings.Contains(place, "://") }

func (m *Mirror) check(s study.Section) {
	if _, err := nbd.ParseURI(m.To); err != nil && m.remote() {
		s.Key("to").Faultf("%s: %v", s.Key("to"), err)
	}
}

// Attach implements Settings. A replica can have missed anything since it was last seen, so all of it is compared in
// the background.
func (m *Mirror) Attach(disk Disk, next Filter) (Filter, error) {
	target, err := m.openReplica(disk)
	if err != nil {
		return nil, err
	}
	return newMirror(disk, target, next), nil
}

func newMirror(disk Disk, target replica, next Filter) *mirror {
	m := &mirror{
		Filter: next, disk: disk, reopen: target.reopen, replica: target.open,
		behind: map[int64]bool{}, unflushed: map[int64]bool{},
		fellBehind: make(chan struct{}, 1), stop: make(chan struct{}),
		unexplained: map[int64]bool{}, aside: &displaced{disk: disk, from: "the replica"},
	}
	if !disk.New || !target.blank {
		m.compareAll(!target.blank && !target.givenUp, false)
	}
	m.following.Go(m.follow)
	return m
}

// mirror reads from the next link alone, whose content is the truth.
type mirror struct {
	Filter
	disk   Disk
	reopen func() (Filter, error)
	// writing orders writes to the same bytes alike on both sides, and keeps them from a region that is being copied.
	writing spans
	// gate is shared by all who use the replica, and held alone to replace it.
	gate sync.RWMutex
	// flushing makes a flush wait for the one that has taken its regions.
	flushing sync.Mutex

	mu sync.Mutex
	// replica is nil in an outage, and lost is then the one to be closed.
	replica, lost Filter
	// behind holds the regions that may differ, and unflushed those that would if the replica lost its power now.
	behind, unflushed map[int64]bool
	// unexplained holds those regions of behind in which the replica may have data that did not come from us.
	// What differs there is kept aside before it is overwritten.
	unexplained map[int64]bool
	aside       *displaced

	fellBehind, stop chan struct{}
	following        sync.WaitGroup
	// lastLogged is the last reason that was logged for not catching up.
	lastLogged string
}

func (m *mirror) current() Filter {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.replica
}

func (m *mirror) Write(p []byte, offset int64) error {
	m.gate.RLock()
	defer m.gate.RUnlock()
	bytes, regions := spanOf(offset, len(p), 1), spanOf(offset, len(p), regionSize)
	writable := m.compareFirst(regions)
	m.writing.lock(bytes)
	defer m.writing.unlock(bytes)
	copied := make(chan bool, 1)
	go func() { copied <- writable && m.onReplica(func(r Filter) error { return r.Write(p, offset) }) }()
	written := false
	defer func() { // even after a panic, p is not ours to keep
		if <-copied && written {
			m.wrote(regions)
		} else {
			m.fallBehind(regions)
		}
	}()
	err := m.Filter.Write(p, offset)
	written = err == nil
	return err
}

// compareFirst brings forward the comparison of unexplained regions that are about to be written to.
// It reports whether the replica may then be written to. The caller shares the gate.
func (m *mirror) compareFirst(regions span) bool {
	for region := regions.first; region < regions.end; region++ {
		if m.isUnexplained(region) && (m.current() == nil || !m.copyRegion(region)) {
			return false
		}
	}
	return true
}

func (m *mirror) isUnexplained(region int64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.unexplained[region]
}

// compareAll marks every region as behind. If the replica may hold others' data, differences are unexplained;
// if it is unchanged, that is so only in the regions that we did not know to be behind.
// The caller has the mirror to itself.
func (m *mirror) compareAll(mayHoldOthers, unchanged bool) {
	for region := range (m.disk.Size + regionSize - 1) / regionSize {
		explained := unchanged && m.behind[region]
		if mayHoldOthers && m.disk.persistent() && !explained {
			m.unexplained[region] = true
		}
		m.mark(region)
	}
}

func (m *mirror) Flush() error {
	m.gate.RLock()
	defer m.gate.RUnlock()
	var both sync.WaitGroup
	defer both.Wait()
	both.Go(m.flushReplica)
	return m.Filter.Flush()
}

func (m *mirror) flushReplica() {
	m.flushing.Lock()
	defer m.flushing.Unlock()
	m.mu.Lock()
	regions := m.unflushed
	m.unflushed = map[int64]bool{}
	m.mu.Unlock()
	if !m.onReplica(Filter.Flush) {
		for region := range regions {
			m.fallBehind(span{region, region + 1})
		}
	}
}

// onReplica reports whether something was done. If it fails, an outage begins. The caller shares the gate.
func (m *mirror) onReplica(do func(Filter) error) bool {
	replica := m.current()
	if replica == nil {
		return false
	}
	err := do(replica)
	if err == nil {
		return true
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.replica != nil {
		m.replica, m.lost = nil, replica
		m.disk.Counts.outages.Add(1)
		m.disk.Log.Warn("the mirror has lost its replica, and goes on without it", "error", err)
		for region := range m.unflushed {
			m.mark(region)
		}
		clear(m.unflushed)
		m.wake()
	}
	return false
}

// wrote notes regions that the replica has taken, though it may since have been lost.
func (m *mirror) wrote(regions span) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for region := regions.first; region < regions.end; region++ {
		if m.replica == nil {
			m.mark(region)
		} else {
			m.unflushed[region] = true
		}
	}
}

func (m *mirror) fallBehind(regions span) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for region := regions.first; region < regions.end; region++ {
		m.mark(region)
	}
}

func (m *mirror) mark(region int64) {
	if !m.behind[region] {
		m.behind[region] = true
		m.disk.Counts.behind.Add(m.lengthOf(region))
		m.wake()
	}
}

func (m *mirror) lengthOf(region int64) int64 { return min(regionSize, m.disk.Size-region*regionSize) }

func (m *mirror) wake() {
	select {
	case m.fellBehind <- struct{}{}:
	default:
	}
}

// Close does not wait for the replica to catch up, and warns if it is still behind.
func (m *mirror) Close() error {
	close(m.stop)
	m.following.Wait()
	m.flushReplica()
	if (len(m.behind) > 0 || m.replica == nil) && !m.disk.Temporary {
		m.disk.Log.Warn("the replica is behind; the next start will try to bring it up to date")
	}
	m.aside.close()
	var err error
	for _, replica := range slices.DeleteFunc([]Filter{m.replica, m.lost}, func(r Filter) bool { return r == nil }) {
		if closing := replica.Close(); replica == m.replica {
			err = closing
		}
	}
	return errors.Join(err, m.Filter.Close())
}
