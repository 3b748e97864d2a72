package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"tilemark/internal/record"
	"tilemark/internal/report/chart"
	"tilemark/internal/report/phrase"
)

func scaleOutSection(in *input) section {
	return newSection("Scale-out", compact, scaleOutOf(in.summary).table())
}

// scaleOut is the maximum at each number of servers, in a study whose variants differ only in that.
type scaleOut []serverCount

type serverCount struct {
	servers    int
	maximum    record.Metric
	efficiency *float64
	// saturated names the tiers that were saturated just above the maximum.
	saturated []string
}

func scaleOutOf(s record.Summary) (all scaleOut) {
	for _, v := range s.Variants {
		c := serverCount{servers: v.Servers}
		for _, m := range s.Metrics {
			if m.Of.Variant == v.Name && strings.HasPrefix(m.Name, "max_") {
				c.maximum = m
			} else if m.Of.Variant == v.Name && m.Name == record.ScalingEfficiency {
				c.efficiency = &m.Value
			}
		}
		c.saturated = saturatedIn(s, v.Name)
		if v.Servers > 0 && c.maximum.Value > 0 {
			all = append(all, c)
		}
	}
	return all
}

// saturatedIn names the tiers that were saturated just above a variant's maxima.
func saturatedIn(s record.Summary, variant string) (tiers []string) {
	for _, r := range s.Repeats {
		if r.Variant == variant && r.Search != nil {
			above, _ := s.Step(r.Search.AboveStep)
			tiers = append(tiers, above.Saturated...)
		}
	}
	slices.Sort(tiers)
	return slices.Compact(tiers)
}

// linear returns the maximum that c would have if it grew in proportion to the servers.
func (all scaleOut) linear(c serverCount) float64 {
	return all[0].maximum.Value * float64(c.servers) / float64(all[0].servers)
}

func (all scaleOut) headline() string {
	first, last := all[0], all[len(all)-1]
	return fmt.Sprintf("%s with %s, %.2f times the maximum with %d",
		valueOf(last.maximum), english.Plural(last.servers, "server", ""),
		last.maximum.Value/first.maximum.Value, first.servers)
}

func (all scaleOut) table() table {
	t := table{
		Columns: []column{
			numbers("servers"), numbers("maximum"), numbers("straight line"), numbers("scaling efficiency"),
			words("saturated above it"),
		},
		Footnote: "The straight line grows in proportion from the first. " +
			"A tier is saturated when one of its nodes keeps 85% of its CPUs busy.",
	}
	for _, c := range all {
		t.add(count(int64(c.servers)), plain(valueOf(c.maximum)), plain(phrase.Amount(all.linear(c), c.maximum.Unit)),
			optional(c.efficiency, phrase.Efficiency), plain(strings.Join(c.saturated, ", ")))
	}
	return t
}

func (all scaleOut) figure() *figure {
	measured, ideal := chart.Line{Pen: chart.First}, chart.Line{Pen: chart.Ideal}
	y := chart.Axis{Title: "maximum, " + phrase.Line(string(all[0].maximum.Unit)), Format: phrase.Number}
	panel := chart.Panel{Height: curveHeight, Y: y}
	for _, c := range all {
		at := chart.Point{X: float64(c.servers), Y: c.maximum.Value}
		measured.Points = append(measured.Points, at)
		ideal.Points = append(ideal.Points, chart.Point{X: at.X, Y: all.linear(c)})
		panel.Dots = append(panel.Dots, chart.Dot{Point: at, Symbol: chart.Disc})
	}
	panel.Lines = []chart.Line{ideal, measured}
	x := chart.Axis{Title: "servers", Scale: chart.Whole, Format: phrase.Number}
	return &figure{
		Title:  "Maximum against servers",
		Legend: []legendEntry{{chart.Ideal, "straight line"}},
		Chart:  chart.Chart{Width: majorWidth, X: x, Panels: []chart.Panel{panel}},
	}
}
