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
	userCtx driver.UserContext
	number  int
	think   time.Duration
	random  *rand.Rand

	// visits holds the actions that are left of the present pass, by application, with the open application first.
	// pass is that pass's number, counted from 0.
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
	u.visits = slices.DeleteFunc(u.visits, func(left []action) bool { return len(left) == 0 })
	if len(u.visits) == 0 {
		u.visits = pass(u.random)
		u.pass++
	}
	u.current, u.visits[0] = u.visits[0][0], u.visits[0][1:]
	next := driver.NextOp{Op: u.current.op, Pace: driver.Think, Pass: u.pass}
	if !u.current.immediate {
		next.Wait = u.think
	}
	return next
}

// Do gives up the open application if anything fails, and goes on with the next.
func (u *user) Do(ctx context.Context, deadline time.Time) error {
	a := u.current
	until, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	var err error
	u.replied, err = u.act(until, a, deadline)
	if err != nil && ctx.Err() == nil {
		u.replied = time.Now()
		if until.Err() != nil {
			why := ""
			if errors.Is(err, errUnexpectedScreen) {
				why = ": " + errUnexpectedScreen.Error()
			}
			err = driver.Failf(record.TimedOut, "%s did not show the expected change in time%s", u.Node, why)
		}
		u.attachScreenshot(a)
		if a.op != recoverDesktop {
			u.visits[0] = []action{recovery}
		}
	}
	for _, w := range a.saves {
		w.Key, w.Owner = int64(u.pass+1), int64(u.number)
		if err == nil {
			u.userCtx.Acknowledged(w)
		}
	}
	now, received := time.Now(), u.traffic()
	u.userCtx.Gauge(u.pass, record.DisplayTraffic, float64(received-u.received), now.Sub(u.since).Seconds())
	u.since, u.received = now, received
	return err
}

// errUnexpectedScreen is the failure of an operation whose mark was on the screen before it began,
// or that had nothing to click on.
var errUnexpectedScreen = errors.New("the screen was not as the last operation had left it")

func (u *user) act(ctx context.Context, a action, deadline time.Time) (time.Time, error) {
	if err := u.connect(ctx, deadline); err != nil {
		return time.Time{}, err
	}
	unexpected, satisfied := false, showing(a.shows)
	stop := context.AfterFunc(ctx, u.hangUp)
	u.client.Look(func(s *rfb.Screen) {
		unexpected = a.op != recoverDesktop && satisfied(s)
		if a.link != nil {
			at, shown := find(s, *a.link)
			a.input = a.input.Click(at)
			unexpected = unexpected || !shown
		}
	})
	stop()
	if unexpected {
		// The user waits as for any change that does not come, so that a fault never shortens a pass.
		<-ctx.Done()
		return time.Time{}, errUnexpectedScreen
	}
	if a.op != playVideo {
		return u.client.Await(ctx, a.input, satisfied)
	}
	var video frames
	at, err := u.client.Await(ctx, a.input, func(s *rfb.Screen) bool {
		video.look(s)
		return satisfied(s)
	})
	if err == nil {
		u.userCtx.Gauge(u.pass, record.VideoFrames, float64(video.seen), wire.Frames)
	}
	return at, err
}

func (u *user) attachScreenshot(a action) {
	if u.client == nil {
		return
	}
	u.userCtx.Attach(fmt.Sprintf("%s/pass-%d-%s.png", u.Node, u.pass+1, names[a.op]), func() []byte {
		var picture bytes.Buffer
		encoder := png.Encoder{CompressionLevel: png.BestSpeed}
		u.client.Look(func(s *rfb.Screen) { _ = encoder.Encode(&picture, s) }) // writing to memory cannot fail
		return picture.Bytes()
	})
}
