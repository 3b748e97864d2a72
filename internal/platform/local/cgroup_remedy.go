//go:build linux

package local

import (
	"strings"

	"tilemark/internal/platform"
)

// withCgroupRemedy adds to a finding what would give nodes a cgroup with a controller, "cpu" or "memory".
// The remedy is a whole sentence, which follows any that the finding has.
func (p *Platform) withCgroupRemedy(f platform.Finding, controller string) platform.Finding {
	f.Mend = strings.TrimSpace(f.Mend + " To get a " + controller + " cgroup, start tilemark in one of its own.")
	return f.WithCommands("systemd-run --user --scope -p Delegate=yes tilemark run")
}
