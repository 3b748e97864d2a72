package docker

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"k8s.io/utils/cpuset"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/placement"
)

// quotaPeriod is the kernel's usual one, in microseconds.
const quotaPeriod = 100_000

// here reports whether containers run on the controller's kernel.
func (f facts) here() bool { return f.Boot != "" && f.Boot == bootID() }

func (e *engine) pinBeside(ctx context.Context, run node.RunID, nodes []node.Spec) (cpuset.CPUSet, error) {
	if !e.settings.Pin {
		return cpuset.New(), nil
	}
	known, err := e.learn(ctx)
	if err != nil || !known.here() {
		return cpuset.New(), err
	}
	err = e.pins.Place(ctx, run, known.Topology, nodes)
	return e.pins.Exclusive(run), err
}

// takeShare returns the container's share of its host, and gives it a pin if the study pins.
func (c *instance) takeShare(ctx context.Context, run node.RunID) (_ placement.Share, err error) {
	known, _ := c.engine.known() // Lease has learnt the facts
	if !c.engine.settings.Pin {
		return placement.NewLayout(known.Topology, 0).ShareOf(c.spec), nil
	}
	c.pin, err = c.engine.pins.Take(ctx, run, known.Topology, c.spec)
	if err != nil {
		return placement.Share{}, err
	}
	return c.pin.Share(), nil
}

// cpuLimits gives the quota with its period, since an engine takes no more NanoCPUs than it has CPUs.
func (e *engine) cpuLimits(share placement.Share) (limits container.Resources) {
	if share.Quota > 0 {
		limits.CPUPeriod, limits.CPUQuota = quotaPeriod, int64(math.Round(float64(share.Quota)*quotaPeriod))
	}
	if e.settings.Pin {
		limits.CpusetCpus = share.CPUs.String()
	}
	return limits
}

// move gives a running container another share.
func (c *instance) move(ctx context.Context, share placement.Share) error {
	e := c.engine
	return e.gate.Do(ctx, func(ctx context.Context) error {
		update := client.ContainerUpdateOptions{Resources: new(e.cpuLimits(share))}
		_, err := e.client.ContainerUpdate(ctx, c.name, update)
		if err == nil {
			return nil
		}
		// An engine without the call answers as it does for a container that is gone.
		found, lost := e.client.ContainerInspect(ctx, c.name, client.ContainerInspectOptions{})
		if errdefs.IsNotFound(lost) || lost == nil && !found.Container.State.Running {
			return nil
		}
		return fmt.Errorf("%w; if the engine cannot update running containers, remove platform.pin", err)
	})
}

// checkPinned fails if an engine has warned that it leaves out a container's CPU set.
func checkPinned(warnings []string) error {
	for _, warning := range warnings {
		if strings.Contains(strings.ToLower(warning), "cpuset") {
			return platform.Refused(fmt.Errorf("the engine cannot pin containers (%s); a rootless one needs the "+
				"cpuset controller delegated, or else remove platform.pin", warning))
		}
	}
	return nil
}
