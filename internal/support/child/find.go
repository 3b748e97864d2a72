// Package child runs other programs: services, the tools that jobs wrap, and a study's own commands.
// Any of them may hang or misbehave, so each has a deadline, and its output goes to a file.
package child

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"tilemark/internal/node"
)

// systemFolders hold the system's own programs. The first is often not on a user's PATH.
var systemFolders = []string{"/usr/sbin", "/usr/bin", "/sbin", "/bin"}

// Find returns the path of a program that is on PATH, where Debian keeps it, or in what was added to the appliance.
func Find(p node.Program) (string, error) { return FindIn(os.Getenv("PATH"), p) }

// FindIn is Find with another PATH.
func FindIn(search string, p node.Program) (string, error) {
	added, _ := filepath.Glob("/opt/tilemark/*/bin") // neither pattern is malformed
	own, _ := filepath.Glob(p.Folder)
	slices.Reverse(own) // the latest version
	path := first(p.Name, slices.Concat(filepath.SplitList(search), systemFolders[:1], added))
	if path == "" || slices.Contains(systemFolders, filepath.Dir(path)) {
		path = cmp.Or(first(p.Name, own), path)
	}
	if path == "" {
		remedy := cmp.Or(p.Source, "on Debian or Ubuntu, run `apt-get install "+p.Packages+"`")
		return "", fmt.Errorf("%s is not installed, or not on PATH; %s", p.Name, remedy)
	}
	return path, nil
}

func first(name string, dirs []string) string {
	for _, dir := range dirs {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
			return path
		}
	}
	return ""
}
