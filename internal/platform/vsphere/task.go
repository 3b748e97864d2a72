package vsphere

import (
	"context"
	"errors"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/task"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/platform"
)

// watch calls done until it says so or fails, or ctx ends. It asks less often as time goes on, which makes it
// at most a twentieth late. Unlike a subscription it outlives a session,
// and it waits out a short loss of the connection.
func watch(ctx context.Context, done func() (bool, error)) error {
	began := time.Now()
	heard := began
	pause := func() time.Duration { return min(max(time.Since(began)/20, 20*time.Millisecond), time.Second) }
	return platform.PollWith(ctx, pause, func() (bool, error) {
		ok, err := done()
		if !unanswered(err) {
			heard = time.Now()
		} else if time.Since(heard) < platform.CallTimeout {
			return false, nil
		}
		return ok, err
	})
}

// await returns how a task ended. Its error is only that of asking.
func (v *vcenter) await(ctx context.Context, t ref) (info types.TaskInfo, err error) {
	err = watch(ctx, func() (bool, error) {
		now, err := read[mo.Task](ctx, v, t, "info")
		info = now.Info
		return info.State == types.TaskInfoStateSuccess || info.State == types.TaskInfoStateError, err
	})
	return info, err
}

// abandon cancels a task, and waits until it has ended.
func (v *vcenter) abandon(ctx context.Context, t ref) (types.TaskInfo, error) {
	_ = object.NewTask(v.Client, t).Cancel(ctx) // it may have ended, or be past cancelling
	return v.await(ctx, t)
}

// starter starts a task.
type starter func(context.Context) (*object.Task, error)

// attempt starts a task, and waits for it. If ctx ends first, the task is cancelled.
func (c *cluster) attempt(ctx context.Context, v *vcenter, start starter) (types.TaskInfo, error) {
	var started *object.Task
	err := c.injector.Do(ctx, func(ctx context.Context) (err error) {
		started, err = start(ctx)
		return explain(err)
	})
	if started == nil {
		return types.TaskInfo{}, err
	}
	info, err := v.await(ctx, started.Reference())
	switch {
	case ctx.Err() != nil:
		finishing, cancel := platform.WithGracePeriod(ctx)
		defer cancel()
		info, _ = v.abandon(finishing, started.Reference()) // what it makes later has our label
		err = ctx.Err()
	case err != nil:
	case info.Error != nil:
		err = task.Error{LocalizedMethodFault: info.Error}
	case info.State == types.TaskInfoStateError:
		err = errors.New("its task failed, and vSphere gives no reason")
	}
	return info, explain(err)
}

// retryWhileBusy runs a task like attempt, and again while vSphere is busy with another task on the same object.
func (c *cluster) retryWhileBusy(ctx context.Context, v *vcenter, start starter) (info types.TaskInfo, err error) {
	retrying, cancel := withWaitLimit(ctx, 5*time.Minute)
	defer cancel()
	_ = watch(retrying, func() (bool, error) { // the last attempt's error says why, if time runs out
		info, err = c.attempt(ctx, v, start)
		if !busy(err) {
			return true, nil
		}
		v.login.noteDisturbance()
		return false, nil
	})
	return info, err
}

// perform runs a task until vSphere takes it. It returns the object that the task made, if any, even beside an error.
func (c *cluster) perform(ctx context.Context, v *vcenter, doing string, start starter) (ref, error) {
	info, err := c.retryWhileBusy(ctx, v, start)
	made, _ := info.Result.(ref)
	return made, while(doing, err)
}

func (c *cluster) reconfigure(
	ctx context.Context, v *vcenter, doing string, vm ref, config types.VirtualMachineConfigSpec,
) error {
	info, err := c.retryWhileBusy(ctx, v, func(ctx context.Context) (*object.Task, error) {
		return object.NewVirtualMachine(v.Client, vm).Reconfigure(ctx, config)
	})
	// Only a task that was slow or failed is worth the further calls.
	slow := info.CompleteTime != nil && info.CompleteTime.Sub(info.QueueTime) > time.Second
	if (slow || err != nil) && v.followedAnother(ctx, vm, info) {
		v.login.noteDisturbance()
	}
	return while(doing, err)
}

// inSlot does something once fewer than the study's concurrency are under way.
func (c *cluster) inSlot(ctx context.Context, do func() error) error {
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
		return do()
	case <-ctx.Done():
		return ctx.Err()
	}
}
