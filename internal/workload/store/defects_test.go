package store_test

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/store/app"
	"tilemark/internal/workload/store/wire"
	"tilemark/internal/workload/workloadtest"
)

func on(procedure wire.Procedure, d defect) defect {
	return func(ctx context.Context, call app.Call, reply []byte) ([]byte, error) {
		if call.Procedure != procedure {
			return reply, nil
		}
		return d(ctx, call, reply)
	}
}

func delay(by time.Duration) defect {
	return func(ctx context.Context, _ app.Call, reply []byte) ([]byte, error) {
		select {
		case <-time.After(by):
		case <-ctx.Done():
		}
		return reply, nil
	}
}

func replace(pattern, with string) defect {
	compiled := regexp.MustCompile(pattern)
	return func(_ context.Context, _ app.Call, reply []byte) ([]byte, error) {
		return compiled.ReplaceAll(reply, []byte(with)), nil
	}
}

func refuse(context.Context, app.Call, []byte) ([]byte, error) { return nil, serve.ErrUnavailable }

func once(d defect) defect {
	var done atomic.Bool
	return func(ctx context.Context, call app.Call, reply []byte) ([]byte, error) {
		if done.Swap(true) {
			return reply, nil
		}
		return d(ctx, call, reply)
	}
}

// planting changes the database once the first purchase is stored.
func planting(t *testing.T, r *rig, statement string) defect {
	return on(wire.Purchase, once(func(_ context.Context, _ app.Call, reply []byte) ([]byte, error) {
		workloadtest.Plant(t, r.file(), statement)
		return reply, nil
	}))
}

func TestABrokenApplicationFailsItsStep(t *testing.T) {
	overBothTransports(t, func(t *testing.T, direct bool) {
		r := newRig(t, direct, 2*time.Second)
		for _, c := range []struct {
			name   string
			defect defect
			rule   record.Rule
			reason string
		}{
			{"nothing wrong", nil, "", ""},
			{"just within the limit", on(wire.Purchase, delay(480*time.Millisecond)), "", ""},
			{"slow", on(wire.Purchase, delay(600*time.Millisecond)), record.LimitRule, "Order took 6"},
			{"no replies", on(wire.SearchProducts, delay(time.Hour)), record.ErrorsRule, "by timeout"},
			{"refusals", on(wire.ReadReviews, refuse), record.ErrorsRule, "gave status 503"},
			{"wrong totals", on(wire.Purchase, replace(`"total":`, `"total":1`)), record.ErrorsRule, "got the receipt"},
			{"empty shelves", planting(t, r, `UPDATE stock SET on_hand = 0, received = received - on_hand`), record.MixRule, "RolledBack was"},
			{"a lost order", planting(t, r, `DELETE FROM orders WHERE id = (SELECT max(id) FROM orders)`), record.AuditRule, "Acknowledged orders that are not stored: 1"},
			{"nothing wrong again", nil, "", ""},
		} {
			step := r.step(3, 15*time.Second, c.defect)
			if c.rule == "" {
				expectFlawless(t, step)
			} else if step.Verdict != record.Fail || step.Cause.Rules[0] != c.rule || !strings.Contains(step.Reasons[0], c.reason) {
				t.Errorf("%s: %s by %+v: %q; want %v and %q", c.name, step.Verdict, step.Cause, step.Reasons, c.rule, c.reason)
			}
		}
	})
}

func TestUsersCheckEveryReply(t *testing.T) {
	skipIfShort(t)
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, true, time.Second)
		for _, c := range []struct {
			procedure              wire.Procedure
			pattern, with, example string
		}{
			{wire.LogIn, `"login":"`, `"login":"x`, "got the session of"},
			{wire.LogIn, `"token":"[^"]*"`, `"token":""`, "no token"},
			{wire.LogIn, `,\{[^{]*\}\]\}$`, `]}`, "different offers"},
			{wire.LogIn, `"title":"[^"]*",`, ``, "an incomplete product"},
			{wire.LogIn, `"price":`, `"price":1`, "got the receipt"},
			{wire.SearchProducts, `\]$`, ``, "not JSON"},
			{wire.SearchProducts, `\]$`, `,[]]`, "answers for"},
			{wire.SearchProducts, `,\{[^{]*\}\]`, `]`, "in order that were asked for"},
			{wire.SearchProducts, `"id":\d+`, `"id":999`, "in order that were asked for"},
			{wire.SearchProducts, `"title":"[^"]*"`, `"title":"Other"`, "a search by title"},
			{wire.SearchProducts, `"actor":"`, `"actor":"x`, "a search by actor"},
			{wire.SearchProducts, `"category":"`, `"category":"x`, "a search by category"},
			{wire.ReadReviews, `\[\{[^\]]*\]`, `[]`, "a page of 0 reviews"},
			{wire.ReadReviews, `"product":`, `"product":9`, "the reviews of product"},
			{wire.Purchase, `"tax":`, `"tax":1`, "got the receipt"},
			{wire.Purchase, `.+`, `{"short":123456}`, "got the receipt"},
		} {
			failures := r.step(1, 10*time.Second, on(c.procedure, replace(c.pattern, c.with))).Operations[0].Failures
			if len(failures) != 1 || failures[0].Class != record.BadContent || !strings.Contains(failures[0].Example, c.example) {
				t.Errorf("%v with %s for %s: %+v; want %q", c.procedure, c.with, c.pattern, failures, c.example)
			}
		}
	})
}

func TestALateReplyIsNotTakenForALaterCalls(t *testing.T) {
	overBothTransports(t, func(t *testing.T, direct bool) {
		late := once(func(_ context.Context, _ app.Call, reply []byte) ([]byte, error) {
			time.Sleep(wire.Timeout + time.Second)
			return reply, nil
		})
		var all record.Tallies
		for _, second := range newRig(t, direct, time.Second).drive(1, 20*time.Second, on(wire.Purchase, late)).Seconds {
			all.Add(slices.Concat(second.Unmeasured, second.Measured)...)
		}
		if orders := all.Of("Order"); orders.Failed() != 1 || orders.Failures[0].Class != record.TimedOut || orders.OK() < 5 {
			t.Errorf("%d orders, with the failures %+v; want one timeout, and the rest sound", orders.OK(), orders.Failures)
		}
	})
}
