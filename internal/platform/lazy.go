package platform

import (
	"context"
	"sync"
)

// Lazy is a value that is made when it is first wanted, such as a connection or the facts of a host.
// Unlike with sync.OnceValues, the next caller tries again after a failure. Set Make before it is used.
type Lazy[T any] struct {
	Make func(context.Context) (T, error)

	mu    sync.Mutex
	value T
	made  bool
}

// Get returns the value, and makes it if need be. Other callers wait meanwhile.
func (l *Lazy[T]) Get(ctx context.Context) (_ T, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.made {
		l.value, err = l.Make(ctx)
		l.made = err == nil
	}
	return l.value, err
}

// Known returns the value and true if it has been made. It never makes it.
func (l *Lazy[T]) Known() (T, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.value, l.made
}
