package libvirt

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	rpc "github.com/digitalocean/go-libvirt"

	"tilemark/internal/platform"
	"tilemark/internal/platform/payload"
	"tilemark/internal/platform/vm"
	"tilemark/internal/record"
)

// guest is a node that runs as a libvirt domain.
type guest struct {
	*vm.Guest
	cluster   *cluster
	lease     *heldLease
	described record.Node
	// seed is what it starts. agent is the program for that, unless it is an engine.
	seed  vm.Seed
	agent payload.Payload
	// seedDisk is the volume that holds both. It is nil once that has been deleted.
	seedDisk *volume
	// mac is that of the card on the study's network.
	mac string
	// data is nil unless the study has filters.
	data *filteredDisk
	// topology and io are the hardware that it started with. Its pin is nil unless the study pins.
	topology guestTopology
	io       guestIO
	pin      *platform.Pin
	// home is the host that it was created on.
	home *host

	// host and disk are where it was last known to be.
	mu   sync.Mutex
	host *host
	disk volume
}

func (g *guest) place() (*host, volume) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.host, g.disk
}

func (g *guest) Describe() record.Node {
	h, _ := g.place()
	described := g.pin.Describe(g.described)
	described.Host = h.facts.host.Name
	return described
}

func (g *guest) Dial(ctx context.Context) (net.Conn, error) {
	// The address of a guest that has ended may by now be another's.
	if h, err := g.runsOn(ctx); err != nil || h == nil {
		return nil, cmp.Or(err, fmt.Errorf("guest %s is not running", g.Name))
	}
	return g.Guest.Dial(ctx)
}

// runsOn returns nil if no host has the guest running, or paused for a migration.
func (g *guest) runsOn(ctx context.Context) (*host, error) {
	last, _ := g.place()
	// It may leave the first host for one that has just been asked, so that is asked again.
	for _, h := range slices.Concat([]*host{last}, g.cluster.hosts, []*host{last}) {
		state, err := withDomain(ctx, h, g.Name, func(conn *rpc.Libvirt, d rpc.Domain) (rpc.DomainState, error) {
			state, _, err := conn.DomainGetState(d, 0)
			return rpc.DomainState(state), err
		})
		if unless(err, rpc.ErrNoDomain) != nil {
			return nil, err
		}
		if !g.Removed() && (state == rpc.DomainRunning || state == rpc.DomainPaused) {
			return h, nil
		}
	}
	return nil, nil
}

func (g *guest) Inspect(ctx context.Context) (platform.State, error) {
	if g.data.unmirrored() {
		return platform.State{Exit: "was powered off, since the mirror of its disk lost its replica"}, nil
	}
	h, err := g.runsOn(ctx)
	if h == nil {
		return platform.State{Exit: "was powered off"}, err
	}
	// The files of a guest that is booting or busy cannot be read. Such a guest counts as running.
	state := platform.State{Running: true}
	exit, err := g.read(ctx, h, payload.NodeFolder+"status")
	if status, notNumber := strconv.Atoi(string(bytes.TrimSpace(exit))); err == nil && notNumber == nil {
		state.Running, state.Exit = false, platform.Exit(status)
	}
	state.Log, _ = g.read(ctx, h, payload.NodeFolder+"log")
	return state, nil
}

// Packages implements platform.PackageLister.
func (g *guest) Packages(ctx context.Context) ([]byte, error) {
	h, _ := g.place()
	return g.read(ctx, h, platform.PackagesFile)
}

// agentArgs holds the arguments of a command for QEMU's guest agent.
type agentArgs struct {
	Path   string `json:"path,omitempty"`
	Handle int64  `json:"handle,omitempty"`
	Count  int    `json:"count,omitempty"`
	Offset int64  `json:"offset,omitempty"`
	Whence string `json:"whence,omitempty"`
	Mode   string `json:"mode,omitempty"`
	Bytes  []byte `json:"buf-b64,omitempty"`
	PID    int    `json:"pid,omitempty"`
}

// callAgent runs a command in QEMU's guest agent, and returns its answer.
func callAgent[Answer any](conn *rpc.Libvirt, d rpc.Domain, command string, arguments agentArgs) (Answer, error) {
	const seconds = 4
	var reply struct{ Return Answer }
	encoded, _ := json.Marshal(arguments) // it has only strings and numbers
	request := fmt.Sprintf(`{"execute":%q,"arguments":%s}`, command, encoded)
	text, err := conn.QEMUDomainAgentCommand(d, request, seconds, 0)
	if err == nil {
		err = json.Unmarshal([]byte(strings.Join(text, "")), &reply)
	}
	return reply.Return, err
}

// read returns the end of a file in the guest.
func (g *guest) read(ctx context.Context, h *host, path string) ([]byte, error) {
	const most = 256 << 10
	return withDomain(ctx, h, g.Name, func(conn *rpc.Libvirt, d rpc.Domain) ([]byte, error) {
		handle, err := callAgent[int64](conn, d, "guest-file-open", agentArgs{Path: path})
		if err != nil {
			return nil, err
		}
		// A shorter file stays at its start.
		_, _ = callAgent[struct{}](conn, d, "guest-file-seek", agentArgs{Handle: handle, Offset: -most, Whence: "end"})
		content, err := callAgent[struct {
			Bytes []byte `json:"buf-b64"`
		}](conn, d, "guest-file-read", agentArgs{Handle: handle, Count: most})
		_, closeErr := callAgent[struct{}](conn, d, "guest-file-close", agentArgs{Handle: handle})
		return content.Bytes, errors.Join(err, closeErr)
	})
}

// write replaces a small file in the guest.
func (g *guest) write(ctx context.Context, h *host, path string, content []byte) error {
	return h.onDomain(ctx, g.Name, func(conn *rpc.Libvirt, d rpc.Domain) error {
		handle, err := callAgent[int64](conn, d, "guest-file-open", agentArgs{Path: path, Mode: "w"})
		if err != nil {
			return err
		}
		_, err = callAgent[struct{}](conn, d, "guest-file-write", agentArgs{Handle: handle, Bytes: content})
		_, closeErr := callAgent[struct{}](conn, d, "guest-file-close", agentArgs{Handle: handle})
		return errors.Join(err, closeErr)
	})
}

// Delete implements vm.Machine.
func (g *guest) Delete(ctx context.Context) error {
	h, disk := g.place()
	err := errors.Join(
		h.undefine(ctx, g.Name), g.cluster.filtered.withdraw(g.Name), g.lease.discard(ctx, h, disk), g.discardSeed(ctx))
	if err != nil {
		return err
	}
	g.pin.Release()
	g.cluster.addresses.Release(g.Name)
	return nil
}

// hostNamed returns the host with this name, among those whose facts have been read.
func (c *cluster) hostNamed(name string) (*host, error) {
	for _, h := range c.hosts {
		h.factsMu.Lock()
		known := h.facts
		h.factsMu.Unlock()
		if known != nil && known.host.Name == name {
			return h, nil
		}
	}
	return nil, fmt.Errorf("there is no host %s", name)
}

// HostBusy implements platform.Guest.
func (g *guest) HostBusy(ctx context.Context, name string) (busy time.Duration, err error) {
	h, err := g.cluster.hostNamed(name)
	if err != nil {
		return 0, err
	}
	stats, err := ask(ctx, h, func(conn *rpc.Libvirt) ([]rpc.NodeGetCPUStats, error) {
		const all = int32(rpc.NodeCPUStatsAllCpus)
		_, count, err := conn.NodeGetCPUStats(all, 0, 0)
		if err != nil {
			return nil, err
		}
		stats, _, err := conn.NodeGetCPUStats(all, count, 0)
		return stats, err
	})
	for _, stat := range stats {
		if stat.Field == "kernel" || stat.Field == "user" {
			busy += time.Duration(stat.Value)
		}
	}
	return busy, err
}
