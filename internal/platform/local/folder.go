//go:build linux

package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// A run's folder is <datastore>/tilemark-<run>. It holds these files, and a folder for each node.
// A node's name has no dot, so it is never one of theirs.
const (
	folderPrefix = "tilemark-"
	labelFile    = "label.json"
	journalFile  = "journal.jsonl"
)

// A node's folder holds these.
const (
	logFile    = "log"
	dataFolder = "data"
)

var (
	runPattern  = regexp.MustCompile(`^[a-z0-9]{1,64}$`)
	namePattern = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)
)

// label is the content of the file that marks a folder as ours. The file is also the run's lock.
type label struct {
	Run node.RunID `json:"tilemark_run"`
	// Locked is false where the file system has no flock. The file's age then tells whether the run is live.
	Locked bool `json:"locked"`
}

func folderPath(datastore string, run node.RunID) string {
	return filepath.Join(datastore, folderPrefix+string(run))
}

// makeFolder creates a run's folder and returns its label file. The run is live until that is closed.
func makeFolder(sys system, path string, run node.RunID) (*os.File, error) {
	if err := sys.mkdir(path, 0o700); err != nil {
		return nil, err
	}
	file, err := sys.create(filepath.Join(path, labelFile))
	if err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	// The label gets its content only under the lock, so that nobody takes a starting run for a dead one.
	content, err := json.Marshal(label{Run: run, Locked: sys.lock(file, unix.LOCK_EX) == nil})
	if err == nil {
		err = sys.write(file, append(content, '\n'))
	}
	if err == nil {
		err = file.Sync()
	}
	if _, ours := readFolder(sys, path); err == nil && !ours {
		err = fmt.Errorf("%s does not record who owns its files; choose another datastore", filepath.Dir(path))
	}
	if err != nil {
		return nil, errors.Join(err, file.Close(), os.Remove(file.Name()), os.Remove(path))
	}
	return file, nil
}

// folder is a run's folder as it was found.
type folder struct {
	path string
	run  node.RunID
	live bool
}

// readFolder reports whether a path is a real folder of this user's, with the label of the run that it is named for.
func readFolder(sys system, path string) (folder, bool) {
	run, named := strings.CutPrefix(filepath.Base(path), folderPrefix)
	if !named || !runPattern.MatchString(run) {
		return folder{}, false
	}
	if info, err := os.Lstat(path); err != nil || !info.IsDir() || !isOurs(info) {
		return folder{}, false
	}
	file, info, err := openOurs(filepath.Join(path, labelFile))
	if err != nil {
		return folder{}, false
	}
	defer file.Close()
	var found label
	if json.NewDecoder(io.LimitReader(file, 4096)).Decode(&found) != nil || string(found.Run) != run {
		return folder{}, false
	}
	live := time.Since(info.ModTime()) < platform.LeaseTerm
	if found.Locked {
		// The lock is a shared one, so that two who look at once don't take each other for the controller.
		if err := sys.lock(file, unix.LOCK_SH); err == nil || errors.Is(err, unix.EWOULDBLOCK) {
			live = err != nil
		}
	}
	return folder{path: path, run: found.Run, live: live}, true
}

func isOurs(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}

// openOurs opens a plain file of this user's, without following a link or waiting on a pipe.
func openOurs(path string) (*os.File, fs.FileInfo, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && (!info.Mode().IsRegular() || !isOurs(info)) {
		err = fmt.Errorf("%s is not a plain file of this user's", path)
	}
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, info, nil
}

// removeFolder removes a run's folder, the label last, so that it can be listed until it is empty.
// It calls unlock before that, as a network file system keeps a removed file that is still open.
func removeFolder(ctx context.Context, path string, unlock func()) error {
	if err := emptyFolder(ctx, path, labelFile); err != nil {
		return err
	}
	unlock()
	if err := unlessGone(os.Remove(filepath.Join(path, labelFile))); err != nil {
		return err
	}
	return unlessGone(os.Remove(path))
}
