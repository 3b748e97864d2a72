package harness

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/agent"
	"tilemark/internal/node"
	"tilemark/internal/qos"
	"tilemark/internal/workload"
)

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

// tickingOver is the activity of a node whose services wait.
func tickingOver() func() any { return working(5*time.Millisecond, 300) }

func TestAHangInLoadingDataNamesTheNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := fakeMember(t, "app-1", fakeAgent{"/activity": tickingOver()})
		d, began := fakeDeployment(t, m), time.Now()
		wantError(t, d.prepare(t.Context(), d.servers, fakeStep), "while loading data, node app-1 hung: for 2m0s")
		if took := time.Since(began); took != 135*time.Second {
			t.Errorf("it was given up after %v", took)
		}
	})
}

func TestAHangInAnAuditFailsTheStepAndEndsTheRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := fakeMember(t, "app-1", fakeAgent{"/activity": tickingOver()})
		d, e := fakeDeployment(t, m), qos.NewEvidence(fakeStep)
		r := &repeat{plan: d.plan, deployment: d}
		wantError(t, r.audit(t.Context(), &e), "while auditing, node app-1 hung")
		if len(e.Deaths) != 1 || len(e.Doubts) != 0 {
			t.Errorf("deaths %q, doubts %q", e.Deaths, e.Doubts)
		}
	})
}

func TestSlowWorkIsNoHang(t *testing.T) {
	type rates struct {
		cpu   time.Duration
		moved node.Bytes
	}
	for name, c := range map[string]struct {
		own, database rates
		data          node.Bytes
	}{
		"a starved CPU":           {own: rates{cpu: 30 * time.Millisecond}},
		"a slow disk":             {own: rates{moved: 16 * node.KiB}},
		"waiting for a database":  {database: rates{moved: 16 * node.KiB}},
		"flushing a big data set": {data: 8 * node.GiB},
	} {
		synctest.Test(t, func(t *testing.T) {
			slowly := func() any {
				time.Sleep(20 * time.Minute)
				return struct{}{}
			}
			app, _ := fakeMember(t, "app-1", fakeAgent{"/activity": working(c.own.cpu, c.own.moved), "/prepare": slowly})
			database, _ := fakeMember(t, "db-1", fakeAgent{"/activity": working(c.database.cpu, c.database.moved)})
			d := fakeDeployment(t, app, database)
			d.instances[0].nodes = []node.Demand{{Needs: node.Needs{Disk: c.data}}}
			if err := d.prepare(t.Context(), d.servers, fakeStep); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
}

func TestOtherCallsHaveLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := fakeMember(t, "worker-1", fakeAgent{})
		ctx, job := t.Context(), workload.Job{Deadline: 4 * time.Minute}
		_, err := m.agent.Disclose(ctx)
		wantError(t, m.explain(ctx, "asking", err), "node worker-1 hung: it gave no answer for 1m0s")
		_, err = m.agent.Ready(ctx, agent.Briefing{Order: workload.Order{Job: job}})
		wantError(t, err, "no answer for 5m0s")
		_, err = m.agent.Work(ctx, 1, 0, job.Deadline)
		wantError(t, err, "no answer for 5m0s")
		wantError(t, m.agent.Arrive(ctx, agent.Assignment{}, time.Minute), "no answer for 2m0s")
		_, err = m.agent.Audit(ctx, "app", 1, "app", []*agent.Client{m.agent})
		wantError(t, err, "worker-1 lost the list of writes that the audit needs: it hangs")
	})
}

func TestADriverWhoseUsersNeverStopEndsTheRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		driver, _ := fakeMember(t, "driver-1", fakeAgent{"/collect": func() any {
			time.Sleep(time.Second)
			return agent.Records{}
		}})
		inbox := make(chan news)
		go collect(t.Context(), driver, fakeStep, 1, inbox)
		last := <-inbox
		for last.err == nil {
			last = <-inbox
		}
		wantError(t, last.err, "driver-1 hung: its users have not stopped after 2m0s")

		d, e := fakeDeployment(t, driver), qos.NewEvidence(fakeStep)
		d.servers = nil
		d.retire(driver)
		wantError(t, (&repeat{plan: d.plan, deployment: d}).audit(t.Context(), &e), "driver-1 hung")
	})
}

func TestRemovingANodeFromAHungDiskIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, n := fakeMember(t, "app-1", fakeAgent{})
		n.remove = func() { <-t.Context().Done() }
		wantError(t, fakeDeployment(t, m).remove(t.Context(), []*member{m}), "removing node app-1: it did not finish")
	})
}

func TestTeardownOnAHungDiskIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := fakeMember(t, "app-1", fakeAgent{})
		d := fakeDeployment(t, m)
		d.plan.Platform = hungPlatform{run: d.id, until: t.Context().Done()}
		wantError(t, d.teardown(t.Context()), "did not finish in time")
	})
}
