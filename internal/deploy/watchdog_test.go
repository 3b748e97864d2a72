package deploy

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/agent"
	"tilemark/internal/judge/qos"
	"tilemark/internal/node"
	"tilemark/internal/topology"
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
		d, began := fakeDeployment(m), time.Now()
		wantError(t, d.LoadData(t.Context(), fakeStep), "while loading data, node app-1 hung: for 2m0s")
		if took := time.Since(began); took != 135*time.Second {
			t.Errorf("it was given up after %v", took)
		}
	})
}

func TestAHangInAnAuditFailsTheStepAndEndsTheRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := fakeMember(t, "app-1", fakeAgent{"/activity": tickingOver()})
		d, e := fakeDeployment(m), qos.NewEvidence(fakeStep)
		wantError(t, d.Audit(t.Context(), fakeStep, &e.Account), "while auditing, node app-1 hung")
		if len(e.NodeFailures) != 1 || len(e.InvalidReasons) != 0 {
			t.Errorf("deaths %q, doubts %q", e.NodeFailures, e.InvalidReasons)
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
			d := fakeDeployment(app, database)
			demands := []node.Demand{{Needs: node.Needs{Disk: c.data}}}
			d.setTopology(topology.Topology{Instances: []topology.Instance{{Nodes: demands}}})
			if err := d.LoadData(t.Context(), fakeStep); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
}

func TestOtherCallsHaveLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := fakeMember(t, "worker-1", fakeAgent{})
		ctx, job := t.Context(), workload.Job{Deadline: 4 * time.Minute}
		_, err := m.Agent.Disclose(ctx)
		wantError(t, m.Explain(ctx, "asking", err), "node worker-1 hung: it gave no answer for 1m0s")
		_, err = m.Agent.Ready(ctx, agent.JobRequest{Spec: workload.JobSpec{Job: job}})
		wantError(t, err, "no answer for 5m0s")
		_, err = m.Agent.Work(ctx, agent.JobStart{Step: 1}, job.Deadline)
		wantError(t, err, "no answer for 5m0s")
		wantError(t, m.Agent.Connect(ctx, agent.Assignment{}, time.Minute), "no answer for 2m0s")
		_, err = m.Agent.Audit(ctx, "app", 1, "app", []*agent.Client{m.Agent})
		wantError(t, err, "worker-1 lost the list of writes that the audit needs: it hangs")
	})
}

func TestRemovingANodeFromAHungDiskIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, n := fakeMember(t, "app-1", fakeAgent{})
		n.remove = func() { <-t.Context().Done() }
		wantError(t, fakeDeployment(m).Destroy(t.Context(), m), "removing node app-1: it did not finish")
	})
}

func TestTeardownOnAHungDiskIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := fakeMember(t, "app-1", fakeAgent{})
		d := fakeDeployment(m)
		d.platform = hungPlatform{run: d.ID, until: t.Context().Done()}
		wantError(t, d.destroyAll(t.Context()), "did not finish in time")
	})
}
