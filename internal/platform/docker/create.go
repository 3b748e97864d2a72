package docker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/payload"
	"tilemark/internal/platform/placement"
	"tilemark/internal/record"
)

const (
	sharedFolder             = "/shared"
	dataFolder, identityFile = "/data", programFolder + "identity"
	// startTimeout allows for an engine in an emulated guest.
	startTimeout = 5 * time.Minute
)

// confined returns the settings of a container without privileges, whose log can be read back.
func confined(network string) *container.HostConfig {
	return &container.HostConfig{
		NetworkMode: container.NetworkMode(network),
		CapDrop:     []string{"ALL"},
		SecurityOpt: []string{"no-new-privileges"},
		LogConfig:   container.LogConfig{Type: "json-file"},
	}
}

func (e *engine) Create(ctx context.Context, spec node.Spec, identity node.Identity) (platform.Node, error) {
	l, err := e.leases.Require(identity.Run)
	if err != nil {
		return nil, err
	}
	c := &instance{engine: e, subnet: l.subnet, name: l.name + "-" + string(spec.Name), spec: spec}
	err = c.create(ctx, l, identity)
	if err == nil {
		return c, nil
	}
	// A container that failed would keep its name and its CPUs from the next.
	ctx, cancel := platform.WithGracePeriod(ctx)
	defer cancel()
	return nil, errors.Join(markExhausted(err), c.Remove(ctx))
}

func (c *instance) create(ctx context.Context, l *heldLease, identity node.Identity) error {
	e := c.engine
	image, err := e.imageFor(ctx, l, c.spec)
	if err != nil {
		return err
	}
	identity.Data, identity.Bind = dataFolder, "0.0.0.0"
	if c.spec.Image.Name != "" {
		identity.Data = dataFolderInImage
		if identity.Image, err = e.configOf(ctx, image); err != nil {
			return err
		}
	}
	share, err := c.takeShare(ctx, identity.Run)
	if err != nil {
		return err
	}
	options := e.options(l, c, image, share)
	if c.spec.Image.Name != "" {
		c.leaveUnchanged(options)
	}
	switch {
	case e.settings.Network == Bridge:
		identity.FirstPort = platform.FirstPort
	case e.address == "":
		identity.Bind = l.gateway
	case isLoopback(e.address):
		identity.Bind = e.address
	}
	if c.spec.Shares {
		identity.Shared = sharedFolder
	}
	if err := e.makeVolumes(ctx, l, options.HostConfig.Mounts); err != nil {
		return err
	}
	if err := e.createContainer(ctx, options); err != nil {
		return err
	}
	if err := e.installAgent(ctx, c.name, identity, image != l.image()); err != nil {
		return err
	}
	var hello node.Hello
	if err := start(ctx, e, c.name, &hello); err != nil {
		return err
	}
	c.port, c.host = hello.Port, cmp.Or(e.address, l.gateway)
	if err := c.findPorts(ctx); err != nil || c.pin == nil {
		return err
	}
	return c.pin.Follow(ctx, share, c.move)
}

// makeVolumes creates the volumes among some mounts. It leaves the shared volume alone if another node has made it.
func (e *engine) makeVolumes(ctx context.Context, l *heldLease, mounts []mount.Mount) (err error) {
	for _, m := range mounts {
		if m.Type == mount.TypeVolume && err == nil {
			err = e.gate.Do(ctx, func(ctx context.Context) error {
				_, err := e.client.VolumeCreate(ctx, client.VolumeCreateOptions{Name: m.Source, Labels: l.labels})
				return err
			})
		}
	}
	return err
}

func isLoopback(address string) bool {
	return address == "localhost" || net.ParseIP(address).IsLoopback()
}

// options returns the settings of a node's container, and fills in the node's description.
func (e *engine) options(l *heldLease, c *instance, image string, share placement.Share) client.ContainerCreateOptions {
	known, _ := e.known() // Lease has learnt the facts
	spec := c.spec
	config := &container.Config{
		Image: image, Labels: l.labels, User: "0", Env: []string{payload.Environment},
		Entrypoint: l.command, Cmd: []string{"agent", "--identity", identityFile},
	}
	host := confined(l.name)
	host.Mounts = []mount.Mount{{Type: mount.TypeVolume, Source: c.name, Target: dataFolder}}
	if spec.Shares {
		shared := mount.Mount{Type: mount.TypeVolume, Source: l.name + "_shared", Target: sharedFolder}
		host.Mounts = append(host.Mounts, shared)
	}
	for _, folder := range e.settings.Mounts {
		host.Mounts = append(host.Mounts, mount.Mount{Type: mount.TypeBind, Source: folder, Target: folder})
	}
	host.CapAdd = platform.LinuxCapabilities(spec.Privileges)
	host.Resources = e.cpuLimits(share)
	host.Memory, host.MemorySwap = int64(spec.Memory), int64(spec.Memory)
	held := []string{"container"}
	if spec.CPUs > 0 {
		config.Env = append(config.Env, fmt.Sprint("GOMAXPROCS=", platform.CeilCPUs(spec.CPUs)))
		held = []string{"container with a CPU quota"}
	}
	switch {
	case e.settings.Network == Host:
		host.NetworkMode = "host"
		held = append(held, "on the host's network")
	case e.address == "":
		held = append(held, "on a bridge")
	default:
		config.ExposedPorts, host.PortBindings = e.published(spec.Port)
		held = append(held, "on a bridge, through published ports")
	}
	c.described = record.Node{
		Name: string(spec.Name), Role: string(spec.Role), Host: known.Host.Name, Held: strings.Join(held, ", "),
		CPUs: float64(spec.CPUs), Memory: int64(spec.Memory),
	}
	if spec.Role == node.Driver {
		c.described.CPUs = cmp.Or(c.described.CPUs, float64(share.CPUs.Size()))
	}
	return client.ContainerCreateOptions{Name: c.name, Config: config, HostConfig: host}
}

// published returns a node's ports, each bound to a port of the host that the engine chooses.
// A further one of 0 is none.
func (e *engine) published(further int) (network.PortSet, network.PortMap) {
	var binding network.PortBinding // Podman forwards nothing if all addresses are named as 0.0.0.0
	if isLoopback(e.address) {
		binding.HostIP = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	exposed, bound := network.PortSet{}, network.PortMap{}
	publish := func(number int) {
		port := network.MustParsePort(strconv.Itoa(number))
		exposed[port], bound[port] = struct{}{}, []network.PortBinding{binding}
	}
	for i := range platform.Ports {
		publish(platform.FirstPort + i)
	}
	if further != 0 {
		publish(further)
	}
	return exposed, bound
}

func (e *engine) createContainer(ctx context.Context, options client.ContainerCreateOptions) error {
	return e.gate.Do(ctx, func(ctx context.Context) error {
		created, err := e.client.ContainerCreate(ctx, options)
		return cmp.Or(err, checkPinned(created.Warnings))
	})
}

// installAgent gives a container its identity, and the agent if its image lacks that.
func (e *engine) installAgent(ctx context.Context, name string, identity node.Identity, lacking bool) (err error) {
	var program payload.Payload
	if lacking {
		if program, err = e.program(); err != nil {
			return err
		}
	}
	archive, err := program.Archive(programFolder[1:], payload.File{Name: identityFile[1:], Content: identity.Line()})
	if err != nil {
		return err
	}
	return e.gate.Do(ctx, func(ctx context.Context) error {
		options := client.CopyToContainerOptions{DestinationPath: "/", Content: archive}
		_, err := e.client.CopyToContainer(ctx, name, options)
		return err
	})
}

// start starts a container, and decodes the first thing that it prints.
func start[Hello node.Hello | facts](ctx context.Context, e *engine, name string, hello *Hello) error {
	err := e.gate.Do(ctx, func(ctx context.Context) error {
		_, err := e.client.ContainerStart(ctx, name, client.ContainerStartOptions{})
		return err
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return platform.Poll(ctx, 50*time.Millisecond, func() (bool, error) {
		state, printed, err := e.inspect(ctx, name)
		if err != nil || json.Unmarshal(printed, hello) == nil {
			return true, err
		}
		if !state.Running {
			log := bytes.TrimSpace(state.Log)
			return true, fmt.Errorf("container %s %s before it was ready: %s", name, state.Exit, log)
		}
		return false, nil
	})
}
