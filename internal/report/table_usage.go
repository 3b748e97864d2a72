package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

// usageSection covers the steps that the short form shows in detail.
func usageSection(in *input) section {
	s := in.summary
	if byMetrics(s) {
		return section{}
	}
	return newSection("CPU and memory", compact, usageTable(s, detailedSteps(s), in.form.limits().nodes))
}

// usageTable shows what nodes and drivers consumed in the steps.
func usageTable(s record.Summary, steps []record.Step, most int) (t table) {
	if slices.ContainsFunc(steps, grouped) {
		t = usageByRole(s, steps)
	} else {
		t = usageByNode(steps, most)
	}
	if len(steps) == 1 {
		t.drop("step")
		t.drop("load")
	}
	t.dropEmpty("lag p99")
	return t
}

// usageByNode has a row for each node and driver. If a step has more than most of them, it keeps the busiest.
func usageByNode(steps []record.Step, most int) table {
	t := table{Columns: []column{
		numbers("step"), numbers("load"), words("name"), words("kind"),
		numbers("CPUs busy"), numbers("of"), numbers("used"), numbers("memory"), numbers("peak"),
		numbers("to disk"), numbers("lag p99"),
	}}
	for _, step := range steps {
		usage := step.Usage
		if len(usage) > most {
			usage = slices.Clone(usage)
			slices.SortStableFunc(usage, func(a, b record.Usage) int { return cmp.Compare(busy(b), busy(a)) })
			usage = usage[:most]
			t.Footnote = fmt.Sprintf("These are the %d busiest; summary.json has them all.", most)
		}
		for _, u := range usage {
			kind, limit, used, lag := "node", plain(""), plain(""), plain("")
			if u.Driver {
				kind, lag = "driver", optional(step.DriverLagP99, record.Millis.String)
			}
			if u.CPULimit > 0 {
				limit, used = plain(phrase.Number(u.CPULimit)), plain(phrase.Percent(busy(u)))
			}
			counters, written := countersOf(step, u.Node), plain("")
			if bytes, counted := counters[record.DiskWriteBytes]; counted && !u.Driver {
				written = plain(phrase.Amount(bytes, record.BytesPerSecond))
			}
			peak := int64(counters[record.PeakMemory])
			if peak > 0 {
				// The memory in use is read between two samples of the peak, so it can be higher.
				peak = max(peak, u.Memory)
			}
			t.add(count(int64(step.Number)), plain(fmt.Sprint(step.Load)), plain(u.Node), plain(kind),
				plain(fmt.Sprintf("%.2f", u.CPUs)), limit, used, memory(u.Memory), memory(peak), written, lag)
		}
	}
	t.dropEmpty("peak", "to disk")
	return t
}

// busy returns the fraction of its CPUs that a node kept busy.
func busy(u record.Usage) float64 { return u.CPUs / cmp.Or(u.CPULimit, 1) }

// countersOf returns the counters of a node or a driver.
func countersOf(step record.Step, name string) map[record.Counter]float64 {
	for _, c := range step.Counters {
		if c.Name == name && (c.Kind == record.OfNode || c.Kind == record.OfDriver) {
			return c.Values
		}
	}
	return nil
}

func memory(bytes int64) cell {
	if bytes <= 0 {
		return plain("")
	}
	return plain(humanize.IBytes(uint64(bytes)))
}
