package appliance

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Build returns the image's file in the cache, and builds it first if it is not there.
func (i Image) Build(ctx context.Context) (string, error) {
	path, err := i.cached()
	if err = cmp.Or(err, i.Check(), os.MkdirAll(filepath.Dir(path), 0o755)); err != nil {
		return "", err
	}
	unlock, err := lock(ctx, filepath.Join(filepath.Dir(path), "lock"))
	if err != nil {
		return "", err
	}
	defer unlock()
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	// An unprivileged mmdebstrap runs under other ids, which must be able to read its scripts.
	work, err := os.MkdirTemp(cmp.Or(os.Getenv("TMPDIR"), "/var/tmp"), "tilemark-image-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	if err := errors.Join(os.Chmod(work, 0o755), os.CopyFS(work, files)); err != nil {
		return "", err
	}
	partial := path + ".partial"
	defer os.Remove(partial)
	if err := i.build(ctx, work, partial); err != nil {
		return "", fmt.Errorf("building the appliance: %w", err)
	}
	return path, os.Rename(partial, path)
}

// lock waits for another build to end.
func lock(ctx context.Context, path string) (unlock func(), err error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return nil, err
	}
	for errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return nil, errors.Join(ctx.Err(), file.Close())
		}
	}
	return func() { file.Close() }, nil
}

func (i Image) build(ctx context.Context, work, out string) error {
	root := out
	if i.Format != OCI {
		root = "root.tar"
	}
	command := []string{
		"mmdebstrap", "--variant=apt", "--format=tar", "--include=" + strings.Join(i.packages(), ","),
		"--dpkgopt=path-exclude=/usr/share/man/*", "--dpkgopt=path-exclude=/usr/share/locale/*",
		"--customize-hook=copy-in files /tmp",
		`--customize-hook=chroot "$1" sh /tmp/files/finish.sh ` + string(i.Format),
	}
	for n, folder := range i.Add {
		// The link spares mmdebstrap a name that it would have to be told in a shell's quoting.
		link, inside := fmt.Sprint("added-", n+1), fmt.Sprintf("%s/%d", addedFolder, n+1)
		if err := os.Symlink(folder, filepath.Join(work, link)); err != nil {
			return err
		}
		command = append(command,
			`--customize-hook=mkdir -p "$1"`+inside,
			"--customize-hook=sync-in "+link+"/ "+inside,
			`--customize-hook=chmod -R a+rX "$1"`+inside)
	}
	command = append(command, suite, root)
	if i.Mirror != "" {
		command = append(command, i.Mirror)
	}
	if err := i.run(ctx, work, command...); err != nil || i.Format == OCI {
		return err
	}
	if i.Format == Qcow2 {
		return i.run(ctx, work, "fakeroot", "sh", "files/disk.sh", root, out, string(i.Format))
	}
	disk := filepath.Join(work, "disk.vmdk")
	if err := i.run(ctx, work, "fakeroot", "sh", "files/disk.sh", root, disk, string(i.Format)); err != nil {
		return err
	}
	return PackOVA(out, disk, i.Flavour)
}

// run puts the end of a tool's output in its error.
func (i Image) run(ctx context.Context, dir string, args ...string) error {
	var output bytes.Buffer
	// The kernel's package is not to make an initrd: the appliance has a smaller one.
	environment := []string{"PATH=" + searchPath(), "INITRD=No", "TMPDIR=" + filepath.Dir(dir)}
	command := exec.CommandContext(ctx, "env", slices.Concat(environment, args)...)
	command.Dir, command.Stdout = dir, io.MultiWriter(&output, cmp.Or(i.Log, io.Discard))
	command.Stderr, command.SysProcAttr = command.Stdout, &syscall.SysProcAttr{Setpgid: true}
	// mmdebstrap has mounts to undo, so it is asked to stop, and never killed.
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGINT) }
	if err := command.Run(); err != nil {
		lines := strings.Split(strings.TrimSpace(output.String()), "\n")
		tail := strings.Join(lines[max(0, len(lines)-12):], "\n  ")
		return cmp.Or(ctx.Err(), fmt.Errorf("%s: %w; its output ends:\n  %s", args[0], err, tail))
	}
	return nil
}
