package runfolder

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"tilemark/internal/support/textfile"
)

// InputError says that the path the user gave is unfit: taken, missing, out of
// reach, damaged or too new. Any other error of this package is a disk failure.
type InputError struct {
	Path string
	// Problem says what is wrong and, where it can, what to do.
	Problem string
	cause   error
}

func (e *InputError) Error() string { return e.Path + ": " + e.Problem }

func (e *InputError) Unwrap() error { return e.cause }

func inputErrorf(path, format string, args ...any) error {
	return &InputError{Path: path, Problem: fmt.Sprintf(format, args...)}
}

// asInputError makes an InputError of a file error that another path would have avoided.
func asInputError(err error) error {
	failed, ok := errors.AsType[*fs.PathError](err)
	if !ok {
		return err
	}
	for _, cause := range []error{
		fs.ErrNotExist, fs.ErrPermission, fs.ErrExist,
		syscall.ENOTDIR, syscall.EISDIR, syscall.ENAMETOOLONG, syscall.ELOOP, syscall.EROFS, textfile.ErrTooLarge,
	} {
		if errors.Is(err, cause) {
			return inputErrorf(failed.Path, "%v", failed.Err)
		}
	}
	return err
}
