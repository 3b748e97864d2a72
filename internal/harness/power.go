package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tilemark/internal/machine"
	"tilemark/internal/platform"
	"tilemark/internal/power"
	"tilemark/internal/record"
	"tilemark/internal/study"
)

const powerTopic platform.Topic = "power"

// meters is a repeat's. Its methods take nil for a study without any.
type meters struct {
	// bank is nil if they could not be opened.
	bank *power.Bank
	// fixed is what all of their meterings share.
	fixed  record.Metering
	redact func(string) string
}

// placeMeters returns the meters with their hosts named as the platform names them, and the hosts to be summed.
// A variant has no use for the meters of other variants' hosts.
func (p *Plan) placeMeters(hosts []record.Host) (placed []power.Config, summed []string, err error) {
	var names []string
	for _, host := range hosts {
		names = append(names, cmp.Or(host.Address, host.Name))
	}
	configs, err := p.withPlatformMeters(hosts)
	for _, m := range configs {
		i := slices.IndexFunc(hosts, func(h record.Host) bool {
			return m.Host == "" && len(hosts) == 1 || m.Host != "" && (m.Host == h.Name || m.Host == h.Address || m.Host == "localhost" && isThisMachine(h))
		})
		switch {
		case m.Covers == record.CoversStorage:
		case m.Host == "" && m.ReadsItsHost() && p.loadsAnotherMachine():
			err = errors.Join(err, fmt.Errorf(`the meter %s would read this machine, but the service is on another; `+
				`use a meter of that one, or set "host: localhost" if this is the machine to measure`, m.Name))
		case m.ReadsController() && (i >= 0 && !isThisMachine(hosts[i]) || i < 0 && m.Host != "" && !p.hasNodes()):
			err = errors.Join(err, fmt.Errorf(`the meter %s would read this machine's BMC, but its host is another; `+
				`give that host's BMC as "url"`, m.Name))
		case m.Host == "" && !p.hasNodes() && slices.ContainsFunc(p.power.Meters, func(c power.Config) bool { return c.Host != "" && c.Covers != record.CoversStorage }):
			err = errors.Join(err, fmt.Errorf("the meter %s needs a \"host\" as the others have, or one server could be counted twice", m.Name))
		case i >= 0:
			m.Host = names[i]
		case m.Host == "":
			err = errors.Join(err, fmt.Errorf("the meter %s needs a \"host\", since the platform has %d", m.Name, len(hosts)))
		case !p.hasNodes(): // a service of the user's own runs where the meters say
		case p.Variant.Name != "":
			continue
		default:
			err = errors.Join(err, fmt.Errorf("the meter %s names the host %q, which the platform lacks%s", m.Name, m.Host, study.Suggest(m.Host, names)))
		}
		placed = append(placed, m)
		if m.Covers != record.CoversStorage && !slices.Contains(summed, m.Host) {
			summed = append(summed, m.Host)
		}
	}
	if p.hasNodes() {
		summed = names
	}
	return placed, summed, err
}

// loadsAnotherMachine reports whether the study only drives a service that is not on this machine.
func (p *Plan) loadsAnotherMachine() bool {
	return !p.hasNodes() && slices.ContainsFunc(p.units, func(u *unit) bool { return u.description.Elsewhere })
}

// waitForMeters lengthens the profile's warm-up until every meter has caught up with the load.
// Any other warm-up is the user's choice.
func (p *Plan) waitForMeters() {
	axis := record.Users
	if p.batch() != nil {
		axis = ""
	}
	rigour := study.RigourOf(p.Study.Profile, axis)
	usual := rigour.Fixed.Warmup
	if p.Search != nil {
		usual = rigour.Probe.Warmup
	}
	if p.Study.Timing.Warmup != usual {
		return
	}
	for _, m := range p.power.Meters {
		p.Study.Timing.Warmup = max(p.Study.Timing.Warmup, m.Lag())
	}
}

// withPlatformMeters returns the study's meters, with those of the platform tied to it. One without a host becomes one for each.
func (p *Plan) withPlatformMeters(hosts []record.Host) (configs []power.Config, err error) {
	metered, able := p.tested.(platform.Metered)
	for _, m := range p.power.Meters {
		if able && m.OfPlatform() {
			m.History = metered.HostPower
		}
		switch {
		case m.OfPlatform() && !able && p.Variant.Name != "": // it is for another variant
		case m.OfPlatform() && !able:
			err = errors.Join(err, fmt.Errorf("the meter %s needs the %s platform", m.Name, m.Kind))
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
	return configs, err
}

// openMeters returns what can be described even beside an error.
func (p *Plan) openMeters(ctx context.Context, hosts []record.Host) (_ *meters, warnings []string, err error) {
	placed, summed, err := p.placeMeters(hosts)
	m := &meters{redact: p.Redact}
	for _, config := range placed {
		config.Host = p.Redact(config.Host)
		m.fixed.Meters = append(m.fixed.Meters, config.Meter)
	}
	m.fixed.Names = map[string]string{}
	for _, host := range hosts {
		if host.Address != "" {
			m.fixed.Names[p.Redact(host.Address)] = p.Redact(host.Name)
		}
	}
	for _, host := range summed {
		m.fixed.Hosts = append(m.fixed.Hosts, p.Redact(host))
	}
	if err != nil {
		return m, nil, err
	}
	for _, host := range summed {
		if !slices.ContainsFunc(placed, func(c power.Config) bool { return c.Host == host }) {
			warnings = append(warnings, fmt.Sprintf("Host %s has no meter, so the result will not have the hosts' power.", host))
		}
	}
	var others []string
	m.bank, others, err = power.Open(ctx, placed, func(config power.Config) (power.Files, error) {
		i := slices.IndexFunc(hosts, func(h record.Host) bool { return config.Host == cmp.Or(h.Address, h.Name) })
		if i < 0 {
			return nil, errUnreachable
		}
		reached, err := p.machineOf(hosts[i])
		if err != nil {
			return nil, fmt.Errorf("host %s: %w; elsewhere, export RAPL to Prometheus", config.Host, err)
		}
		return reached.Files, nil
	})
	return m, append(warnings, others...), err
}

// CheckPower logs in to the meters and out again, and checks that the hosts can be tuned as the study asks.
func (p *Plan) CheckPower(ctx context.Context) (findings []platform.Finding) {
	if len(p.power.Meters) == 0 && !p.tuning.Changes() {
		return nil
	}
	block := func(err error, mend string) {
		if err != nil {
			for line := range strings.Lines(p.Redact(err.Error())) {
				findings = append(findings, platform.Block(powerTopic, sentenceOf(strings.TrimRight(line, ".\n"))+".", mend))
			}
		}
	}
	hosts, err := p.Platform.Describe(ctx)
	if err != nil {
		block(err, "")
		return findings
	}
	block(p.tune(ctx, hosts, machine.Check), `Remove platform.tuning, or switch the setting with a variant's "before" and "after".`)
	if len(p.power.Meters) > 0 {
		m, warnings, err := p.openMeters(ctx, hosts)
		m.close()
		block(err, "Mend power.meters.")
		for _, warning := range warnings {
			findings = append(findings, platform.Warn(powerTopic, warning, ""))
		}
		if err == nil && warnings == nil {
			findings = append(findings, platform.Finef(powerTopic, "Every meter gave a reading."))
		}
	}
	return findings
}

// openMeters does not stop the run. They have been checked, and performance stands without them.
func (r *repeat) openMeters(ctx context.Context) {
	if len(r.plan.power.Meters) == 0 {
		return
	}
	var err error
	if r.meters, _, err = r.plan.openMeters(ctx, r.hosts); err != nil && ctx.Err() == nil {
		r.note(fmt.Sprintf("The meters could not be read: %v.", err))
	}
}

func (m *meters) close() {
	if m != nil && m.bank != nil {
		_ = m.bank.Close() // a BMC ends a login that it hears no more of
	}
}

// record reads the meters until its result is called, which takes the window.
func (m *meters) record(ctx context.Context, start time.Time) func(from, length time.Duration) *record.Metering {
	if m == nil {
		return func(time.Duration, time.Duration) *record.Metering { return nil }
	}
	stop := func() []record.Reading { return nil }
	if m.bank != nil {
		stop = m.bank.Record(ctx, start)
	}
	return func(from, length time.Duration) *record.Metering {
		metering := m.fixed
		metering.From, metering.Length, metering.Readings = from, length, stop()
		metering.Meters = slices.Clone(metering.Meters)
		for i, meter := range metering.Meters {
			if m.bank != nil {
				metering.Meters[i].Source = m.redact(m.bank.Source(meter.Name))
			}
		}
		for i, reading := range metering.Readings {
			metering.Readings[i].Failure = m.redact(reading.Failure)
		}
		return &metering
	}
}
