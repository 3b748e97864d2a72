package lease

import (
	"fmt"
	"sync"

	"tilemark/internal/node"
)

// Registry holds a platform's state for each run whose lease this process holds.
// Its zero value is ready for use, and its methods may be called concurrently.
type Registry[Run any] struct {
	mu   sync.Mutex
	runs map[node.RunID]Run
}

// Hold registers a run's state and returns it. If the run has some already, Hold keeps and returns that instead.
func (r *Registry[Run]) Hold(id node.RunID, state Run) Run {
	r.mu.Lock()
	defer r.mu.Unlock()
	if earlier, held := r.runs[id]; held {
		return earlier
	}
	if r.runs == nil {
		r.runs = map[node.RunID]Run{}
	}
	r.runs[id] = state
	return state
}

// Find returns a run's state, and whether this process holds its lease.
func (r *Registry[Run]) Find(id node.RunID) (state Run, held bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	state, held = r.runs[id]
	return state, held
}

// Require is Find for a caller that cannot go on without the lease.
func (r *Registry[Run]) Require(id node.RunID) (Run, error) {
	state, held := r.Find(id)
	if !held {
		return state, fmt.Errorf("run %q has no lease", id)
	}
	return state, nil
}

// End forgets a run, and returns what Find would have returned before.
func (r *Registry[Run]) End(id node.RunID) (state Run, held bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	state, held = r.runs[id]
	delete(r.runs, id)
	return state, held
}
