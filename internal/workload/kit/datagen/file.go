package datagen

import (
	"context"
	"errors"
	"os"
	"syscall"
)

// eagerSize is the size from which a file is worth a disk request of its own.
// Smaller ones wait for Flush, which writes neighbours together.
const eagerSize = 256 << 10

// WriteFile creates a file. The disk starts on a large one at once, and so works while the
// next is being made. Nothing is sure to be on disk until Flush.
func WriteFile(path string, data []byte) error {
	// O_NONBLOCK means nothing to a regular file, but saves package os four system calls.
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_NONBLOCK, 0o644)
	if err != nil {
		return err
	}
	if len(data) >= eagerSize {
		err = writeEagerly(f, data)
	} else {
		_, err = f.Write(data)
	}
	return errors.Join(err, f.Close())
}

// Flush writes out the files under dir, so that no write-back is left to disturb a measurement.
// The system cannot be interrupted at that: if ctx ends, Flush returns and leaves it to finish.
func Flush(ctx context.Context, dir string) error {
	done := make(chan error, 1)
	go func() { done <- flush(dir) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
