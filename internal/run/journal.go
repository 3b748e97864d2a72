package run

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"tilemark/internal/deploy"
	"tilemark/internal/judge/conclude"
	"tilemark/internal/judge/qos"
	"tilemark/internal/live/progress"
	"tilemark/internal/plan"
	"tilemark/internal/plan/schedule"
	"tilemark/internal/record"
	"tilemark/internal/runfolder"
	"tilemark/internal/testbed"
)

// repeatJournal keeps what one repeat has done, and draws its summary from that whenever it changes.
type repeatJournal struct {
	*sink
	bed  *testbed.Testbed
	turn plan.Repeat
	// keep stores the summary.
	keep func(record.Summary) error
	pace pace

	// ceiling and curve are what the schedule has been told, beside the steps.
	ceiling *record.Ceiling
	curve   *record.Curve
	// last is the account of the latest step that this execution made.
	last *record.Account
	// nodesBefore are those of the variant's earlier repeats.
	nodesBefore []record.Node
	// disclosed is what this execution has had described.
	disclosed disclosed

	// mu guards the rest against a step's goroutines.
	mu      sync.Mutex
	summary record.Summary
	// ends is when this repeat is expected to end. It is zero if that is not known.
	ends time.Time
}

// pace relates the time that a repeat has left to that of the run.
type pace struct {
	// factor is how many repeats share the time. later is how long those after them will take.
	factor int
	later  time.Duration
}

// begin starts the summary, from that of an earlier execution if that is not nil.
func (j *repeatJournal) begin(name, version string, earlier *record.Summary) {
	j.summary = record.Summary{
		Format: record.Format, Rules: record.CurrentRules, Name: j.redact(name),
		Started: time.Now().UTC(), Setup: j.bed.Setup,
	}
	j.summary.Setup.Version = version
	if earlier != nil {
		j.carryOver(*earlier)
	}
	j.label(j.bed.Labels...)
	for _, warning := range j.bed.Warnings {
		j.Note(warning.String())
		if warning.Label != "" {
			j.label(warning.Label)
		}
	}
	j.markUnfinished(&j.summary, nil)
}

func (j *repeatJournal) history() schedule.History {
	return schedule.History{
		Steps: j.summary.Steps, Ceiling: j.ceiling, Curve: j.curve,
		Hosts: j.summary.Setup.Hosts, Labels: j.summary.Labels,
		IdleDue: j.last != nil && j.last.Idle == nil,
	}
}

func (j *repeatJournal) number(plan *record.StepPlan) {
	plan.Number, plan.RepeatID = j.folder.NextStep(), j.turn.RepeatID
	if j.turn.Short != nil {
		j.folder.ReserveStep(plan.Number) // the others get their numbers before this one begins
	}
}

func (j *repeatJournal) setCeiling(ceiling record.Ceiling) {
	ceiling.Reason = j.sentence(ceiling.Reason)
	j.ceiling = &ceiling
	j.warn(ceiling.String())
}

func (j *repeatJournal) expect(rest time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.ends = time.Time{}
	if rest > 0 {
		j.ends = time.Now().Add(rest * time.Duration(j.pace.factor))
	}
}

// Show implements step.Output.
func (j *repeatJournal) Show(status progress.Status) {
	j.mu.Lock()
	if !j.ends.IsZero() {
		least := time.Second
		if status.Step != nil && status.Elapsed > 0 { // getting ready may have taken longer than was expected
			least = max(least, status.Step.Timing.Total()-status.Elapsed)
		}
		status.Left = max(least, time.Until(j.ends)) + j.pace.later
	}
	j.mu.Unlock()
	status.Turn = j.turn.Shown
	j.display.Update(status)
}

// Note implements step.Output.
func (j *repeatJournal) Note(sentence string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.clean(&sentence)
	if !slices.Contains(j.summary.Notes, sentence) {
		j.summary.Notes = append(j.summary.Notes, sentence)
	}
}

// NoteTools implements step.Output.
func (j *repeatJournal) NoteTools(versions, settings map[string]string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	setup := &j.summary.Setup
	setup.Tools = merged(setup.Tools, versions)
	setup.ToolSettings = merged(setup.ToolSettings, settings)
	for name, value := range settings {
		setup.ToolSettings[name] = j.redact(value)
	}
}

// NoteNode implements step.Output.
func (j *repeatJournal) NoteNode(n record.Node) {
	j.mu.Lock()
	defer j.mu.Unlock()
	setup := &j.summary.Setup
	if !slices.ContainsFunc(setup.Nodes, func(known record.Node) bool { return known.Name == n.Name }) {
		setup.Nodes = append(setup.Nodes, j.cleanNode(n))
	}
}

func (j *repeatJournal) label(labels ...record.Label) { conclude.Label(&j.summary, labels...) }

func (j *repeatJournal) endStep(e *qos.Evidence) error {
	begun, err := j.closeStep()
	if err != nil || !begun || e == nil {
		return err
	}
	j.cleanAccount(&e.Account)
	step, err := conclude.Step(*e, runfolder.Run{Dir: j.folder.Dir()}.Counters(e.Plan.Number), j.summary.Steps)
	if err != nil {
		return fmt.Errorf("reading back the counters: %v", err) //nolint:errorlint // it is no fault in the user's input
	}
	j.summary.Steps = append(j.summary.Steps, step)
	j.last = &e.Account
	j.display.Finished(step)
	return errors.Join(j.folder.WriteAccount(step.Number, e.Account), j.save())
}

// SetIdlePower implements step.Output.
func (j *repeatJournal) SetIdlePower(metering *record.Metering) error {
	j.cleanMetering(metering)
	step := &j.summary.Steps[len(j.summary.Steps)-1]
	j.last.Idle = metering
	step.Idle = conclude.Power(metering)
	return errors.Join(j.folder.WriteAccount(step.Number, *j.last), j.save())
}

// draw brings all that follows from the steps up to date.
func (j *repeatJournal) draw() {
	j.summary.Search, j.summary.Curve = j.bed.Schedule.State(j.history())
	conclude.Repeat(&j.summary)
}

func (j *repeatJournal) save() error {
	j.summary.Updated = time.Now().UTC()
	j.draw()
	return j.keep(j.summary)
}

// complete marks the summary complete, and adds the closing notes. The nodes are those of the last step.
func (j *repeatJournal) complete(nodes []*deploy.Member) {
	j.summary.Complete = true
	j.draw()
	end := plan.Ending{Resumed: j.last == nil}
	for _, m := range nodes {
		end.Nodes = append(end.Nodes, m.Spec)
	}
	for _, note := range j.bed.ClosingNotes(j.summary, end) {
		j.Note(note)
	}
}

// end saves the summary for the last time. The error is that which ended the repeat, if any did.
func (j *repeatJournal) end(err error) error {
	if !j.summary.Complete {
		j.markUnfinished(&j.summary, err)
	}
	return j.save()
}

func (j *repeatJournal) keepLeftovers(leftovers deploy.Leftovers) error {
	for name, log := range leftovers.Logs {
		if err := j.appendLog(string(name), j.turn.LogName, log); err != nil {
			return err
		}
	}
	for file, content := range leftovers.Files {
		if err := j.writeNodeFile(string(file.Server), path.Join(j.turn.FileFolder, file.Name), content); err != nil {
			return err
		}
	}
	return nil
}

// merged returns a new map with the entries of both, or nil if both are empty.
func merged(a, b map[string]string) map[string]string {
	if len(a)+len(b) == 0 {
		return nil
	}
	both := map[string]string{}
	maps.Copy(both, a)
	maps.Copy(both, b)
	return both
}
