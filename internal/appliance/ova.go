package appliance

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"text/template"
	"time"

	"tilemark/internal/node"
)

var descriptor = template.Must(template.ParseFS(files, "files/appliance.ovf"))

// PackOVA writes an OVA of a stream-optimized VMDK: its descriptor, its manifest and the disk, in the order that the
// standard asks for.
func PackOVA(path, vmdk string, flavour node.Flavour) (err error) {
	disk, err := os.Open(vmdk)
	if err != nil {
		return err
	}
	defer disk.Close()
	capacity, err := capacityOf(disk)
	if err != nil {
		return fmt.Errorf("%s: %w", vmdk, err)
	}
	sum := sha256.New()
	size, err := io.Copy(sum, disk)
	if err != nil {
		return err
	}
	name := "tilemark-" + string(flavour)
	var ovf bytes.Buffer
	if err := descriptor.Execute(&ovf, struct {
		Name           string
		Size, Capacity int64
	}{name, size, capacity}); err != nil {
		return err
	}
	manifest := fmt.Appendf(nil, "SHA256(%s.ovf)= %x\nSHA256(%[1]s.vmdk)= %[3]x\n",
		name, sha256.Sum256(ovf.Bytes()), sum.Sum(nil))

	out, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, out.Close()) }()
	archive := tar.NewWriter(out)
	for _, file := range []struct {
		extension string
		size      int64
		content   io.Reader
	}{
		{".ovf", int64(ovf.Len()), &ovf},
		{".mf", int64(len(manifest)), bytes.NewReader(manifest)},
		{".vmdk", size, io.NewSectionReader(disk, 0, size)},
	} {
		header := &tar.Header{
			Name: name + file.extension, Size: file.size, Mode: 0o644, ModTime: time.Now().Truncate(time.Second),
			Format: tar.FormatUSTAR,
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.Copy(archive, file.content); err != nil {
			return err
		}
	}
	return archive.Close()
}

// capacityOf returns the bytes that a sparse VMDK offers its guest.
func capacityOf(disk io.ReaderAt) (int64, error) {
	const sectorsAt, sector = 12, 512
	var header [sectorsAt + 8]byte
	if _, err := disk.ReadAt(header[:], 0); err != nil || string(header[:4]) != "KDMV" {
		return 0, errors.New("it is not a sparse VMDK")
	}
	return int64(binary.LittleEndian.Uint64(header[sectorsAt:])) * sector, nil
}
