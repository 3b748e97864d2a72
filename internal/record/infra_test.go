package record_test

import (
	"testing"
	"time"

	"tilemark/internal/record"
)

func TestALateOperationCanOnlyRaiseTheMean(t *testing.T) {
	for late, want := range map[float64]time.Duration{2: 10 * time.Second, 290: 150 * time.Second} {
		times := record.TimesOf(record.Clone, []record.InfraOperation{
			{Kind: record.Clone, Lane: 1, Seconds: 10}, {Kind: record.Clone, Lane: 2, Seconds: late, Late: true},
		})
		if times.Mean != want || times.Lanes != 1 {
			t.Errorf("with a late one of %v s: %+v", late, times)
		}
	}
}
