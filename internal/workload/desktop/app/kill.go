package app

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"tilemark/internal/support/child"
)

// kill ends an application with all that it has started, even if it is stopped or hung.
func kill(process *child.Process) {
	family := process.Family()
	pipes := officePipes(family)
	for _, pid := range family {
		_ = syscall.Kill(pid, syscall.SIGKILL) // one that has just ended needs none
	}
	<-process.Ended()
	for _, pipe := range pipes {
		_ = os.Remove(pipe) // it is only litter
	}
}

// officePipes returns the sockets that LibreOffice keeps in /tmp, whatever it is told.
// It removes them only if it ends by itself.
func officePipes(pids []int) (paths []string) {
	var held []string
	for _, pid := range pids {
		descriptors, _ := filepath.Glob("/proc/" + strconv.Itoa(pid) + "/fd/*")
		for _, descriptor := range descriptors {
			target, _ := os.Readlink(descriptor)
			held = append(held, target)
		}
	}
	sockets, _ := os.ReadFile("/proc/net/unix")
	for line := range strings.Lines(string(sockets)) {
		const inode, path = 6, 7
		f := strings.Fields(line)
		isPipe := len(f) > path && strings.HasPrefix(filepath.Base(f[path]), "OSL_PIPE_")
		if isPipe && slices.Contains(held, "socket:["+f[inode]+"]") {
			paths = append(paths, f[path])
		}
	}
	return paths
}
