package iofilter

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tilemark/internal/storage/rawdisk"
)

// A disk must lead to its notes whatever its name and the state folder are. So each note is written to the state
// folder and to the disk's home, and the disk's file gets a label that says where they are.

// label is an extended attribute of a disk's file, which stays with it when it is renamed.
type label struct {
	ID    string   `json:"id"`
	Notes []string `json:"notes"`
}

func (k noteKind) labelName() string { return "user.tilemark" + string(k) }

// labelOf returns the zero value if a file has none.
func labelOf(path string, kind noteKind) (found label) {
	if json.Unmarshal(rawdisk.Label(path, kind.labelName()), &found) != nil {
		return label{}
	}
	return found
}

// home returns a folder that follows from the disk alone: a file's own, or the user's for a device.
func (d Disk) home() (string, error) {
	if !d.device {
		return filepath.Dir(d.fullName()), nil
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "tilemark", "devices"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "tilemark", "devices"), err
}

// noteFolders returns the state folder, and then the disk's home if that is another.
func (d Disk) noteFolders() []string {
	state, _ := filepath.Abs(d.Folder) // placeOf reports the want of a working folder
	home, err := d.home()
	if err != nil || samePlace(state, home) {
		return []string{state}
	}
	return []string{state, home}
}

// findNotes returns the notes under a disk's name, and those that its label leads to.
func (d Disk) findNotes(kind noteKind) (found notes, _ error) {
	for _, folder := range d.noteFolders() {
		n, err := readNote(filepath.Join(folder, d.Name+string(kind)), kind)
		if err != nil {
			return nil, err
		} else if n != nil {
			found = append(found, *n)
		}
	}
	labelled := labelOf(d.path, kind)
	if found.hasID(labelled.ID) {
		return found.withCopies(kind), nil
	}
	for _, path := range labelled.Notes {
		n, err := readNote(path, kind)
		if err != nil {
			return nil, err
		} else if n != nil && n.ID == labelled.ID {
			found = append(found, *n)
		}
	}
	return found.withCopies(kind), nil
}

// withCopies adds those that are in another state folder than today's, so that none is left behind.
func (all notes) withCopies(kind noteKind) notes {
	for _, n := range all {
		for _, path := range n.Copies {
			other, _ := readNote(path, kind) // by now it may be anybody's file
			if other != nil && other.ID == n.ID {
				all = append(all, notes{*other}.without(all)...)
			}
		}
	}
	return all
}

// otherNotes returns the notes of other names in a disk's folders. A disk that was renamed or copied without
// its label is looked for among these, by its content.
func (d Disk) otherNotes(kind noteKind) (found notes) {
	for _, folder := range d.noteFolders() {
		entries, _ := os.ReadDir(folder) // one that cannot be listed has none to offer
		for _, entry := range entries {
			name, isNote := strings.CutSuffix(entry.Name(), string(kind))
			if !isNote || name == d.Name {
				continue
			}
			n, _ := readNote(filepath.Join(folder, entry.Name()), kind) // it may be anybody's file
			if n != nil && n.ID != "" {
				found = append(found, *n)
			}
		}
	}
	return found
}

// writeNotes returns the notes that it wrote. It fails unless the disk alone leads to one.
func (d Disk) writeNotes(kind noteKind, n note) (written notes, _ error) {
	n.Disk = d.fullName()
	labelled := label{ID: n.ID}
	_, homeErr := d.home()
	for _, folder := range d.noteFolders() {
		n.Copies = append(n.Copies, filepath.Join(folder, d.Name+string(kind)))
	}
	for i, path := range n.Copies {
		n.path = path
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if err == nil {
			err = n.write(n.path)
		}
		if err != nil && i == 0 {
			return nil, err
		} else if err != nil {
			homeErr = err
			continue
		}
		d.created(n.path)
		written = append(written, n)
		labelled.Notes = append(labelled.Notes, n.path)
	}
	text, err := json.Marshal(labelled)
	if err != nil {
		return nil, err
	}
	err = rawdisk.SetLabel(d.file.file, kind.labelName(), text)
	if err != nil && homeErr != nil && kind == owedNote {
		return nil, errors.Join(fmt.Errorf("%s can have neither a label nor a note of its own (%w), "+
			"so a later start could miss what its cache holds; mend that, or use write-through", d.Name, homeErr),
			written.remove())
	}
	return written, nil
}

// without returns the notes that are not among some others.
func (all notes) without(others notes) notes {
	return slices.DeleteFunc(slices.Clone(all), func(n note) bool {
		return slices.ContainsFunc(others, func(other note) bool { return samePlace(n.path, other.path) })
	})
}
