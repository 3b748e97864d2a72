package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// Limit is the most bytes that a file may have.
type Limit int64

// The units in which limits are stated.
const (
	KiB Limit = 1 << 10
	MiB Limit = 1 << 20
	GiB Limit = 1 << 30
)

func (l Limit) String() string {
	switch {
	case l%GiB == 0:
		return fmt.Sprintf("%d GiB", l/GiB)
	case l%MiB == 0:
		return fmt.Sprintf("%d MiB", l/MiB)
	case l%KiB == 0:
		return fmt.Sprintf("%d KiB", l/KiB)
	}
	return fmt.Sprintf("%d bytes", int64(l))
}

// Credentials is the limit of a platform's certificates, keys, known hosts and the like.
const Credentials = 16 * MiB

// ErrTooLarge is in the error for a file or stream that is over its limit.
var ErrTooLarge = errors.New("larger than the limit")

// Exceeded returns the error for a file that is over the limit.
func (l Limit) Exceeded() error { return fmt.Errorf("it is %w of %v", ErrTooLarge, l) }

// ReadFile returns the bytes of a file, a pipe or a device, which need not be text. A regular file that is over the
// limit is refused unread, and anything else as soon as it passes the limit. Every error is an [fs.PathError].
func ReadFile(path string, limit Limit) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := ReadAll(file, limit)
	if errors.Is(err, ErrTooLarge) {
		return nil, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return data, err
}

// ReadAll is [ReadFile] for an open file or a stream, such as a reply. It reads at most one byte past the limit.
func ReadAll(r io.Reader, limit Limit) ([]byte, error) {
	size := knownSize(r)
	if size > int64(limit) {
		return nil, limit.Exceeded()
	}
	var data []byte
	var err error
	r = io.LimitReader(r, int64(limit)+1)
	if size == 0 {
		data, err = io.ReadAll(r)
	} else {
		buffer := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
		_, err = buffer.ReadFrom(r)
		data = buffer.Bytes()
	}
	switch {
	case err != nil:
		return nil, err
	case int64(len(data)) > int64(limit):
		return nil, limit.Exceeded()
	}
	return data, nil
}

// CheckFile holds a file to a limit where a library will open it by its name. It refuses a pipe or a device, whose
// size cannot be known. It leaves the library to report a file that is absent.
func CheckFile(path string, limit Limit) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.IsDir() || path == os.DevNull:
		return nil
	case !info.Mode().IsRegular():
		return &fs.PathError{Op: "read", Path: path, Err: errors.New("it is a pipe or a device; name a regular file")}
	case info.Size() > int64(limit):
		return &fs.PathError{Op: "read", Path: path, Err: limit.Exceeded()}
	}
	return nil
}

// knownSize returns the size of a regular file, and 0 for any other reader.
func knownSize(r io.Reader) int64 {
	file, ok := r.(fs.File)
	if !ok {
		return 0
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return 0
	}
	return info.Size()
}
