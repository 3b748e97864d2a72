package docker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/lease"
	"tilemark/internal/platform/payload"
	"tilemark/internal/platform/placement"
	"tilemark/internal/record"
)

// engine is one host.
type engine struct {
	settings Settings
	program  payload.Source
	gate     platform.FaultInjector
	client   *client.Client
	// unusable is why there is no client.
	unusable error
	// borrows is true for an engine in a guest, which is given the images that the controller's own engine has.
	borrows bool
	// address is where load reaches the host. Without one it goes to the containers' own addresses.
	address string
	pins    platform.Pins

	// probing is held while the facts are first learnt, and importing while an appliance is looked for or sent.
	probing   sync.Mutex
	importing sync.Mutex
	leases    lease.Registry[*heldLease]
	// facts holds what the last keeper to start reported.
	facts atomic.Pointer[facts]
}

func newEngine(s Settings, program payload.Source, gate platform.FaultInjector, options ...client.Opt) *engine {
	e := &engine{settings: s, program: program, gate: gate}
	e.client, e.unusable = client.New(options...)
	return e
}

// facts is what is known of a host from before our first node.
type facts struct {
	Room        platform.Room
	Topology    placement.Topology
	Descriptors int
	Host        record.Host
	// Boot names the kernel's present boot, by which the controller knows its own machine.
	Boot string
	// Version is the engine's.
	Version string
	Limits  limits
	// Subnet is that of the run's bridge, and Tracked the most connections that the kernel can track.
	Subnet  netip.Prefix
	Tracked int
}

// learn returns the facts. The engine's API lacks some, so without a run it makes one for a moment.
func (e *engine) learn(ctx context.Context) (facts, error) {
	e.probing.Lock()
	defer e.probing.Unlock()
	if known, ok := e.known(); ok {
		return known, nil
	}
	run := node.RunID("probe" + strings.ToLower(rand.Text()[:10]))
	if _, err := e.info(ctx); err != nil {
		return facts{}, err
	}
	err := errors.Join(e.Lease(ctx, run, nil), platform.DestroyRun(context.WithoutCancel(ctx), e, run))
	known, _ := e.known()
	return known, err
}

func (e *engine) known() (facts, bool) {
	known := e.facts.Load()
	if known == nil {
		return facts{}, false
	}
	return *known, true
}

func (e *engine) info(ctx context.Context) (system.Info, error) {
	if e.unusable != nil {
		return system.Info{}, e.unusable
	}
	ctx, cancel := context.WithTimeout(ctx, platform.CallTimeout)
	defer cancel()
	result, err := e.client.Info(ctx, client.InfoOptions{})
	if err != nil {
		return system.Info{}, err
	}
	return result.Info, payload.CheckMachine(result.Info.OSType, result.Info.Architecture)
}

func (e *engine) Describe(ctx context.Context) ([]record.Host, error) {
	known, err := e.learn(ctx)
	known.Host.Engine = "Docker API engine " + known.Version
	return []record.Host{known.Host}, err
}

func (e *engine) Check(ctx context.Context, run node.RunID, demands []node.Demand) []platform.Finding {
	known, err := e.learn(ctx)
	if err != nil {
		return append([]platform.Finding{e.explain(err)}, e.settings.checkAppliance(demands)...)
	}
	findings := []platform.Finding{
		platform.OKf(platform.System, "The engine is version %s, on %s.", known.Version, known.Host.Kernel),
	}
	if known.Limits != limitsHeld {
		findings = append(findings, e.withoutLimits(errNoLimits))
	}
	if e.settings.Pin {
		findings = append(findings, platform.CheckPins(demands, known.Room.CPUs, known.here())...)
	}
	lacksDescriptors := func(d node.Demand) bool { return d.Needs.Descriptors > known.Descriptors }
	for _, d := range platform.FirstOfEachRole(demands, lacksDescriptors) {
		findings = append(findings, platform.Block(platform.Descriptors,
			fmt.Sprintf("Node %s needs %d descriptors, and a container may open only %d.",
				d.Spec.Name, d.Needs.Descriptors, known.Descriptors),
			"Raise nofile under the engine's default-ulimits, or lower the load."))
	}
	changesHostNetwork := func(d node.Demand) bool {
		return d.Spec.Privileges.Has(node.OwnNetwork) && e.settings.Network == Host
	}
	for _, d := range platform.FirstOfEachRole(demands, changesHostNetwork) {
		findings = append(findings, platform.Block(platform.System,
			fmt.Sprintf("Node %s changes its network's addresses, which here would be the host's.", d.Spec.Name),
			"Set platform.network to bridge."))
	}
	return slices.Concat(findings, e.settings.checkAppliance(demands), known.Room.Check(demands),
		e.checkAddresses(known, demands, neighbourLimitFile), e.checkTracking(known, demands),
		platform.CheckOtherRuns(ctx, e, run))
}

func (s Settings) checkAppliance(demands []node.Demand) []platform.Finding {
	if flavour := platform.FlavourOf(demands); flavour != "" && s.Image == "" {
		return []platform.Finding{s.Appliances.Check(flavour)}
	}
	return nil
}

func (e *engine) Capabilities() platform.Capabilities {
	return platform.Capabilities{Images: true, PinBeside: e.pinBeside, Disconnect: e.disconnect}
}

func (e *engine) disconnect() {
	if e.unusable == nil {
		e.client.Close()
	}
}
