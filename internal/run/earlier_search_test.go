package run_test

import (
	"testing"

	"tilemark/internal/judge/verify"
	"tilemark/internal/platform/fake"
	"tilemark/internal/record"
	"tilemark/internal/runfolder"
)

func TestVerifyChecksARangeAndAsksNoneOfAnEarlierVersion(t *testing.T) {
	inSimulatedTime(t, "search", func(t *testing.T) {
		b := newBench(t, &fake.Platform{Capacity: 1500}, "auction", briefFind)
		must(t, b.runOnly(t.Context()))
		disagreements := func(edit func(*record.Summary)) []string {
			stored, err := runfolder.Read(b.dir)
			must(t, err)
			edit(&stored.Summary)
			return verify.Run(stored).Disagreements
		}
		unedited := len(disagreements(func(*record.Summary) {}))
		if got := disagreements(func(s *record.Summary) { *s.Metrics[0].Low++ }); len(got) != unedited+1 {
			t.Errorf("an edited range gives %q", got)
		}
		got := disagreements(func(s *record.Summary) {
			s.Metrics[0].Range, s.Search.Plan.Confidence = record.Range{}, 0
			s.Search.Variation, s.Search.Readings = nil, 0
			for i := range s.Steps {
				s.Steps[i].KeptUp, s.Steps[i].KeptUpError = nil, nil
			}
		})
		if len(got) != unedited {
			t.Errorf("a summary without the newer fields gives %q", got)
		}
	})
}
