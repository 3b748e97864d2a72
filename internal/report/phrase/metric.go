package phrase

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"tilemark/internal/record"
)

// Amount scales a figure in a base unit for reading: "1.25 GB/s", "40.6 Gflop/s", "0.42 ms".
func Amount(value float64, unit record.Unit) string {
	switch unit {
	case record.Milliseconds:
		if value > 0 && value < 0.1 { // a loopback round trip
			return Number(value*1000) + " µs"
		}
		return record.Millis(value).String()
	case record.Ratio, record.Count:
		return Number(value)
	case record.OpsPerSecond:
		if value >= 1e7 {
			return Number(value/1e6) + " M ops/s"
		}
	case record.BytesPerSecond, record.FlopsPerSecond, "B":
		prefixes := []string{"", "k", "M", "G", "T", "P"}
		for ; math.Abs(value) >= 999.5 && len(prefixes) > 1; prefixes = prefixes[1:] {
			value /= 1000
		}
		return Number(value) + " " + prefixes[0] + string(unit)
	default:
	}
	return strings.TrimSpace(Number(value) + " " + Line(string(unit)))
}

// Of reads like "100 users, home". It leaves out the variant.
func Of(of record.Subject) string {
	var parts []string
	if of.Size() > 0 {
		parts = append(parts, fmt.Sprint(of.Scale))
	}
	if of.Tenancy != "" {
		parts = append(parts, of.Tenancy)
	} else if of.Load().Amount() > 0 {
		parts = append(parts, of.Load().String())
	}
	if of.After != "" {
		parts = append(parts, "after "+of.After)
	}
	job := strings.TrimPrefix(record.JobAt(of.Job, of.Point), ", ")
	parts = append(parts, job, of.Instance, of.Operation, string(of.Covers), Other(of))
	return Line(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", "))
}

// Other gives the keys of a subject that this version does not know, like "depth 32, size 4k".
func Other(of record.Subject) string {
	var parts []string
	other := of.Other()
	for _, key := range slices.Sorted(maps.Keys(other)) {
		parts = append(parts, key+" "+other[key])
	}
	return strings.Join(parts, ", ")
}

// Headlines gives the first few headline figures, like "read throughput 9,120 ops/s, read p99 1.2 ms".
func Headlines(metrics []record.Metric) string {
	const most = 4
	var parts []string
	for _, m := range metrics {
		if m.Headline && len(parts) < most {
			about := m.Of.Operation + string(m.Of.Covers)
			parts = append(parts, Line(about+" "+m.Name+" "+Amount(m.Value, m.Unit)))
		}
	}
	return strings.Join(parts, ", ")
}

// Share gives the size of a fraction in per cent, with a decimal below 10%: "12%", "3.4%".
func Share(fraction float64) string {
	if percent := math.Abs(100 * fraction); percent < 9.95 {
		return strings.TrimSuffix(fmt.Sprintf("%.1f", percent), ".0") + "%"
	}
	return Number(math.Round(math.Abs(100*fraction))) + "%"
}

// Change is Share with a sign: "+12%", "-3.4%", "0%".
func Change(fraction float64) string {
	switch share := Share(fraction); {
	case share == "0%":
		return share
	case fraction < 0:
		return "-" + share
	default:
		return "+" + share
	}
}
