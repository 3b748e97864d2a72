package agent

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/record"
)

// outbox holds a step's records until the controller shows that it has them, by asking for later ones.
type outbox struct {
	driver node.Name

	mu sync.Mutex
	// held has the records that are not yet confirmed. forgotten counts the Seconds that came before them.
	held      Records
	forgotten int
	// changed is closed, and replaced, whenever held grows or ends.
	changed chan struct{}
}

func newOutbox(driver node.Name) *outbox {
	return &outbox{driver: driver, changed: make(chan struct{})}
}

func (o *outbox) change(apply func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	apply()
	close(o.changed)
	o.changed = make(chan struct{})
}

func (o *outbox) add(s record.Second) {
	s.Driver = string(o.driver)
	o.change(func() { o.held.Seconds = append(o.held.Seconds, s) })
}

func (o *outbox) close(window time.Duration) {
	o.change(func() { o.held.Done, o.held.Window = true, window })
}

// after waits until there are records beyond the first n, or there will be no more.
func (o *outbox) after(ctx context.Context, n int) (Records, error) {
	for {
		records, changed, err := o.peek(n)
		if err != nil || records.Done || len(records.Seconds) > 0 {
			return records, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return Records{}, ctx.Err()
		}
	}
}

func (o *outbox) peek(n int) (Records, <-chan struct{}, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if n < o.forgotten || n > o.forgotten+len(o.held.Seconds) {
		return Records{}, nil, fmt.Errorf("this driver does not hold the records after number %d", n)
	}
	o.held.Seconds = slices.Clone(o.held.Seconds[n-o.forgotten:])
	o.forgotten = n
	return o.held, o.changed, nil
}

// sink is where one instance's step puts what it yields.
type sink struct {
	outbox *outbox
	ledger *ledger
}

func (s sink) Second(second record.Second) { s.outbox.add(second) }
func (s sink) Acknowledged(w record.Write) { s.ledger.add(w) }
