package testbed

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/plan/schedule"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// A run waits outagePatience for a platform that cannot say what room it has, and asks it after each outagePause.
const (
	outagePatience = time.Minute
	outagePause    = 5 * time.Second
)

// Ceiling returns where the schedule would run out of room, or nil if that is beyond so many times its first load.
// It is a forecast, so it is also nil if the platform cannot say.
func (t *Testbed) Ceiling(ctx context.Context, times float64) *record.Ceiling {
	farthest, open := t.Schedule.Reach(times)
	if !open {
		return nil
	}
	ceiling, _ := t.findCeiling(ctx, "", schedule.History{}, farthest)
	return ceiling
}

// CeilingBelow returns nil if there is room for a level, and otherwise the highest load that there is room for.
// A ceiling holds for the rest of a search, so a platform that stays out of order gives an error in place of one.
func (t *Testbed) CeilingBelow(
	ctx context.Context, run node.RunID, h schedule.History, wanted schedule.Level,
) (*record.Ceiling, error) {
	deadline := time.Now().Add(outagePatience)
	for {
		ceiling, err := t.findCeiling(ctx, run, h, wanted)
		if ctx.Err() != nil {
			return nil, ctx.Err() // an interrupted check fails, which says nothing of the room that there is
		}
		if err == nil || time.Now().After(deadline) {
			return ceiling, err
		}
		select {
		case <-time.After(outagePause):
		case <-ctx.Done():
		}
	}
}

// findCeiling gives up at the first check that the platform could not make.
func (t *Testbed) findCeiling(
	ctx context.Context, run node.RunID, h schedule.History, wanted schedule.Level,
) (*record.Ceiling, error) {
	var last platform.Finding
	var outage error
	fits := func(level schedule.Level) bool {
		if outage != nil {
			return false
		}
		var lacks []platform.Finding
		lacks, outage = t.shortages(ctx, run, level)
		if len(lacks) > 0 {
			last = lacks[0]
		}
		return outage == nil && len(lacks) == 0
	}
	if fits(wanted) {
		return nil, nil
	}
	highest, found := t.Schedule.Below(h, wanted.Load.Amount(), fits)
	if outage != nil || !found {
		return nil, outage
	}
	return &record.Ceiling{Load: highest, Resource: string(last.Topic), Reason: last.String()}, nil
}

// shortages returns the reasons why there is no room for a level, or an error if the platform could not say.
func (t *Testbed) shortages(ctx context.Context, run node.RunID, level schedule.Level) ([]platform.Finding, error) {
	found := blockers(t.checkLevel(ctx, run, level))
	if i := slices.IndexFunc(found, outOfOrder); i >= 0 {
		return nil, fmt.Errorf("the platform cannot say whether it has room for %v: %v", level, found[i])
	}
	return found, nil
}

// outOfOrder reports whether a blocker says that the platform cannot be reached or used at all.
func outOfOrder(blocker platform.Finding) bool { return blocker.Topic == platform.System }
