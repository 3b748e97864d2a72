package vsphere

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/vmware/govmomi/pbm"
	"github.com/vmware/govmomi/pbm/methods"
	"github.com/vmware/govmomi/pbm/types"

	"tilemark/internal/node"
)

// vsanRules is what a storage policy costs in space. A vSAN datastore tells its raw capacity, before any copies.
type vsanRules struct {
	// copies is how many raw bytes each byte takes, and reserved the share of a thin disk that is set aside.
	copies, reserved float64
}

func (r vsanRules) raw(size node.Bytes) node.Bytes { return node.Bytes(r.copies * float64(size)) }

func (d datastore) isVSAN() bool { return strings.EqualFold(d.summary.Type, "vsan") }

// rulesOf returns those of a VM with a storage policy, or with "" for none, on a datastore.
func (inv *inventory) rulesOf(d datastore, policy string) vsanRules {
	if !d.isVSAN() {
		return vsanRules{copies: 1}
	}
	return cmp.Or(inv.vsanRules[cmp.Or(inv.policies[policy], d.defaultPolicy)], rulesIn(nil))
}

// readVSANRules reads what it may. A policy that cannot be read is taken to be vSAN's stock one.
func (inv *inventory) readVSANRules(ctx context.Context) {
	if !slices.ContainsFunc(inv.datastores, datastore.isVSAN) {
		return
	}
	client, err := pbm.NewClient(ctx, inv.Client)
	if err != nil {
		return
	}
	ids := slices.Collect(maps.Values(inv.policies))
	for i, d := range inv.datastores {
		reply, err := methods.PbmQueryDefaultRequirementProfile(ctx, client, &types.PbmQueryDefaultRequirementProfile{
			This: client.ServiceContent.ProfileManager,
			Hub:  types.PbmPlacementHub{HubType: d.ref.Type, HubId: d.ref.Value},
		})
		if err == nil && reply.Returnval != nil {
			inv.datastores[i].defaultPolicy = reply.Returnval.UniqueId
			ids = append(ids, reply.Returnval.UniqueId)
		}
	}
	inv.vsanRules = map[string]vsanRules{}
	for _, id := range ids {
		profiles, err := client.RetrieveContent(ctx, []types.PbmProfileId{{UniqueId: id}})
		if err == nil && len(profiles) == 1 {
			inv.vsanRules[id] = rulesIn(propertiesOf(profiles[0]))
		}
	}
}

// propertiesOf returns the values of a policy's rules, by their ids.
func propertiesOf(policy types.BasePbmProfile) map[string]string {
	profile, ok := policy.(*types.PbmCapabilityProfile)
	if !ok {
		return nil
	}
	constraints, ok := profile.Constraints.(*types.PbmCapabilitySubProfileConstraints)
	if !ok {
		return nil
	}
	properties := map[string]string{}
	for _, set := range constraints.SubProfiles {
		for _, capability := range set.Capability {
			for _, constraint := range capability.Constraint {
				for _, property := range constraint.PropertyInstance {
					properties[property.Id] = fmt.Sprint(property.Value)
				}
			}
		}
	}
	return properties
}

// rulesIn gives what a policy leaves out the stock value, which is one mirror.
func rulesIn(properties map[string]string) vsanRules {
	number := func(id string, usual float64) float64 {
		if n, err := strconv.ParseFloat(properties[id], 64); err == nil {
			return n
		}
		return usual
	}
	sites, failures := 1.0, number("hostFailuresToTolerate", 1)
	if _, stretched := properties["subFailuresToTolerate"]; stretched { // the first number is then of sites
		sites, failures = 1+failures, number("subFailuresToTolerate", 0)
	}
	copies := 1 + failures
	if failures > 0 && strings.Contains(properties["replicaPreference"], "Erasure") {
		copies = 1.5 // the most that RAID-5 or RAID-6 takes
	}
	return vsanRules{copies: sites * copies, reserved: number("proportionalCapacity", 0) / 100}
}
