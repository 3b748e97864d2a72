package report

import (
	"cmp"
	"slices"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/runfolder"
)

// mostBins bounds a timeline's size, however long the run. It is about one for every two pixels.
const mostBins = 500

// mostRecords is about as many records as can be read in ten seconds.
// If a run of many instances has more, its timeline shows only some steps.
const mostRecords = 200_000

// timeline is a run's records, summed over bins of equal width.
type timeline struct {
	// width is the seconds in a bin. It doubles whenever there would be too many.
	width int
	spans []*span
	// abridged is true if only the steps that decided the run were read.
	abridged bool
	// problems are the reasons that some records are missing.
	problems []error
}

// span is one step's part of a timeline.
type span struct {
	plan record.StepPlan
	// seconds reaches to the end of the last record.
	seconds int
	bins    map[int]*bin
}

// bin is what all drivers saw finish in a few seconds.
type bin struct {
	// ok has an entry for each workload that has a record.
	ok     map[string]int64
	failed int64
	// latency counts samples by their bucket's top. Adding to a map costs far
	// less than a Histogram's Merge, which copies the whole bin each time.
	latency map[time.Duration]int64
}

// readTimeline reads the records of every step that has any.
func readTimeline(run runfolder.Run, plans []record.StepPlan) timeline {
	t := timeline{width: 1}
	plans, t.abridged = abridge(run.Summary, plans)
	earlier := 0 // seconds in the spans before this one
	for _, plan := range plans {
		s := &span{plan: plan, bins: map[int]*bin{}}
		t.spans = append(t.spans, s)
		sources := sourcesOf(plan)
		for second, err := range run.Seconds(plan.Number) {
			if err != nil {
				t.problems = append(t.problems, err)
				break
			}
			const longestStep = 1 << 28 // eight years
			if second.At < 0 || second.At > longestStep {
				continue
			}
			s.seconds = max(s.seconds, second.At+1)
			for earlier+s.seconds > mostBins*t.width {
				t.coarsen()
			}
			s.bin(second.At/t.width).add(second, sources[second.Instance])
		}
		earlier += s.seconds
	}
	t.spans = slices.DeleteFunc(t.spans, func(s *span) bool { return s.seconds == 0 })
	return t
}

// abridge keeps only the plans of the steps that decided a run, if its many instances left too many records.
func abridge(s record.Summary, plans []record.StepPlan) (kept []record.StepPlan, abridged bool) {
	records, key := 0.0, keySteps(s)
	for _, plan := range plans {
		records += float64(len(plan.Rules)) * plan.Timing.Total().Seconds()
		if slices.ContainsFunc(key, func(step record.Step) bool { return step.Number == plan.Number }) {
			kept = append(kept, plan)
		}
	}
	if records <= mostRecords || len(kept) == 0 || !slices.ContainsFunc(key, grouped) {
		return plans, false
	}
	return kept, len(kept) < len(plans)
}

// source is what a plan says of the instance behind a record.
type source struct {
	workload string
	classes  map[string]record.Class
}

func sourcesOf(plan record.StepPlan) map[string]source {
	sources := map[string]source{}
	for _, rules := range plan.Rules {
		from := source{rules.Workload, map[string]record.Class{}}
		for _, op := range rules.Operations {
			from.classes[op.Name] = op.Class
		}
		sources[rules.Instance] = from
	}
	return sources
}

// isResponseTime reports whether a class's latency is the time that a user waits for a reply.
func isResponseTime(class record.Class) bool {
	return class != record.Poll && class != record.Delivery && class != record.Group
}

func (t *timeline) coarsen() {
	t.width *= 2
	for _, s := range t.spans {
		fine := s.bins
		s.bins = map[int]*bin{}
		for i, from := range fine {
			to := s.bin(i / 2)
			to.failed += from.failed
			for workload, n := range from.ok {
				to.ok[workload] += n
			}
			for top, n := range from.latency {
				to.latency[top] += n
			}
		}
	}
}

func (s *span) bin(i int) *bin {
	if s.bins[i] == nil {
		s.bins[i] = &bin{ok: map[string]int64{}, latency: map[time.Duration]int64{}}
	}
	return s.bins[i]
}

// extent returns the middle and the length of a bin, in seconds. The last may be short.
func (s *span) extent(i, width int) (middle, seconds float64) {
	seconds = float64(min(width, s.seconds-i*width))
	return float64(i*width) + seconds/2, seconds
}

func (b *bin) add(second record.Second, from source) {
	var ok int64
	for _, tally := range slices.Concat(second.Measured, second.Unmeasured) {
		class := from.classes[tally.Operation]
		if class.InMix() {
			ok += tally.OK()
			b.failed += tally.Failed()
		}
		if isResponseTime(class) {
			for _, bucket := range tally.Distribution() {
				b.latency[bucket.Top] += bucket.Count
			}
		}
	}
	b.ok[from.workload] += ok
}

func (b *bin) histogram() record.Histogram {
	h := make(record.Histogram, 0, len(b.latency))
	for top, n := range b.latency {
		h = append(h, record.Bucket{Top: top, Count: n})
	}
	slices.SortFunc(h, func(a, b record.Bucket) int { return cmp.Compare(a.Top, b.Top) })
	return h
}
