package vsphere_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/action/lanes"
	"tilemark/internal/platform"
	"tilemark/internal/platform/vsphere"
	"tilemark/internal/platform/vsphere/vspheretest"
	"tilemark/internal/record"
)

// verdictOn returns what the controller makes of an operation's error.
func verdictOn(err error) string {
	limit, exhausted := errors.AsType[*platform.Limit](err)
	switch {
	case err == nil:
		return "done"
	case errors.Is(err, platform.ErrSetup):
		return "refused"
	case errors.Is(err, platform.ErrInconclusive):
		return "unseen"
	case exhausted:
		return string(limit.Topic)
	}
	return "miss"
}

func hostSays(message string) types.BaseMethodFault {
	fault := &types.GenericVmConfigFault{}
	fault.FaultMessage = []types.LocalizableMessage{{Key: "k", Message: message}}
	return fault
}

func migrate(ctx context.Context, n platform.Node) error {
	return lanes.Migration(n.Capabilities().Mover)(ctx, &record.InfraOperation{Kind: record.LiveMigration})
}

func TestAMigrationsFaultDecidesItsVerdict(t *testing.T) {
	r := newRig(t, nil)
	created := r.create(small)
	for want, faults := range map[string][]types.BaseMethodFault{
		"refused": {
			&types.VMotionNotConfigured{}, &types.VMotionNotLicensed{}, &types.LicenseRestricted{}, &types.NoPermission{},
			&types.CpuIncompatible{}, &types.FeatureRequirementsNotMet{}, &types.VMotionProtocolIncompatible{},
			&types.CannotAccessNetwork{}, &types.CannotUseNetwork{}, &types.InaccessibleDatastore{}, &types.InvalidHostState{},
			&types.RuleViolation{}, &types.MigrationDisabled{}, &types.MethodDisabled{}, &types.NotSupported{},
			hostSays("The ESX hosts failed to connect over the VMotion network"),
		},
		"unseen": {&types.TaskInProgress{Task: r.Find("Folder", "vm")}, &types.ConcurrentAccess{},
			&types.MigrationNotReady{}},
		"disk":      {&types.NoDiskSpace{}, &types.InsufficientStorageSpace{}, hostSays("No space left on device")},
		"memory":    {&types.InsufficientMemoryResourcesFault{}},
		"addresses": {&types.DestinationSwitchFull{}},
		"system":    {&types.InsufficientFailoverResourcesFault{}},
		"miss": {&types.Timedout{}, &types.SystemError{},
			hostSays("The migration exceeded the maximum switchover time")},
	} {
		for _, fault := range faults {
			r.FailTasks("RelocateVM_Task", fault)
			if err := migrate(t.Context(), created); verdictOn(err) != want {
				t.Errorf("%T is %s, and not %s: %v", fault, verdictOn(err), want, err)
			}
		}
	}
}

func TestAClonesFaultDecidesItsVerdict(t *testing.T) {
	for _, c := range []struct {
		method, want string
		fault        types.BaseMethodFault
	}{
		{"CreateVM_Task", "disk", &types.NoDiskSpace{}},
		{"ImportVApp", "disk", &types.NoDiskSpace{}},
		{"CloneVM_Task", "disk", &types.NoDiskSpace{}},
		{"PowerOnVM_Task", "disk", hostSays("Failed to extend swap file: No space left on device")},
		{"CloneVM_Task", "refused", &types.InvalidDatastore{}},
		{"PowerOnVM_Task", "miss", &types.Timedout{}},
	} {
		r := newRig(t, nil)
		r.On(c.method, func(*simulator.Method) types.BaseMethodFault { return c.fault })
		if _, err := r.try(small); verdictOn(err) != c.want {
			t.Errorf("%T from %s is %s, and not %s: %v", c.fault, c.method, verdictOn(err), c.want, err)
		}
	}
}

func (r *rig) lostSince(moment time.Time) bool {
	return r.Capabilities().Outages.LostSince(moment)
}

func TestAMigrationThatMeetsDRSIsDoneAgain(t *testing.T) {
	r := newRig(t, nil)
	created := r.create(small)
	release := r.Occupy(r.nameOf(small))
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
	defer cancel()
	if err := migrate(ctx, created); verdictOn(err) != "unseen" || r.Calls()["RelocateVM_Task"] > 0 {
		t.Errorf("beside a task under way: %v", err)
	}
	release()

	releases := make(chan func(), 1)
	r.On("RelocateVM_Task", func(*simulator.Method) types.BaseMethodFault {
		releases <- r.Occupy(r.nameOf(small))
		return nil
	})
	if _, err := created.Capabilities().Mover.Move(t.Context(), record.LiveMigration); verdictOn(err) != "unseen" {
		t.Errorf("behind a task that came just before: %v", err)
	}
	(<-releases)()

	expiring, expire := context.WithCancel(t.Context())
	defer expire()
	r.On("RelocateVM_Task", func(*simulator.Method) types.BaseMethodFault {
		releases <- r.Occupy(r.nameOf(small))
		expire()
		return nil
	})
	if _, err := created.Capabilities().Mover.Move(expiring, record.LiveMigration); verdictOn(err) != "unseen" {
		t.Errorf("behind a task until its time ran out: %v", err)
	}
	(<-releases)()
	r.On("RelocateVM_Task", nil)
	r.Must(migrate(t.Context(), created))
}

func TestACreationThatMeetsDRSGoesOnAndIsNotTimed(t *testing.T) {
	r := newRig(t, nil)
	began := time.Now()
	r.Must(r.create(small).Remove(t.Context()))
	if r.lostSince(began) {
		t.Error("an undisturbed clone would be done again")
	}
	var tries atomic.Int32
	r.On("PowerOnVM_Task", func(m *simulator.Method) types.BaseMethodFault {
		if tries.Add(1) > 2 {
			return nil
		}
		return &types.TaskInProgress{Task: m.This}
	})
	r.create(small)
	if !r.lostSince(began) {
		t.Error("the wait would be charged to the clone")
	}
}

// proxied returns a rig that reaches its vCenter through a proxy, which answers 503 while down is true.
func proxied(t *testing.T) (r *rig, down *atomic.Bool) {
	v, down := simulate(t, vspheretest.Echo), new(atomic.Bool)
	target, err := url.Parse(strings.TrimSuffix(v.URL, "/sdk"))
	v.Must(err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = v.Admin.DefaultTransport()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		proxy.ServeHTTP(w, request)
	}))
	t.Cleanup(server.Close)
	return rigOn(t, v, func(s *vsphere.Settings) {
		s.Hosts, s.CAFile, s.Insecure = []string{server.URL + "/sdk"}, "", new(true)
	}), down
}

func TestAnOutageOfVCenterIsNoticedAndLeavesNothingInTheWay(t *testing.T) {
	r, down := proxied(t)
	created, began := r.create(small), time.Now()
	r.On("RelocateVM_Task", func(*simulator.Method) types.BaseMethodFault {
		down.Store(true)
		return nil
	})
	moved := make(chan error, 1)
	go func() { moved <- migrate(t.Context(), created) }()
	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
	defer cancel()
	r.Must(platform.Poll(ctx, 10*time.Millisecond, func() (bool, error) { return r.lostSince(began), nil }))
	down.Store(false)
	r.Must(<-moved)

	down.Store(true)
	ctx, cancel = context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if created.Remove(ctx) == nil {
		t.Fatal("the VM was removed without vCenter")
	}
	down.Store(false)
	if _, err := r.try(small); verdictOn(err) != "unseen" {
		t.Errorf("beside the VM that was left: %v", err)
	}
	r.create(small)
	r.end()
}
