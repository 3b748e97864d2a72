package micro

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/support/child"
)

// largestCache returns the size of the processor's largest cache, or 0 if the kernel does not say.
func largestCache() (largest node.Bytes) {
	files, _ := filepath.Glob("/sys/devices/system/cpu/cpu0/cache/index*/size")
	for _, file := range files {
		text, _ := os.ReadFile(file)
		size, _ := strconv.Atoi(strings.TrimSuffix(strings.TrimSpace(string(text)), "K"))
		largest = max(largest, node.Bytes(size)*node.KiB)
	}
	return largest
}

// memoryUse is what a program was seen to have mapped.
type memoryUse struct {
	// huge is the most that it had in huge pages.
	huge node.Bytes
	// blas is the file of its linear algebra library.
	blas     string
	fastBLAS bool
}

var (
	hugePages   = regexp.MustCompile(`AnonHugePages: +(\d+) kB`)
	blasLibrary = regexp.MustCompile(`(?m)/(lib(open)?blas|libblis|libmkl)[^/\n]*$`)
)

// watchMemory samples a process's mappings until it ends. It samples ever less often, since each sample slows it.
func watchMemory(ctx context.Context, process *child.Process) (use memoryUse) {
	for pause := 20 * time.Millisecond; ; pause = min(pause*5/4, 2*time.Second) {
		select {
		case <-process.Ended():
			return use
		case <-ctx.Done():
			return use
		case <-time.After(pause):
		}
		var huge node.Bytes
		for _, pid := range process.Family() {
			// A process that has ended has neither file.
			rollup, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
			if match := hugePages.FindSubmatch(rollup); match != nil {
				size, _ := strconv.Atoi(string(match[1]))
				huge += node.Bytes(size) * node.KiB
			}
			maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
			for _, library := range blasLibrary.FindAllString(string(maps), -1) {
				if !use.fastBLAS {
					use.blas, use.fastBLAS = library[1:], !strings.HasPrefix(library, "/libblas")
				}
			}
		}
		use.huge = max(use.huge, huge)
	}
}
