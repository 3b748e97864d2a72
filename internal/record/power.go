package record

import "time"

// Watts is a power.
type Watts float64

// Joules is an energy.
type Joules float64

// Coverage is what a figure of power is of.
type Coverage string

// The coverages. A meter has one of the first three.
const (
	CoversCPU              Coverage = "cpu"
	CoversServer           Coverage = "server"
	CoversStorage          Coverage = "storage"
	CoversServerAndStorage Coverage = "server-and-storage"
)

// The names of the metrics of power, and their unit.
const (
	MeanWatts = "watts"
	IdleWatts = "idle_watts"
	// PerKilowatt ends the name of a figure that is divided by the power.
	PerKilowatt = "_per_kw"

	WattsUnit Unit = "W"
)

// Meter is one of a study's power meters.
type Meter struct {
	// Name is its kind and its place in the study, like "redfish-1".
	Name   string   `json:"name"`
	Kind   string   `json:"kind"`
	Covers Coverage `json:"covers"`
	// Host may be empty for storage.
	Host string `json:"host,omitempty"`
	// Every is the seconds between its readings.
	Every float64 `json:"every_seconds"`
	// Source is what was read, such as a Redfish resource or a Prometheus series. It is empty until that has answered.
	Source string `json:"source,omitempty"`
}

// Reading is one answer of a meter. It has exactly one of Watts, Joules and Failure.
type Reading struct {
	Meter string `json:"meter"`
	// At is the seconds from the start of the ramp, on the controller's clock.
	At    float64 `json:"at"`
	Watts *Watts  `json:"watts,omitempty"`
	// Joules counts from some earlier moment, with the counter's wraps undone.
	Joules *Joules `json:"joules,omitempty"`
	// Resolution is how far the difference of two such counts can be off, where the meter rounds them.
	Resolution Joules `json:"resolution_joules,omitempty"`
	Failure    string `json:"failure,omitempty"`
}

// PowerSample is a host's mean power over some time, as its platform recorded it. End is on the controller's clock.
type PowerSample struct {
	End    time.Time
	Length time.Duration
	Watts  Watts
}

// Draw is the mean power of something in a window or, in a sentence, why that is not known.
type Draw struct {
	Covers Coverage `json:"covers"`
	// Meter, Host and Source are empty for a sum.
	Meter  string `json:"meter,omitempty"`
	Host   string `json:"host,omitempty"`
	Source string `json:"source,omitempty"`
	Watts  *Watts `json:"watts,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// Power is what the meters say of one window.
type Power struct {
	// Sums has one for each coverage that a meter has, and one for server and storage together if both have.
	Sums   []Draw `json:"sums"`
	Meters []Draw `json:"meters"`
}

// Of returns a sum, if it is known.
func (p *Power) Of(covers Coverage) (Watts, bool) {
	if p != nil {
		for _, sum := range p.Sums {
			if sum.Covers == covers && sum.Watts != nil {
				return *sum.Watts, true
			}
		}
	}
	return 0, false
}

// Metering is all that the meters said about one window.
type Metering struct {
	Meters []Meter `json:"meters"`
	// Hosts are those to be summed.
	Hosts []string `json:"hosts"`
	// Names gives the own name of each host that is known here by its address.
	Names    map[string]string `json:"names,omitempty"`
	From     time.Duration     `json:"from_ns"`
	Length   time.Duration     `json:"length_ns"`
	Readings []Reading         `json:"readings"`
}
