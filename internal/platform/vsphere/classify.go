package vsphere

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/platform"
)

// unseen marks an error as a platform.ErrInconclusive, and keeps its message.
type unseen struct{ error }

func (u unseen) Unwrap() []error { return []error{u.error, platform.ErrInconclusive} }

// classify marks the error of a migration or a clone that is not the platform's miss.
func classify(err error) error {
	if err == nil {
		return nil
	}
	if topic, found := exhausted(err); found {
		return platform.Exhausted(topic, err)
	}
	if busy(err) {
		return unseen{err}
	}
	if misconfigured(err) {
		return platform.Refused(err)
	}
	return err
}

// Explain implements vm.Machine. If an outage of vCenter has left a VM of this name behind, the guest takes
// that over, so that it is removed with the guest and the next try can have the name.
func (g *guest) Explain(ctx context.Context, err error) error {
	if !is[*types.DuplicateName](err) || !g.cluster.LostSince(time.Time{}) {
		return classify(err)
	}
	_, all, _ := g.cluster.listOwned(ctx) // one that is not found now is found by the next try
	i := slices.IndexFunc(all, func(o owned) bool { return o.Run == g.label.Run && o.Name == g.Name })
	if i < 0 {
		return unseen{err}
	}
	g.lease.mu.Lock()
	defer g.lease.mu.Unlock()
	if g.lease.guests[all[i].ref] != nil {
		return err
	}
	g.ref = all[i].ref
	return unseen{err}
}

// busy reports whether vSphere refused a task because it had another under way.
func busy(err error) bool {
	return is[types.BaseTaskInProgress](err) || is[*types.ConcurrentAccess](err) ||
		is[*types.VAppOperationInProgress](err) || is[*types.MigrationNotReady](err)
}

// exhausted returns what a fault says has run out.
func exhausted(err error) (topic platform.Topic, found bool) {
	switch {
	case is[*types.NoDiskSpace](err), is[*types.InsufficientStorageSpace](err), says(err, "no space left on device"):
		return platform.Disk, true
	case is[*types.DestinationSwitchFull](err):
		return platform.Addresses, true
	case is[*types.InsufficientMemoryResourcesFault](err), is[*types.InsufficientHostMemoryCapacityFault](err):
		return platform.Memory, true
	case is[*types.InsufficientCpuResourcesFault](err), is[*types.InsufficientHostCpuCapacityFault](err),
		is[*types.NumVirtualCpusExceedsLimit](err):
		return platform.CPU, true
	// What is left is admission control, such as HA's, and licences for so many VMs.
	case is[types.BaseInsufficientResourcesFault](err),
		is[*types.VmLimitLicense](err), is[*types.VramLimitLicense](err):
		return platform.System, true
	}
	return "", false
}

// says looks for a host's own words, which come under faults that have no type of their own.
func says(err error, phrase string) bool {
	return is[types.BaseMethodFault](err) && strings.Contains(strings.ToLower(explain(err).Error()), phrase)
}

// misconfigured reports whether a migration or a clone would be refused at any load.
func misconfigured(err error) bool {
	r, ok := errors.AsType[*refusal](explain(err))
	return ok && slices.ContainsFunc(r.faults, isSetupFault) || says(err, "connect over the vmotion network")
}

func isSetupFault(f types.BaseMethodFault) bool {
	switch f.(type) {
	// A migration that cannot keep up with its guest fails with the first. Load can cause the others too.
	case *types.GenericVmConfigFault, *types.NoGuestHeartbeat, *types.NotAuthenticated:
		return false
	// The two hosts, or the VM and its target, do not suit each other.
	case types.BaseMigrationFault, types.BaseVmConfigFault, types.BaseNoCompatibleHost, *types.NoCompatibleDatastore:
		return true
	// The target is out of service.
	case types.BaseInvalidDatastore, *types.InvalidDatastoreState, *types.InvalidHostState,
		*types.NoActiveHostInCluster:
		return true
	// The user, the licence or an administrator does not allow it.
	case types.BaseSecurityError, types.BaseNotEnoughLicenses, types.BaseNotSupported, *types.MethodDisabled,
		*types.RestrictedByAdministrator, *types.OperationDisallowedOnHost, *types.DisallowedOperationOnFailoverHost,
		*types.VmPowerOnDisabled, *types.EncryptionKeyRequired:
		return true
	// The study asks for something that vSphere does not have.
	case types.BaseInvalidArgument, *types.InvalidAffinitySettingFault:
		return true
	}
	return false
}
