package vsphere_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/action/lanes"
	"tilemark/internal/platform"
	"tilemark/internal/platform/vsphere"
	"tilemark/internal/record"
)

func TestEachMigrationGoesThereAndBack(t *testing.T) {
	r := newRig(t, func(s *vsphere.Settings) { s.StoragePolicy = vsanPolicy })
	created := r.create(small)
	for kind, there := range map[record.InfraKind]string{
		record.LiveMigration: "DC0_C0_H1 LocalDS_0", record.StorageMigration: "DC0_C0_H0 LocalDS_1", record.SharedNothingMigration: "DC0_C0_H1 LocalDS_1",
	} {
		for _, want := range []string{there, "DC0_C0_H0 LocalDS_0"} {
			op, request := record.InfraOperation{Kind: kind}, first[types.RelocateVM_Task](r, "RelocateVM_Task")
			r.Must(lanes.Migration(created.Capabilities().Mover)(t.Context(), &op))
			if got := op.To.Host + " " + op.To.Datastore; got != want || created.Describe().Host != op.To.Host {
				t.Errorf("a %s ended on %s, and not on %s", kind, got, want)
			}
			if spec := request.Load().Spec; kind != record.LiveMigration && (len(spec.Disk) != 1 || policyOf(spec.Disk[0].Profile) != vsanPolicyID) {
				t.Errorf("a %s drops the storage policy", kind)
			}
		}
	}
	r.end()
}

func TestAMigrationIsCancelledAtItsDeadlineAndBeforeItsVMIsRemoved(t *testing.T) {
	r := newRig(t, nil)
	created := r.create(small).Capabilities().Mover
	r.FailTasks("RelocateVM_Task", nil)
	move := func(ctx context.Context) <-chan error {
		ended, before := make(chan error, 1), len(r.VM(r.nameOf(small)).RecentTask)
		go func() { _, err := created.Move(ctx, record.LiveMigration); ended <- err }()
		r.Must(platform.Poll(ctx, 10*time.Millisecond, func() (bool, error) { return len(r.VM(r.nameOf(small)).RecentTask) > before, nil }))
		return ended
	}
	ctx, cancel := context.WithCancel(t.Context())
	ended := move(ctx)
	if cancel(); !errors.Is(<-ended, context.Canceled) || r.Calls()["CancelTask"] != 1 {
		t.Error("the task was left to run")
	}
	ctx, cancel = context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	ended = move(ctx)
	r.end()
	expectText(t, <-ended, "RequestCanceled")
}

func TestLacks(t *testing.T) {
	v := newRig(t, nil).VCenter
	for want, change := range map[string]func(*vsphere.Settings){
		"[]": nil,
		"[shared-nothing-migration storage-migration]":                func(s *vsphere.Settings) { s.Datastores = s.Datastores[:1] },
		"[live-migration shared-nothing-migration]":                   func(s *vsphere.Settings) { s.CPUAffinity = []int32{1} },
		"[live-migration shared-nothing-migration storage-migration]": func(s *vsphere.Settings) { s.Roles = map[string]vsphere.VM{"web": {SRIOV: "0000:01:00.0"}} },
	} {
		r := rigOn(t, v, change)
		r.create(small)
		if got := fmt.Sprint(slices.Sorted(maps.Keys(r.Capabilities().UnsupportedOps(t.Context(), r.run)))); got != want {
			t.Errorf("it lacks %s, want %s", got, want)
		}
	}
}
