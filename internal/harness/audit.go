package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"tilemark/internal/agent"
	"tilemark/internal/qos"
)

// audit has each node check its data, and adds what they say to the evidence.
// It returns an error if the run cannot go on.
func (r *repeat) audit(ctx context.Context, e *qos.Evidence) error {
	var mu sync.Mutex
	var fatal []string
	// Every node is heard, so no error is returned to end the others' calls.
	_ = eachServer(ctx, r.deployment.servers, "auditing", func(ctx context.Context, s *server) error {
		m, leads := s.member, r.deployment.leads(s)
		var drivers []*agent.Client
		for _, d := range r.deployment.drivers {
			if _, drove := d.shares[m.instance]; drove && leads {
				drivers = append(drivers, d.agent)
			}
		}
		audit, death, err := auditServer(ctx, s, e.Plan.Number, e.Plan.Rules[m.instance].Instance, drivers)
		mu.Lock()
		defer mu.Unlock()
		// Where each of an instance's servers has data of its own, they all audit.
		own := &e.Audits[m.instance]
		switch {
		case slices.Contains(fatal, death):
		case death != "":
			e.Deaths, fatal = append(e.Deaths, r.sentence(death)), append(fatal, death)
		case err != nil:
			e.Doubts, fatal = append(e.Doubts, r.sentence(err.Error())), append(fatal, err.Error())
		case audit.Shortage != "":
			e.Doubts = append(e.Doubts, fmt.Sprintf("The application in %v ran out of descriptors (%s), "+
				"which says nothing about the platform. Raise the limit (ulimit -n).", m, audit.Shortage))
		case leads:
			own.Lost = new(*cmp.Or(own.Lost, new(int64)) + audit.Lost)
		}
		if leads {
			own.Findings, own.Queued = append(own.Findings, audit.Findings...), max(own.Queued, audit.Queued)
		}
		return nil
	})
	if len(e.Deaths) > 0 { // a server that could not audit without another is no doubt of ours
		e.Doubts = slices.DeleteFunc(e.Doubts, func(doubt string) bool { return strings.HasPrefix(doubt, "While auditing") })
	}
	if len(fatal) > 0 {
		return errors.New(strings.Join(fatal, "\n"))
	}
	return nil
}

// auditServer returns a server's audit. If its node is to blame that there is none, death says how.
func auditServer(ctx context.Context, s *server, step int, instance string, drivers []*agent.Client) (audit agent.Audit, death string, err error) {
	m := s.member
	if death = m.obituary(ctx); death != "" {
		return audit, death, nil
	} else if m.silent.Load() {
		return audit, fmt.Sprintf("%v stopped answering.", m), nil
	}
	audit, err = m.agent.Audit(ctx, s.name, step, instance, drivers)
	if _, lost := errors.AsType[*agent.LedgerError](err); lost {
		// A disk that the driver shares with the node may be full, which the node can confirm.
		audit, _ = m.agent.Audit(ctx, s.name, step, instance, nil)
	} else if _, answered := errors.AsType[*agent.Refusal](err); answered {
		err = m.explain(ctx, "auditing", err)
	} else if err != nil {
		death = cmp.Or(m.obituary(ctx), fmt.Sprintf("%v stopped answering.%s", m, m.lastLines(ctx)))
	}
	if audit.Death != "" {
		death = fmt.Sprintf("in %v, %s", m, audit.Death)
	}
	if audit.DiskFull != "" {
		death = fmt.Sprintf("the disk of %v is full (%s).%s", m, audit.DiskFull, m.lastLines(ctx))
	}
	return audit, death, err
}
