package http

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"tilemark/internal/node"
	"tilemark/internal/study"
	"tilemark/internal/textfile"
)

// largestFile bounds a file that a study names. Every driver holds it in memory.
const largestFile = 64 * node.MiB

// readFile returns the file that a section names. It returns false if there is none, or after reporting a fault.
func readFile(at study.Section) ([]byte, bool) {
	path, ok := at.Path()
	if !ok {
		return nil, false
	}
	var data []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, int64(largestFile)+1))
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	switch {
	case err != nil:
		at.Faultf("cannot read %s: %v", path, err)
	case len(data) > int(largestFile):
		at.Faultf("%s is over %v", path, largestFile)
	default:
		return data, true
	}
	return nil, false
}

// readPEM returns nil if there is no file to be had.
func readPEM(at study.Section) []byte {
	data, ok := readFile(at)
	if !ok {
		return nil
	}
	// PEM blocks are ASCII, so a file whose comments cannot be decoded is still of use as it is.
	if text, err := textfile.Decode(data); err == nil {
		data = []byte(text)
	}
	return append(data, '\n')
}
