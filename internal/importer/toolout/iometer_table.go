package toolout

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// iometerRates are the names that the bandwidth column has had, with their units in bytes.
var iometerRates = []struct {
	column string
	bytes  float64
}{{"MBps (Decimal)", 1e6}, {"MiBps (Binary)", 1 << 20}, {"MBps (Binary)", 1 << 20}, {"MBps", 1 << 20}}

var iometerSettings = map[string]string{
	"managers": "# Managers", "workers": "# Workers", "disks": "# Disks", "queue_depth": "Queue Depth",
}

// iometerTable is one test's block of results. Its columns moved between versions, so they are found by name.
type iometerTable struct {
	header []string
	rows   [][]string
	// total is the ALL row, which the others repeat in parts.
	total        []string
	decimalComma bool
	// err is the first fault that value met.
	err error
}

func (b *iometerTable) cell(column string) string {
	if i := slices.Index(b.header, column); i >= 0 && i < len(b.total) {
		return strings.TrimSpace(b.total[i])
	}
	return ""
}

// value is 0 for a column that the table lacks.
func (b *iometerTable) value(column string) float64 {
	cell := b.cell(column)
	if b.decimalComma {
		cell = strings.NewReplacer(",", ".", ".", ",").Replace(cell) // a point then groups thousands, and is refused
	}
	value, ok := number(cell)
	if !ok && b.err == nil && slices.Contains(b.header, column) {
		b.err = fmt.Errorf("the ALL row has %s under %q, which is not a plain number; "+
			"use the file as Iometer wrote it", quote(b.cell(column)), column)
	}
	return value
}

func (b *iometerTable) addTo(t *trial) error {
	width := len(b.header)
	if i := slices.Index(b.header, "Queue Depth"); i >= 0 {
		width = i + 1 // later cells may be empty
	}
	if len(b.total) < width {
		return fmt.Errorf("the ALL row has %d values, and its header names %d; use the file as Iometer wrote it",
			len(b.total), len(b.header))
	}
	if !slices.Contains(b.header, "IOps") {
		return fmt.Errorf("%w: Iometer's table has no IOps column", errNoResult)
	}
	b.decimalComma = b.decimalComma && strings.Contains(strings.Join(b.total[3:], ""), ",")
	for key, column := range iometerSettings {
		if cell := b.cell(column); cell != "-1" { // as where workers differ
			t.settings[key] = cell
		}
	}
	t.details["start_sector"], t.details["sectors"] = b.cell("Starting Sector"), b.cell("Maximum Size")
	b.addDirection(t, "")
	b.addDirection(t, "Read ")
	b.addDirection(t, "Write ")
	all, parts, faults := b.value("IOps"), b.value("Read IOps")+b.value("Write IOps"), b.value("Errors")
	switch {
	case b.err != nil:
		return b.err
	case b.cell("Read IOps") != "" && b.cell("Write IOps") != "" && math.Abs(all-parts) > 1+all/100:
		return fmt.Errorf("in the test %s, reads and writes do not add up to the IOps, so the columns may have shifted",
			quote(t.name))
	case faults != 0:
		return fmt.Errorf("the Iometer test %s had %v I/O errors", quote(t.name), faults)
	}
	return nil
}

func (b *iometerTable) addDirection(t *trial, prefix string) {
	ops := b.value(prefix + "IOps")
	if ops == 0 {
		return
	}
	add := func(k kind, value float64) {
		k.headline = prefix == ""
		t.add(k, strings.ToLower(prefix), value)
	}
	add(throughput, ops)
	for _, rate := range iometerRates {
		if slices.Contains(b.header, prefix+rate.column) {
			add(bandwidth, b.value(prefix+rate.column)*rate.bytes)
			break
		}
	}
	add(meanLatency, b.value("Average "+prefix+"Response Time"))
}
