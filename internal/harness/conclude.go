package harness

import (
	"cmp"
	"fmt"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

func (r *run) conclude(verdict record.Verdict, reasons ...string) {
	r.summary.Complete, r.summary.Verdict, r.summary.Reasons = true, verdict, reasons
	r.noteSmallNodes()
	r.noteCrowding()
}

// concludeLevels gives a run of fixed loads the verdict of its worst step.
func (r *run) concludeLevels() {
	verdict := record.Pass
	var reasons []string
	steps := standing(r.summary.Steps)
	for _, step := range steps {
		if step.Verdict != record.Pass && verdict != record.Invalid {
			verdict = step.Verdict
		}
		if len(steps) == 1 {
			reasons = step.Reasons
		} else if step.Verdict != record.Pass {
			reasons = append(reasons, fmt.Sprintf("At %v: %s", step.Load, step.Reasons[0]))
		}
	}
	r.conclude(verdict, reasons...)
}

// concludeSearch reports the confirmed load, and says whether a real failure lies above it.
func (r *run) concludeSearch(maximum float64) {
	above, bounded := r.summary.Step(r.summary.Search.AboveStep)
	if maximum == 0 {
		r.conclude(above.Verdict, append([]string{fmt.Sprintf("Even the lowest load, %v, did not pass.", above.Load)}, above.Reasons...)...)
		return
	}
	axis := r.plan.Search.Axis
	load := axis.At(maximum)
	step := medianConfirmation(standing(r.summary.Steps), load)
	r.label(step.Labels...)
	r.summary.Search.MaximumStep = step.Number
	metric := record.NewMetric(axis.MaximumName(), record.Subject{}, axis.Unit(), record.Higher, maximum)
	metric.Headline, metric.AtLeast = true, !bounded || above.Verdict != record.Fail
	r.summary.Metrics = append([]record.Metric{metric}, step.Metrics...)
	for i, m := range r.summary.Metrics {
		// Like the maximum, its scores are the run's own, and pair with those of a run that found another.
		if slices.Contains([]string{record.AppScore, record.InfraScore, record.Score}, m.Name) {
			r.summary.Metrics[i].Headline, r.summary.Metrics[i].Of = true, record.Subject{}
		}
	}

	doubt := fmt.Sprintf("Not conclusive: the platform may hold more than %v.", load)
	switch search := r.summary.Search; {
	case bounded && above.Verdict == record.Fail:
		search.Resolution = max(search.Resolution, above.Amount()/maximum-1)
		r.conclude(record.Pass)
	case bounded:
		r.conclude(record.Invalid, doubt, fmt.Sprintf("At %v: %s", above.Load, above.Reasons[0]))
	case maximum == r.plan.Search.Highest:
		r.conclude(record.Pass, fmt.Sprintf("The highest load that the study allows, %v, passed. Raise load.to to find the maximum.", load))
	case search.Ceiling == nil:
		r.conclude(record.Invalid, doubt)
	case search.Ceiling.Resource == string(platform.Descriptors):
		r.conclude(record.Invalid, doubt, search.Ceiling.String()) // our shortage, and not the platform's
	default:
		r.conclude(record.Pass, search.Ceiling.String())
	}
}

// medianConfirmation returns the middle one, by score or else by throughput, of the steps that confirmed a load.
func medianConfirmation(steps []record.Step, load record.Load) record.Step {
	steps = slices.DeleteFunc(steps, func(s record.Step) bool {
		return s.Load != load || s.Purpose != record.Confirm || s.Verdict != record.Pass
	})
	slices.SortStableFunc(steps, func(a, b record.Step) int { return cmp.Compare(merit(a), merit(b)) })
	return steps[(len(steps)-1)/2]
}

func merit(step record.Step) float64 {
	score, _ := step.Metric(record.AppScore)
	throughput, _ := step.Metric(record.Throughput)
	full, _ := step.Metric(record.Score)
	return cmp.Or(full.Value, score.Value, throughput.Value)
}

func lostData(step record.Step) bool {
	return step.Cause != nil && slices.Contains(step.Cause.Rules, record.AuditRule)
}

// concludeLoss ends a search at a failed audit. Stepping down would report a maximum for a platform that loses data.
func (r *run) concludeLoss(step record.Step) {
	r.summary.Search.AboveStep = step.Number
	r.conclude(record.Fail, fmt.Sprintf("Data was lost or corrupted at %v. No load excuses that, so there is no maximum.", step.Load), step.Reasons[0])
}

// noteSmallNodes says when a result is that of a part of the machine.
func (r *run) noteSmallNodes() {
	hosts := r.summary.Setup.Hosts
	if len(hosts) != 1 || len(r.deployment.nodes) != 1 || len(r.plan.Study.Scale.Sizes) > 0 || r.plan.batch() != nil || r.turn.Variant != "" {
		return
	}
	if spec := r.deployment.nodes[0].spec; spec.CPUs > 0 && spec.CPUs < node.CPUs(hosts[0].CPUs) {
		r.note(fmt.Sprintf("The application had %v of this machine's %d, so this is the result of %[1]v and not of the whole machine. "+
			"To give it more, add --set nodes.%[3]s.cpus=N, and leave a third of the CPUs for the driver.", spec.CPUs, hosts[0].CPUs, spec.Role))
	}
}

// noteCrowding says from which size the drivers took CPU time that the nodes were to have.
func (r *run) noteCrowding() {
	hosts := r.summary.Setup.Hosts
	if len(hosts) != 1 || !slices.Contains(r.summary.Labels, record.DriverSharedMachine) {
		return
	}
	for _, step := range r.summary.Steps {
		var wanted float64
		for _, u := range step.Usage {
			if u.Driver {
				wanted += u.CPUs
			} else {
				wanted += u.CPULimit
			}
		}
		if step.Scale.Size() > 0 && wanted > float64(hosts[0].CPUs) {
			r.note(fmt.Sprintf("From %v up, the nodes and the driver together wanted more than this machine's %v, "+
				"so the scaling efficiency there is that of the machine, and not of the workload alone.", step.Scale, node.CPUs(hosts[0].CPUs)))
			return
		}
	}
}
