//go:build linux

package local

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"tilemark/internal/platform"
)

// The kinds of resource. The id of a process reads "1234 in <the node's folder>", and the others are paths.
const (
	kindProcess = "process"
	kindCgroup  = "cgroup"
	kindFolder  = "folder"
)

func processID(group processGroup, nodeFolder string) string {
	return strconv.Itoa(int(group)) + " in " + nodeFolder
}

func parseProcessID(id string) (group processGroup, nodeFolder string) {
	number, nodeFolder, _ := strings.Cut(id, " in ")
	pid, _ := strconv.Atoi(number)
	return processGroup(pid), nodeFolder
}

// List returns the processes, cgroups and folders of this user's runs on the datastores.
func (p *Platform) List(ctx context.Context) ([]platform.Resource, error) {
	folders, err := p.folders()
	p.mu.Lock()
	for _, l := range p.leases {
		if !slices.ContainsFunc(folders, func(f folder) bool { return f.path == l.home }) {
			folders = append(folders, l.folder())
		}
	}
	p.mu.Unlock()
	var all []platform.Resource
	seen := map[platform.Resource]bool{}
	for _, found := range folders {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		for _, resource := range append(p.dependants(found), found.resource(kindFolder, found.path)) {
			if !seen[resource] {
				seen[resource] = true
				all = append(all, resource)
			}
		}
	}
	// A run's folder on another datastore may have been met before the journal that lists its processes.
	order := []string{kindProcess, kindCgroup, kindFolder}
	slices.SortStableFunc(all, func(a, b platform.Resource) int {
		return slices.Index(order, a.Kind) - slices.Index(order, b.Kind)
	})
	return all, err
}

// folders returns the labelled folders on the datastores.
func (p *Platform) folders() ([]folder, error) {
	var folders []folder
	for _, datastore := range p.datastores.paths {
		entries, err := os.ReadDir(datastore)
		if unlessGone(err) != nil {
			return folders, fmt.Errorf("list the datastore: %w", err)
		}
		for _, entry := range entries {
			if found, ours := readFolder(p.system, filepath.Join(datastore, entry.Name())); ours {
				folders = append(folders, found)
			}
		}
	}
	return folders, nil
}

func (f folder) resource(kind, id string) platform.Resource {
	return platform.Resource{Run: f.run, Kind: kind, ID: id, Live: f.live}
}

func (p *Platform) journalOf(f folder) []entry {
	l := p.leaseOf(f.run)
	if l == nil || l.home != f.path {
		return readJournal(f.path)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.journal.entries)
}

// dependants returns what a folder's journal lists, still exists and proves to
// be the run's. The newest comes first, which is an order in which they can be destroyed.
func (p *Platform) dependants(f folder) []platform.Resource {
	entries := p.journalOf(f)
	labelled := map[string]bool{f.path: true}
	var processes, cgroups, folders []platform.Resource
	for _, e := range entries {
		if other, ours := readFolder(p.system, e.Folder); ours && other.run == f.run && !labelled[e.Folder] {
			labelled[e.Folder] = true
			folders = append(folders, other.resource(kindFolder, e.Folder))
		}
	}
	for _, e := range slices.Backward(entries) {
		if group := processGroup(e.Group); labelled[filepath.Dir(e.Node)] && group.belongsTo(e.Node) {
			processes = append(processes, f.resource(kindProcess, processID(group, e.Node)))
		}
		if isCgroupOf(p.system, f.run, e.Cgroup) {
			cgroups = append(cgroups, f.resource(kindCgroup, e.Cgroup))
		}
	}
	return slices.Concat(processes, cgroups, folders)
}
