package vsphere

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// policyName is the one that vSphere's own client shows.
func policyName(p types.HostPowerPolicy) string {
	names := map[string]string{"static": "high-performance", "dynamic": "balanced", "low": "low-power"}
	return cmp.Or(names[p.ShortName], p.ShortName)
}

// policyKey fails if the host does not offer the policy.
func (h *host) policyKey(name string) (int32, error) {
	i := slices.IndexFunc(h.policies, func(p types.HostPowerPolicy) bool { return policyName(p) == name })
	if i < 0 {
		return 0, fmt.Errorf("the host %s does not offer the power policy %s", h.Name, name)
	}
	return h.policies[i].Key, nil
}

// policyChange is entered in a run's record before it is made.
type policyChange struct {
	Host string `json:"host"`
	Name string `json:"name"`
	From int32  `json:"from"`
	To   int32  `json:"to"`
}

// policyOf returns the key of a host's policy, and what can change it.
func (v *vcenter) policyOf(ctx context.Context, p policyChange) (key int32, system ref, err error) {
	at := ref{Type: "HostSystem", Value: p.Host}
	h, err := read[mo.HostSystem](ctx, v, at, "config.powerSystemInfo", "configManager.powerSystem")
	if err != nil {
		return 0, system, while("reading the power policy of "+p.Name, err)
	}
	if h.Config == nil || h.Config.PowerSystemInfo == nil || h.ConfigManager.PowerSystem == nil {
		return 0, system, fmt.Errorf("the host %s does not tell its power policy", p.Name)
	}
	return h.Config.PowerSystemInfo.CurrentPolicy.Key, *h.ConfigManager.PowerSystem, nil
}

// inForce is false once the policy has been put back, or someone has chosen a third.
func (v *vcenter) inForce(ctx context.Context, p policyChange) (bool, error) {
	key, _, err := v.policyOf(ctx, p)
	return err == nil && key == p.To, unlessGone(err)
}

// setPolicy returns once vCenter shows the policy.
func (v *vcenter) setPolicy(ctx context.Context, p policyChange, key int32) error {
	_, system, err := v.policyOf(ctx, p)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if _, err = methods.ConfigurePowerPolicy(ctx, v, &types.ConfigurePowerPolicy{This: system, Key: key}); err == nil {
		err = watch(ctx, func() (bool, error) {
			now, _, err := v.policyOf(ctx, p)
			return now == key, err
		})
	}
	return while("setting the power policy of "+p.Name, err)
}

// planPolicy returns the changes that the study's policy takes.
func (c *cluster) planPolicy(ctx context.Context, inv *inventory) (changes []policyChange, err error) {
	if c.settings.PowerPolicy == "" {
		return nil, nil
	}
	for _, h := range inv.hosts {
		p := policyChange{Host: h.ref.Value, Name: h.Name}
		p.To, err = h.policyKey(c.settings.PowerPolicy)
		if err != nil {
			return nil, err
		}
		p.From, _, err = inv.policyOf(ctx, p)
		if err != nil {
			return nil, err
		}
		if p.From != p.To {
			changes = append(changes, p)
		}
	}
	return changes, nil
}

func (v *vcenter) putBack(ctx context.Context, p policyChange) error {
	if changed, err := v.inForce(ctx, p); !changed {
		return err
	}
	return v.setPolicy(ctx, p, p.From)
}
