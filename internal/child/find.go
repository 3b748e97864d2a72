// Package child runs other programs: the tools that jobs wrap, and a study's own commands.
// It trusts neither their timing nor their manners, so each has a deadline, and its output goes to a file.
package child

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"tilemark/internal/node"
)

// Find returns the path of a program that is on PATH, or in a folder where Debian keeps servers.
func Find(p node.Program) (string, error) {
	for _, dir := range append(filepath.SplitList(os.Getenv("PATH")), "/usr/sbin", "/sbin") {
		if path, err := exec.LookPath(filepath.Join(dir, p.Name)); err == nil && filepath.IsAbs(dir) {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not installed, or not on PATH; on Debian or Ubuntu, run `apt-get install %s`", p.Name, p.Packages)
}
