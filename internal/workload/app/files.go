package app

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"tilemark/internal/node"
	"tilemark/internal/study"
)

// archive is a role's files, as a tar archive. The digest covers their names, contents and modes, and not their times.
type archive struct {
	content []byte
	digest  [sha256.Size]byte
}

// The controller holds each role's files in memory, and so does a node while it unpacks them.
const (
	largestFiles = 256 * node.MiB
	mostFiles    = 100_000
)

// pack reads the folder or the file that a section names. It returns false if there is none, or after a fault.
func pack(at study.Section) (archive, bool) {
	root, named := at.Path()
	if !named {
		return archive{}, false
	}
	content, err := packPath(root)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("%s: %w", failure.Path, failure.Err)
	}
	if err != nil {
		at.Faultf("cannot copy %s: %v", root, err)
	}
	return archive{content, sha256.Sum256(content)}, err == nil
}

func packPath(root string) ([]byte, error) {
	info, err := os.Stat(root)
	if err != nil {
		return nil, err
	}
	if info.Mode().IsRegular() {
		if node.Bytes(info.Size()) > largestFiles {
			return nil, errTooLarge
		}
		return write(filepath.Dir(root), []*tar.Header{headerOf(filepath.Base(root), info)})
	}
	headers, err := list(os.DirFS(root))
	if err != nil {
		return nil, err
	}
	return write(root, headers)
}

var errTooLarge = fmt.Errorf("it holds over %v, or over %d files; put so much in an image", largestFiles, mostFiles)

// list returns what is to be copied of a folder, before any of it is read.
func list(folder fs.FS) (headers []*tar.Header, _ error) {
	var size node.Bytes
	err := fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() && isNoPart(folder, name) {
			return fs.SkipDir
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		header := headerOf(name, info)
		if header == nil {
			return nil
		}
		if header.Typeflag == tar.TypeSymlink {
			header.Linkname, err = fs.ReadLink(folder, name)
		}
		headers, size = append(headers, header), size+node.Bytes(header.Size)
		if size > largestFiles || len(headers) > mostFiles {
			return errTooLarge
		}
		return err
	})
	return headers, err
}

// isNoPart reports whether a folder is Git's, or holds our own results, as one beside the study does.
func isNoPart(folder fs.FS, name string) bool {
	isRun := func(dir string) bool {
		_, err := fs.Stat(folder, path.Join(dir, "study.yaml"))
		summary, _ := fs.Stat(folder, path.Join(dir, "summary.json"))
		return err == nil && summary != nil
	}
	if path.Base(name) == ".git" || isRun(name) {
		return true
	}
	if path.Base(name) != "results" {
		return false
	}
	entries, _ := fs.ReadDir(folder, name) // the walk reports a folder that cannot be read
	return len(entries) > 0 && isRun(path.Join(name, entries[0].Name()))
}

// headerOf returns nil for what cannot be copied, such as a socket.
func headerOf(name string, info fs.FileInfo) *tar.Header {
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm())}
	switch info.Mode().Type() {
	case 0:
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
	case fs.ModeDir:
		header.Typeflag = tar.TypeDir
	case fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
	default:
		return nil
	}
	return header
}

func write(dir string, headers []*tar.Header) ([]byte, error) {
	var content bytes.Buffer
	w := tar.NewWriter(&content)
	for _, header := range headers {
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		file, err := os.Open(filepath.Join(dir, header.Name))
		if err != nil {
			return nil, err
		}
		_, err = io.CopyN(w, file, header.Size)
		if err := errors.Join(err, file.Close()); err != nil {
			return nil, fmt.Errorf("reading %s: %w", header.Name, err)
		}
	}
	err := w.Close()
	return content.Bytes(), err
}

// unpack writes an archive into a folder, which it cannot leave, and has each entry given to its owner.
func unpack(content []byte, dir string, own func(path string) error) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for r := tar.NewReader(bytes.NewReader(content)); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = create(root, header, r)
		}
		if err == nil {
			err = own(filepath.Join(dir, header.Name))
		}
		if err != nil {
			return err
		}
	}
}

func create(root *os.Root, header *tar.Header, content io.Reader) error {
	switch mode := fs.FileMode(header.Mode); header.Typeflag {
	case tar.TypeDir:
		return root.Mkdir(header.Name, mode|0o700)
	case tar.TypeSymlink:
		return root.Symlink(header.Linkname, header.Name)
	default:
		file, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Close())
	}
}
