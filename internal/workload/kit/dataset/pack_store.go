package dataset

import (
	"errors"
	"os"
)

// Store writes a pack under load. It returns once both the file and its name are on disk.
func (p Packs) Store(block int, pack []byte) error {
	file, err := os.OpenFile(p.Path(block), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	if _, err = file.Write(pack); err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	folder, err := os.Open(p.Dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
