package vsphere

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/vmware/govmomi/ovf"

	"tilemark/internal/platform/lease"
	"tilemark/internal/support/textfile"
)

// ova is an open image of the appliance.
type ova struct {
	*os.File
	files      map[string]*io.SectionReader
	descriptor []byte
	envelope   *ovf.Envelope
	manifest   string
}

func openOVA(name string) (*ova, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	o := &ova{File: file, files: map[string]*io.SectionReader{}}
	if err := o.index(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s is not an OVA of the appliance: %w", name, err), file.Close())
	}
	return o, nil
}

func (o *ova) index() error {
	const longestText, mostFiles = textfile.MiB, 100
	for archive, files := tar.NewReader(o.File), 1; ; files++ {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if files > mostFiles {
			return fmt.Errorf("it holds more than the limit of %d files", mostFiles)
		}
		at, err := o.Seek(0, io.SeekCurrent)
		if err != nil {
			return err
		}
		o.files[header.Name] = io.NewSectionReader(o.File, at, header.Size)
		var manifest []byte
		switch path.Ext(header.Name) {
		case ".ovf":
			o.descriptor, err = textfile.ReadAll(archive, longestText)
		case ".mf":
			manifest, err = textfile.ReadAll(archive, longestText)
		}
		if err != nil {
			return fmt.Errorf("reading %q: %w", header.Name, err)
		}
		o.manifest += string(manifest)
	}
	if o.descriptor == nil || o.manifest == "" {
		return errors.New("it lacks a descriptor or a manifest")
	}
	var err error
	o.envelope, err = ovf.Unmarshal(bytes.NewReader(o.descriptor))
	if err != nil {
		return err
	}
	system := o.envelope.VirtualSystem
	if system == nil || !strings.HasPrefix(system.ID, lease.NamePrefix) || o.envelope.Network == nil {
		return errors.New("it describes another machine")
	}
	return nil
}

// open returns nil for a file that the archive lacks.
func (o *ova) open(name string) *io.SectionReader {
	if file := o.files[name]; file != nil {
		return io.NewSectionReader(file, 0, file.Size())
	}
	return nil
}

// verify holds every other file against the manifest.
func (o *ova) verify() error {
	for name := range o.files {
		sum := sha256.New()
		if _, err := io.Copy(sum, o.open(name)); err != nil {
			return err
		}
		if path.Ext(name) != ".mf" && !strings.Contains(o.manifest, fmt.Sprintf("SHA256(%s)= %x", name, sum.Sum(nil))) {
			return fmt.Errorf("%s is damaged: %s does not match its manifest", o.Name(), name)
		}
	}
	return nil
}
