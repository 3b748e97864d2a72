package users

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image/png"
	"math/rand/v2"
	"slices"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
	"tilemark/internal/workload/desktop/users/rfb"
	"tilemark/internal/workload/desktop/wire"
)

// user is one person in one step.
type user struct {
	*display
	seat   driver.UserContext
	number int
	think  time.Duration
	random *rand.Rand

	// visits holds what is left of the present pass, whose number counts from 0. The first has what is left in the open application.
	visits  [][]action
	pass    int
	current action
	replied time.Time
	// since and received are the time and the traffic at the end of the last operation.
	since    time.Time
	received int64
}

// startTime is how long a desktop may take to show itself, when many start at once.
const startTime = 5 * time.Minute

// Connect returns once the desktop is on the screen.
func (u *user) Connect(ctx context.Context, deadline time.Time) error {
	if err := u.connect(ctx, deadline); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startTime)
	defer cancel()
	_, err := u.client.Await(ctx, nil, showing(wire.Home))
	return err
}

func showing(mark wire.Mark) func(*rfb.Screen) bool {
	return func(s *rfb.Screen) bool {
		_, shown := find(s, mark)
		return shown
	}
}

func (u *user) Start(context.Context) { u.since, u.received = time.Now(), u.traffic() }

func (u *user) Number() int { return u.number }

func (u *user) Replied() time.Time { return u.replied }

func (u *user) Next() driver.NextOp {
	if u.visits = slices.DeleteFunc(u.visits, func(left []action) bool { return len(left) == 0 }); len(u.visits) == 0 {
		u.visits, u.pass = pass(u.random), u.pass+1
	}
	u.current, u.visits[0] = u.visits[0][0], u.visits[0][1:]
	turn := driver.NextOp{Op: u.current.op, Pace: driver.Think, Pass: u.pass}
	if !u.current.prompt {
		turn.Wait = u.think
	}
	return turn
}

// Do gives up the open application if anything fails, and goes on with the next.
func (u *user) Do(ctx context.Context, deadline time.Time) error {
	a := u.current
	until, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	var err error
	if u.replied, err = u.act(until, a, deadline); err != nil && ctx.Err() == nil {
		if u.replied = time.Now(); until.Err() != nil {
			why := map[bool]string{true: ": " + errAstray.Error()}[errors.Is(err, errAstray)]
			err = driver.Failf(record.TimedOut, "%s did not show the expected change in time%s", u.Node, why)
		}
		if u.photograph(a); a.op != recoverDesktop {
			u.visits[0] = []action{recovery}
		}
	}
	for _, w := range a.saves {
		if w.Key, w.Owner = int64(u.pass+1), int64(u.number); err == nil {
			u.seat.Acknowledged(w)
		}
	}
	now, received := time.Now(), u.traffic()
	u.seat.Gauge(u.pass, record.DisplayTraffic, float64(received-u.received), now.Sub(u.since).Seconds())
	u.since, u.received = now, received
	return err
}

// errAstray is the failure of an operation that could not be told from its effect, or had nothing to click on.
var errAstray = errors.New("the screen was not as the last operation had left it")

func (u *user) act(ctx context.Context, a action, deadline time.Time) (time.Time, error) {
	if err := u.connect(ctx, deadline); err != nil {
		return time.Time{}, err
	}
	astray, satisfied := false, showing(a.shows)
	stop := context.AfterFunc(ctx, u.hangUp)
	u.client.Look(func(s *rfb.Screen) {
		if astray = a.op != recoverDesktop && satisfied(s); a.link != nil {
			at, shown := find(s, *a.link)
			a.input, astray = a.input.Click(at), astray || !shown
		}
	})
	if stop(); astray {
		// The user waits as for any change that does not come, so that a fault never shortens a pass.
		<-ctx.Done()
		return time.Time{}, errAstray
	}
	if a.op != playVideo {
		return u.client.Await(ctx, a.input, satisfied)
	}
	var video frames
	at, err := u.client.Await(ctx, a.input, func(s *rfb.Screen) bool { video.look(s); return satisfied(s) })
	if err == nil {
		u.seat.Gauge(u.pass, record.VideoFrames, float64(video.seen), wire.Frames)
	}
	return at, err
}

func (u *user) photograph(a action) {
	if u.client == nil {
		return
	}
	u.seat.Attach(fmt.Sprintf("%s/pass-%d-%s.png", u.Node, u.pass+1, names[a.op]), func() []byte {
		var picture bytes.Buffer
		u.client.Look(func(s *rfb.Screen) { _ = (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&picture, s) }) // into memory
		return picture.Bytes()
	})
}
