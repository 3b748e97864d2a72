package run_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"tilemark/internal/platform/fake"
	"tilemark/internal/run"
	"tilemark/internal/runfolder"
)

func TestAnInterruptedCheckForRoomGivesTheSearchNoCeiling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, &fake.Platform{Capacity: 450}, "auction", "load={find: users, from: 100}", briefFind)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var begun atomic.Bool
		b.platform.Before = func(call string) error {
			if strings.HasPrefix(call, "lease") {
				begun.Store(true)
			} else if strings.HasPrefix(call, "check") && begun.Load() {
				cancel()
			}
			return nil
		}
		if _, err := b.run(ctx); !errors.Is(err, context.Canceled) {
			t.Fatalf("it ended with %v", err)
		}
		summary, err := b.resume(t.Context())
		must(t, err)
		if m := summary.Metrics[0]; m.Value < 400 || m.AtLeast {
			t.Errorf("the result is %+v: %q", m, summary.Reasons)
		}
	})
}

func TestAnInterruptBeforeTheFirstTurnRunsNoCommand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, &fake.Platform{}, "store", "load={users: 1}", "repeat=1", brief,
			"variants=[{name: a, before: ['true'], after: ['true']}, {name: b}]")
		folder, err := runfolder.Create(b.dir)
		must(t, err)
		defer folder.Close()
		ctx, cancel := context.WithCancel(t.Context())
		runner := b.runner(ctx)
		cancel()
		_, err = runner.Run(ctx, run.Options{Folder: folder, Display: b.display})
		if !errors.Is(err, context.Canceled) || strings.Contains(b.display.String(), "running") {
			t.Errorf("it ended with %v, after\n%s", err, b.display)
		}
	})
}
