package harness

import (
	"context"
	"errors"
	"os"
	"slices"

	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/telemetry"
)

// noteHosts puts the hosts in the summary. One that has steps keeps those that they were measured on.
func (r *repeat) noteHosts() error {
	hosts := slices.Clone(r.hosts)
	for i, host := range hosts {
		hosts[i].Name, hosts[i].Address = r.plan.Redact(host.Name), r.plan.Redact(host.Address)
		if host.Simulated {
			r.label(record.Simulated)
		}
	}
	setup := &r.summary.Setup
	if len(r.summary.Steps) == 0 || len(setup.Hosts) == 0 {
		setup.Hosts, setup.Guests = hosts, nil
		return nil
	}
	if !slices.EqualFunc(setup.Hosts, hosts, sameHardware) {
		return errors.New("the run cannot be resumed: " + otherHardware)
	}
	for i, host := range setup.Hosts {
		r.noteChanges("host "+host.Name, hostFacts(host), hostFacts(hosts[i]))
	}
	return nil
}

// isThisMachine goes by the name alone.
func isThisMachine(host record.Host) bool {
	name, err := os.Hostname()
	return err == nil && name == host.Name
}

// describedByAgent is false for a host of which only its platform has spoken.
func describedByAgent(host record.Host) bool {
	return host.System != nil && host.System.Facts["kernel release"] != ""
}

// disclose has each host, and one guest of each role, described by the first agent to run there.
// Any tuning is in force by then.
func (r *repeat) disclose(ctx context.Context) error {
	wanted := func(i int) bool { return i >= 0 && !slices.Contains(r.disclosed, i) && !describedByAgent(r.hosts[i]) }
	for _, m := range slices.Concat(r.deployment.nodes, r.deployment.drivers) {
		_, guest := m.node.(platform.Guest)
		role, on := string(m.spec.Role), m.node.Describe().Host
		i := slices.IndexFunc(r.hosts, func(host record.Host) bool { return host.Name == on })
		if guest && slices.Contains(r.guestRoles, role) || !guest && !wanted(i) {
			continue
		}
		system, err := m.agent.Disclose(ctx)
		if err != nil {
			return m.explain(ctx, "describing its system", err)
		}
		if guest {
			r.discloseGuest(role, system)
		} else {
			r.discloseHost(i, system)
		}
	}
	for i, host := range r.hosts {
		if wanted(i) && isThisMachine(host) {
			r.discloseHost(i, telemetry.Disclose("/"))
		}
	}
	return nil
}

func (r *repeat) discloseHost(i int, system record.System) {
	r.disclosed = append(r.disclosed, i)
	host := &r.summary.Setup.Hosts[i]
	if describedByAgent(*host) {
		r.noteChanges("host "+host.Name, systemFacts(*host.System), systemFacts(system))
	} else {
		host.System = &system
	}
}

func (r *repeat) discloseGuest(role string, system record.System) {
	r.guestRoles = append(r.guestRoles, role)
	setup := &r.summary.Setup
	if i := slices.IndexFunc(setup.Guests, func(g record.Guest) bool { return g.Role == role }); i >= 0 {
		r.noteChanges("the guests of "+role, systemFacts(setup.Guests[i].System), systemFacts(system))
	} else {
		setup.Guests = append(setup.Guests, record.Guest{Role: role, System: system})
	}
}
