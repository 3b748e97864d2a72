package vm_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/guestnet"
	"tilemark/internal/platform/lease"
	"tilemark/internal/platform/vm"
	"tilemark/internal/record"
)

const (
	kindGuest, kindSeed, kindTemplate, kindLease = "guest", "seed", "template", "lease"
	loaderPort                                   = platform.FirstPort - 1
)

// hypervisor keeps its resources in memory. Its guests listen on loopback addresses of their own.
type hypervisor struct {
	vm.Lifecycle[node.RunID]
	t *testing.T
	// before is called before each step, and its error fails that step.
	before func(step string) error
	// loader makes guests get their agent over the network.
	loader bool
	// probe changes what a look at a booting guest finds.
	probe   func(state *platform.State, ip *string)
	timeout time.Duration

	mu        sync.Mutex
	steps     []string
	resources []platform.Resource
}

// newHypervisor returns one on which the run "r" has its lease.
func newHypervisor(t *testing.T) *hypervisor {
	h := &hypervisor{t: t, timeout: time.Minute}
	h.Hypervisor = h
	h.Image = vm.Image{File: "image"}
	h.DestroyOrder = []string{kindGuest, kindSeed, kindTemplate, kindLease}
	if err := h.Lease(t.Context(), "r", nil); err != nil {
		t.Fatal(err)
	}
	return h
}

func (h *hypervisor) create(ctx context.Context, name node.Name) (platform.Node, error) {
	return h.Create(ctx, node.Spec{Name: name}, node.Identity{Run: "r"})
}

func (h *hypervisor) step(ctx context.Context, name string) error {
	h.mu.Lock()
	h.steps = append(h.steps, name)
	h.mu.Unlock()
	if h.before != nil {
		if err := h.before(name); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// count returns how often a step has been taken.
func (h *hypervisor) count(step string) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(h.steps), func(s string) bool { return s != step }))
}

// add refuses a name that is taken, as real hypervisors do.
func (h *hypervisor) add(kind, id string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	r := platform.Resource{Run: "r", Kind: kind, ID: id, Live: kind == kindLease}
	if slices.Contains(h.resources, r) {
		return fmt.Errorf("the %v exists already", r)
	}
	h.resources = append(h.resources, r)
	return nil
}

// ids returns those of all resources of a kind.
func (h *hypervisor) ids(kind string) (ids []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, r := range h.resources {
		if r.Kind == kind {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

func (*hypervisor) NewState(run node.RunID) node.RunID { return run }

func (h *hypervisor) StoreLease(_ context.Context, run node.RunID, _ []node.Spec) error {
	if len(h.ids(kindLease)) > 0 {
		return nil
	}
	return h.add(kindLease, lease.Name(run))
}

func (h *hypervisor) NewMachine(ctx context.Context, _ node.RunID, g *vm.Guest, _ vm.Seed) (vm.Machine, error) {
	ip := fmt.Sprintf("127.%d.%d.%d", 1+rand.N(254), rand.N(256), 1+rand.N(254))
	return &machine{Guest: g, host: h, ip: ip}, h.step(ctx, "new")
}

func (h *hypervisor) Resources(context.Context) ([]platform.Resource, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.resources), nil
}

func (h *hypervisor) Delete(ctx context.Context, gone platform.Resource) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	same := func(r platform.Resource) bool { return r.Kind == gone.Kind && r.ID == gone.ID }
	h.resources = slices.DeleteFunc(h.resources, same)
	return nil
}

// machine has none of the capabilities that these tests do not use.
type machine struct {
	*vm.Guest
	unused
	host      *hypervisor
	ip        string
	listeners []net.Listener
}

type unused interface {
	platform.Movable
	platform.Guest
	platform.PackageLister
	Describe() record.Node
	Inspect(context.Context) (platform.State, error)
}

// Template gives all datastores the same storage, on which a partial template looks like a whole one.
func (m *machine) Template() vm.Template {
	h := m.host
	return vm.Template{
		Place: m.Spec.Datastore,
		Exists: func(ctx context.Context) (bool, error) {
			return len(h.ids(kindTemplate)) > 0, h.step(ctx, "look for the template")
		},
		Import: func(ctx context.Context, image string) error {
			if err := errors.Join(h.add(kindTemplate, "partial"), h.step(ctx, "import")); err != nil {
				return err
			}
			return errors.Join(h.add(kindTemplate, image), h.Delete(ctx, platform.Resource{Kind: kindTemplate, ID: "partial"}))
		},
		Discard: func(ctx context.Context) error {
			return h.Delete(ctx, platform.Resource{Kind: kindTemplate, ID: "partial"})
		},
	}
}

func (m *machine) Start(ctx context.Context) error {
	h := m.host
	m.Addresses = &guestnet.Assignment{}
	if templates := h.ids(kindTemplate); !slices.Equal(templates, []string{"image"}) {
		h.t.Errorf("a guest is cloned from the templates %v", templates)
	}
	if err := errors.Join(h.add(kindGuest, m.Name), h.add(kindSeed, m.Name), h.step(ctx, "start")); err != nil {
		return err
	}
	if h.loader {
		return m.listen(loaderPort)
	}
	return m.listen(platform.FirstPort)
}

func (m *machine) listen(port int) error {
	listener, err := net.Listen("tcp", fmt.Sprint(m.ip, ":", port))
	if err == nil {
		m.listeners = append(m.listeners, listener)
		m.host.t.Cleanup(func() { listener.Close() })
	}
	return err
}

func (m *machine) Boot() vm.Boot {
	boot := vm.Boot{Timeout: m.host.timeout, Poll: func(ctx context.Context, done func() (bool, error)) error {
		return platform.Poll(ctx, time.Millisecond, done)
	}}
	if !m.host.loader {
		return boot
	}
	tries := 0
	boot.Loader = &vm.Loader{
		Port: loaderPort,
		Ready: func(net.Conn) bool {
			tries++
			return tries > 1
		},
		Send: func(ctx context.Context, conn net.Conn) error {
			defer conn.Close()
			_, err := io.WriteString(conn, "agent")
			return errors.Join(err, m.host.step(ctx, "send"), m.listen(platform.FirstPort))
		},
	}
	return boot
}

func (m *machine) Probe(ctx context.Context, _ time.Duration) (platform.State, string, error) {
	state, ip := platform.State{Running: true}, m.ip
	if m.host.probe != nil {
		m.host.probe(&state, &ip)
	}
	return state, ip, m.host.step(ctx, "probe")
}

func (m *machine) Finish(ctx context.Context) error {
	if err := m.host.step(ctx, "finish"); err != nil {
		return err
	}
	return m.host.Delete(ctx, platform.Resource{Kind: kindSeed, ID: m.Name})
}

func (*machine) Explain(_ context.Context, err error) error { return fmt.Errorf("explained: %w", err) }

func (m *machine) Delete(ctx context.Context) error {
	for _, listener := range m.listeners {
		listener.Close()
	}
	return errors.Join(
		m.host.Delete(ctx, platform.Resource{Kind: kindGuest, ID: m.Name}),
		m.host.Delete(ctx, platform.Resource{Kind: kindSeed, ID: m.Name}))
}
