//go:build linux

package local

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/support/child"
)

// The topics beside those that the controller acts on.
const (
	topicDatastore platform.Topic = "datastore"
	topicRuns      platform.Topic = "runs"
)

// descriptorsPerNode is what the controller holds for each node: two pipes, its log, its process and connections.
const descriptorsPerNode = 6

// Check says whether this machine can hold the nodes.
func (p *Platform) Check(ctx context.Context, run node.RunID, demands []node.Demand) []platform.Finding {
	var (
		groups cgroups
		nodes  []*process
		shared bool
	)
	if l := p.leaseOf(run); l != nil {
		nodes = l.processes()
		l.mu.Lock()
		groups, shared = l.tree.cgroups, l.layout.Shared()
		l.mu.Unlock()
	} else {
		groups = p.cgroups()
	}
	demanded := make(map[node.Name]bool, len(demands))
	for _, demand := range demands {
		demanded[demand.Spec.Name] = true
	}
	nodes = slices.DeleteFunc(nodes, func(p *process) bool { return !demanded[p.spec.Name] })

	return slices.Concat(
		[]platform.Finding{platform.OKf(platform.System, "This machine runs %s.", kernelName())},
		p.checkCPUs(groups.cpu, shared, demands),
		checkScope(groups),
		checkDescriptors(descriptorLimit(), demands),
		platform.ReadTracking(p.proc).Check(demands),
		checkPrograms(demands),
		p.checkMemory(groups.memory, nodes, demands),
		p.checkDisks(ctx, nodes, demands),
		p.checkRuns(run),
	)
}

// descriptorLimit is what a Go program gets, ourselves or an agent: its runtime takes one less than the hard limit.
func descriptorLimit() int {
	limit := unix.Rlimit{Max: 1024}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // it fails only for an unknown resource
	return int(min(limit.Max, 1<<30)) - 1
}

func checkDescriptors(limit int, demands []node.Demand) []platform.Finding {
	who, most := "The controller", 64+descriptorsPerNode*len(demands)
	for _, demand := range demands {
		if demand.Needs.Descriptors > most {
			who, most = "Node "+string(demand.Spec.Name), demand.Needs.Descriptors
		}
	}
	needed, allowed := humanize.Comma(int64(most)), humanize.Comma(int64(limit))
	if most <= limit {
		return []platform.Finding{platform.OKf(platform.Descriptors,
			"A process may open %s descriptors, and none needs more than %s.", allowed, needed)}
	}
	return []platform.Finding{platform.Block(platform.Descriptors,
		fmt.Sprintf("%s needs %s descriptors, and a process may open only %s.", who, needed, allowed),
		fmt.Sprintf("Raise the hard limit (`ulimit -Hn`), for this shell with `sudo prlimit --pid $$ --nofile=%d` "+
			"or for good in /etc/security/limits.conf, or lower the load.", most+1))}
}

// checkPrograms names all the packages that are missing at once.
func checkPrograms(demands []node.Demand) (findings []platform.Finding) {
	var seen, found, missing, packages []string
	for _, demand := range demands {
		for _, program := range demand.Programs {
			if slices.Contains(seen, program.Name) {
				continue
			}
			seen = append(seen, program.Name)
			switch _, err := child.Find(program); {
			case program.Privileges.Has(node.OwnSystem | node.OwnNetwork):
				findings = append(findings, platform.Block(platform.System,
					fmt.Sprintf("Node %s runs %s, which needs a system of its own, "+
						"and so runs only in containers and virtual machines.", demand.Spec.Name, program.Name),
					"Use the docker or libvirt platform."))
			case err == nil:
				found = append(found, program.Name)
			case program.Packages == "":
				findings = append(findings, platform.Block(platform.System, err.Error()+".", ""))
			default:
				missing = append(missing, program.Name)
				packages = append(packages, strings.Fields(program.Packages)...)
			}
		}
	}
	if len(missing) > 0 {
		slices.Sort(packages)
		findings = append(findings, platform.Block(platform.System,
			"Not installed, or not on PATH: "+strings.Join(missing, ", ")+".",
			"On Debian or Ubuntu, run `apt-get install "+strings.Join(slices.Compact(packages), " ")+"`."))
	} else if len(found) > 0 {
		findings = append(findings, platform.OKf(platform.System, "Installed: %s.", strings.Join(found, ", ")))
	}
	return findings
}

// checkRuns looks for other live runs and, before a run, for what dead ones left.
func (p *Platform) checkRuns(run node.RunID) []platform.Finding {
	live, dead := p.board.runs(), []node.RunID(nil)
	folders, _ := p.folders() // checkDisks reports a datastore that cannot be read
	for _, found := range folders {
		if found.live {
			live = append(live, found.run)
		} else {
			dead = append(dead, found.run)
		}
	}
	live = slices.DeleteFunc(live, func(other node.RunID) bool { return other == run })

	findings := []platform.Finding{platform.OKf(topicRuns, "No other run is live on this machine.")}
	if len(live) > 0 {
		findings[0] = platform.Warn(topicRuns,
			"Another run is live on this machine ("+listRuns(live)+"), and runs disturb each other's results.",
			"Run one at a time for a result to rely on.").WithLabel(record.OtherRun)
	}
	if run == "" && len(dead) > 0 {
		findings = append(findings, platform.Warn(platform.Leftovers,
			"A run that is no longer live has left scratch data behind ("+listRuns(dead)+").",
			"Remove it with `tilemark clean`, naming the study if it has its own datastores."))
	}
	return findings
}

func listRuns(runs []node.RunID) string {
	const most = 3
	slices.Sort(runs)
	runs = slices.Compact(runs)
	var names []string
	for _, run := range runs[:min(len(runs), most)] {
		names = append(names, string(run))
	}
	if len(runs) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(runs)-most)
	}
	return strings.Join(names, ", ")
}
