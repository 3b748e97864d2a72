package libvirt

import (
	"context"
	"errors"
	"fmt"
	"time"

	rpc "github.com/digitalocean/go-libvirt"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

var errStoodPaused = errors.New("the guest stood paused until the controller was back")

// settle cleans up after a migration that failed or was cut short. It leaves the guest running on one host,
// and no copy on the other. It returns an error if it cannot, or if the guest had to wait for it.
func (m *migration) settle(ctx context.Context) error {
	ctx, cancel := platform.WithGracePeriod(ctx)
	defer cancel()
	ctx, cancel = context.WithTimeout(ctx, 2*node.Outage)
	defer cancel()
	err := platform.Poll(ctx, 500*time.Millisecond, func() (bool, error) {
		state, err := m.to.stateOf(ctx, m.guest.Name)
		switch {
		case err != nil:
			return false, err
		case state.is(rpc.DomainRunning) && rpc.DomainRunningReason(state.reason) == rpc.DomainRunningPostcopy:
			return false, nil // it still needs its source
		case state.is(rpc.DomainRunning):
			m.arrived = true
			return true, m.from.undefine(ctx, m.guest.Name)
		}
		// Only with the target's copy gone is it safe for the source's to write to the disk again.
		err = m.to.undefine(ctx, m.guest.Name)
		if err != nil {
			return false, err
		}
		return m.settleSource(ctx)
	})
	if err != nil && !errors.Is(err, errStoodPaused) {
		return fmt.Errorf("the guest may be left between its hosts: %w", err)
	}
	return err
}

// settleSource reports whether the source has ended its part in the migration.
func (m *migration) settleSource(ctx context.Context) (settled bool, err error) {
	settled, err = withDomain(ctx, m.from, m.guest.Name, func(conn *rpc.Libvirt, d rpc.Domain) (bool, error) {
		job, _, err := conn.DomainGetJobStats(d, 0)
		if err != nil {
			return false, unless(err, rpc.ErrOperationTimeout)
		}
		if rpc.DomainJobType(job) != rpc.DomainJobNone {
			_ = conn.DomainAbortJob(d) // it may have just ended
			return false, nil
		}
		state, _, err := conn.DomainGetState(d, 0)
		if err != nil || rpc.DomainState(state) != rpc.DomainPaused {
			return true, err
		}
		return true, joinInLine(errStoodPaused, conn.DomainResume(d))
	})
	return settled, err
}

// domainState is the zero value for a domain that is not there.
type domainState struct {
	state  rpc.DomainState
	reason int32
}

func (s domainState) is(state rpc.DomainState) bool { return s.state == state }

func (h *host) stateOf(ctx context.Context, name string) (domainState, error) {
	state, err := withDomain(ctx, h, name, func(conn *rpc.Libvirt, d rpc.Domain) (domainState, error) {
		state, reason, err := conn.DomainGetState(d, 0)
		return domainState{rpc.DomainState(state), reason}, err
	})
	return state, unless(err, rpc.ErrNoDomain)
}
