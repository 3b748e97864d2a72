package harness

import (
	"context"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// checkPorts has the platform try the ways that load and the tiers' own traffic will take.
func (p *Plan) checkPorts(ctx context.Context) []platform.Finding {
	var routes []platform.Route
	for _, in := range p.instances(p.KnownLevel()) {
		for _, route := range p.routes(in) {
			if !slices.Contains(routes, route) {
				routes = append(routes, route)
			}
		}
	}
	return platform.CheckRoutes(ctx, p.Platform, routes)
}

// routes says who connects to whom in an instance. Its specs have only a role and a host.
func (p *Plan) routes(in instance) (routes []platform.Route) {
	placeOf := func(r role) node.Spec {
		if r.with != "" {
			r = in.unit.roles[r.with]
		}
		return node.Spec{Role: r.Role, Host: r.Host}
	}
	if p.batch() != nil {
		for _, job := range p.Jobs() {
			if job.Server != "" {
				worker, server := in.unit.roles[job.Worker], in.unit.roles[job.Server]
				routes = append(routes, platform.Route{From: placeOf(worker), To: placeOf(server)})
			}
		}
		return routes
	}
	for i, to := range in.seats {
		if i == len(in.seats)-1 {
			driver := node.Spec{Role: node.Driver, Host: p.driver.Host}
			routes = append(routes, platform.Route{From: driver, To: placeOf(to.role)})
		}
		for _, from := range in.seats {
			if to.index == 0 && from.index == 0 && to.role.tier.Stage < from.role.tier.Stage {
				routes = append(routes, platform.Route{From: placeOf(from.role), To: placeOf(to.role)})
			}
		}
	}
	return routes
}
