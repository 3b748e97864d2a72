package vsphere

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/guestnet"
)

// guest is a node that runs as a VM.
type guest struct {
	cluster   *cluster
	inventory *inventory
	lease     *heldLease
	label     label
	spec      node.Spec
	settings  VM
	// ref is zero until the VM exists.
	ref      ref
	assigned *guestnet.Assignment
	address  string
	packages []byte
	// home is the host that it was created on, and host where it was last known to be.
	home *host
	host atomic.Pointer[host]
}

func (g *guest) Address(port int) string { return net.JoinHostPort(g.address, strconv.Itoa(port)) }

// Dial connects to the agent without asking vCenter, whose outage need not end a step.
func (g *guest) Dial(ctx context.Context) (net.Conn, error) {
	var dialer net.Dialer
	return dialer.DialContext(ctx, "tcp", g.Address(platform.FirstPort))
}

// look reads the VM's state with some more properties, and notes its host.
func (g *guest) look(ctx context.Context, properties ...string) (mo.VirtualMachine, error) {
	properties = append(properties, "runtime.powerState", "runtime.connectionState", "runtime.host")
	vm, err := read[mo.VirtualMachine](ctx, g.inventory.vcenter, g.ref, properties...)
	if err != nil {
		return vm, err
	}
	if state := vm.Runtime.ConnectionState; state != types.VirtualMachineConnectionStateConnected {
		return vm, fmt.Errorf("vCenter has lost touch with the VM %s, which is %s", g.label.Name, state)
	}
	return vm, g.seenOn(vm.Runtime.Host)
}

func (g *guest) seenOn(at *ref) error {
	h, err := g.inventory.hostAt(at)
	if err != nil {
		return fmt.Errorf("the VM %s has been moved: %w", g.label.Name, err)
	}
	g.host.Store(h)
	return nil
}

func (g *guest) Inspect(ctx context.Context) (platform.State, error) {
	vm, err := g.look(ctx, "config.extraConfig")
	if gone(err) {
		return platform.State{Exit: "was deleted"}, nil
	}
	return stateOf(vm), err
}

func stateOf(vm mo.VirtualMachine) platform.State {
	state := platform.State{Running: true}
	switch vm.Runtime.PowerState {
	case types.VirtualMachinePowerStatePoweredOff:
		state = platform.State{Exit: "was powered off"}
	case types.VirtualMachinePowerStateSuspended:
		state = platform.State{Exit: "was suspended"}
	default:
	}
	if vm.Config != nil {
		// What can be read is kept.
		state.Log, _ = base64.StdEncoding.DecodeString(valueOf(vm.Config.ExtraConfig, logKey))
		if status, err := strconv.Atoi(valueOf(vm.Config.ExtraConfig, statusKey)); err == nil {
			state.Running, state.Exit = false, platform.Exit(status)
		}
	}
	return state
}

// Remove goes by the VM's id, which a later node of the same name does not have.
func (g *guest) Remove(ctx context.Context) error {
	if g.ref == (ref{}) {
		return nil
	}
	g.lease.mu.Lock()
	delete(g.lease.guests, g.ref)
	g.lease.mu.Unlock()
	return while("removing the VM "+g.label.Name, g.cluster.remove(ctx, g.inventory.vcenter, g.ref))
}

func (g *guest) Capabilities() platform.NodeCapabilities {
	return platform.NodeCapabilities{Mover: g, Guest: g, Image: g}
}

// Packages implements platform.PackageLister.
func (g *guest) Packages(context.Context) ([]byte, error) { return g.packages, nil }

// HostBusy implements platform.Guest. A host tells only means over its sampling interval, which Observe gives.
func (g *guest) HostBusy(context.Context, string) (time.Duration, error) {
	return 0, errors.ErrUnsupported
}
