package report

import (
	"cmp"
	"slices"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/result"
)

// mostBins bounds a timeline's size, however long the run. It is about one for every two pixels.
const mostBins = 500

// timeline is a run's records, summed over bins of equal width.
type timeline struct {
	// width is the seconds in a bin. It doubles whenever there would be too many.
	width int
	spans []*span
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
	ok, failed int64
	// latency counts samples by their bucket's top. Adding to a map costs far
	// less than a Histogram's Merge, which copies the whole bin each time.
	latency map[time.Duration]int64
}

// readTimeline reads the records of every step that has any.
func readTimeline(run result.Run, plans []record.StepPlan) timeline {
	t := timeline{width: 1}
	earlier := 0 // seconds in the spans before this one
	for _, plan := range plans {
		s := &span{plan: plan, bins: map[int]*bin{}}
		t.spans = append(t.spans, s)
		classes := classesOf(plan)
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
			s.bin(second.At/t.width).add(second, classes[second.Instance])
		}
		earlier += s.seconds
	}
	t.spans = slices.DeleteFunc(t.spans, func(s *span) bool { return s.seconds == 0 })
	return t
}

// classesOf gives the class of each operation of each instance.
func classesOf(plan record.StepPlan) map[string]map[string]record.Class {
	classes := map[string]map[string]record.Class{}
	for _, rules := range plan.Rules {
		classes[rules.Instance] = map[string]record.Class{}
		for _, op := range rules.Operations {
			classes[rules.Instance][op.Name] = op.Class
		}
	}
	return classes
}

// answersPromptly reports whether a class's latency is the time that a user waits for a reply.
func answersPromptly(class record.Class) bool {
	return class != record.Poll && class != record.Delivery
}

func (t *timeline) coarsen() {
	t.width *= 2
	for _, s := range t.spans {
		fine := s.bins
		s.bins = map[int]*bin{}
		for i, from := range fine {
			to := s.bin(i / 2)
			to.ok, to.failed = to.ok+from.ok, to.failed+from.failed
			for top, n := range from.latency {
				to.latency[top] += n
			}
		}
	}
}

func (s *span) bin(i int) *bin {
	if s.bins[i] == nil {
		s.bins[i] = &bin{latency: map[time.Duration]int64{}}
	}
	return s.bins[i]
}

func (b *bin) add(second record.Second, classes map[string]record.Class) {
	for _, tally := range slices.Concat(second.Measured, second.Unmeasured) {
		class := classes[tally.Operation]
		if class.InMix() {
			b.ok, b.failed = b.ok+tally.OK(), b.failed+tally.Failed()
		}
		if answersPromptly(class) {
			for _, bucket := range tally.Distribution() {
				b.latency[bucket.Top] += bucket.Count
			}
		}
	}
}

func (b *bin) histogram() record.Histogram {
	h := make(record.Histogram, 0, len(b.latency))
	for top, n := range b.latency {
		h = append(h, record.Bucket{Top: top, Count: n})
	}
	slices.SortFunc(h, func(a, b record.Bucket) int { return cmp.Compare(a.Top, b.Top) })
	return h
}
