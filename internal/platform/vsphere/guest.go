package vsphere

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/platform"
	"tilemark/internal/platform/vm"
)

// guest is a node that runs as a VM.
type guest struct {
	*vm.Guest
	cluster   *cluster
	inventory *inventory
	lease     *heldLease
	label     label
	settings  VM
	// seed is the agent for its loader. sealed is its identity, which the key opens.
	seed        seed
	sealed, key string
	// ref is zero until the VM exists.
	ref      ref
	packages []byte
	// home is the host that it was created on, and host where it was last known to be.
	home *host
	host atomic.Pointer[host]
}

// look reads the VM's state with some more properties, and notes its host.
func (g *guest) look(ctx context.Context, properties ...string) (mo.VirtualMachine, error) {
	properties = append(properties, "runtime.powerState", "runtime.connectionState", "runtime.host")
	props, err := read[mo.VirtualMachine](ctx, g.inventory.vcenter, g.ref, properties...)
	if err != nil {
		return props, err
	}
	if state := props.Runtime.ConnectionState; state != types.VirtualMachineConnectionStateConnected {
		return props, fmt.Errorf("vCenter has lost touch with the VM %s, which is %s", g.Name, state)
	}
	return props, g.seenOn(props.Runtime.Host)
}

func (g *guest) seenOn(at *ref) error {
	h, err := g.inventory.hostAt(at)
	if err != nil {
		return fmt.Errorf("the VM %s has been moved: %w", g.Name, err)
	}
	g.host.Store(h)
	return nil
}

func (g *guest) Inspect(ctx context.Context) (platform.State, error) {
	props, err := g.look(ctx, "config.extraConfig")
	if gone(err) {
		return platform.State{Exit: "was deleted"}, nil
	}
	return stateOf(props), err
}

func stateOf(props mo.VirtualMachine) platform.State {
	state := platform.State{Running: true}
	switch props.Runtime.PowerState {
	case types.VirtualMachinePowerStatePoweredOff:
		state = platform.State{Exit: "was powered off"}
	case types.VirtualMachinePowerStateSuspended:
		state = platform.State{Exit: "was suspended"}
	default:
	}
	if props.Config != nil {
		// What can be read is kept.
		state.Log, _ = base64.StdEncoding.DecodeString(valueOf(props.Config.ExtraConfig, logKey))
		if status, err := strconv.Atoi(valueOf(props.Config.ExtraConfig, statusKey)); err == nil {
			state.Running, state.Exit = false, platform.Exit(status)
		}
	}
	return state
}

// Delete implements vm.Machine. It goes by the VM's id, which another VM of the same name does not have.
func (g *guest) Delete(ctx context.Context) error {
	if g.ref == (ref{}) {
		return nil
	}
	g.lease.mu.Lock()
	delete(g.lease.guests, g.ref)
	g.lease.mu.Unlock()
	return explain(g.cluster.remove(ctx, g.inventory.vcenter, g.ref))
}

// Packages implements platform.PackageLister.
func (g *guest) Packages(context.Context) ([]byte, error) { return g.packages, nil }

// HostBusy implements platform.Guest. A host tells only means over its sampling interval, which Observe gives.
func (g *guest) HostBusy(context.Context, string) (time.Duration, error) {
	return 0, errors.ErrUnsupported
}
