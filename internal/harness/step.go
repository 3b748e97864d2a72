package harness

import (
	"context"
	"errors"
	"fmt"
	"time"
	"unicode"
	"unicode/utf8"

	"tilemark/internal/conclude"
	"tilemark/internal/progress"
	"tilemark/internal/qos"
	"tilemark/internal/record"
	"tilemark/internal/result"
)

// step runs one step and adds it to the summary. A step in which a node was
// lost is kept as well, and then ends the run with an error.
func (r *repeat) step(ctx context.Context, purpose record.Purpose, s stage) error {
	r.settle(ctx)
	began := time.Now()
	plan, err := r.deploy(ctx, purpose, s)
	if err != nil {
		return err
	}
	if why := r.deployment.planInfra(ctx, &plan, len(r.summary.Setup.Hosts)); why != "" {
		r.note(why)
	}
	if err := r.deployment.prepare(ctx, r.deployment.servers, plan); err != nil {
		return err
	}
	r.show(progress.Status{Phase: progress.Arriving, Step: &plan})
	if err := r.deployment.arrive(ctx, plan); err != nil {
		return err
	}
	startUp, err := r.deployment.startUp(ctx, plan)
	if err != nil {
		return err
	}
	m, err := r.measure(ctx, plan)
	if err != nil {
		return err
	}
	m.evidence.StartUp, m.evidence.Unsettled = startUp, r.unsettled

	r.show(progress.Status{Phase: progress.Auditing, Step: &plan})
	fatal := r.audit(ctx, &m.evidence)
	if m.unchanged != nil {
		m.evidence.Doubts, fatal = append(m.evidence.Doubts, r.sentence(m.unchanged.Error())), errors.Join(fatal, m.unchanged)
	}
	r.noteJoined(m.joined)
	if refusal := m.lanes.Refusal(); refusal != nil {
		m.evidence.Doubts, fatal = append(m.evidence.Doubts, r.sentence(refusal.Error())), errors.Join(fatal, refusal)
		r.deployment.heldAtLimit = len(r.deployment.nodes)
	}
	m.evidence.Doubts = append(m.evidence.Doubts, m.lanes.Doubts()...)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	m.evidence.Started, m.evidence.Aborted = m.start.UTC(), fatal != nil
	r.overhead = min(time.Since(began)-plan.Timing.Lead()-m.evidence.Window, 2*usualOverhead)
	return errors.Join(fatal, r.finish(m.evidence))
}

// finish keeps a step's account, and adds its result to the summary.
func (r *repeat) finish(e qos.Evidence) error {
	step, err := conclude.Step(e, result.Run{Dir: r.Folder.Dir()}.Counters(e.Plan.Number), r.summary.Steps)
	if err != nil {
		return fmt.Errorf("reading back the counters: %v", err) //nolint:errorlint // it is no fault in the user's input
	}
	r.summary.Steps, r.last = append(r.summary.Steps, step), &e.Account
	r.Display.Finished(step)
	return errors.Join(r.Folder.WriteAccount(step.Number, e.Account), r.save())
}

// deploy plans the next step, and brings the nodes to what it needs.
func (r *repeat) deploy(ctx context.Context, purpose record.Purpose, s stage) (record.StepPlan, error) {
	plan := r.plan.step(r.Folder.NextStep(), purpose, s)
	if plan.Turn = r.turn; r.plan.hasNodes() && plan.Job == "" {
		r.show(progress.Status{Phase: progress.Preparing, Step: &plan})
	}
	if err := r.deployment.provision(ctx, plan); err != nil {
		return plan, err
	}
	return plan, r.noteNodes(ctx)
}

// sentence makes a reason of an error's text: capitalised, and free of secrets.
func (r *repeat) sentence(text string) string { return sentenceOf(r.plan.Redact(text)) }

func sentenceOf(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:]
}
