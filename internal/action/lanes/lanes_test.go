package lanes_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/action/lanes"
	"tilemark/internal/record"
)

// guest takes a second for each move. A stuck one accepts them all, and stays where it is.
type guest struct {
	moves int
	stuck bool
}

func (g *guest) Move(context.Context, record.InfraKind) (*time.Duration, error) {
	if time.Sleep(time.Second); !g.stuck {
		g.moves++
	}
	return new(30 * time.Millisecond), nil
}

func (g *guest) Locate(context.Context) (record.Location, error) {
	return record.Location{Host: fmt.Sprint(g.moves % 2)}, nil
}

func runLane(t *testing.T, kind record.InfraKind, g *guest, window time.Duration) (once time.Duration, operations []record.InfraOperation) {
	synctest.Test(t, func(t *testing.T) {
		ramp, lane := time.Now(), lanes.Lane{Kind: kind, Number: 1, Do: lanes.Migration(g)}
		running := lanes.Start(t.Context(), record.InfraPlan{Pause: 5 * time.Second, Deadline: time.Minute}, []lanes.Lane{lane}, ramp, ramp.Add(3*time.Second))
		<-running.Once()
		once = time.Since(ramp)
		time.Sleep(window - once)
		running.Close()
		operations = running.Wait()
	})
	return once, operations
}

func TestALaneMovesPausesAndMovesAgain(t *testing.T) {
	once, ops := runLane(t, record.LiveMigration, &guest{}, 15500*time.Millisecond)
	if once != 4*time.Second || len(ops) != 3 {
		t.Fatalf("finished once after %v: %+v", once, ops)
	}
	for i, op := range ops {
		if op.At != float64(3+6*i) || op.Seconds != 1 || op.From == op.To || *op.Downtime != 30 || op.Failure != "" || op.Late != (i == 2) {
			t.Errorf("%+v", op)
		}
	}
	if times := record.TimesOf(record.LiveMigration, ops); times.Done != 2 || times.Mean != time.Second {
		t.Errorf("%+v", times)
	}
}

func TestAMigrationThatIsAcceptedButNeverHappensFailsAtItsDeadline(t *testing.T) {
	// The last two change their host, which is not what they were asked for.
	for kind, g := range map[record.InfraKind]*guest{record.LiveMigration: {stuck: true}, record.StorageMigration: {}, record.SharedNothingMigration: {}} {
		_, ops := runLane(t, kind, g, time.Hour)
		if len(ops) != 1 || ops[0].Seconds != 60 || !strings.Contains(ops[0].Failure, "deadline of 1m0s") {
			t.Errorf("%s: %+v", kind, ops)
		}
	}
}

// lostUntil is a platform that the controller could not reach until some moment.
type lostUntil time.Time

func (l lostUntil) LostSince(moment time.Time) bool { return moment.Before(time.Time(l)) }

func TestAnOperationDuringWhichThePlatformWasLostNeitherCountsNorFails(t *testing.T) {
	for name, c := range map[string]struct {
		guest              *guest
		lost               time.Duration
		operations, doubts int
	}{
		"it is done again":       {guest: &guest{}, lost: 3 * time.Second, operations: 2},
		"the loss never ends":    {guest: &guest{}, lost: time.Hour, doubts: 1},
		"it outlasts a deadline": {guest: &guest{stuck: true}, lost: time.Second, doubts: 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			ramp := time.Now()
			do := lanes.UnlessLost(lostUntil(ramp.Add(c.lost)), lanes.Migration(c.guest))
			plan := record.InfraPlan{Pause: 5 * time.Second, Deadline: time.Minute}
			running := lanes.Start(t.Context(), plan, []lanes.Lane{{Kind: record.LiveMigration, Node: "a", Do: do}}, ramp, ramp)
			time.Sleep(15 * time.Second)
			running.Close()
			ops := running.Wait()
			failed := slices.ContainsFunc(ops, func(op record.InfraOperation) bool { return op.Failure != "" })
			if len(ops) != c.operations || failed || len(running.InvalidReasons()) != c.doubts {
				t.Errorf("%s: %+v, with the doubts %q", name, ops, running.InvalidReasons())
			}
		})
	}
}
