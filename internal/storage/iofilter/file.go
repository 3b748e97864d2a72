package iofilter

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"tilemark/internal/storage/iofilter/nbd"
	"tilemark/internal/storage/rawdisk"
)

// Block is the alignment that direct I/O asks of offsets, lengths and memory.
const Block = 4096

// File is the last link of a chain: a file or a device, from some offset on.
type File struct {
	file   *os.File
	base   int64
	direct bool
	// named is true if its data is of use only while it has a name.
	named bool
	// writing keeps a write from a block that another is about to put back.
	writing spans
	// After a failed flush Linux may forget the data that it could not write, and then reads would give older data.
	flushing sync.Mutex
	failure  atomic.Pointer[error]
	// length is the greatest that the file is known to have had.
	length atomic.Int64
}

var errCutShort = errors.New("has been cut short")

// NewFile takes over an open file. It uses direct I/O if that is asked for and the file allows it, and the size must
// then be whole Blocks.
func NewFile(file *os.File, base int64, direct bool) *File {
	f := &File{file: file, base: base, direct: direct && rawdisk.BypassCache(file) == nil}
	f.checkLength()
	return f
}

// newNamedFile is for a file that someone will look for by its name.
func newNamedFile(file *os.File, direct bool) *File {
	f := NewFile(file, 0, direct)
	f.named = true
	return f
}

// Direct reports whether it uses direct I/O.
func (f *File) Direct() bool { return f.direct }

func (f *File) Read(p []byte, offset int64) error {
	if f.fits(p, offset) {
		return f.read(p, offset)
	}
	blocks, from := cover(p, offset)
	defer nbd.Release(blocks)
	err := f.read(*blocks, from)
	copy(p, (*blocks)[offset-from:])
	return err
}

func (f *File) Write(p []byte, offset int64) error {
	if f.direct {
		touched := spanOf(offset, len(p), Block)
		f.writing.lock(touched)
		defer f.writing.unlock(touched)
	}
	if f.fits(p, offset) {
		return f.write(p, offset)
	}
	blocks, from := cover(p, offset)
	defer nbd.Release(blocks)
	if len(*blocks) != len(p) {
		if err := f.read(*blocks, from); err != nil {
			return err
		}
	}
	copy((*blocks)[offset-from:], p)
	return f.write(*blocks, from)
}

// fits reports whether a request can go to the file as it is.
func (f *File) fits(p []byte, offset int64) bool {
	return !f.direct || (uintptr(unsafe.Pointer(unsafe.SliceData(p)))|uintptr(len(p))|uintptr(offset))%Block == 0
}

// cover returns a buffer for the whole blocks around a request, and where they start.
func cover(p []byte, offset int64) (blocks *[]byte, from int64) {
	touched := spanOf(offset, len(p), Block)
	return nbd.Buffer(int(touched.end-touched.first) * Block), touched.first * Block
}

func (f *File) read(p []byte, offset int64) error {
	_, err := f.file.ReadAt(p, f.base+offset)
	if errors.Is(err, io.EOF) {
		f.checkLength()
		return fmt.Errorf("%s %w", f.file.Name(), errCutShort)
	} else if err != nil {
		return err
	}
	return f.failed()
}

func (f *File) write(p []byte, offset int64) error {
	f.checkLength()
	if err := f.failed(); err != nil {
		return err
	}
	_, err := f.file.WriteAt(p, f.base+offset)
	return err
}

// checkLength marks a file that has shrunk as failed.
// A write would make it long again, with zeroes in place of what was lost.
func (f *File) checkLength() {
	known := f.length.Load()
	if length, err := f.file.Seek(0, io.SeekEnd); err == nil && length < known {
		f.failure.CompareAndSwap(nil, new(fmt.Errorf("%s %w", f.file.Name(), errCutShort)))
	} else if length > known {
		f.length.CompareAndSwap(known, length)
	}
}

// checkNamed marks a file that has been removed or replaced as failed, since what is written to it will go when it
// is closed.
func (f *File) checkNamed() {
	if !f.named {
		return
	}
	var status unix.Stat_t
	if unix.Fstat(int(f.file.Fd()), &status) == nil && status.Mode&unix.S_IFMT == unix.S_IFREG && status.Nlink == 0 {
		f.failure.CompareAndSwap(nil, new(fmt.Errorf("%s has been removed or replaced while in use", f.file.Name())))
	}
}

// failed returns the error after which the file cannot be trusted, or nil.
func (f *File) failed() error {
	if err := f.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Flush implements Filter. Once it has failed, so does every later call.
// Linux reports a failed flush to only one caller, so flushes run one at a time.
func (f *File) Flush() error {
	f.flushing.Lock()
	defer f.flushing.Unlock()
	f.checkLength()
	f.checkNamed()
	if err := rawdisk.Sync(f.file); err != nil {
		lost := fmt.Errorf("%s could not be flushed, and may have lost data: %w", f.file.Name(), err)
		f.failure.CompareAndSwap(nil, &lost)
	}
	return f.failed()
}

// Close implements Filter.
func (f *File) Close() error { return errors.Join(f.Flush(), f.file.Close()) }
