//go:build linux

package local

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

// fakeV2 is a cgroup v2 tree in a folder. It keeps the kernel's rules: a control file exists only while
// the parent enables its controller, controllers pass down from the top, a cgroup other than the root
// holds either processes or controllers for its children, and only an empty cgroup can be removed.
type fakeV2 struct {
	kernel
	root, proc string
	mu         sync.Mutex
}

var v2Files = map[string]map[string]string{
	"cpu":    {"cpu.max": "max 100000", "cpu.weight": "100"},
	"memory": {"memory.max": "max", "memory.swap.max": "max", "memory.events": "oom_kill 0"},
}

// newV2Site puts this process, with any others, in a cgroup of a new tree.
func newV2Site(t *testing.T, own string, others ...int) (*site, *fakeV2) {
	s := newBareSite(t)
	f := &fakeV2{root: filepath.Join(canonical(t.TempDir()), "cgroup fs"), proc: s.proc}
	s.system = f
	writeFile(t, filepath.Join(s.proc, "self", "mountinfo"),
		"35 24 0:30 / "+strings.ReplaceAll(f.root, " ", `\040`)+" rw,nosuid shared:9 - cgroup2 cgroup2 rw,nsdelegate\n")
	writeFile(t, filepath.Join(f.root, "cgroup.controllers"), "cpu memory")
	writeFile(t, filepath.Join(f.root, "cgroup.subtree_control"), "cpu memory")
	writeFile(t, filepath.Join(f.root, "cgroup.procs"), "")
	if own != "" {
		must(t, f.mkdir(filepath.Join(f.root, own), 0o755))
	}
	for _, pid := range append(others, os.Getpid()) {
		must(t, f.set(filepath.Join(f.root, own, "cgroup.procs"), strconv.Itoa(pid)))
	}
	return s, f
}

func (f *fakeV2) isCgroup(path string) bool { return strings.HasPrefix(path, f.root+"/") }

func words(dir, file string) []string { return strings.Fields(readText(filepath.Join(dir, file))) }

func put(dir, file string, words ...string) error {
	return os.WriteFile(filepath.Join(dir, file), []byte(strings.Join(words, " ")), 0o600)
}

func children(dir string) []string {
	entries, _ := os.ReadDir(dir)
	var dirs []string
	for _, entry := range entries {
		if entry.IsDir() {
			dirs = append(dirs, filepath.Join(dir, entry.Name()))
		}
	}
	return dirs
}

func populated(dir string) bool {
	return slices.ContainsFunc(words(dir, "cgroup.procs"), func(word string) bool {
		pid, _ := strconv.Atoi(word)
		return alive(pid)
	})
}

// inherit gives a cgroup the files of the controllers that its parent enables, and no others.
func inherit(dir string) error {
	enabled := words(filepath.Dir(dir), "cgroup.subtree_control")
	for controller, files := range v2Files {
		for file, content := range files {
			var err error
			if !slices.Contains(enabled, controller) {
				err = unlessGone(os.Remove(filepath.Join(dir, file)))
			} else if !exists(filepath.Join(dir, file)) {
				err = put(dir, file, content)
			}
			if err != nil {
				return err
			}
		}
	}
	return put(dir, "cgroup.controllers", enabled...)
}

func (f *fakeV2) mkdir(path string, perm fs.FileMode) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := os.Mkdir(path, perm); err != nil || !f.isCgroup(path) {
		return err
	}
	for _, file := range []string{"cgroup.procs", "cgroup.subtree_control"} {
		if err := put(path, file); err != nil {
			return err
		}
	}
	return inherit(path)
}

func (f *fakeV2) rmdir(path string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if populated(path) || len(children(path)) > 0 {
		return unix.EBUSY
	}
	return os.RemoveAll(path)
}

func (f *fakeV2) set(path, value string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	dir, file := filepath.Dir(path), filepath.Base(path)
	switch {
	case !exists(path):
		return unix.ENOENT
	case file == "cgroup.procs":
		return f.move(dir, value)
	case file == "cgroup.subtree_control":
		return f.control(dir, strings.Fields(value))
	}
	return put(dir, file, value)
}

func (f *fakeV2) move(dir, pid string) error {
	if dir != f.root && len(words(dir, "cgroup.subtree_control")) > 0 {
		return unix.EBUSY
	}
	for queue := []string{f.root}; len(queue) > 0; queue = append(queue[1:], children(queue[0])...) {
		members := slices.DeleteFunc(words(queue[0], "cgroup.procs"), func(member string) bool { return member == pid })
		if queue[0] == dir {
			members = append(members, pid)
		}
		if err := put(queue[0], "cgroup.procs", members...); err != nil {
			return err
		}
	}
	if pid != strconv.Itoa(os.Getpid()) {
		return nil
	}
	return put(filepath.Join(f.proc, "self"), "cgroup", fmt.Sprintln("0::"+filepath.Join("/", strings.TrimPrefix(dir, f.root))))
}

func (f *fakeV2) control(dir string, switches []string) error {
	enabled := words(dir, "cgroup.subtree_control")
	for _, word := range switches {
		on, controller := word[0] == '+', word[1:]
		passedOn := func(child string) bool { return slices.Contains(words(child, "cgroup.subtree_control"), controller) }
		switch {
		case on && !slices.Contains(words(dir, "cgroup.controllers"), controller):
			return unix.ENOENT
		case on && dir != f.root && populated(dir), !on && slices.ContainsFunc(children(dir), passedOn):
			return unix.EBUSY
		}
		if enabled = slices.DeleteFunc(enabled, func(name string) bool { return name == controller }); on {
			enabled = append(enabled, controller)
		}
	}
	if err := put(dir, "cgroup.subtree_control", enabled...); err != nil {
		return err
	}
	for _, child := range children(dir) {
		if err := inherit(child); err != nil {
			return err
		}
	}
	return nil
}
