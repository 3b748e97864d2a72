package testbed

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"tilemark/internal/host/machine"
	"tilemark/internal/platform"
	"tilemark/internal/power"
	"tilemark/internal/record"
)

const powerTopic platform.Topic = "power"

// Meters is the power meters of a repeat. It is a step.Meters.
type Meters struct {
	// Warnings say what they will not be able to tell.
	Warnings []string
	// bank is nil if they could not be opened.
	bank *power.Bank
	// common is what all of their meterings share.
	common record.Metering
}

// OpenMeters logs in to the study's meters. Even with an error it returns Meters that describe them, without readings.
func (t *Testbed) OpenMeters(ctx context.Context, hosts []record.Host) (*Meters, error) {
	placed, summed, err := t.placeMeters(hosts)
	m := &Meters{common: record.Metering{Hosts: summed, Names: map[string]string{}}}
	for _, config := range placed {
		m.common.Meters = append(m.common.Meters, config.Meter)
	}
	for _, host := range hosts {
		if host.Address != "" {
			m.common.Names[host.Address] = host.Name
		}
	}
	if err != nil {
		return m, err
	}
	for _, host := range summed {
		if !slices.ContainsFunc(placed, func(c power.Config) bool { return c.Host == host }) {
			warning := fmt.Sprintf("Host %s has no meter, so the result will not have the hosts' power.", host)
			m.Warnings = append(m.Warnings, warning)
		}
	}
	var warnings []string
	m.bank, warnings, err = power.Open(ctx, placed, func(config power.Config) (power.Files, error) {
		i := slices.IndexFunc(hosts, func(h record.Host) bool { return config.Host == cmp.Or(h.Address, h.Name) })
		if i < 0 {
			return nil, errUnreachable
		}
		reached, err := t.machineOf(hosts[i])
		if err != nil {
			return nil, fmt.Errorf("host %s: %w; elsewhere, export RAPL to Prometheus", config.Host, err)
		}
		return reached.Files, nil
	})
	m.Warnings = append(m.Warnings, warnings...)
	return m, err
}

// Close logs out of the meters.
func (m *Meters) Close() {
	if m.bank != nil {
		_ = m.bank.Close() // a BMC ends a login that it hears no more of
	}
}

// Record reads the meters until its result is called, which takes the window.
func (m *Meters) Record(ctx context.Context, start time.Time) func(from, length time.Duration) *record.Metering {
	var stop func() []record.Reading
	if m.bank != nil {
		stop = m.bank.Record(ctx, start)
	}
	return func(from, length time.Duration) *record.Metering {
		metering := m.common
		metering.From, metering.Length = from, length
		metering.Meters = slices.Clone(metering.Meters)
		if m.bank != nil {
			metering.Readings = stop()
			for i, meter := range metering.Meters {
				metering.Meters[i].Source = m.bank.Source(meter.Name)
			}
		}
		return &metering
	}
}

// CheckPower logs in to the meters and out again, and checks that the hosts can be tuned as the study asks.
func (t *Testbed) CheckPower(ctx context.Context) []platform.Finding {
	if len(t.Power.Meters) == 0 && !t.Tuning.Changes() {
		return nil
	}
	hosts, err := t.platform.Describe(ctx)
	if err != nil {
		return t.powerBlockers(err, "")
	}
	findings := t.powerBlockers(t.Tune(ctx, hosts, machine.Check),
		`Remove platform.tuning, or switch the setting with a variant's "before" and "after".`)
	if len(t.Power.Meters) == 0 {
		return findings
	}
	meters, err := t.OpenMeters(ctx, hosts)
	meters.Close()
	findings = append(findings, t.powerBlockers(err, "Mend power.meters.")...)
	for _, warning := range meters.Warnings {
		findings = append(findings, platform.Warn(powerTopic, warning, ""))
	}
	if err == nil && meters.Warnings == nil {
		findings = append(findings, platform.OKf(powerTopic, "Every meter gave a reading."))
	}
	return findings
}

// powerBlockers returns a blocker for each line of an error, which may be nil.
// It redacts the error itself, since a secret that has been split or capitalised would not be recognised later.
func (t *Testbed) powerBlockers(err error, remedy string) (findings []platform.Finding) {
	if err == nil {
		return nil
	}
	for line := range strings.Lines(t.Redact(err.Error())) {
		message := record.Sentence(strings.TrimRight(line, ".\n")) + "."
		findings = append(findings, platform.Block(powerTopic, message, remedy))
	}
	return findings
}
