package runfolder

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"tilemark/internal/support/textfile"
)

// The limits on the files that are read. docs/results.md states them.
const (
	// summaryLimit also holds for the summary's journal, and for the summary that this gives.
	summaryLimit = 4 * textfile.GiB
	studyLimit   = 64 * textfile.MiB
	// documentLimit is for a plan, an account and the hashes.
	documentLimit = 512 * textfile.MiB
	// streamLimit is for a file that is never held whole, and lineLimit for one line of records.
	streamLimit = 256 * textfile.GiB
	lineLimit   = 64 * textfile.MiB
)

// openFile opens a file of a run folder. It refuses one that is over a limit, and a pipe or device, which has no end.
func openFile(path string, limit textfile.Limit) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		err = inputErrorf(path, "is not a plain file")
	case info.Size() > int64(limit):
		err = inputErrorf(path, "is larger than the limit of %v", limit)
	default:
		return file, nil
	}
	return nil, errors.Join(err, file.Close())
}

// readFile returns all of a file that openFile accepts.
func readFile(path string, limit textfile.Limit) ([]byte, error) {
	file, err := openFile(path, limit)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := textfile.ReadAll(file, limit)
	if errors.Is(err, textfile.ErrTooLarge) {
		return nil, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return data, err
}
