package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"tilemark/internal/machine"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// thisMachine holds the lock on its power settings, while a run has changed them.
var thisMachine machine.Local

var errUnreachable = errors.New("its system can be reached only if it is this machine, or a host of the ssh platform")

func (p *Plan) machineOf(host record.Host) (machine.Machine, error) {
	if reaching, ok := p.tested.(platform.Reaching); ok {
		if m := reaching.Machine(host); m != nil {
			return m, nil
		}
	}
	if isThisMachine(host) {
		return &thisMachine, nil
	}
	return nil, errUnreachable
}

func (p *Plan) order(ctx context.Context, host record.Host, action machine.Action) (leftover bool, err error) {
	m, err := p.machineOf(host)
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		leftover, err = m.Tune(ctx, machine.Order{Action: action, Tuning: p.tuning})
	}
	if err != nil {
		return leftover, fmt.Errorf("the power settings of host %s: %w", host.Name, err)
	}
	return leftover, nil
}

// tune gives every host an order, if the study changes power settings at all.
func (p *Plan) tune(ctx context.Context, hosts []record.Host, action machine.Action) (all error) {
	for _, host := range hosts {
		if p.tuning.Changes() {
			_, err := p.order(ctx, host, action)
			all = errors.Join(all, err)
		}
	}
	return all
}

// putBack returns the hosts whose power settings a dead run left changed. With machine.Clean it restores them.
func (p *Plan) putBack(ctx context.Context, hosts []record.Host, action machine.Action) (found []string, all error) {
	for _, host := range hosts {
		switch leftover, err := p.order(ctx, host, action); {
		case errors.Is(err, errUnreachable):
		case err != nil:
			all = errors.Join(all, err)
		case leftover:
			found = append(found, host.Name)
		}
	}
	return found, all
}

// undoLeftovers keeps a repeat that changes no setting from being measured under a dead run's.
func (r *repeat) undoLeftovers(ctx context.Context) error {
	hosts, err := r.plan.putBack(ctx, r.hosts, machine.Clean)
	for _, host := range hosts {
		r.Display.Warn(r.plan.Redact(fmt.Sprintf("A dead run had left the power settings of %s changed. They have been put back.", host)))
	}
	return err
}

// untune is putBack for "clean". A study that changes no settings looks only at this machine's.
func (p *Plan) untune(ctx context.Context, dryRun bool) (found []platform.Resource, err error) {
	name, _ := os.Hostname() // without one, isThisMachine is never true
	hosts, action := []record.Host{{Name: name}}, machine.Clean
	if dryRun {
		action = machine.Find
	}
	if p.tuning.Changes() {
		hosts, err = p.Platform.Describe(ctx)
	}
	names, failed := p.putBack(ctx, hosts, action)
	for _, name := range names {
		found = append(found, platform.Resource{Kind: "changes to", ID: "the power settings", Host: name})
	}
	return found, errors.Join(err, failed)
}
