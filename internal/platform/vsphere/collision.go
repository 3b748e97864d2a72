package vsphere

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/platform"
)

// DRS and others start tasks on our VMs. vCenter then either refuses one of ours, or queues it.

// withWaitLimit returns a context for waiting on another's task. It leaves half of the time to a deadline,
// since an operation that runs into that is the platform's miss.
func withWaitLimit(ctx context.Context, most time.Duration) (context.Context, context.CancelFunc) {
	if deadline, set := ctx.Deadline(); set {
		most = min(most, time.Until(deadline)/2)
	}
	return context.WithTimeout(ctx, most)
}

func underWay(t mo.Task) bool {
	return t.Info.State == types.TaskInfoStateQueued || t.Info.State == types.TaskInfoStateRunning
}

// requireIdle returns a platform.ErrInconclusive if the VM has a task under way, after waiting a while for that task.
// The VM's recent tasks must have been read.
func (v *vcenter) requireIdle(ctx context.Context, vm mo.VirtualMachine) error {
	tasks, err := readAll[mo.Task](ctx, v, vm.RecentTask, "info")
	i := slices.IndexFunc(tasks, underWay)
	if i < 0 {
		return unlessGone(err) // a task that has just been forgotten spoils the reading of the others
	}
	ctx, cancel := withWaitLimit(ctx, platform.CallTimeout)
	defer cancel()
	_, _ = v.await(ctx, tasks[i].Self) // the next try looks again
	return unseen{fmt.Errorf("vSphere was busy with a task on the VM (%s)", tasks[i].Info.DescriptionId)}
}

// followedAnother reports whether a VM had another task under way when ours was queued.
// It answers even after ctx has ended, since ours may have waited until its deadline.
func (v *vcenter) followedAnother(ctx context.Context, at ref, ours types.TaskInfo) bool {
	if ours.QueueTime.IsZero() {
		return false
	}
	ctx, cancel := platform.WithGracePeriod(ctx)
	defer cancel()
	vm, _ := read[mo.VirtualMachine](ctx, v, at, "recentTask") // a failure shows no task
	tasks, _ := readAll[mo.Task](ctx, v, vm.RecentTask, "info")
	return slices.ContainsFunc(tasks, func(t mo.Task) bool {
		lasted := underWay(t) || t.Info.CompleteTime != nil && t.Info.CompleteTime.After(ours.QueueTime)
		return t.Info.QueueTime.Before(ours.QueueTime) && lasted
	})
}
