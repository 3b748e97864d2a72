package iofilter

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"tilemark/internal/storage/rawdisk"
)

// The file of a disk's and its replica's fingerprints has a block with the magic, and then a register.
const pairMagic, pairSuffix = "tilemark fingerprints 1\n", ".fingerprints"

// pairState is what is known of a disk and its replica.
type pairState struct {
	Disk fingerprint `json:"disk"`
	// Replica is nil until the replica has been seen.
	Replica *fingerprint `json:"replica"`
	// Replaced is true if the disk is not the one that was mirrored, so the replica may be all that is left of that.
	Replaced bool `json:"replaced"`
}

// pair is the link just above a mirrored disk's file. It is there even in a chain without the mirror,
// so that the disk is still known when the mirror returns.
type pair struct {
	tracker
	disk Disk
	// notes are those that were found, and known is the one that counts. It is zero if there is none.
	notes notes
	known note

	saving sync.Mutex
	state  pairState
	// saved is nil while the state has no file.
	saved *register[pairState]
}

// openPair returns nil if a disk has nothing to do with a mirror. It changes no file.
func openPair(disk Disk, next Filter, mirrored bool) (*pair, error) {
	p := &pair{disk: disk}
	p.Filter = next
	p.save = func(f fingerprint) error { return p.update(func(s *pairState) { s.Disk = f }) }
	if err := p.findNotes(); err != nil {
		return nil, err
	}
	if err := p.load(); err != nil {
		return nil, err
	}
	if !mirrored && p.saved == nil {
		return nil, nil
	}
	if err := p.recognize(); err != nil {
		return nil, errors.Join(err, p.closeState())
	}
	if !mirrored && !missing(p.known.Place) {
		message := "the disk is served without its mirror, so its replica falls behind"
		if p.state.Replaced {
			message = "this is not the disk that was mirrored; its replica may be all that is left of that one"
		}
		disk.Log.Warn(message, "replica", p.known.Place)
	}
	return p, nil
}

func (p *pair) findNotes() error {
	found, err := p.disk.findNotes(mirroredNote)
	if err != nil || p.disk.New {
		return err
	}
	p.notes = slices.DeleteFunc(found, func(n note) bool { return !n.isAbout(p.disk) })
	if len(p.notes) == 0 {
		others := p.disk.otherNotes(mirroredNote)
		p.notes = slices.DeleteFunc(others, func(n note) bool { return !p.wasRenamedFrom(n) }).withCopies(mirroredNote)
	}
	if len(p.notes) > 0 {
		p.known = p.notes[0]
	}
	return nil
}

// wasRenamedFrom reports whether a note's disk has gone, and had the content that this one has.
func (p *pair) wasRenamedFrom(n note) bool {
	if !n.isAbout(p.disk) {
		return false
	}
	saved, state, err := openPairState(n.Fingerprints)
	if err != nil {
		return false
	}
	defer saved.file.Close()
	same, _ := state.Disk.proves(p.disk.file, p.disk.Size) // what cannot be read is not known to match
	return same
}

func openPairState(path string) (*register[pairState], pairState, error) {
	file, _, err := rawdisk.OpenAlone(path)
	if err != nil {
		return nil, pairState{}, err
	}
	saved := &register[pairState]{file: NewFile(file, 0, false), start: Block}
	magic := make([]byte, len(pairMagic))
	if saved.file.Read(magic, 0) != nil || string(magic) != pairMagic {
		err = fmt.Errorf("%s is a file that tilemark did not create, and it needs that name; move it away", path)
		return nil, pairState{}, errors.Join(err, file.Close())
	}
	state, err := saved.load()
	if err != nil {
		return nil, state, errors.Join(fmt.Errorf("%s: %w; move it away", path, err), file.Close())
	}
	return saved, state, nil
}

// load leaves the state zero for a note of the first format, which has no fingerprints.
func (p *pair) load() (err error) {
	if p.known.Fingerprints == "" {
		return nil
	}
	p.saved, p.state, err = openPairState(p.known.Fingerprints)
	if errors.Is(err, fs.ErrNotExist) {
		p.disk.Log.Warn("the fingerprints of the disk and its replica are missing", "file", p.known.Fingerprints)
		return nil
	}
	return err
}

// recognize checks the disk against its fingerprint, and takes a new one if it does not match.
func (p *pair) recognize() (err error) {
	if p.saved != nil {
		same, err := p.state.Disk.matches(p.disk.file, p.disk.Size)
		if err != nil {
			return err
		} else if same {
			p.current = p.state.Disk
			return nil
		}
		p.state.Replaced = true
	}
	p.state.Disk, err = p.disk.survey()
	p.current = p.state.Disk
	p.unsaved = true
	return err
}

// update changes the state, and saves it if it has a file.
func (p *pair) update(change func(*pairState)) error {
	p.saving.Lock()
	defer p.saving.Unlock()
	change(&p.state)
	if p.saved == nil {
		return nil
	}
	return p.saved.store(p.state)
}

func (p *pair) snapshot() pairState {
	p.saving.Lock()
	defer p.saving.Unlock()
	return p.state
}

// checkNames refuses to take the notes and the file that a disk of the same name keeps in the state folder.
func (p *pair) checkNames() error {
	found, err := p.disk.findNotes(mirroredNote)
	if err != nil {
		return err
	}
	for _, n := range found {
		if filepath.Base(n.path) == p.disk.Name+string(mirroredNote) && !n.isAbout(p.disk) &&
			samePlace(filepath.Dir(n.path), p.disk.Folder) {
			return fmt.Errorf("%s is the note of %s; give this disk another --state or, if it is that one's copy, "+
				"remove the note", n.path, n.Disk)
		}
	}
	return nil
}

// bind makes a replica the disk's own, and brings the notes to where the disk and its state folder now are.
// It precedes the first write to that replica.
func (p *pair) bind(replica string) error {
	if err := p.checkNames(); err != nil {
		return err
	}
	path, err := p.disk.placeOf("", pairSuffix)
	if err != nil {
		return err
	}
	moved := p.saved != nil && !samePlace(path, p.known.Fingerprints)
	if p.saved == nil || moved {
		err = p.createState(path)
	} else {
		err = p.update(func(*pairState) {})
	}
	if err != nil {
		return err
	}
	n := note{ID: p.known.ID, Place: replica, Fingerprints: path}
	if n.ID == "" {
		n.ID = rand.Text()
	}
	written, err := p.disk.writeNotes(mirroredNote, n)
	if err != nil {
		return err
	}
	if err := p.notes.without(written).remove(); err != nil || !moved {
		return err
	}
	return os.Remove(p.known.Fingerprints)
}

func (p *pair) createState(path string) error {
	if !missing(path) {
		// Only one of our own, which nobody is using, may be replaced.
		old, _, err := openPairState(path)
		if err != nil {
			return err
		}
		defer old.file.Close()
	}
	content, err := newRegister(p.state)
	if err != nil {
		return err
	}
	head := append([]byte(pairMagic), zeroes[len(pairMagic):]...)
	if err := errors.Join(p.closeState(), writeAtomically(path, string(head)+string(content))); err != nil {
		return err
	}
	p.disk.created(path)
	p.saved, _, err = openPairState(path)
	return err
}

func (p *pair) closeState() error {
	if p.saved == nil {
		return nil
	}
	file := p.saved.file
	p.saved = nil
	return file.Close()
}

// Close flushes first, so that the fingerprint has the last writes.
func (p *pair) Close() error { return errors.Join(p.Flush(), p.Filter.Close(), p.closeState()) }
