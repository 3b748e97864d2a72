package testbed

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"tilemark/internal/host/machine"
	"tilemark/internal/power"
	"tilemark/internal/record"
	"tilemark/internal/study"
)

// placeMeters returns the meters with their hosts named as the platform names them, and the hosts to be summed.
// A variant has no use for the meters of other variants' hosts.
func (t *Testbed) placeMeters(hosts []record.Host) (placed []power.Config, summed []string, all error) {
	var names []string
	for _, host := range hosts {
		names = append(names, cmp.Or(host.Address, host.Name))
	}
	configs, all := t.withPlatformMeters(hosts)
	for _, m := range configs {
		i := slices.IndexFunc(hosts, func(h record.Host) bool { return measures(m, h, len(hosts)) })
		switch err := t.checkMeter(m, hosts, i); {
		case m.Covers == record.CoversStorage:
		case err != nil:
			all = errors.Join(all, err)
		case i >= 0:
			m.Host = names[i]
		case m.Host == "":
			all = errors.Join(all, fmt.Errorf(`the meter %s needs a "host", since the platform has %d`,
				m.Name, len(hosts)))
		case !t.HasNodes: // a service of the user's own runs where the meters say
		case t.Variant.Name != "":
			continue
		default:
			all = errors.Join(all, fmt.Errorf("the meter %s names the host %q, which the platform lacks%s",
				m.Name, m.Host, study.Suggest(m.Host, names)))
		}
		placed = append(placed, m)
		if m.Covers != record.CoversStorage && !slices.Contains(summed, m.Host) {
			summed = append(summed, m.Host)
		}
	}
	if t.HasNodes {
		summed = names
	}
	return placed, summed, all
}

// measures reports whether a meter is that of a host, which is one of so many.
func measures(m power.Config, h record.Host, hosts int) bool {
	if m.Host == "" {
		return hosts == 1
	}
	return m.Host == h.Name || m.Host == h.Address || m.Host == "localhost" && machine.IsThis(h.Name)
}

// checkMeter keeps one machine's watts from passing for another's. The index is that of the meter's host, or -1.
func (t *Testbed) checkMeter(m power.Config, hosts []record.Host, index int) error {
	elsewhere := m.Host != "" && !t.HasNodes
	if index >= 0 {
		elsewhere = !machine.IsThis(hosts[index].Name)
	}
	othersNameHosts := slices.ContainsFunc(t.Power.Meters, func(c power.Config) bool {
		return c.Host != "" && c.Covers != record.CoversStorage
	})
	switch {
	case m.Host == "" && m.ReadsItsHost() && t.Elsewhere:
		return fmt.Errorf(`the meter %s would read this machine, but the service is on another; `+
			`use a meter of that one, or set "host: localhost" if this is the machine to measure`, m.Name)
	case m.ReadsController() && elsewhere:
		return fmt.Errorf(`the meter %s would read this machine's BMC, but its host is another; `+
			`give that host's BMC as "url"`, m.Name)
	case m.Host == "" && !t.HasNodes && othersNameHosts:
		return fmt.Errorf(`the meter %s needs a "host" as the others have, `+
			`or one server could be counted twice`, m.Name)
	}
	return nil
}

// withPlatformMeters returns the study's meters, with those of the platform tied to it.
// One of those without a host becomes one for each.
func (t *Testbed) withPlatformMeters(hosts []record.Host) (configs []power.Config, all error) {
	meter := t.capabilities.Meter
	for _, m := range t.Power.Meters {
		if meter != nil && m.OfPlatform() {
			m.History = meter.HostPower
		}
		switch {
		case m.OfPlatform() && meter == nil && t.Variant.Name != "": // it is for another variant
		case m.OfPlatform() && meter == nil:
			all = errors.Join(all, fmt.Errorf("the meter %s needs the %s platform", m.Name, m.Kind))
		case m.OfPlatform() && m.Host == "":
			for i, host := range hosts {
				own := m
				own.Name, own.Host = fmt.Sprintf("%s.%d", m.Name, i+1), host.Name
				configs = append(configs, own)
			}
		default:
			configs = append(configs, m)
		}
	}
	return configs, all
}
