package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"tilemark/internal/agent"
	"tilemark/internal/qos"
	"tilemark/internal/record"
)

// auditOutcome is what came of asking one server for its audit. At most one of death, refusal and ledger counts.
type auditOutcome struct {
	agent.Audit
	server *server
	leads  bool
	// death says how the server's node is to blame that there is no audit.
	death string
	// interrupted is true if that death came from outside, as an eviction does, and so is no miss.
	interrupted bool
	// refusal is the server's own error, which may only follow from another's death.
	refusal error
	// ledger is a driver's failure to hand over its writes.
	ledger error
}

// audit has each node check its data, and adds what they say to the evidence.
// It returns an error if the run cannot go on.
func (r *repeat) audit(ctx context.Context, e *qos.Evidence) error {
	d := r.deployment
	outcomes := make([]auditOutcome, len(d.servers))
	var auditing errgroup.Group
	auditing.SetLimit(parallel)
	for i, s := range d.servers {
		auditing.Go(func() error {
			outcomes[i] = d.auditServer(ctx, s, e.Plan)
			if outcomes[i].death != "" {
				state, _ := s.inspect(ctx) // a platform that does not answer clears no node
				outcomes[i].interrupted = state.Interrupted
			}
			return nil
		})
	}
	_ = auditing.Wait() // every node is heard, so none returns an error
	fatal := addAudits(&e.Account, outcomes, r.sentence)
	for _, m := range d.lost {
		if m.hung.Load() { // a new driver would meet the same disk
			fatal = append(fatal, fmt.Sprintf("%v hung while making load.", m))
		}
	}
	if len(fatal) > 0 {
		return errors.New(strings.Join(fatal, "\n"))
	}
	return nil
}

// addAudits adds the outcomes to a step's account. It returns the faults that end the run.
func addAudits(account *record.Account, outcomes []auditOutcome, sentence func(string) string) (fatal []string) {
	anyDeath := slices.ContainsFunc(outcomes, func(o auditOutcome) bool { return o.death != "" })
	for _, o := range outcomes {
		// Where each of an instance's servers has data of its own, they all audit.
		own := &account.Audits[o.server.instance]
		switch {
		case slices.Contains(fatal, o.death): // servers can share a node
		case o.interrupted:
			account.Doubts = append(account.Doubts, sentence(o.death))
			fatal = append(fatal, o.death)
		case o.death != "":
			account.Deaths = append(account.Deaths, sentence(o.death))
			fatal = append(fatal, o.death)
		case o.refusal != nil && anyDeath: // a server that could not audit without another is no doubt of ours
			fatal = append(fatal, o.refusal.Error())
		case o.refusal != nil || o.ledger != nil:
			failure := cmp.Or(o.refusal, o.ledger).Error()
			account.Doubts = append(account.Doubts, sentence(failure))
			fatal = append(fatal, failure)
		case o.Shortage != "":
			account.Doubts = append(account.Doubts, fmt.Sprintf("The application in %v ran out of descriptors (%s), "+
				"which says nothing about the platform. Raise the limit (ulimit -n).", o.server.member, o.Shortage))
		case o.leads:
			own.Lost = new(*cmp.Or(own.Lost, new(int64)) + o.Lost)
		}
		if o.leads {
			own.Findings = append(own.Findings, o.Findings...)
			own.Queued = max(own.Queued, o.Queued)
		}
	}
	for _, o := range outcomes {
		if o.interrupted { // writes that went with it were not lost by the platform
			account.Audits[o.server.instance] = record.Audit{}
		}
	}
	return fatal
}

func (d *deployment) auditServer(ctx context.Context, s *server, step record.StepPlan) auditOutcome {
	m := s.member
	o := auditOutcome{server: s, leads: d.leads(s), death: m.obituary(ctx)}
	if o.death == "" && m.silent.Load() {
		o.death = fmt.Sprintf("%v stopped answering.", m)
	}
	if o.death != "" {
		return o
	}
	var drivers []*agent.Client
	for _, driver := range d.drivers {
		if _, drove := driver.shares[m.instance]; drove && o.leads {
			drivers = append(drivers, driver.agent)
		}
	}
	ask := func(drivers []*agent.Client) error {
		return d.watchdogOf(s).run(ctx, func(ctx context.Context) (err error) {
			o.Audit, err = m.agent.Audit(ctx, s.name, step.Number, step.Rules[m.instance].Instance, drivers)
			return err
		})
	}
	err := ask(drivers)
	_, lostLedger := errors.AsType[*agent.LedgerError](err)
	_, refused := errors.AsType[*agent.Refusal](err)
	switch {
	case lostLedger:
		o.ledger = err
		_ = ask(nil) // a disk that the driver shares with the node may be full, which the node can confirm
	case refused:
		o.refusal = m.explain(ctx, "auditing", err)
	case agent.IsHang(err):
		o.death = m.explain(ctx, "auditing", err).Error()
	case err != nil:
		o.death = cmp.Or(m.obituary(ctx), fmt.Sprintf("%v stopped answering.%s", m, m.lastLines(ctx)))
	}
	if o.Death != "" {
		o.death = fmt.Sprintf("in %v, %s", m, o.Death)
	}
	if o.DiskFull != "" {
		o.death = fmt.Sprintf("the disk of %v is full (%s).%s", m, o.DiskFull, m.lastLines(ctx))
	}
	return o
}
