package storage

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/storage/iofilter"
	"tilemark/internal/storage/iofilter/nbd"
	"tilemark/internal/storage/rawdisk"
	"tilemark/internal/workload"
)

// disk is a worker's data, written in full. That it is complete is known only in the node's memory, so a file whose
// writing was cut short is never taken for a disk.
type disk struct {
	*iofilter.File
	// path is how fio opens it, and base where the data starts there.
	path       string
	base, size node.Bytes
	// cached is true if direct I/O is not honoured there.
	cached bool
}

// prepare creates the data of the nth worker, counted from 0.
// It writes all of it, since reading a hole would never reach the disk.
func (s *Settings) prepare(ctx context.Context, env workload.JobEnv, n int) (*disk, error) {
	d, name := &disk{size: s.size(env.Profile)}, s.names()[n]
	file, err := s.create(d, env.Dir, name, n)
	if err != nil {
		return nil, err
	}
	d.File = iofilter.NewFile(file, int64(d.base), true)
	if err := fill(ctx, d.File, int64(d.size), fmt.Sprint(env.Seed, name)); err != nil {
		return nil, errors.Join(fmt.Errorf("writing the data to test on: %w", err), file.Close())
	}
	d.cached = !d.Direct() || rawdisk.Cached(file, int64(d.size))
	return d, nil
}

// reportCached says in an output if a worker's data is served from memory.
func reportCached(output *workload.Output, cached bool) {
	if !cached {
		return
	}
	output.Labels = append(output.Labels, record.NoDirectIO)
	output.Notes = append(output.Notes,
		"Direct I/O is not honoured where a worker's data is, so the figures are partly those of its memory. "+
			"Put the data on another file system, with platform.datastores or workload.target.")
}

func (s *Settings) create(d *disk, dir, name string, n int) (file *os.File, err error) {
	if len(s.Target) == 0 {
		d.path = name + ".data"
		file, err = os.OpenFile(filepath.Join(dir, d.path), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	} else if file, err = s.claim(d, s.Target[n%len(s.Target)]); err == nil {
		d.path = rawdisk.Path(file)
	}
	if err != nil || d.base > 0 {
		return file, err
	}
	if err := rawdisk.Reserve(file, int64(d.size)); err != nil {
		return nil, errors.Join(fmt.Errorf("making room for %v of data: %w", d.size, err), file.Close())
	}
	return file, nil
}

func (s *Settings) claim(d *disk, target string) (*os.File, error) {
	if info, err := os.Stat(target); err != nil {
		return nil, fmt.Errorf("the target must be a folder or a device that exists: %w", err)
	} else if info.IsDir() {
		return rawdisk.Scratch(target)
	}
	device, room, err := rawdisk.Claim(target, s.DestroyData)
	d.base = rawdisk.Margin
	if err == nil && node.Bytes(room) < d.size+2*rawdisk.Margin {
		tooSmall := fmt.Errorf("%s has %v, and 8 MiB of that is left alone; lower workload.file_size",
			target, node.Bytes(room))
		return nil, errors.Join(tooSmall, device.Close())
	}
	return device, err
}

// fill writes a cipher's stream, which neither compresses nor deduplicates.
func fill(ctx context.Context, file iofilter.Filter, size int64, seed string) error {
	const chunk, outstanding = 1 << 20, 4
	key := sha256.Sum256([]byte(seed))
	block, _ := aes.NewCipher(key[:16]) // which is a valid length
	stream := cipher.NewCTR(block, key[16:])
	writes, writing := errgroup.WithContext(ctx)
	writes.SetLimit(outstanding)
	for offset := int64(0); offset < size && writing.Err() == nil; offset += chunk {
		data := nbd.Buffer(chunk)
		clear(*data)
		stream.XORKeyStream(*data, *data)
		writes.Go(func() error {
			defer nbd.Release(data)
			return file.Write(*data, offset)
		})
	}
	if err := errors.Join(writes.Wait(), context.Cause(ctx)); err != nil {
		return err
	}
	return file.Flush()
}
