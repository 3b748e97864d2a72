package harness

import (
	"context"
	"os"
	"slices"

	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/telemetry"
)

func (r *repeat) noteHosts() {
	r.summary.Setup.Hosts = slices.Clone(r.hosts)
	for i, host := range r.hosts {
		r.summary.Setup.Hosts[i].Name, r.summary.Setup.Hosts[i].Address = r.plan.Redact(host.Name), r.plan.Redact(host.Address)
		if host.Simulated {
			r.label(record.Simulated)
		}
	}
}

// isThisMachine goes by the name alone.
func isThisMachine(host record.Host) bool {
	name, err := os.Hostname()
	return err == nil && name == host.Name
}

// disclose has each host, and one guest of each role, described by the first agent to run there. Any tuning is in force by then.
func (r *repeat) disclose(ctx context.Context) error {
	setup := &r.summary.Setup
	disclosed := func(host record.Host) bool { return host.System != nil && host.System.Facts["kernel release"] != "" }
	for _, m := range slices.Concat(r.deployment.nodes, r.deployment.drivers) {
		_, guest := m.node.(platform.Guest)
		role, on := string(m.spec.Role), m.node.Describe().Host
		i := slices.IndexFunc(r.hosts, func(host record.Host) bool { return host.Name == on })
		if guest && slices.ContainsFunc(setup.Guests, func(g record.Guest) bool { return g.Role == role }) || !guest && (i < 0 || disclosed(setup.Hosts[i])) {
			continue
		}
		system, err := m.agent.Disclose(ctx)
		if err != nil {
			return m.explain(ctx, "describing its system", err)
		}
		if guest {
			setup.Guests = append(setup.Guests, record.Guest{Role: role, System: system})
		} else {
			setup.Hosts[i].System = &system
		}
	}
	for i, host := range r.hosts {
		if !disclosed(setup.Hosts[i]) && isThisMachine(host) {
			setup.Hosts[i].System = new(telemetry.Disclose("/"))
		}
	}
	return nil
}
