package app

import (
	"context"
	"sync"
	"time"

	"tilemark/internal/workload/mail/wire"
	"tilemark/internal/workload/serve"
	"tilemark/internal/workload/sqldb"
)

// term is the time from one Prepare to the next. Nothing that began in one can touch the data in another.
type term struct {
	// validity is every folder's UIDVALIDITY, since Prepare uses the UIDs anew.
	validity uint32
	over     chan struct{}

	mu       sync.Mutex
	versions map[wire.Account]version
	watchers map[wire.Account]chan struct{}
}

// version counts an account's committed changes.
type version uint64

func (a *App) beginTerm() {
	a.validity = max(a.validity+1, uint32(time.Now().Unix()))
	a.term.Store(&term{
		validity: a.validity, over: make(chan struct{}),
		versions: map[wire.Account]version{}, watchers: map[wire.Account]chan struct{}{},
	})
}

// endTerm returns once the last of the term's work is done.
func (a *App) endTerm(ctx context.Context) error {
	if t := a.term.Swap(nil); t != nil {
		close(t.over)
	}
	return a.busy.Drain(ctx)
}

// within does work on the data, unless a term is nil or over. The work must not wait for a client.
func (a *App) within(t *term, work func() error) error {
	a.busy.Begin()
	defer a.busy.End()
	if t == nil || a.term.Load() != t {
		return serve.ErrUnavailable
	}
	return work()
}

func (a *App) read(t *term, query func(*sqldb.Conn) error) error {
	return a.within(t, func() error { return a.db.Read(context.Background(), query) })
}

// write returns once the job's changes are on disk.
func (a *App) write(t *term, job func(*sqldb.Tx) error) error {
	return a.within(t, func() error { return a.db.Write(context.Background(), job) })
}

func (t *term) version(account wire.Account) version {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.versions[account]
}

// changed follows each commit that changes an account.
func (t *term) changed(account wire.Account) version {
	t.mu.Lock()
	defer t.mu.Unlock()
	if watcher, watched := t.watchers[account]; watched {
		close(watcher)
		delete(t.watchers, account)
	}
	t.versions[account]++
	return t.versions[account]
}

// watch returns a channel that the account's next change closes.
func (t *term) watch(account wire.Account) <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.watchers[account] == nil {
		t.watchers[account] = make(chan struct{})
	}
	return t.watchers[account]
}
