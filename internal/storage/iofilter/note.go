package iofilter

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

const (
	// A note of the first format holds only paths. One of the second has a line with a count, and then JSON.
	firstNoteMagic, noteMagic = "tilemark note 1\n", "tilemark note 2\n"
	longestNote               = 64 << 10
)

// noteKind is the suffix of a note's name.
type noteKind string

// The first says that a cache may hold what the disk lacks, and the second which replica is the disk's own.
const owedNote, mirroredNote noteKind = ".owed", ".mirrored"

// note is a small file that ties a disk to its cache or its replica. Its paths are full ones.
type note struct {
	// ID is random, and is in the cache's header and the disk's label too. The first format has none.
	ID   string `json:"id"`
	Disk string `json:"disk"`
	// Place is the cache or the replica.
	Place string `json:"place"`
	// Fingerprints is the file that holds those of a disk and its replica.
	Fingerprints string `json:"fingerprints,omitempty"`
	// Folder is where the note was written.
	Folder string `json:"folder"`
	// Copies lists all the places that it was written to.
	Copies []string `json:"copies"`

	path string
	// flushes is how many the cache has had, at the least.
	flushes int64
}

type notes []note

// String lists their paths.
func (all notes) String() string {
	var paths []string
	for _, n := range all {
		paths = append(paths, n.path)
	}
	return strings.Join(paths, " and ")
}

// formatCount has a fixed width, so that a count can be replaced where it is.
func formatCount(count int64) []byte { return fmt.Appendf(nil, "%019d\n", count) }

func parseCount(text string) (int64, error) { return strconv.ParseInt(strings.TrimSpace(text), 10, 64) }

// readNote returns nil if there is none.
func readNote(path string, kind noteKind) (*note, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, longestNote))
	if err != nil {
		return nil, err
	}
	n := &note{path: path}
	if text, first := strings.CutPrefix(string(content), firstNoteMagic); first {
		n.Place = strings.TrimSuffix(text, "\n")
		if kind == mirroredNote {
			n.Disk, n.Place, _ = strings.Cut(n.Place, "\n")
		}
		return n, nil
	}
	text, ours := strings.CutPrefix(string(content), noteMagic)
	if !ours {
		return nil, fmt.Errorf("%s is a file that tilemark did not create, and it needs that name; move it away", path)
	}
	count, text, _ := strings.Cut(text, "\n")
	n.flushes, err = parseCount(count)
	if err != nil || json.Unmarshal([]byte(text), n) != nil {
		return nil, fmt.Errorf("the note %s is damaged; move it away, and start with the same filters as before", path)
	}
	n.follow(kind)
	return n, nil
}

// follow corrects the paths of a note that has been moved or copied along with what it names.
func (n *note) follow(kind noteKind) {
	folder, original := filepath.Dir(n.path), n.Disk
	n.Disk = follow(original, n.Folder, folder)
	copied := !missing(original) && !samePlace(original, n.Disk)
	for _, place := range []*string{&n.Place, &n.Fingerprints} {
		moved := follow(*place, n.Folder, folder)
		if copied && moved == *place && kind == mirroredNote {
			moved = "" // it was not copied, and stays the original's
		}
		*place = moved
	}
	for i, path := range n.Copies {
		n.Copies[i] = follow(path, n.Folder, folder)
	}
}

// write replaces a note whole and durably.
func (n note) write(path string) error {
	n.Folder = filepath.Dir(path)
	text, err := json.Marshal(n)
	if err != nil {
		return err
	}
	return writeAtomically(path, fmt.Sprintf("%s%s%s\n", noteMagic, formatCount(n.flushes), text))
}

// setFlushes does not wait for the count to be durable, since one that is too low does no harm.
func (n note) setFlushes(count int64) error {
	file, err := os.OpenFile(n.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(formatCount(count), int64(len(noteMagic)))
	return errors.Join(err, file.Close())
}

func (all notes) remove() error {
	for _, n := range all {
		if missing(n.path) {
			continue
		}
		if err := errors.Join(os.Remove(n.path), syncFolderOf(n.path)); err != nil {
			return err
		}
	}
	return nil
}

// hasID reports whether one of them has an ID.
func (all notes) hasID(id string) bool {
	return slices.ContainsFunc(all, func(n note) bool { return n.ID == id })
}

// isAbout reports whether a note names a disk, or names one that has gone and so may have become it.
func (n note) isAbout(disk Disk) bool {
	return samePlace(cmp.Or(n.Disk, disk.fullName()), disk.fullName()) || missing(n.Disk)
}
