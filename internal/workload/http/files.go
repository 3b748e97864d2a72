package http

import (
	"errors"
	"io/fs"

	"tilemark/internal/study"
	"tilemark/internal/support/textfile"
)

// largestFile bounds a file that a study names. Every driver holds it in memory.
const largestFile = 64 * textfile.MiB

// readFile returns the file that a section names. It returns false if there is none, or after reporting a fault.
func readFile(at study.Section) ([]byte, bool) {
	path, ok := at.Path()
	if !ok {
		return nil, false
	}
	data, err := textfile.ReadFile(path, largestFile)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		at.Faultf("cannot read %s: %v", path, failure.Err)
	}
	return data, err == nil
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
