package runfolder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"
)

const takenAdvice = "and a result is never overwritten; give --out a new or empty folder"

// CheckFree returns an *InputError if dir is a file or holds anything. It creates nothing.
func CheckFree(dir string) error {
	if dir == "" {
		return inputErrorf(`""`, "a run folder needs a name")
	}
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return asInputError(err)
	case !info.IsDir():
		return inputErrorf(dir, "is a file; give --out a new or empty folder")
	}
	entries, err := os.ReadDir(dir)
	if len(entries) > 0 {
		return inputErrorf(dir, "is not empty, %s", takenAdvice)
	}
	return asInputError(err)
}

// Create starts a run folder at dir, which must be missing or empty.
// Of several runs that race for one folder, exactly one gets it.
func Create(dir string) (*Folder, error) {
	if err := CheckFree(dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, dirMode); err != nil {
		return nil, asInputError(err)
	}
	held, err := acquire(dir, os.O_EXCL)
	if errors.Is(err, errHeld) {
		return nil, inputErrorf(dir, "belongs to another run, %s", takenAdvice)
	}
	if err != nil {
		return nil, err
	}
	return newFolder(dir, held), nil
}

// CreateUnder starts the run folder parent/<name>-<YYYYMMDD-HHMMSS>, adding
// -2, -3 and so on if that is taken.
func CreateUnder(parent, name string, now time.Time) (*Folder, error) {
	if err := os.MkdirAll(filepath.Clean(parent), dirMode); err != nil {
		return nil, asInputError(err)
	}
	stem := filepath.Join(parent, folderName(name)+now.Format("-20060102-150405"))
	for n, dir := 2, stem; ; n, dir = n+1, fmt.Sprintf("%s-%d", stem, n) {
		switch err := os.Mkdir(dir, dirMode); {
		case err == nil:
			return Create(dir)
		case !errors.Is(err, fs.ErrExist):
			return nil, asInputError(err)
		}
	}
}

// folderName makes a study's name one path element that a shell takes without quotes.
func folderName(name string) string {
	words := strings.FieldsFunc(name, func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) && r != '_' && r != '.'
	})
	runes := []rune(strings.TrimLeft(strings.Join(words, "-"), ".-"))
	if len(runes) == 0 {
		return "run"
	}
	const longest = 56 // at four bytes each, leaves room for the time in a name of 255 bytes
	return string(runes[:min(len(runes), longest)])
}

// ErrLive is in the error of Reopen for a folder that a live run holds.
var ErrLive = errors.New("its run is still going; wait for it, or interrupt it")

// Reopen takes over the folder of a run that has stopped, to go on with it.
func Reopen(dir string) (*Folder, Run, error) {
	// Reading first keeps the lock file out of a folder that is not ours.
	run, err := Read(dir)
	if err != nil {
		return nil, Run{}, err
	}
	if run.Dir == "" {
		return nil, Run{}, inputErrorf(dir, "is not a run folder")
	}
	held, err := acquire(run.Dir, 0)
	if errors.Is(err, errHeld) {
		return nil, Run{}, &InputError{Path: run.Dir, Problem: ErrLive.Error(), cause: ErrLive}
	}
	if err != nil {
		return nil, Run{}, err
	}
	folder := newFolder(run.Dir, held)
	// The earlier run may have written once more before it let go.
	run, err = Read(run.Dir)
	numbers, listErr := stepNumbers(folder.dir)
	if err := errors.Join(err, listErr); err != nil {
		return nil, Run{}, errors.Join(err, folder.Close())
	}
	for _, number := range numbers {
		folder.ReserveStep(number)
	}
	for _, step := range run.Summary.Steps {
		folder.ReserveStep(step.Number)
	}
	removeTemps(run.Dir)
	return folder, run, nil
}
