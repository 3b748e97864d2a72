package search_test

import (
	"math"
	"math/rand/v2"
	"time"

	"tilemark/internal/judge/conclude"
	"tilemark/internal/judge/qos"
	"tilemark/internal/record"
)

// server is a simulated application that serves operations in their order. The real rules judge its steps.
type server struct {
	name string
	axis record.Axis
	// A search begins at start. The size is about the load that the server carries, and differs from run to run.
	start, size float64
	// pace is the operations a second for each unit of its size.
	pace float64
	// think is its users' pause after a reply, or nil if they keep their pace.
	think *time.Duration
	// service is an operation's time on an idle server, and limit what is allowed at p99.
	service, limit time.Duration
	// idle and full are the shares of the CPUs in use without load and at the highest throughput.
	// Without counters both are zero.
	idle, full float64
	// batching makes an operation cheaper under load: the CPU time grows with the power 1 - batching of the throughput.
	batching float64
	// elsewhere is true if it is not the CPU that runs out, and whose speed moves.
	elsewhere bool
	// cliff is the share of its size beyond which every reply is late, with no warning, or zero.
	cliff float64
	// pause is how long it stops every six seconds at its highest throughput, to collect garbage.
	pause time.Duration
	// loading is how long the quick profile's data takes for a load of its size.
	loading time.Duration
}

const (
	tick = 200 * time.Millisecond
	ms   = time.Millisecond
)

var (
	auction = server{
		name: "auction", axis: record.Users, start: 1000, size: 7000, pace: 0.435, service: ms, limit: 2000 * ms,
		idle: 0.02, full: 0.97, batching: 0.12, pause: 200 * ms, loading: 7 * time.Second,
	}
	servers = []server{
		auction,
		{
			name: "idle cost", axis: record.Users, start: 400, size: 2500, pace: 0.5, service: ms, limit: 1000 * ms,
			idle: 0.25, full: 1, loading: 3 * time.Second,
		},
		{
			name: "batching", axis: record.Users, start: 1000, size: 9000, pace: 0.2, service: ms, limit: 2000 * ms,
			idle: 0.02, full: 1, batching: 0.4, loading: 3 * time.Second,
		},
		{
			name: "early knee", axis: record.Users, start: 400, size: 3000, pace: 0.5, service: 12 * ms, limit: 250 * ms,
			idle: 0.02, full: 1, loading: 3 * time.Second,
		},
		{
			name: "disk", axis: record.Users, start: 1000, size: 5000, pace: 0.2, service: 5 * ms, limit: 2000 * ms,
			idle: 0.02, full: 0.4, elsewhere: true, loading: 3 * time.Second,
		},
		{
			name: "cliff", axis: record.Users, start: 1000, size: 9000, pace: 0.2, service: ms, limit: 2000 * ms,
			idle: 0.02, full: 1, cliff: 0.4, loading: 3 * time.Second,
		},
		{name: "own rate", axis: record.Rate, start: 100, size: 2500, pace: 1, service: ms, limit: 500 * ms},
		{
			name: "own users", axis: record.Users, start: 100, size: 600, pace: 10, think: new(0 * ms),
			service: 2 * ms, limit: 500 * ms,
		},
		{
			name: "thinkers", axis: record.Users, start: 30, size: 400, pace: 1, think: new(1000 * ms),
			service: 2 * ms, limit: 1000 * ms, idle: 0.02, full: 1, loading: 3 * time.Second,
		},
		{
			name: "tiles", axis: record.Tiles, start: 1, size: 8, pace: 600, service: 4 * ms, limit: 250 * ms,
			idle: 0.03, full: 0.95, batching: 0.1, loading: 20 * time.Second,
		},
	}
)

// spread gives the shares of a tick's operations, and the multiple of the mean service time that each share takes.
var spread = [...]struct{ share, times float64 }{{0.55, 0.5}, {0.35, 1.4}, {0.07, 3}, {0.025, 4.6}, {0.005, 6}}

// serving is a server in the course of one step.
type serving struct {
	server
	random *rand.Rand
	// waiting counts the operations that are due and unfinished, and sincePause reaches 1 when it is time for a pause.
	waiting, sincePause float64
	// working is the share of the current second that it worked, and done the same at its mean speed.
	working, done float64
}

// serve plays one tick. It returns the operations that came due, and their wait in the queue and mean service time.
func (s *serving) serve(load, ramp, speed float64) (arrivals, queued, service float64) {
	most := s.size * s.pace
	mean := load * s.pace * tick.Seconds() * ramp
	arrivals = max(0, mean+math.Sqrt(mean)*s.random.NormFloat64())
	room := most * speed * tick.Seconds()
	var paused float64
	if s.sincePause >= 1 {
		s.sincePause--
		paused = s.pause.Seconds() / tick.Seconds()
	}
	served := min(s.waiting+arrivals, room*(1-paused))
	s.waiting += arrivals - served
	queued = s.waiting / (most * max(speed, 0.5))
	service = s.service.Seconds() / max(speed, 0.5) / max(0.02, 1-mean/max(room, 1))
	if s.cliff > 0 && load > s.cliff*s.size {
		service = 10 * s.limit.Seconds()
	}
	if s.think != nil {
		users, think := load*ramp, s.think.Seconds()
		service = max(s.service.Seconds(), users/most/max(speed, 0.05)-think)
		served = users / (think + service) * tick.Seconds()
		arrivals, s.waiting, queued = served, users*service/(think+service), 0
	}
	s.sincePause += served / most / 6
	s.done += served / most
	if speed > 0 {
		s.working += (served/room + paused) * tick.Seconds()
	}
	return arrivals, queued, service
}

// endSecond returns the share of the CPUs that was in use in it.
func (s *serving) endSecond() float64 {
	work := s.working
	if s.elsewhere {
		work = s.done
	}
	s.working, s.done = 0, 0
	return (s.idle + (s.full-s.idle)*math.Pow(work, 1-s.batching)) * (1 + 0.01*s.random.NormFloat64())
}

// step plays one step on a machine, and cuts its window when it is doomed, as a run does.
func (s server) step(c *clock, plan record.StepPlan, earlier []record.Step) record.Step {
	plan.Rules = []record.Rules{{Think: s.think, Operations: []record.OperationRule{
		{Name: "work", Class: record.Foreground, Limits: []record.Limit{{Percentile: 99, Within: s.limit}}},
	}}}
	e, timing := qos.NewEvidence(plan), plan.Timing
	e.Window = timing.Measure
	records := &e.Instances[0].Records
	state := serving{server: s, random: c.random, sincePause: c.random.Float64()}
	var latencies histogram
	var used float64
	for now := tick; now <= timing.Lead()+e.Window; now += tick {
		into, ramp := now-timing.Lead(), min(1, now.Seconds()/timing.Ramp.Seconds())
		arrivals, queued, service := state.serve(plan.Load.Amount(), ramp, c.pass(tick))
		var cpus float64
		if now%time.Second == 0 {
			cpus = state.endSecond()
		}
		if slice := timing.Measure / record.Slices; into >= 0 && into%slice < tick {
			records.Backlog[into/slice] = int64(state.waiting)
		}
		if into <= 0 {
			continue
		}
		used += cpus
		for _, part := range spread {
			latencies.add(queued+service*part.times, arrivals*part.share)
		}
		late := e.Window == timing.Measure && into%time.Second == 0 && queued+service*6 > s.limit.Seconds()
		if late && qos.Doomed(plan.Rules[0], record.Window{Tallies: latencies.tallies()}, into, e.Window) {
			// An operation is seen to be late only when it has ended.
			e.Window = min(e.Window, into+s.limit.Truncate(time.Second))
		}
	}
	c.pass(time.Duration(min(state.waiting/(s.size*s.pace), 10) * float64(time.Second)))
	records.Tallies = latencies.tallies()
	if s.full > 0 {
		e.Usage = []record.Usage{{Node: "node", CPUs: used / e.Window.Seconds(), CPULimit: 1}}
	}
	step, _ := conclude.Step(e, func(func(record.Counters, error) bool) {}, earlier)
	return step
}

// histogram has buckets that are 1% apart, from 0.1 ms up.
type histogram [1600]float64

func (h *histogram) add(seconds, count float64) {
	h[min(len(h)-1, int(100*math.Log(max(1, seconds*1e4))))] += count
}

func (h *histogram) tallies() record.Tallies {
	tally := record.Tally{Operation: "work"}
	var exact float64
	var whole int64
	for i, count := range h {
		exact += count
		if more := int64(exact) - whole; more > 0 {
			top := time.Duration(1e5 * math.Exp(float64(i+1)/100))
			tally.Latency = append(tally.Latency, record.Bucket{Top: top, Count: more})
			whole += more
		}
	}
	return record.Tallies{tally}
}
