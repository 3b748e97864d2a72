package iofilter

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"sync"
)

// displaced keeps blocks that are about to be overwritten, where nothing proves them out of date.
// They go to a sparse file in the state folder, each at its own offset. That file is made only if there are any.
type displaced struct {
	disk Disk
	// from says whose blocks they are.
	from string

	mu   sync.Mutex
	file *os.File
}

// keep durably saves the blocks of old that hold data and differ from next.
func (d *displaced) keep(old, next []byte, offset int64) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	kept := false
	for at := 0; at < len(old); at += Block {
		end := min(len(old), at+Block)
		if isZero(old[at:end]) || bytes.Equal(old[at:end], next[at:end]) {
			continue
		}
		if err := d.write(old[at:end], offset+int64(at)); err != nil {
			return fmt.Errorf("keeping the blocks of %s that differ: %w", d.from, err)
		}
		kept = true
	}
	if !kept {
		return nil
	}
	return d.file.Sync()
}

func (d *displaced) write(block []byte, offset int64) error {
	if d.file == nil {
		file, err := os.CreateTemp(d.disk.Folder, d.disk.Name+".displaced-")
		if err != nil {
			return err
		}
		if err := syncFolderOf(file.Name()); err != nil {
			return errors.Join(err, file.Close())
		}
		d.file = file
		d.disk.Log.Warn("blocks that differ are being replaced, and their old content is kept; "+
			"remove that file once you know that the disk is right", "of", d.from, "kept_in", file.Name())
	}
	_, err := d.file.WriteAt(block, offset)
	return err
}

// close ends the file. Blocks that are kept later go to a new one.
func (d *displaced) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.file != nil {
		_ = d.file.Close() // keep has synced it
		d.file = nil
	}
}
