package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

// stepsSection is in the short form only if the run's result is one of its steps.
func stepsSection(in *input) section {
	s := in.summary
	if in.form == short && byMetrics(s) {
		return section{}
	}
	t := stepsTable(s, in.plans)
	if in.form == short && slices.ContainsFunc(s.Steps, tiled) {
		// To fit a terminal's width, drop the column that says the least: a sum over unlike workloads.
		t.drop(runRateUnit(s).unit())
	}
	return newSection("Steps", wide, t)
}

// stepsTable has a row for each step, finished or not, in the order in which they ran.
func stepsTable(s record.Summary, plans []record.StepPlan) table {
	p := runRateUnit(s)
	t := table{Columns: []column{
		numbers("step"), words("repeat"), words("job"), words("purpose"), numbers("size"), numbers("load"),
		numbers("window"), words("verdict"), numbers("app score"), numbers(p.unit()), numbers("failed"),
		words("nearest its limit"), numbers(pressureColumn),
	}}
	type row struct {
		number int
		cells  []cell
	}
	var rows []row
	for _, step := range s.Steps {
		rows = append(rows, row{step.Number, finishedRow(s, step, p)})
		if step.EndedEarly {
			t.Footnote = "* Ended early, once it was certain to fail."
		}
	}
	for _, plan := range plans {
		if _, finished := s.Step(plan.Number); !finished {
			rows = append(rows, row{plan.Number, unfinishedRow(s, plan)})
		}
	}
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(a.number, b.number) })
	for _, r := range rows {
		t.add(r.cells...)
	}
	t.dropEmpty("repeat", "job", "purpose", "size", "app score")
	if hasJobs(s) {
		t.dropEmpty("load", "failed", "nearest its limit", pressureColumn)
		t.drop(p.unit())
	}
	return t
}

func finishedRow(s record.Summary, step record.Step, p rateUnit) []cell {
	number := plain(strconv.Itoa(step.Number))
	if !hasJobs(s) { // Jobs have no details to link to.
		number.Link = stepID(step.Number)
	}
	window, throughput, failed, nearest, pressure := plain(""), plain(""), plain(""), plain(""), plain("")
	if step.Seconds > 0 {
		window = plain(phrase.Duration(windowOf(step)))
	}
	if step.EndedEarly {
		window.Text = "*" + window.Text
	}
	if perSecond, ok := phrase.StepThroughput(step); ok {
		throughput = plain(p.number(perSecond))
	}
	if len(step.Operations) > 0 {
		var n int64
		for _, op := range step.Operations {
			if op.Class != record.Group {
				n += op.Failed
			}
		}
		failed = count(n).alarm(n > 0)
	}
	if op, limit, ok := record.Nearest(judgedOperations(step)); ok {
		nearest = plain(fmt.Sprintf("%s %v", phrase.Names(step.Operations)(op.Instance, op.Name), limit.Percentile))
		pressure = pressureCell(limit)
	}
	return []cell{
		number, plain(turnOf(s, step)), plain(record.JobAt(step.Job, step.Point)),
		purposeCell(step.Purpose), sizeCell(step.Scale), loadCell(step.Load, step.Tenancy), window,
		verdictCell(step.Verdict), optional(scoreOf(step), phrase.Score), throughput, failed, nearest, pressure,
	}
}

func unfinishedRow(s record.Summary, plan record.StepPlan) []cell {
	none := plain("")
	turn := turnOf(s, record.Step{RepeatID: plan.RepeatID})
	return []cell{
		plain(strconv.Itoa(plan.Number)), plain(turn), plain(record.JobAt(plan.Job, plan.Point)),
		purposeCell(plan.Purpose), sizeCell(plan.Scale), loadCell(plan.Load, plan.Tenancy), none,
		verdictCell(unfinished), none, none, none, none, none,
	}
}

func purposeCell(purpose record.Purpose) cell {
	if purpose == record.Fixed {
		return plain("")
	}
	return plain(string(purpose))
}

func sizeCell(scale record.Scale) cell {
	if scale.Size() == 0 {
		return plain("")
	}
	return plain(scale.String())
}

func loadCell(load record.Load, tenancy string) cell {
	if load.Amount() == 0 || tenancy != "" {
		return plain(tenancy)
	}
	return plain(load.String())
}

// turnOf names a step's variant and repeat. It is empty in a study that runs once.
func turnOf(s record.Summary, step record.Step) string {
	if !repeated(s) {
		step.Repeat = 0
	}
	return phrase.Turn(step.RepeatID)
}

func levelOf(step record.Step) string {
	return phrase.Stage(step.Name(), step.Load, step.Scale)
}

func windowOf(step record.Step) time.Duration {
	return time.Duration(step.Seconds * float64(time.Second))
}

func stepID(number int) string { return fmt.Sprintf("step-%d", number) }

// stepTitle reads like "6,250 users (step 9)".
func stepTitle(step record.Step) string {
	return fmt.Sprintf("%s (step %d)", levelOf(step), step.Number)
}
