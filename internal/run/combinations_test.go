package run_test

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/fake"
	"tilemark/internal/record"
	"tilemark/internal/workload"
	"tilemark/internal/workload/auction"
	"tilemark/internal/workload/micro"
)

// passing runs a study that must pass, and leave nothing.
func (b *bench) passing() record.Summary {
	b.t.Helper()
	summary, err := b.run(b.t.Context())
	if err != nil || summary.Verdict != record.Pass {
		b.t.Fatalf("%s with the error %v: %q\n%s", summary.Verdict, err, summary.Reasons, b.display)
	}
	b.expectNothingLeft()
	b.expectToVerify()
	return summary
}

func (b *bench) expectCalls(wanted ...string) {
	b.t.Helper()
	for _, want := range wanted {
		if !slices.ContainsFunc(b.platform.Log(), func(c fake.Call) bool { return c.Text == want }) {
			b.t.Errorf("there was no call %q among\n%s", want, describeCalls(b.platform.Log()))
		}
	}
}

// metricOf finds a figure whatever it is of.
func metricOf(step record.Step, name string) (record.Metric, bool) {
	i := slices.IndexFunc(step.Metrics, func(m record.Metric) bool { return m.Name == name })
	if i < 0 {
		return record.Metric{}, false
	}
	return step.Metrics[i], true
}

const longEnough = "timing={ramp: 0s, warmup: 1s, measure: 20s, confirm: 24s}"

func TestAFailoverDuringASearchFindsTheMostLoadThatRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, &fake.Platform{Capacity: 450}, "failover", "load={find: users, from: 300}", longEnough, "failover={node: auction-app-1}")
		summary := b.passing()
		if m := summary.Metrics[0]; m.Name != "max_users" || m.Value < 420 || m.Value > 450 || m.AtLeast {
			t.Errorf("the result is %+v", m)
		}
		for _, step := range summary.Steps {
			_, recovered := metricOf(step, record.Recovery)
			if len(step.Events) != 1 || step.EndedEarly || recovered != (step.Verdict == record.Pass) {
				t.Errorf("step %d is %s, with the events %+v", step.Number, step.Verdict, step.Events)
			}
		}
	})
}

func TestAFailoverBesideTilesAndTheirLanes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, &fake.Platform{Virtual: true}, "tiles", "workload.stack=full", "load={tiles: 2}", "timing.measure=30s",
			"nodes.auction-app.count=2", "failover={node: auction-app-1}")
		step := b.passing().Steps[0]
		recovery, recovered := metricOf(step, record.Recovery)
		failed, _ := step.Metric(record.FailedOperations)
		if _, scored := step.Metric(record.Score); !scored || !recovered || recovery.Value == 0 || len(step.Intervals) != 3 || failed.Value == 0 {
			t.Errorf("the figures are %+v", step.Metrics)
		}
		b.expectCalls("remove auction-app-1", "live-migration of auction-app-1-2")
	})
}

func TestAFailoverExcusesNoOtherInstance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, &fake.Platform{}, "tiles", "workload.stack=full", "load={tiles: 1}", "timing.measure=30s",
			"nodes.auction-app.count=2", "failover={node: auction-app-1}")
		b.platform.Before = func(call string) error {
			if call == "remove auction-app-1" {
				b.platform.Stall("tile-1/mail")
			}
			return nil
		}
		summary, err := b.run(t.Context())
		must(t, err)
		if summary.Verdict != record.Fail || slices.ContainsFunc(summary.Reasons, func(r string) bool { return strings.Contains(r, "auction") }) {
			t.Errorf("%s: %q", summary.Verdict, summary.Reasons)
		}
	})
}

func TestElasticServersDuringASearch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, &fake.Platform{}, "elastic", "load={find: users, from: 90, to: 90}", longEnough, "elastic={schedule: [{at: 2s, count: 2}]}")
		for _, step := range b.passing().Steps {
			if len(step.Events) != 1 || step.Events[0].Kind != record.Joined {
				t.Errorf("step %d has the events %+v", step.Number, step.Events)
			}
		}
	})
}

func TestASearchThatRunsOutOfAddressesForItsNodesEndsWithAtLeast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, &fake.Platform{Addresses: 12}, "tiles", briefFind)
		var interrupted atomic.Bool
		b.platform.Before = func(call string) error {
			if strings.HasPrefix(call, "create") && interrupted.CompareAndSwap(false, true) {
				return platform.ErrInconclusive // such a node is made again
			}
			return nil
		}
		summary := b.passing()
		if m := summary.Metrics[0]; m.Value != 2 || !m.AtLeast || !strings.Contains(summary.Reasons[0], "no address left") {
			t.Errorf("the result is %+v: %q", m, summary.Reasons)
		}
	})
}

func TestAFixedLoadThatRunsOutOfAddressesIsAFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, &fake.Platform{Virtual: true, Addresses: 5}, "tiles", "load={tiles: 1}", brief)
		summary, err := b.run(t.Context())
		if platform.OnlyLimit(err) == nil || summary.Steps[0].Verdict != record.Invalid {
			t.Errorf("%v, with the steps %+v", err, summary.Steps)
		}
	})
}

func TestAFailoverIsStampedWhenTheNodeIsDestroyed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, &fake.Platform{}, "failover", "timing={ramp: 0s, warmup: 0s, measure: 30s}", "failover.at=5s")
		b.platform.Before = func(call string) error {
			if call == "inspect auction-app-1" {
				time.Sleep(4 * time.Second) // its log is slow to read
			}
			return nil
		}
		if events := b.passing().Steps[0].Events; events[0].At != 9 {
			t.Errorf("the events are %+v", events)
		}
	})
}

// cluster is the full auction, with three databases that know each other and the application.
type cluster struct{ workload.Workload }

func (c cluster) Describe() workload.Description {
	d := c.Workload.Describe()
	db := d.Tiers["auction-db"]
	db.Count, db.Most, db.Sees = 3, 3, []node.Role{"auction-db", "auction-app"}
	d.Tiers["auction-db"] = db
	return d
}

func TestPeersLearnEachOthersAddresses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, &fake.Platform{}, "auction-full", "load={users: 30}", brief, "nodes={}")
		b.kinds = []workload.Kind{{Name: "auction", New: func() workload.Definition { return cluster{auction.Kind().New().(workload.Workload)} }}}
		b.passing()
		b.expectCalls(
			"auction-db-1: serve auction-db-1 as number 0 with []",
			"auction-db-1: rewire auction-db-1 to [auction-db-2:7001 auction-db-3:7001 auction-app-1:7001]",
			"auction-db-3: rewire auction-db-3 to [auction-db-1:7001 auction-db-2:7001 auction-app-1:7001]",
		)
	})
}

// mesh is one job on three clients, which know each other, and two servers.
type mesh struct{ workload.Batch }

func (m mesh) Describe() workload.Description {
	d := m.Batch.Describe()
	d.Tiers = map[node.Role]workload.Tier{"client": {Count: 3}, "server": {Count: 2}}
	return d
}

func (mesh) Jobs(timing record.Timing, _ record.Profile) []workload.Job {
	return []workload.Job{{Name: "all", Worker: "client", Server: "server", Mesh: true, Timing: timing, Deadline: time.Minute}}
}

func TestAJobSpansAnyNumberOfNodes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, &fake.Platform{}, "micro", brief)
		b.kinds = []workload.Kind{fake.Workload(workload.Kind{Name: "micro", New: func() workload.Definition {
			return mesh{micro.Kind().New().(workload.Batch)}
		}})}
		b.passing()
		b.expectCalls(
			"client-2: get ready for all, round 0 server-2:7001", "client-3: get ready for all, round 0 server-1:7001",
			"client-2: work client-1:7001 client-2:7001 client-3:7001",
		)
	})
}

func TestNoSecretReachesTheFolderOrTheDisplay(t *testing.T) {
	const secret = "-hunter2-swordfish"
	for name, s := range scenarios() {
		if !slices.Contains([]string{"lanes", "jobs", "eviction", "idle-power", "dead-node", "commands"}, name) {
			continue
		}
		inSimulatedTime(t, name, func(t *testing.T) {
			if s.platform == nil {
				s.platform = &fake.Platform{}
			}
			s.platform.Secret, s.sets = secret, append(s.sets, "name=study${TOKEN}")
			s.env = map[string]string{"TOKEN": secret}
			_, b := s.play(t)
			shown := slices.DeleteFunc(b.display.lines, func(line string) bool { return strings.HasPrefix(line, "ended with") })
			written := map[string]string{"the display": fmt.Sprint(shown)}
			must(t, fs.WalkDir(os.DirFS(b.dir), ".", func(path string, entry fs.DirEntry, err error) error {
				if err == nil && !entry.IsDir() {
					content, _ := fs.ReadFile(os.DirFS(b.dir), path)
					written[path] = string(content)
				}
				return err
			}))
			for place, text := range written {
				if strings.Contains(text, secret) {
					t.Errorf("%s has the secret", place)
				}
			}
			if !strings.Contains(written["summary.json"], "host-a${TOKEN}") {
				t.Error("the secret never came to the sink")
			}
		})
	}
}

func TestAnElasticRuleWatchesMoreServersThanAreCalledAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, &fake.Platform{}, "elastic", "load={users: 90}", "timing={ramp: 0s, warmup: 0s, measure: 20s}",
			"nodes.auction-app.count=33", "elastic.cpu.max_count=34")
		if events := b.passing().Steps[0].Events; len(events) != 1 || events[0].Kind != record.Joined {
			t.Errorf("the events are %+v", events)
		}
	})
}
