package study

import (
	"slices"
	"strings"

	"tilemark/internal/record"
)

// Tenant is one of several workloads that share a platform, each at a load of its own.
type Tenant struct {
	Name     string
	Workload Choice
	// Load has one level.
	Load  Load
	Nodes []NodeSettings
	// Overloaded marks a neighbour that is meant to miss its limits.
	Overloaded bool
}

const maxTenants = 200

func decodeTenants(top Section) (tenants []Tenant) {
	s := top.Key("tenants")
	if !s.Exists() {
		return nil
	}
	for _, key := range []string{"workload", "load", "nodes", "scale"} {
		if at := top.Key(key); at.Exists() {
			at.failf("%s cannot go with tenants, which each have their own workload, load and nodes", at)
		}
	}
	if !s.IsList() || s.Len() < 2 || s.Len() > maxTenants {
		s.failf("tenants needs a list of 2 to %d, "+
			"each like {name: shop, workload: store, load: {users: 30}}", maxTenants)
		return nil
	}
	for i := range s.Len() {
		t := decodeTenant(s.Index(i))
		if slices.ContainsFunc(tenants, func(o Tenant) bool { return strings.EqualFold(o.Name, t.Name) }) {
			s.Index(i).Key("name").Faultf("there is already a tenant %q", t.Name)
		}
		tenants = append(tenants, t)
	}
	if !slices.ContainsFunc(tenants, func(t Tenant) bool { return !t.Overloaded }) {
		s.Faultf("at least one tenant must not be overloaded, or there is nothing to judge")
	}
	return tenants
}

func decodeTenant(s Section) Tenant {
	var given struct {
		Name       string  `study:"name,required"`
		Workload   Section `study:"workload,required"`
		Load       Section `study:"load,required"`
		Nodes      Section `study:"nodes"`
		Overloaded bool    `study:"overloaded"`
	}
	s.Decode(&given)
	t := Tenant{
		Name: checkName(s.Key("name"), given.Name), Workload: given.Workload.Choice(), Load: decodeLoad(given.Load),
		Nodes: decodeNodes(given.Nodes), Overloaded: given.Overloaded,
	}
	if axis := t.Load.Axis(); axis != "" && (len(t.Load.Levels) != 1 || axis == record.Tiles) {
		given.Load.failf("a tenant has one fixed load, such as {users: 100}")
	}
	return t
}
