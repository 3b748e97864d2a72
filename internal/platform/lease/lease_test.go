package lease_test

import (
	"os/exec"
	"slices"
	"testing"
	"time"

	"tilemark/internal/platform"
	"tilemark/internal/platform/lease"
)

func TestALeaseIsLiveForItsTerm(t *testing.T) {
	term := lease.Renew()
	if !term.Live(time.Now().Add(platform.LeaseTerm / 2)) {
		t.Error("it ended halfway through its term")
	}
	if term.Live(time.Now().Add(platform.LeaseTerm)) {
		t.Error("it outlasted its term")
	}
}

func TestADeadHolderEndsItsLeaseOnlyOnItsOwnMachine(t *testing.T) {
	dead := lease.ThisProcess()
	if dead.Machine == "" {
		t.Skip("this system does not name its processes")
	}
	child := exec.CommandContext(t.Context(), "true")
	if err := child.Run(); err != nil {
		t.Fatal(err)
	}
	dead.PID = child.Process.Pid
	now := time.Now()
	if lease.RenewedAt(now, dead).Live(now) {
		t.Error("the lease outlived its holder")
	}
	dead.Machine = "another"
	if !lease.RenewedAt(now, dead).Live(now) {
		t.Error("a process on another machine was taken for dead")
	}
}

func TestARunKeepsItsFirstStateUntilItEnds(t *testing.T) {
	var runs lease.Registry[string]
	runs.Hold("a", "first")
	if got := runs.Hold("a", "second"); got != "first" {
		t.Errorf("a renewal gave the state %q", got)
	}
	if got, held := runs.End("a"); got != "first" || !held {
		t.Errorf("End = %q, %v", got, held)
	}
	if _, err := runs.Require("a"); err == nil {
		t.Error("the run has its lease after its end")
	}
}

func TestAListingMarksWholeRunsLiveAndPutsLeasesLast(t *testing.T) {
	got := lease.Listing([]platform.Resource{
		{Run: "live", Kind: "lease", ID: "a", Live: true},
		{Run: "dead", Kind: "node", ID: "c"},
		{Run: "live", Kind: "node", ID: "b"},
	}, []string{"node", "lease"})
	want := []platform.Resource{
		{Run: "live", Kind: "node", ID: "b", Live: true},
		{Run: "dead", Kind: "node", ID: "c"},
		{Run: "live", Kind: "lease", ID: "a", Live: true},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %#v", got)
	}
}
