package payload

import (
	"archive/tar"
	"bytes"
	"io"
)

// File is a small file that goes with the program, or a folder if its name ends in a slash.
type File struct {
	Name    string
	Content []byte
}

// Archive is a tar archive, to be read once. However many there are, they share one copy of the program.
type Archive struct {
	io.Reader
	Size int64
}

// Archive returns one of the files, and of the program under a prefix. The zero Payload adds no program.
func (p Payload) Archive(prefix string, files ...File) (Archive, error) {
	const block, cdSector = 512, 2048
	for i, part := range p.parts {
		files = append(files, File{prefix + p.Names()[i], part})
	}
	var pieces []io.Reader
	var size int64
	add := func(piece []byte) { pieces, size = append(pieces, bytes.NewReader(piece)), size+int64(len(piece)) }
	padTo := func(unit int64) { add(make([]byte, (unit-size%unit)%unit)) }
	for _, file := range files {
		var header bytes.Buffer
		entry := &tar.Header{Name: file.Name, Mode: 0o700, Size: int64(len(file.Content))}
		if err := tar.NewWriter(&header).WriteHeader(entry); err != nil {
			return Archive{}, err
		}
		add(header.Bytes())
		add(file.Content)
		padTo(block)
	}
	add(make([]byte, 2*block)) // which ends an archive
	padTo(cdSector)
	return Archive{io.MultiReader(pieces...), size}, nil
}
