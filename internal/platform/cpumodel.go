package platform

import (
	"os"
	"path/filepath"
	"strings"
)

// CPUModel returns the processor's name as a proc file system gives it, or "" if it does not.
func CPUModel(proc string) string {
	text, _ := os.ReadFile(filepath.Join(proc, "cpuinfo"))
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
