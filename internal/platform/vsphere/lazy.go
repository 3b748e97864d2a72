package vsphere

import (
	"context"
	"sync"
)

// lazy is a value that is made when it is first wanted. After a failure, the next caller tries again.
type lazy[T any] struct {
	make func(context.Context) (T, error)

	mu    sync.Mutex
	value T
	made  bool
}

func (l *lazy[T]) get(ctx context.Context) (_ T, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.made {
		l.value, err = l.make(ctx)
		l.made = err == nil
	}
	return l.value, err
}

func (l *lazy[T]) known() (T, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.value, l.made
}
