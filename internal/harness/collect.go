package harness

import (
	"context"
	"fmt"
	"time"

	"tilemark/internal/agent"
	"tilemark/internal/record"
)

// news is what a driver has sent, or the error with which it was lost.
type news struct {
	driver  *member
	records agent.Records
	err     error
}

// agree chooses a moment a little ahead, and returns it as each member's uptime too, whatever their own clocks say.
func agree(ctx context.Context, members []*member) (start time.Time, uptimes []time.Duration, err error) {
	epochs := make([]time.Time, len(members))
	asked := time.Now()
	err = each(ctx, members, "reading its clock", func(ctx context.Context, i int, m *member) (err error) {
		epochs[i], err = m.agent.Epoch(ctx)
		return err
	})
	// Telling them all takes less than asking them did.
	start = time.Now().Add(time.Since(asked) + 100*time.Millisecond)
	for _, epoch := range epochs {
		uptimes = append(uptimes, start.Sub(epoch))
	}
	return start, uptimes, err
}

// startTogether has all drivers begin at one moment.
func startTogether(ctx context.Context, drivers []*member, step int) (time.Time, error) {
	start, uptimes, err := agree(ctx, drivers)
	if err != nil {
		return start, err
	}
	return start, each(ctx, drivers, "starting the load", func(ctx context.Context, i int, m *member) error {
		return m.agent.Start(ctx, step, uptimes[i])
	})
}

// collect passes on a driver's records, up to the last or to an error. Among many drivers, each is asked less often.
func collect(ctx context.Context, driver *member, step record.StepPlan, drivers int, inbox chan<- news) {
	began, longest := time.Now(), longestLoad(step)
	pause := min(time.Duration(drivers-1)*25*time.Millisecond, 3*time.Second)
	for have := 0; ; {
		records, err := driver.agent.Collect(ctx, step.Number, have)
		if err == nil && !records.Done && time.Since(began) > longest {
			err = &agent.HangError{Evidence: fmt.Sprintf("its users have not stopped after %v; check its disk", longest)}
		}
		select {
		case inbox <- news{driver, records, driver.explain(ctx, "making load", err)}:
		case <-ctx.Done():
			return
		}
		if have += len(records.Seconds); err != nil || records.Done {
			return
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// watch has the window ended, and migrations given up, if a node is lost. The audit then says how.
func watch(ctx context.Context, n *member, alarms chan<- struct{}, giveUp context.CancelCauseFunc) {
	if n.agent.Vigil(ctx) && !n.dismissed.Load() {
		n.silent.Store(true)
		raise(alarms)
		giveUp(fmt.Errorf("it was given up when %v stopped answering", n))
	}
}

func raise(alarms chan<- struct{}) {
	select {
	case alarms <- struct{}{}:
	default: // one is enough
	}
}
