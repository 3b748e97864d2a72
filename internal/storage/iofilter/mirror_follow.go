package iofilter

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"time"

	"tilemark/internal/storage/iofilter/nbd"
)

// retryPause is the time between two tries at a replica, or a region, that has failed.
const retryPause = 250 * time.Millisecond

// follow brings the replica up to date whenever it has fallen behind, until the mirror is closed.
func (m *mirror) follow() {
	for {
		select {
		case <-m.stop:
			return
		case <-m.fellBehind:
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
	if errors.Is(err, errMismatch) {
		m.distrust(err)
	}
	if err != nil {
		return false
	}
	m.aside.close()
	m.gate.Lock()
	defer m.gate.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.replica = replica
	// Only a comparison shows that what has come back holds all that it had.
	checked, _ := replica.(*admitted)
	m.compareAll(true, checked != nil && checked.unchanged)
	return true
}

// distrust counts all of the disk as behind, since something else is in its replica's place.
func (m *mirror) distrust(reason error) {
	m.logOnce(reason)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.compareAll(true, false)
}

// logOnce logs why the replica stays behind, unless it has just done so.
func (m *mirror) logOnce(reason error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.lastLogged != reason.Error() {
		m.lastLogged = reason.Error()
		m.disk.Log.Warn("the replica cannot catch up", "error", reason)
	}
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
			m.gate.RLock()
			all = m.current() != nil && m.copyRegion(region) && all
			m.gate.RUnlock()
		}
	}
	m.gate.RLock()
	defer m.gate.RUnlock()
	m.flushReplica()
	all = all && m.current() != nil
	if all && len(regions) > 0 && !m.disk.Temporary {
		m.disk.Log.Info("the replica has caught up")
	}
	return all
}

// copyRegion writes only where the two differ, which keeps a sparse replica sparse. The caller shares the gate.
func (m *mirror) copyRegion(region int64) bool {
	offset, length := region*regionSize, m.lengthOf(region)
	m.writing.lock(span{offset, offset + length})
	defer m.writing.unlock(span{offset, offset + length})
	ours, theirs := nbd.Buffer(int(length)), nbd.Buffer(int(length))
	defer nbd.Release(ours)
	defer nbd.Release(theirs)
	if catchPanic(func() error { return m.Read(*ours, offset) }) != nil {
		return false
	}
	var keepErr error
	copied := m.onReplica(func(r Filter) error {
		unread := r.Read(*theirs, offset)
		if unread == nil && bytes.Equal(*ours, *theirs) {
			return nil
		}
		// What cannot be read cannot be kept, and writing may mend it.
		if unread == nil && m.isUnexplained(region) {
			keepErr = m.aside.keep(*theirs, *ours, offset)
		}
		if keepErr != nil {
			return nil //nolint:nilerr // it is no fault of the replica's, and is told below
		}
		return r.Write(*ours, offset)
	})
	if keepErr != nil {
		m.logOnce(keepErr)
	}
	if !copied || keepErr != nil {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.replica == nil {
		return false
	}
	if m.behind[region] { // a write may have come first
		m.disk.Counts.behind.Add(-length)
	}
	delete(m.behind, region)
	delete(m.unexplained, region)
	m.unflushed[region] = true
	return true
}
