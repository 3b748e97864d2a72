package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"tilemark/internal/agent"
	"tilemark/internal/record"
)

// auditOutcome is what came of asking one server for its audit. At most one of death, refusal and ledger counts.
type auditOutcome struct {
	agent.Audit
	server *server
	leads  bool
	// death says how the server's node failed, if that is why there is no audit.
	death string
	// interrupted is true if that death came from outside, as an eviction does, and so does not fail the step.
	interrupted bool
	// refusal is the server's own error, which may only follow from another's death.
	refusal error
	// ledger is a driver's failure to hand over its writes.
	ledger error
}

// Audit has each server check its data, and adds what they say to a step's account.
// It returns an error if the run cannot go on.
func (d *Deployment) Audit(ctx context.Context, step record.StepPlan, account *record.Account) error {
	servers := d.allServers()
	outcomes := make([]auditOutcome, len(servers))
	var auditing errgroup.Group
	auditing.SetLimit(parallel)
	for i, s := range servers {
		auditing.Go(func() error {
			outcomes[i] = d.auditServer(ctx, s, step)
			outcomes[i].interrupted = outcomes[i].death != "" && s.interrupted(ctx)
			return nil
		})
	}
	_ = auditing.Wait() // every node is heard, so none returns an error
	fatal := addAudits(account, outcomes)
	for _, m := range d.lostDrivers {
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
func addAudits(account *record.Account, outcomes []auditOutcome) (fatal []string) {
	anyDeath := slices.ContainsFunc(outcomes, func(o auditOutcome) bool { return o.death != "" })
	for _, o := range outcomes {
		// Where each of an instance's servers has data of its own, they all audit.
		own := &account.Audits[o.server.Instance]
		switch {
		case slices.Contains(fatal, o.death): // servers can share a node
		case o.interrupted:
			account.InvalidReasons = append(account.InvalidReasons, record.Sentence(o.death))
			fatal = append(fatal, o.death)
		case o.death != "":
			account.NodeFailures = append(account.NodeFailures, record.Sentence(o.death))
			fatal = append(fatal, o.death)
		case o.refusal != nil && anyDeath: // it may have needed the dead node, so the step is not invalid
			fatal = append(fatal, o.refusal.Error())
		case o.refusal != nil || o.ledger != nil:
			failure := cmp.Or(o.refusal, o.ledger).Error()
			account.InvalidReasons = append(account.InvalidReasons, record.Sentence(failure))
			fatal = append(fatal, failure)
		case o.Shortage != "":
			reason := fmt.Sprintf("The application in %v ran out of descriptors (%s), "+
				"which says nothing about the platform. Raise the limit (ulimit -n).", o.server.Member, o.Shortage)
			account.InvalidReasons = append(account.InvalidReasons, reason)
		case o.leads && !o.server.Role.Tier.Opaque:
			own.Lost = new(*cmp.Or(own.Lost, new(int64)) + o.Lost)
		}
		if o.leads {
			own.Findings = append(own.Findings, o.Findings...)
			own.Queued = max(own.Queued, o.Queued)
		}
	}
	for _, o := range outcomes {
		if o.interrupted { // writes that went with it were not lost by the platform
			account.Audits[o.server.Instance] = record.Audit{}
		}
	}
	return fatal
}

func (d *Deployment) auditServer(ctx context.Context, s *server, step record.StepPlan) auditOutcome {
	m := s.Member
	o := auditOutcome{server: s, leads: d.leads(s), death: m.exitReason(ctx)}
	if o.death == "" && m.silent.Load() {
		o.death = fmt.Sprintf("%v stopped answering.", m)
	}
	if o.death != "" {
		return o
	}
	var drivers []*agent.Client
	for _, driver := range d.Drivers() {
		if _, drove := driver.Shares[m.Instance]; drove && o.leads {
			drivers = append(drivers, driver.Agent)
		}
	}
	ask := func(drivers []*agent.Client) error {
		return d.watchdogOf(s).run(ctx, func(ctx context.Context) (err error) {
			o.Audit, err = m.Agent.Audit(ctx, s.Name, step.Number, step.Rules[m.Instance].Instance, drivers)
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
		o.refusal = m.Explain(ctx, "auditing", err)
	case agent.IsHang(err):
		o.death = m.Explain(ctx, "auditing", err).Error()
	case err != nil:
		o.death = cmp.Or(m.exitReason(ctx), fmt.Sprintf("%v stopped answering.%s", m, m.lastLines(ctx)))
	}
	if o.Death != "" {
		o.death = fmt.Sprintf("in %v, %s", m, o.Death)
	}
	if o.DiskFull != "" {
		o.death = fmt.Sprintf("the disk of %v is full (%s).%s", m, o.DiskFull, m.lastLines(ctx))
	}
	return o
}
