//go:build accept

package accept

import (
	"math"
	"testing"

	"tilemark/internal/record"
	"tilemark/internal/runfolder"
)

// expectShare holds an operation to its tolerance literally, with no allowance for chance.
func expectShare(t *testing.T, op record.Operation) {
	t.Helper()
	tolerance := 0.2
	if op.IntendedShare > 0.05 {
		tolerance = 0.1
	}
	off := *op.Share/op.IntendedShare - 1
	if t.Logf("RESULT %-20s %5.2f%% (%+.1f%%)", op.Name, 100**op.Share, 100*off); math.Abs(off) > tolerance {
		t.Errorf("%s is off", op.Name)
	}
}

// minute returns an instance's tallies in the first step's minute that starts at a second.
func minute(t *testing.T, r runfolder.Run, instance string, from int) (tallies record.Tallies) {
	for second, err := range r.Seconds(1) {
		if err != nil {
			t.Fatal(err)
		}
		if second.Instance == instance && second.At >= from && second.At < from+60 {
			tallies.Add(second.Measured...)
		}
	}
	return tallies
}
