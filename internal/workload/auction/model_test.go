package auction_test

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/workload/auction/app"
)

// published is each operation's share in per cent. It is written out here, so that the rules cannot drift with the model.
var published = map[string]float64{
	"HomePage": 2.35, "Login": 2.35, "GetUserProfile": 2.35, "GetActiveAuctions": 10.95, "JoinAuction": 4.69,
	"GetAuctionDetail": 3.90, "GetItemDetail": 3.91, "GetImageForItem": 3.91, "GetBidHistory": 2.35,
	"GetAttendanceHistory": 2.36, "GetPurchaseHistory": 2.35, "AddItem": 2.35, "PlaceBid": 2.20, "Logout": 2.35,
	"GetCurrentItem": 5.23, "GetNextBid": 46.43,
}

func TestTheModelMakesThePublishedMix(t *testing.T) {
	if testing.Short() {
		t.Skip("half an hour of simulated load takes long under the race detector")
	}
	synctest.Test(t, func(t *testing.T) {
		const users, window = 90, 30 * time.Minute
		r := newRig(t)
		step := r.step(users, window, nil)
		if step.Verdict != record.Pass {
			t.Fatalf("%s: %q", step.Verdict, step.Reasons)
		}
		expectPlannedGrowth(t, r, users, window)
		var due, polls, deliveries float64
		for _, op := range step.Operations {
			if op.Failed > 0 {
				t.Errorf("%s failed: %+v", op.Name, op.Failures)
			}
			want, inMix := published[op.Name]
			if !inMix {
				deliveries = float64(op.Due)
				continue
			}
			tolerance := 0.2
			if want > 5 {
				tolerance = 0.1
			}
			if got := 100 * *op.Share; math.Abs(got/want-1) > tolerance || math.Abs(100*op.IntendedShare-want) > 1e-9 {
				t.Errorf("%s has a share of %.2f%% and aims at %v; want %.2f%%", op.Name, got, op.IntendedShare, want)
			}
			if due += float64(op.Due); op.Class == record.Poll {
				polls = float64(op.Due)
			}
		}
		userSeconds := users * window.Seconds()
		operations, requests := due/userSeconds, float64(r.site.Requests.Load())/userSeconds
		t.Logf("a user makes %.3f operations and %.2f requests a second", operations, requests)
		if math.Abs(operations/0.435-1) > 0.05 || math.Abs(requests/0.8-1) > 0.1 {
			t.Errorf("a user makes %.3f operations and %.2f requests a second; want 0.435 and 0.8", operations, requests)
		}
		if deliveries < 0.95*polls || deliveries > polls {
			t.Errorf("%v deliveries were timed for %v polls, nearly all of which return a bid", deliveries, polls)
		}
	})
}

func expectPlannedGrowth(t *testing.T, r *rig, users int, window time.Duration) {
	t.Helper()
	fresh := newRig(t)
	if err := fresh.Server.Prepare(t.Context(), record.Load{Users: users}, 1); err != nil {
		t.Fatal(err)
	}
	grown := r.Stored("*.db") - fresh.Stored("*.db")
	planned := app.DiskNeeded(users, record.Quick, window) - app.DiskNeeded(users, record.Quick, 0)
	if planned < grown || planned > 2*grown {
		t.Errorf("the database grew by %d bytes, and %d were planned", grown, planned)
	}
}
