package testbed

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tilemark/internal/host/machine"
	"tilemark/internal/record"
)

// thisMachine holds the lock on its power settings, while a run has changed them.
var thisMachine machine.Local

var errUnreachable = errors.New("its system can be reached only if it is this machine, or a host of the ssh platform")

func (t *Testbed) machineOf(host record.Host) (machine.Machine, error) {
	if reach := t.capabilities.Machine; reach != nil {
		if m := reach(host); m != nil {
			return m, nil
		}
	}
	if machine.IsThis(host.Name) {
		return &thisMachine, nil
	}
	return nil, errUnreachable
}

func (t *Testbed) order(ctx context.Context, host record.Host, action machine.Action) (leftover bool, err error) {
	m, err := t.machineOf(host)
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		leftover, err = m.Tune(ctx, machine.Order{Action: action, Tuning: t.Tuning})
	}
	if err != nil {
		return leftover, fmt.Errorf("the power settings of host %s: %w", host.Name, err)
	}
	return leftover, nil
}

// Tune gives every host an order, if the study changes power settings at all.
func (t *Testbed) Tune(ctx context.Context, hosts []record.Host, action machine.Action) (all error) {
	if !t.Tuning.Changes() {
		return nil
	}
	for _, host := range hosts {
		_, err := t.order(ctx, host, action)
		all = errors.Join(all, err)
	}
	return all
}

// LeftTuned returns the hosts whose power settings a dead run left changed. With machine.Clean it restores them.
func (t *Testbed) LeftTuned(
	ctx context.Context, hosts []record.Host, action machine.Action,
) (found []string, all error) {
	for _, host := range hosts {
		switch leftover, err := t.order(ctx, host, action); {
		case errors.Is(err, errUnreachable):
		case err != nil:
			all = errors.Join(all, err)
		case leftover:
			found = append(found, host.Name)
		}
	}
	return found, all
}
