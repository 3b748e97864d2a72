package users

import (
	"math/rand/v2"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/workload/mail/wire"
)

// The streams of a user's random numbers.
const (
	// routeStream decides what is done and when, and choiceStream all that depends on replies.
	// So the route is the same however the server behaves.
	routeStream uint8 = iota
	choiceStream
	// scheduleStream is drawn from the first user's context, by every driver alike.
	scheduleStream
)

// sendSchedule is the order in which all users of a step take turns to send, at even intervals.
type sendSchedule struct {
	// places holds each user's place in a round.
	places []int
	// shift, a part of an interval, keeps the instances of a step from sending at the same moments.
	shift float64
	// first is below the step's serials, and above those of earlier steps.
	first wire.Serial
}

func newSendSchedule(step *driver.Step) *sendSchedule {
	r := step.User(0).Rand(scheduleStream)
	plan := step.Plan()
	return &sendSchedule{places: r.Perm(plan.Load.Users), shift: r.Float64(), first: wire.Serial(plan.Step) * 1e12}
}

// due returns when the nth user sends in a round, from the start of the ramp.
func (r *sendSchedule) due(n, round int) time.Duration {
	part := (float64(r.places[n]) + r.shift) / float64(len(r.places))
	return time.Duration(round)*wire.SendPeriod + time.Duration(part*float64(wire.SendPeriod))
}

func (r *sendSchedule) serial(n, round int) wire.Serial {
	return r.first + wire.Serial(round*len(r.places)+r.places[n])
}

// timetable is one user's operations. Those other than sends come at random, with no memory
// of the last, so the load is steady from a user's first moment. Times count from the start of the ramp.
type timetable struct {
	sendSchedule *sendSchedule
	user         int
	route        *rand.Rand
	// round is the round of the next send.
	round int
	// latest is when the latest operation was due, and other is when the next operation other than a send is due.
	latest, other time.Duration
}

// plannedOp is an operation, with what was decided about it in advance.
type plannedOp struct {
	op driver.Op
	// serial and seed are set for a send. The seed gives its recipients and its message.
	serial wire.Serial
	seed   uint64
}

func newTimetable(r *sendSchedule, n int, joins time.Duration, route *rand.Rand) timetable {
	t := timetable{sendSchedule: r, user: n, route: route, latest: joins}
	for r.due(n, t.round) < joins {
		t.round++
	}
	t.other = joins + t.gap()
	return t
}

func (t *timetable) gap() time.Duration {
	mean := float64(wire.SendPeriod) * operations[send].weight / weightFrom(checkInbox)
	return time.Duration(mean * t.route.ExpFloat64())
}

// next returns the next plannedOp, and how long after the last one it is due.
func (t *timetable) next() (e plannedOp, wait time.Duration) {
	due := t.sendSchedule.due(t.user, t.round)
	if due <= t.other {
		e = plannedOp{op: send, serial: t.sendSchedule.serial(t.user, t.round), seed: t.route.Uint64()}
		t.round++
	} else {
		due = t.other
		e.op = checkInbox
		for lot := t.route.Float64() * weightFrom(checkInbox); lot < weightFrom(e.op+1); {
			e.op++
		}
		t.other += t.gap()
	}
	wait = due - t.latest
	t.latest = due
	return e, wait
}
