package app

import (
	"context"
	"sync"
	"time"

	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/mail/wire"
)

// epoch is the time from one Prepare to the next. Nothing that began in one can touch the data in another.
type epoch struct {
	// validity is every folder's UIDVALIDITY, since Prepare uses the UIDs anew.
	validity uint32
	over     chan struct{}

	mu       sync.Mutex
	versions map[wire.Account]version
	watchers map[wire.Account]chan struct{}
}

// version counts an account's committed changes.
type version uint64

func (a *App) beginEpoch() {
	a.validity = max(a.validity+1, uint32(time.Now().Unix()))
	a.epoch.Store(&epoch{
		validity: a.validity, over: make(chan struct{}),
		versions: map[wire.Account]version{}, watchers: map[wire.Account]chan struct{}{},
	})
}

// endEpoch returns once the last of the epoch's work is done.
func (a *App) endEpoch(ctx context.Context) error {
	if e := a.epoch.Swap(nil); e != nil {
		close(e.over)
	}
	return a.busy.Drain(ctx)
}

// within does work on the data, unless an epoch is nil or over. The work must not wait for a client.
func (a *App) within(e *epoch, work func() error) error {
	a.busy.Begin()
	defer a.busy.End()
	if e == nil || a.epoch.Load() != e {
		return serve.ErrUnavailable
	}
	return work()
}

func (a *App) read(e *epoch, query func(*sqldb.Conn) error) error {
	return a.within(e, func() error { return a.db.Read(context.Background(), query) })
}

// write returns once the job's changes are on disk.
func (a *App) write(e *epoch, job func(*sqldb.Tx) error) error {
	return a.within(e, func() error { return a.db.Write(context.Background(), job) })
}

func (e *epoch) version(account wire.Account) version {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.versions[account]
}

// changed must be called after each commit that changes an account. It wakes the watchers, and returns the new version.
func (e *epoch) changed(account wire.Account) version {
	e.mu.Lock()
	defer e.mu.Unlock()
	if watcher, watched := e.watchers[account]; watched {
		close(watcher)
		delete(e.watchers, account)
	}
	e.versions[account]++
	return e.versions[account]
}

// watch returns a channel that the account's next change closes.
func (e *epoch) watch(account wire.Account) <-chan struct{} {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.watchers[account] == nil {
		e.watchers[account] = make(chan struct{})
	}
	return e.watchers[account]
}
