package users

import (
	"math/rand/v2"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/workload/mail/wire"
)

// The streams of a seat's random numbers.
const (
	// routeStream decides what is done and when, and whimStream all that depends on replies.
	// So the route is the same however the server behaves.
	routeStream uint8 = iota
	whimStream
	// rotaStream is drawn from the first user's seat, by every driver alike.
	rotaStream
)

// rota is the order in which all users of a step take turns to send, at even intervals.
type rota struct {
	// places holds each user's place in a round.
	places []int
	// shift, a part of an interval, keeps the instances of a step from sending at the same moments.
	shift float64
	// first is below the step's serials, and above those of earlier steps.
	first wire.Serial
}

func newRota(step *driver.Step) *rota {
	r, plan := step.Seat(0).Rand(rotaStream), step.Plan()
	return &rota{places: r.Perm(plan.Load.Users), shift: r.Float64(), first: wire.Serial(plan.Step) * 1e12}
}

// due returns when the nth user sends in a round, from the start of the ramp.
func (r *rota) due(n, round int) time.Duration {
	part := (float64(r.places[n]) + r.shift) / float64(len(r.places))
	return time.Duration(round)*wire.SendPeriod + time.Duration(part*float64(wire.SendPeriod))
}

func (r *rota) serial(n, round int) wire.Serial {
	return r.first + wire.Serial(round*len(r.places)+r.places[n])
}

// timetable is one user's operations. Those other than sends come at random, with no memory
// of the last, so the load is steady from a user's first moment. Times count from the start of the ramp.
type timetable struct {
	rota  *rota
	user  int
	route *rand.Rand
	// round is that of the next send.
	round int
	// latest is when the latest operation was due, and other when the next that is no send will be.
	latest, other time.Duration
}

// errand is an operation, with what was decided about it in advance.
type errand struct {
	op driver.Op
	// serial and seed are a send's. The seed gives its recipients and its message.
	serial wire.Serial
	seed   uint64
}

func newTimetable(r *rota, n int, joins time.Duration, route *rand.Rand) timetable {
	t := timetable{rota: r, user: n, route: route, latest: joins}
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

// next returns the next errand, and how long after the last one it is due.
func (t *timetable) next() (e errand, wait time.Duration) {
	due := t.rota.due(t.user, t.round)
	if due <= t.other {
		e = errand{op: send, serial: t.rota.serial(t.user, t.round), seed: t.route.Uint64()}
		t.round++
	} else {
		due, e.op = t.other, checkInbox
		for lot := t.route.Float64() * weightFrom(checkInbox); lot < weightFrom(e.op+1); {
			e.op++
		}
		t.other += t.gap()
	}
	wait, t.latest = due-t.latest, due
	return e, wait
}
