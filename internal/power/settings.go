// Package power reads meters while a step runs, and reckons a window's watts from their readings.
// It never estimates: what a meter did not say is absent, with a reason.
package power

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/study"
)

// Settings is a study's "power".
type Settings struct {
	Meters []Config
	// Idle is the window for idle power: nil if the study leaves it open, and 0 for none.
	Idle *time.Duration
}

// Config is one meter of a study.
type Config struct {
	record.Meter
	// At is the meter's entry, for faults that only a platform can see.
	At study.Section

	// History is to be set for a meter that is OfPlatform.
	History History

	open opener
}

// Files returns, by path, the contents of the files on a meter's host that match any of the glob patterns.
// A match that cannot be read is an error.
type Files func(ctx context.Context, patterns ...string) (map[string]string, error)

// opener prepares an instrument without contacting it.
type opener func(c Config, filesOf func(Config) (Files, error)) (instrument, error)

// common holds the keys of every kind.
type common struct {
	Host   string          `study:"host"`
	Covers record.Coverage `study:"covers,oneof=cpu|server|storage"`
	Every  time.Duration   `study:"every,min=10ms,max=10m"`
}

const (
	redfishKind  = "redfish"
	ipmiKind     = "ipmi"
	raplKind     = "rapl"
	ptdaemonKind = "ptdaemon"
	vsphereKind  = "vsphere"
)

// kinds decode an entry into its common keys, which hold their defaults, and the kind's own.
var kinds = map[string]func(study.Section, *common) opener{
	redfishKind: decodeRedfish, ipmiKind: decodeIPMI, raplKind: decodeRAPL,
	"prometheus": decodePrometheus, "command": decodeCommand, ptdaemonKind: decodePTDaemon, vsphereKind: decodeVSphere,
}

// Kinds returns the names of the kinds of meter.
func Kinds() []string { return slices.Sorted(maps.Keys(kinds)) }

// Decode reads a study's "power", and reports faults through its sections. It creates and contacts nothing.
func Decode(section study.Section) Settings {
	var given struct {
		Meters study.Section  `study:"meters"`
		Idle   *time.Duration `study:"idle,max=24h"`
	}
	section.Decode(&given)
	settings := Settings{Idle: given.Idle}
	if given.Idle != nil && *given.Idle > 0 && *given.Idle < time.Second {
		section.Key("idle").Faultf("power.idle must be at least 1s, or 0s for none")
	}
	for i := range given.Meters.Len() {
		at := given.Meters.Index(i)
		if !at.Key("kind").Exists() && len(at.Keys()) == 0 {
			at.Faultf("%s needs a kind, such as {kind: %s}", at, redfishKind)
			continue
		}
		kind := at.ChoiceLike(redfishKind).Kind
		decode, known := kinds[kind]
		if !known {
			at.Key("kind").Faultf("there is no meter of the kind %q%s", kind, study.Suggest(kind, Kinds()))
			continue
		}
		keys := common{Covers: record.CoversServer, Every: time.Second}
		open := decode(at, &keys)
		settings.Meters = append(settings.Meters, Config{
			Meter: record.Meter{
				Name: fmt.Sprintf("%s-%d", kind, i+1), Kind: kind,
				Covers: keys.Covers, Host: keys.Host, Every: keys.Every.Seconds(),
			},
			At: at, open: open,
		})
	}
	return settings
}

func (c Config) interval() time.Duration {
	return time.Duration(c.Every * float64(time.Second)).Round(time.Microsecond)
}

// ReadsController reports whether the meter can tell only of the machine that tilemark runs on.
func (c Config) ReadsController() bool { return c.Kind == ipmiKind && !c.At.Key("url").Exists() }

// ReadsItsHost reports whether the meter is read on its host, which is by default the platform's only one.
func (c Config) ReadsItsHost() bool { return c.Kind == raplKind || c.ReadsController() }

// Lag is how long after a change of load the meter may still tell of the time before. A BMC such as HPE's iLO gives
// the mean of 10 s, and keeps it for the next 10.
func (c Config) Lag() time.Duration {
	if c.Kind == redfishKind || c.Kind == ipmiKind {
		return 20 * time.Second
	}
	return 0
}
