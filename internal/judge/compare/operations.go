package compare

import (
	"fmt"
	"slices"

	"tilemark/internal/record"
)

const (
	// An operation is rare if a repeat has fewer than rareBelow of it, and also under rareShare of the
	// commonest one of its instance. The median of so few samples cannot rule out a small loss.
	rareBelow = 100
	rareShare = 0.1
	// sparseBelow is the number of samples below which p90 and p99 are only the slowest one again.
	sparseBelow = 10
)

// operationComparer adds the rows of two sides' operations to the evidence.
type operationComparer struct {
	*evidence
	base, candidate string
	by              func(record.Subject) standard
	// variants is true if the sides are those of one run, and so have their rounds in common.
	variants bool
	// known holds the figures that have a row already, and overloaded the tenants whose service counts for nothing.
	known      map[record.Key]bool
	overloaded map[string]bool
}

// addService compares each operation's latency and throughput at one level. With strict, medians are headlines.
func (c operationComparer) addService(level record.Subject, base, candidate []record.Step, strict bool) {
	before, after := historiesOf(base, c.overloaded), historiesOf(candidate, c.overloaded)
	commonest := map[string]float64{}
	for id, h := range before.of {
		commonest[id.instance] = max(commonest[id.instance], h.meanDue())
	}
	var vanished []string
	for _, id := range before.ids {
		was, of := before.of[id], id.at(level)
		is, listed := after.of[id]
		rare := was.meanDue() < min(rareBelow, rareShare*commonest[id.instance])
		// Outcomes of the class Apart are not service: the fewer of them, the better.
		counted := was.class != record.Apart
		if counted && is.total().ok == 0 && (alwaysSucceeded(was) || !listed && was.total().ok > 0) {
			vanished = append(vanished, id.name)
		}
		// A poll lasts until there is news, so neither its latency nor its rate is a measure of service.
		if was.class == record.Poll {
			continue
		}
		c.addLatencies(of, was, is, strict && counted && !rare)
		if counted && len(before.ids) > 1 {
			c.addThroughput(of, was, is)
		}
	}
	if len(vanished) > 0 {
		c.gaps = append(c.gaps, fmt.Sprintf("%s never completed these operations%s, and %s did: %s.",
			c.candidate, placeOf(level), c.base, listOf(vanished)))
	}
}

func alwaysSucceeded(h history) bool {
	return !slices.ContainsFunc(h.repeats, func(t tally) bool { return t.ok == 0 })
}

func (c operationComparer) addLatencies(of record.Subject, was, is history, strict bool) {
	sparse := was.meanDue() < sparseBelow
	for _, latency := range latencies {
		name := latency.name
		if sparse && record.IsPercentile(name) && name != median {
			continue
		}
		kind := record.Metric{Name: name, Of: of, Unit: record.Milliseconds, Better: record.Lower}
		kind.Headline = strict && name == median
		noise := noisiness{coarse: name == record.MaxLatency, sparse: sparse}
		c.addRow(kind, was.latency(name), is.latency(name), noise)
	}
}

// addThroughput notices an operation that dwindles while the others make up the total.
func (c operationComparer) addThroughput(of record.Subject, was, is history) {
	kind := record.Metric{Name: record.Throughput, Of: of, Unit: record.OpsPerSecond, Better: record.Higher}
	c.addRow(kind, was.throughput(), is.throughput(), noisiness{coarse: true})
}

// addRow compares two sides' samples of a kind of figure, unless one has none.
func (c operationComparer) addRow(kind record.Metric, base, candidate series, n noisiness) {
	if len(base.samples) == 0 || len(candidate.samples) == 0 || c.known[kind.Key()] {
		return
	}
	r := compareFigures(c.figureOf(kind, base), c.figureOf(kind, candidate), c.by(kind.Of))
	r.Watched = !r.Headline
	r.noisiness = n
	c.rows = append(c.rows, r)
}

func (c operationComparer) figureOf(kind record.Metric, s series) figure {
	kind.Samples = s.samples
	if !c.variants {
		return figure{Metric: kind}
	}
	return figure{kind, s.repeats}
}

// addFailures compares the failures of each operation that had any, and of all together. The
// whole shows failures that are spread thinly, and those of an operation that the baseline lacks.
func (c operationComparer) addFailures(level record.Subject, base, candidate []record.Step) {
	before, after := historiesOf(base, c.overloaded), historiesOf(candidate, c.overloaded)
	alone := len(before.ids) == 1 && slices.Equal(before.ids, after.ids)
	if !alone {
		c.addFailureRate(level, before.whole, after.whole)
	}
	for _, id := range before.ids {
		was, is := before.of[id], after.of[id]
		if alone || was.total().failed+is.total().failed > 0 {
			c.addFailureRate(id.at(level), was, is)
		}
	}
}

func (c operationComparer) addFailureRate(of record.Subject, was, is history) {
	kind := record.Metric{Name: record.FailureRate, Of: of, Unit: record.Ratio, Better: record.Lower}
	by := c.by(of)
	base, candidate, paired := inPairs(c.figureOf(kind, was.failureRate()), c.figureOf(kind, is.failureRate()))
	if len(base.Samples) == 0 || len(candidate.Samples) == 0 {
		return
	}
	by.paired = paired
	r := newRow(base.Metric, candidate.Metric)
	// The floor is one failure in a repeat of the side that has fewer operations.
	r.compareWithZeros(base.Samples, candidate.Samples, 1/max(1, min(was.meanDue(), is.meanDue())), by)
	r.withdrawIfSpoilt(by)
	r.Watched = true
	if r.Reason == "" {
		before, after := was.total(), is.total()
		r.Reason = fmt.Sprintf("%d of %d failed, against %d of %d in the baseline.",
			after.failed, after.due, before.failed, before.due)
	}
	c.rows = append(c.rows, r)
}
