package iofilter

import (
	"errors"
	"fmt"
)

// errMismatch marks a replica that can be reached, and must not be written to.
var errMismatch = errors.New("nothing was written to it")

// startAnew is the remedy for a user who wants the disk as it is.
func (p *pair) startAnew(replica string) string {
	if isURI(replica) {
		return "export a blank in the replica's place"
	}
	return "move the replica away"
}

func (p *pair) errReplaced(replica string) error {
	return fmt.Errorf("%s is blank, an older copy, another disk or was changed by another program, and its replica %s "+
		"may be all that is left of what was mirrored, so %w; copy the replica to the disk's place or, "+
		"to mirror the disk as it is, %s", p.disk.path, replica, errMismatch, p.startAnew(replica))
}

// inDoubt reports whether a replica with some fingerprint may hold what the disk has lost.
// It does not if the disk has that content too, as when the replica has been copied to its place.
func (p *pair) inDoubt(replica *fingerprint) (bool, error) {
	state := p.snapshot()
	if replica == nil {
		return state.Replaced || state.Disk.Blank, nil
	}
	if replica.Blank || !state.Replaced && (!state.Disk.Blank || !replica.hasData()) {
		return false, nil
	}
	restored, err := replica.proves(p.disk.file, p.disk.Size)
	return !restored, err
}

// acceptDisk takes the disk for the truth from now on, unless it is in doubt.
func (p *pair) acceptDisk(replica *fingerprint, place string) error {
	doubt, err := p.inDoubt(replica)
	if err != nil {
		return err
	} else if doubt {
		return p.errReplaced(place)
	}
	if p.snapshot().Replaced {
		p.disk.Log.Warn("the disk has been replaced or changed; " +
			"it has what its replica has, so it is mirrored as it is")
	}
	return p.update(func(s *pairState) { s.Replaced = false })
}

// identify returns the fingerprint of what is in the replica's place, if that is the replica, a blank or
// a copy of the disk. It reports whether it is the replica as it was left.
func (p *pair) identify(replica Filter, place string) (found fingerprint, unchanged bool, err error) {
	known := p.snapshot().Replica
	if known != nil {
		unchanged, err = known.matches(replica, p.disk.Size)
		if err != nil || unchanged {
			return *known, unchanged, err
		}
	}
	found, err = survey(replica, p.disk.Size)
	if err != nil || known == nil {
		return found, false, err
	}
	if found.Blank {
		p.disk.Log.Warn("the replica is blank, so all of the disk is copied to it again", "replica", place)
		return found, false, nil
	}
	copied, err := p.fingerprint().proves(replica, p.disk.Size)
	if err == nil && (!copied || p.snapshot().Replaced) {
		err = fmt.Errorf("%s is not the replica of %s as that was left, but an older copy, another disk or changed by "+
			"another program, so %w; put the replica back or, to start a new one, %s",
			place, p.disk.Name, errMismatch, p.startAnew(place))
	}
	return found, false, err
}

// admit checks a replica that has just been opened, and returns the link through which to use it.
// If it fails, it closes the replica.
func (p *pair) admit(replica Filter, place string, starting bool) (_ Filter, err error) {
	defer func() {
		if err != nil {
			_ = replica.Close() // nothing has been written to it
		}
	}()
	// What a fingerprint samples must be durable.
	if err := replica.Flush(); err != nil {
		return nil, err
	}
	found, unchanged, err := p.identify(replica, place)
	if err != nil {
		return nil, err
	}
	if starting {
		if err := p.acceptDisk(&found, place); err != nil {
			return nil, err
		}
	}
	if err := p.update(func(s *pairState) { s.Replica = &found }); err != nil {
		return nil, err
	}
	return p.track(replica, found, unchanged), nil
}

// admitted is a replica that may be written to.
type admitted struct {
	tracker
	// unchanged is true if it matched its fingerprint.
	unchanged bool
}

func (p *pair) track(replica Filter, found fingerprint, unchanged bool) *admitted {
	save := func(f fingerprint) error { return p.update(func(s *pairState) { s.Replica = &f }) }
	return &admitted{tracker{Filter: replica, current: found, save: save}, unchanged}
}
