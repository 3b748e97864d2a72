package docker

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/lease"
)

// The labels. Only what has the first is ours.
const runLabel, keeperLabel = "io.tilemark.run", "io.tilemark.keeper"

// programFolder is where a container has the agent.
const programFolder = "/tilemark/"

// heldLease is the state of a run whose lease this process holds.
type heldLease struct {
	// name is that of the run's image, network and keeper, and starts those of its nodes.
	name   string
	labels map[string]string
	// command starts this program in a container.
	command []string
	// keeper is the input of the container that runs for as long as the run is live.
	keeper net.Conn
	// gateway is the host's address on the run's network.
	gateway string
	subnet  netip.Prefix
}

func (e *engine) Lease(ctx context.Context, run node.RunID, nodes []node.Spec) error {
	if err := e.hold(ctx, run); err != nil || !e.settings.Pin {
		return err
	}
	known, _ := e.known() // the keeper has reported the facts
	return e.pins.Place(ctx, run, known.Topology, nodes)
}

// hold makes the run's image, keeper and network. Later calls keep the keeper running.
func (e *engine) hold(ctx context.Context, run node.RunID) error {
	if l, held := e.leases.Find(run); held {
		_ = l.keeper.SetWriteDeadline(time.Now().Add(platform.CallTimeout)) // the write fails too
		_, err := fmt.Fprintln(l.keeper)
		return err
	}
	info, err := e.info(ctx)
	if err != nil {
		return err
	}
	program, err := e.program()
	if err != nil {
		return err
	}
	l := &heldLease{name: lease.Name(run), labels: map[string]string{runLabel: string(run)}}
	l.command = program.Command(func(name string) string { return programFolder + name })
	if err := e.makeImage(ctx, l, program); err != nil {
		return fmt.Errorf("making the agent's image: %w", err)
	}
	reported, err := e.startKeeper(ctx, l)
	if err == nil {
		err = e.makeNetwork(ctx, l, info.DefaultAddressPools)
	}
	if err != nil {
		l.release()
		return err
	}
	reported.Host.Name = info.Name
	reported.Host.CPUs = info.NCPU
	reported.Host.Memory = info.MemTotal
	reported.Host.Kernel = "Linux " + info.KernelVersion
	reported.Version, reported.Subnet = info.ServerVersion, l.subnet
	// A sandbox may show a container no cgroups. Otherwise the engine's word is not taken, since Podman's is wrong.
	if reported.Limits == limitsHidden && info.CPUCfsQuota && info.MemoryLimit {
		reported.Limits = limitsHeld
	}
	e.facts.Store(&reported)
	e.leases.Hold(run, l)
	return nil
}

func (l *heldLease) release() {
	if l.keeper != nil {
		l.keeper.Close()
	}
}

func (e *engine) startKeeper(ctx context.Context, l *heldLease) (reported facts, err error) {
	labels := maps.Clone(l.labels)
	labels[keeperLabel] = "true"
	options := client.ContainerCreateOptions{Name: l.name, HostConfig: confined("none"), Config: &container.Config{
		Image: l.image(), Entrypoint: l.command, Cmd: []string{"keep"}, Labels: labels,
		OpenStdin: true, StdinOnce: true, AttachStdin: true,
		Volumes: map[string]struct{}{dataFolder: {}}, // one without a name, which goes with the container
	}}
	options.HostConfig.Resources = container.Resources{
		CPUPeriod: quotaPeriod, CPUQuota: keeperQuota, Memory: keeperMemory,
	}
	if err := e.createContainer(ctx, options); err != nil {
		return reported, err
	}
	attached, err := e.client.ContainerAttach(ctx, l.name, client.ContainerAttachOptions{Stream: true, Stdin: true})
	if err != nil {
		return reported, err
	}
	l.keeper = attached.Conn
	err = start(ctx, e, l.name, &reported)
	return reported, err
}
