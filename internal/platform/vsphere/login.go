package vsphere

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vmware/govmomi/fault"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/platform"
)

// login carries every call to a vCenter. When the session has expired, it logs in again and repeats the call.
type login struct {
	client  *soap.Client
	manager ref
	user    *url.Userinfo
	// sessions counts the logins, so that calls which fail together cause only one.
	sessions atomic.Int64
	// disturbed is when a call last went unanswered, or a task of ours last had to wait for another's.
	disturbed atomic.Pointer[time.Time]

	mu sync.Mutex
	// refused is kept, since trying a wrong password again and again locks an account.
	refused error
}

// RoundTrip implements soap.RoundTripper.
func (l *login) RoundTrip(ctx context.Context, request, reply soap.HasFault) error {
	began := time.Now()
	err := l.call(ctx, request, reply)
	// Where packets are dropped, a call may hang and then succeed.
	if unanswered(err) && ctx.Err() == nil || time.Since(began) > platform.CallTimeout/2 {
		l.noteDisturbance()
	}
	return err
}

func (l *login) noteDisturbance() { l.disturbed.Store(new(time.Now())) }

// unanswered reports whether a call did not reach vCenter. The proxy in front of one that is restarting counts too.
func unanswered(err error) bool {
	_, cut := errors.AsType[*url.Error](err)
	return cut
}

// LostSince implements platform.OutageReporter.
// A wait for another's task counts too, since it spoils a timing just as well.
func (c *cluster) LostSince(moment time.Time) bool {
	v, open := c.vcenter.Known()
	return open && cmp.Or(v.login.disturbed.Load(), &moment).After(moment)
}

func (l *login) call(ctx context.Context, request, reply soap.HasFault) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	session := l.sessions.Load()
	err := l.client.RoundTrip(ctx, request, reply)
	if !expired(reply, err) {
		return err
	}
	if err := l.renew(ctx, session); err != nil {
		return fmt.Errorf("the login to vCenter expired, and could not be renewed: %w", err)
	}
	reflect.ValueOf(reply).Elem().SetZero()
	return l.client.RoundTrip(ctx, request, reply)
}

// expired also looks into properties, which are withheld one by one in a call that succeeds.
func expired(reply soap.HasFault, err error) bool {
	body, ok := reply.(*methods.RetrievePropertiesExBody)
	if ok && err == nil && body.Res != nil && body.Res.Returnval != nil {
		for _, object := range body.Res.Returnval.Objects {
			for _, missing := range object.MissingSet {
				if _, is := missing.Fault.Fault.(*types.NotAuthenticated); is {
					return true
				}
			}
		}
	}
	return err != nil && fault.Is(err, &types.NotAuthenticated{})
}

// renew logs in, unless that has been done since the given session.
func (l *login) renew(ctx context.Context, session int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refused != nil || l.sessions.Load() != session {
		return l.refused
	}
	ctx, cancel := context.WithTimeout(ctx, platform.CallTimeout)
	defer cancel()
	password, _ := l.user.Password()
	_, err := methods.Login(ctx, l.client, &types.Login{
		This: l.manager, UserName: l.user.Username(), Password: password, Locale: "en_US",
	})
	if err == nil {
		l.sessions.Add(1)
	} else if fault.Is(err, &types.InvalidLogin{}) {
		l.refused = fmt.Errorf("vCenter refused the user %s or its password", l.user.Username())
		return l.refused
	}
	return explain(err)
}

func (l *login) end() {
	if l.sessions.Load() > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
		defer cancel()
		// vCenter ends a session that it hears no more of.
		_, _ = methods.Logout(ctx, l.client, &types.Logout{This: l.manager})
	}
	l.client.CloseIdleConnections()
}
