//go:build linux

package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

var (
	errLive       = errors.New("its run is live")
	errUnlabelled = errors.New("it does not carry the run's label")
)

// Destroy removes a resource, after checking afresh that it is the run's, and that the
// run is dead or our own. A folder takes with it whatever its journal still lists.
func (p *Platform) Destroy(ctx context.Context, resource platform.Resource) error {
	var err error
	switch resource.Kind {
	case kindProcess:
		err = p.destroyProcess(ctx, resource.Run, resource.ID)
	case kindCgroup:
		err = p.destroyCgroup(ctx, resource.Run, resource.ID)
	case kindFolder:
		err = p.destroyFolder(ctx, resource.Run, resource.ID)
	default:
		err = errors.New("the local platform makes no such thing")
	}
	if err != nil {
		return fmt.Errorf("destroy %s %s: %w", resource.Kind, resource.ID, err)
	}
	return nil
}

// claim returns a run's folder if we may destroy it and what is in it.
func (p *Platform) claim(run node.RunID, path string) (folder, error) {
	found, ours := readFolder(p.system, path)
	if !ours || found.run != run {
		return folder{}, errUnlabelled
	}
	if found.live && p.leaseOf(run) == nil {
		return folder{}, errLive
	}
	return found, nil
}

func (p *Platform) destroyProcess(ctx context.Context, run node.RunID, id string) error {
	group, nodeFolder := parseProcessID(id)
	if l := p.leaseOf(run); l != nil {
		l.mu.Lock()
		child := l.nodes[node.Name(filepath.Base(nodeFolder))]
		l.mu.Unlock()
		if child != nil && child.group() == group {
			return child.stop(ctx)
		}
	}
	if !group.belongsTo(nodeFolder) {
		return nil // it has ended, and its id may be another's
	}
	if _, err := p.claim(run, filepath.Dir(nodeFolder)); err != nil {
		return err
	}
	if err := group.kill(); err != nil {
		return err
	}
	return group.awaitEnd(ctx)
}

func (p *Platform) destroyCgroup(ctx context.Context, run node.RunID, path string) error {
	if !isCgroupOf(p.system, run, path) {
		return unlabelledUnlessGone(path)
	}
	if l := p.leaseOf(run); l != nil {
		l.mu.Lock()
		if path == l.tree.aside.dir {
			defer l.mu.Unlock()
			return l.tree.stepBack()
		}
		l.mu.Unlock()
		return removeCgroup(ctx, p.system, path)
	}
	// A copy of a live run's folder looks dead, but lists the live run's cgroups.
	if slices.Contains(p.board.runs(), run) {
		return errLive
	}
	for _, datastore := range p.datastores.paths {
		if _, err := p.claim(run, folderPath(datastore, run)); err == nil {
			return removeCgroup(ctx, p.system, path)
		} else if errors.Is(err, errLive) {
			return err
		}
	}
	return unlabelledUnlessGone(path)
}

func unlabelledUnlessGone(path string) error {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errUnlabelled
}

func (p *Platform) destroyFolder(ctx context.Context, run node.RunID, path string) error {
	l := p.leaseOf(run)
	if l == nil {
		if found, err := p.claim(run, path); err == nil {
			if err := p.destroyDependants(ctx, found); err != nil {
				return err
			}
		}
		return p.removeLabelled(ctx, run, path, func() {})
	}

	needsFolder := func(child *process) bool { return path == l.home || path == filepath.Dir(child.folder) }
	if err := l.stopNodes(ctx, needsFolder); err != nil {
		return err
	}
	if path != l.home {
		return p.removeLabelled(ctx, run, path, func() { l.unlock(path) })
	}
	if err := p.destroyDependants(ctx, l.folder()); err != nil {
		return err
	}
	if _, ours := readFolder(p.system, path); !ours {
		p.endLease(l)
	}
	return p.removeLabelled(ctx, run, path, func() { p.endLease(l) })
}

// destroyDependants removes what a folder's journal lists, as nothing else could find it afterwards.
// It heeds no journal in the folders that it meets, so that none can lead in a circle.
func (p *Platform) destroyDependants(ctx context.Context, f folder) error {
	var errs []error
	for _, dependant := range p.dependants(f) {
		if dependant.Kind == kindFolder && p.leaseOf(f.run) == nil {
			errs = append(errs, p.removeLabelled(ctx, f.run, dependant.ID, func() {}))
		} else {
			errs = append(errs, p.Destroy(ctx, dependant))
		}
	}
	return errors.Join(errs...)
}

func (p *Platform) removeLabelled(ctx context.Context, run node.RunID, path string, unlock func()) error {
	if _, err := p.claim(run, path); errors.Is(err, errUnlabelled) {
		return unlabelledUnlessGone(path)
	} else if err != nil {
		return err
	}
	return removeFolder(ctx, path, unlock)
}

func (p *Platform) endLease(l *lease) {
	l.release()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.leases[l.run] == l {
		delete(p.leases, l.run)
	}
}
