package docker

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strconv"
	"sync/atomic"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// instance is a node: a container, and a volume of the same name.
type instance struct {
	engine    *engine
	name      string
	spec      node.Spec
	described record.Node
	// pin is nil unless the study pins.
	pin *platform.Pin
	// host is where the node is reached, and port is where its agent listens.
	// published gives the host's port for each of the node's.
	host      string
	port      int
	published map[int]string
	// own is its address in the subnet of the run's bridge, if it is on that.
	subnet  netip.Prefix
	own     string
	removed atomic.Bool
}

// findPorts learns how a container on a bridge is reached.
func (c *instance) findPorts(ctx context.Context) error {
	if c.engine.settings.Network == Host {
		return nil
	}
	result, err := c.engine.client.ContainerInspect(ctx, c.name, client.ContainerInspectOptions{})
	if err != nil {
		return err
	}
	settings := result.Container.NetworkSettings
	c.published = map[int]string{}
	for port, bindings := range settings.Ports {
		if len(bindings) > 0 {
			c.published[int(port.Num())] = bindings[0].HostPort
		}
	}
	for _, endpoint := range settings.Networks {
		c.own = endpoint.IPAddress.String()
		c.host = cmp.Or(c.engine.address, c.own)
	}
	return nil
}

func (c *instance) Address(port int) string {
	return net.JoinHostPort(c.host, cmp.Or(c.published[port], strconv.Itoa(port)))
}

func (c *instance) Capabilities() platform.NodeCapabilities {
	return platform.NodeCapabilities{Image: c, Network: c, AddressFor: c.addressFor}
}

// addressFor gives a container on the same bridge this one's own address, since it needs no published port.
func (c *instance) addressFor(other platform.Node, port int) string {
	if peer, ok := other.(*instance); ok && peer.engine == c.engine && c.own != "" {
		return net.JoinHostPort(c.own, strconv.Itoa(port))
	}
	return c.Address(port)
}

// SpareAddress implements platform.Networked. The engine deals addresses from the bottom, so these are from the top.
func (c *instance) SpareAddress(n int) string {
	if c.own == "" || c.engine.address != "" || !c.subnet.Addr().Is4() {
		return ""
	}
	return beforeEnd(c.subnet, 2+n).String() // the last is the broadcast address
}

func (c *instance) Dial(ctx context.Context) (net.Conn, error) {
	// The address of a container that has ended may by now be another's.
	result, err := c.engine.client.ContainerInspect(ctx, c.name, client.ContainerInspectOptions{})
	if err != nil {
		return nil, err
	} else if !result.Container.State.Running {
		return nil, fmt.Errorf("container %s is not running", c.name)
	}
	var dialer net.Dialer
	conn, err := dialer.DialContext(ctx, "tcp", c.Address(c.port))
	if err != nil && c.engine.address == "" {
		err = fmt.Errorf("%w; if containers' own addresses cannot be reached from here, "+
			"as with a rootless engine, set platform.addresses", err)
	}
	return conn, err
}

func (c *instance) Describe() record.Node { return c.pin.Describe(c.described) }

func (c *instance) Inspect(ctx context.Context) (platform.State, error) {
	state, _, err := c.engine.inspect(ctx, c.name)
	if c.removed.Load() || errdefs.IsNotFound(err) {
		return platform.State{Exit: "was removed"}, nil
	}
	return state, err
}

// inspect also returns what the container printed beside its log.
func (e *engine) inspect(ctx context.Context, name string) (state platform.State, printed []byte, err error) {
	result, err := e.client.ContainerInspect(ctx, name, client.ContainerInspectOptions{})
	if err != nil {
		return state, nil, err
	}
	if status := result.Container.State; status.Running {
		state.Running = true
	} else {
		state.Exit = platform.Exit(status.ExitCode)
		if status.OOMKilled {
			state.Exit += " (" + platform.OutOfMemory + ")"
		}
	}
	options := client.ContainerLogsOptions{ShowStdout: true, ShowStderr: true, Tail: "5000"}
	logs, err := e.client.ContainerLogs(ctx, name, options)
	if err != nil {
		return state, nil, err
	}
	defer logs.Close()
	var stdout, stderr bytes.Buffer
	_, err = stdcopy.StdCopy(&stdout, &stderr, logs)
	state.Log = stderr.Bytes()[max(0, stderr.Len()-int(node.MiB)):]
	return state, stdout.Bytes(), err
}

func (c *instance) Remove(ctx context.Context) error {
	if c.removed.Load() {
		return nil // the name may by now be a later node's
	}
	for _, kind := range []string{kindContainer, kindVolume} {
		if err := c.engine.Destroy(ctx, platform.Resource{Kind: kind, ID: c.name}); err != nil {
			return fmt.Errorf("removing %s %s: %w", kind, c.name, err)
		}
	}
	c.pin.Release()
	c.removed.Store(true)
	return nil
}

// Packages implements platform.PackageLister.
func (c *instance) Packages(ctx context.Context) ([]byte, error) {
	options := client.CopyFromContainerOptions{SourcePath: platform.PackagesFile}
	copied, err := c.engine.client.CopyFromContainer(ctx, c.name, options)
	if errdefs.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer copied.Content.Close()
	archive := tar.NewReader(copied.Content)
	if _, err := archive.Next(); err != nil {
		return nil, err
	}
	return io.ReadAll(archive)
}
