package runfolder

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
)

// Folder is a run folder that this process holds and writes. Its methods may be called concurrently.
type Folder struct {
	dir     string
	disk    disk
	release func() error
	journal journal

	mu       sync.Mutex
	lastStep int
}

func newFolder(dir string, held lock) *Folder {
	return &Folder{dir: dir, disk: realDisk, release: sync.OnceValue(held.release)}
}

// Dir returns the folder's path.
func (f *Folder) Dir() string { return f.dir }

// WriteStudy replaces study.yaml atomically.
func (f *Folder) WriteStudy(yaml []byte) error {
	return f.disk.replace(filepath.Join(f.dir, StudyFile), yaml)
}

// WriteReport replaces report.html atomically.
func (f *Folder) WriteReport(html []byte) error {
	return f.disk.replace(filepath.Join(f.dir, ReportFile), html)
}

// NextStep returns one above the highest number used by any step, finished or not.
func (f *Folder) NextStep() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.lastStep + 1
}

// ReserveStep keeps NextStep from returning a number again, before the step has begun.
func (f *Folder) ReserveStep(step int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lastStep = max(f.lastStep, step)
}

// WriteNodeFile replaces nodes/NODE/NAME atomically.
func (f *Folder) WriteNodeFile(node, name string, data []byte) error {
	path, err := inside(filepath.Join(f.dir, nodesDir), node, name)
	if err != nil {
		return err
	}
	return f.disk.replace(path, data)
}

// WriteImported keeps the nth file that a result was imported from.
func (f *Folder) WriteImported(n int, name string, content io.Reader) error {
	path, err := inside(f.dir, importedDir, fmt.Sprintf("%03d-%s", n, folderName(filepath.Base(name))))
	if err != nil {
		return err
	}
	return f.disk.replaceFrom(path, content)
}

// AppendNodeFile adds to nodes/NODE/NAME, such as a log.
func (f *Folder) AppendNodeFile(node, name string, data []byte) error {
	path, err := inside(filepath.Join(f.dir, nodesDir), node, name)
	if err != nil {
		return err
	}
	out, err := f.disk(path, os.O_CREATE|os.O_APPEND)
	if err != nil {
		return err
	}
	_, err = out.Write(data)
	return errors.Join(err, out.Close())
}

// inside makes room for a node's file. Names may come from the node, so they must stay inside its folder.
func inside(dir, node, name string) (string, error) {
	for _, part := range []string{node, name} {
		if !filepath.IsLocal(part) || filepath.Clean(part) == "." {
			return "", fmt.Errorf("file %q of node %q would lie outside the node's folder", name, node)
		}
	}
	path := filepath.Join(dir, node, name)
	return path, os.MkdirAll(filepath.Dir(path), dirMode)
}

// Close lets go of the folder, so that it can be resumed. It may be called twice.
func (f *Folder) Close() error { return f.release() }
