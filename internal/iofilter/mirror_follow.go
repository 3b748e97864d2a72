package iofilter

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"tilemark/internal/iofilter/nbd"
)

// retryPause is the time between two tries at a replica, or a region, that has failed.
const retryPause = 250 * time.Millisecond

// follow brings the replica up to date whenever it has fallen behind, until the mirror is closed.
func (m *mirror) follow() {
	for {
		select {
		case <-m.stop:
			return
		case <-m.fell:
		}
		for !m.reconnect() || !m.catchUp() {
			select {
			case <-m.stop:
				return
			case <-time.After(retryPause):
			}
		}
	}
}

// reconnect reports whether there is a replica.
func (m *mirror) reconnect() bool {
	if m.current() != nil {
		return true
	}
	m.gate.Lock() // so that nobody uses the lost one, and all that it missed has been marked
	lost := m.lost
	m.lost = nil
	m.gate.Unlock()
	if lost != nil {
		_ = lost.Close() // it has failed already
	}
	replica, err := m.reopen()
	if err != nil {
		return false
	}
	m.gate.Lock()
	defer m.gate.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.replica = replica
	return true
}

// catchUp reports whether the replica has come to hold, durably, all that it lacked.
func (m *mirror) catchUp() bool {
	m.mu.Lock()
	regions := slices.Sorted(maps.Keys(m.behind))
	m.mu.Unlock()
	all := true
	for _, region := range regions {
		select {
		case <-m.stop:
			return false
		default:
			all = m.current() != nil && m.copyRegion(region) && all
		}
	}
	m.gate.RLock()
	defer m.gate.RUnlock()
	m.flushReplica()
	if all = all && m.current() != nil; all && len(regions) > 0 && !m.disk.Temporary {
		m.disk.Log.Info("the replica has caught up")
	}
	return all
}

// copyRegion writes only where the two differ, which keeps a sparse replica sparse.
func (m *mirror) copyRegion(region int64) bool {
	m.gate.RLock()
	defer m.gate.RUnlock()
	offset, length := region*regionSize, m.lengthOf(region)
	m.writing.lock(span{offset, offset + length})
	defer m.writing.unlock(span{offset, offset + length})
	ours, theirs := nbd.Buffer(int(length)), nbd.Buffer(int(length))
	defer nbd.Release(ours)
	defer nbd.Release(theirs)
	if contain(func() error { return m.Read(*ours, offset) }) != nil || !m.onReplica(func(r Filter) error {
		if r.Read(*theirs, offset) == nil && bytes.Equal(*ours, *theirs) {
			return nil
		}
		return r.Write(*ours, offset)
	}) {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.replica == nil {
		return false
	}
	delete(m.behind, region)
	m.unflushed[region] = true
	m.disk.Counts.behind.Add(-length)
	return true
}
