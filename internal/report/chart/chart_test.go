package chart

import (
	"fmt"
	"math"
	"strings"
	"testing"
)

func TestAwkwardDataStillDraws(t *testing.T) {
	format := func(v float64) string { return fmt.Sprint(v) }
	for name, points := range map[string][]Point{
		"nothing":    nil,
		"one point":  {{1, 1}},
		"zeros":      {{0, 0}, {1, 0}},
		"only gaps":  {Gap, Gap},
		"infinite":   {{1, math.Inf(1)}, {2, 3}},
		"vast range": {{1e-6, 1e-9}, {1e9, 1e12}},
	} {
		for _, scale := range []Scale{Linear, Logarithmic, Whole, Clock} {
			panel := Panel{
				Height: 200, Y: Axis{Title: "<b>", Scale: scale, Format: format},
				Lines: []Line{{Points: points, Pen: First}}, Limit: &Rule{At: 1, Label: "<b>"},
			}
			for _, p := range points {
				panel.Dots = append(panel.Dots, Dot{Point: p, Label: "<b>"})
			}
			markup, err := Chart{Width: 400, X: Axis{Format: format}, Panels: []Panel{panel, panel}}.SVG()
			svg := string(markup)
			if err != nil || !strings.HasPrefix(svg, "<svg") || !strings.Contains(svg, ">&lt;b&gt;</text>") || len(svg) > 20_000 {
				t.Errorf("%s on scale %d: error %v, and %s", name, scale, err, svg)
			}
			for _, bad := range []string{"NaN", "Inf", "<b>"} {
				if strings.Contains(svg, bad) {
					t.Errorf("%s on scale %d: the chart has %s", name, scale, bad)
				}
			}
		}
	}
}
