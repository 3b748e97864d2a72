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
	found, err := p.claim(run, path)
	if errors.Is(err, errUnlabelled) {
		return unlabelledUnlessGone(path)
	} else if err != nil {
		return err
	}
	unlock := func() {}
	if l := p.leaseOf(run); l != nil {
		err := l.stopNodes(ctx, func(child *process) bool { return path == l.home || path == filepath.Dir(child.folder) })
		if err != nil {
			return err
		}
		unlock = func() { p.letGo(l, path) }
	}
	// The journal must outlive all that it lists.
	for _, dependant := range p.dependants(found) {
		if dependant.Kind == kindFolder {
			err = errors.Join(err, p.destroyOtherFolder(ctx, run, dependant.ID))
		} else {
			err = errors.Join(err, p.Destroy(ctx, dependant))
		}
	}
	if err != nil {
		return err
	}
	return removeFolder(ctx, path, unlock)
}

// destroyOtherFolder removes a folder that a journal lists. It heeds no journal there, so that none can lead in a circle.
func (p *Platform) destroyOtherFolder(ctx context.Context, run node.RunID, path string) error {
	if _, err := p.claim(run, path); errors.Is(err, errUnlabelled) {
		return unlabelledUnlessGone(path)
	} else if err != nil {
		return err
	}
	return removeFolder(ctx, path, func() {
		if l := p.leaseOf(run); l != nil {
			l.unlock(path)
		}
	})
}

// letGo unlocks one of our run's folders. With the first datastore's, the lease ends.
func (p *Platform) letGo(l *lease, path string) {
	if path != l.home {
		l.unlock(path)
		return
	}
	l.release()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.leases, l.run)
}
