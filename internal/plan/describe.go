package plan

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

// Row is one line of a description. Its text may have several lines.
type Row struct{ Name, Text string }

// Describe says what an experiment is as a whole, with some of its arms. The design may be nil.
func (e *Experiment) Describe(arms []*Arm, design *record.Design) []Row {
	s := e.Arms[0].study
	rows := []Row{{"Study", fmt.Sprintf("%s, %s profile, seed %d", phrase.Line(s.Name), s.Profile, s.Seed)}}
	switch {
	case e.HasVariants():
		repeats := fmt.Sprintf("%d of each variant, in rounds", e.Rounds)
		if e.Rounds == 0 {
			repeats = "in rounds, until all is settled or for " + phrase.Duration(e.budget(arms))
		}
		rows = append(rows, Row{"Repeats", fmt.Sprintf("%s; margin %v", repeats, e.Margin)})
		if round := e.layOut(arms, 1, design, nil); round.Together {
			return append(rows, Row{"Turns", "short ones, with all variants standing together"})
		} else if round.Apart != "" {
			return append(rows, Row{"Turns", phrase.Line("whole ones, since " + round.Apart)})
		}
	case e.Rounds > 1:
		return append(rows, Row{"Repeats", fmt.Sprint(e.Rounds)})
	}
	return rows
}

// Describe says what an arm runs, where, and for how long.
func (a *Arm) Describe() []Row {
	rows := []Row{
		{"Workload", a.describeWorkload()},
		{"Platform", a.study.Platform.Kind},
		a.describeWork(),
		{"Steps", a.describeTiming()},
	}
	if len(a.actionKeys) > 0 {
		rows = append(rows, Row{"Actions", strings.Join(a.actionKeys, ", ")})
	}
	return rows
}

// ColocatedRole is a role whose servers run in another role's nodes.
type ColocatedRole struct{ Role, With node.Role }

// ColocatedRoles returns the roles that the study places in other roles' nodes.
func (a *Arm) ColocatedRoles() []ColocatedRole {
	var colocated []ColocatedRole
	for _, n := range a.study.Nodes {
		if n.With != "" {
			colocated = append(colocated, ColocatedRole{n.Role, n.With})
		}
	}
	return colocated
}

func (a *Arm) describeWorkload() string {
	in := a.Setup.Instances[0]
	text := fmt.Sprintf("%s, version %d", strings.TrimSpace(in.Size+" "+in.Workload), in.Version)
	if in.Stack != "" {
		text += fmt.Sprintf(", %s stack", in.Stack)
	}
	if in.Stack != "embedded" && in.Settings != "" {
		text += fmt.Sprintf(" (%s)", in.Settings)
	}
	return text
}

func (a *Arm) describeTiming() string {
	probe, confirm := a.timingOf(record.Probe), a.timingOf(record.Confirm)
	text := fmt.Sprintf("ramp %v, warm-up %v, window %v", probe.Ramp, probe.Warmup, probe.Measure)
	confirmed := confirm.Measure.String()
	if probe.Passes > 0 {
		text = "a first pass, then " + english.Plural(probe.Passes, "measured pass", "measured passes")
		confirmed = english.Plural(confirm.Passes, "pass", "passes")
	}
	if a.search != nil {
		text += fmt.Sprintf("; confirmed by %d × %s", a.search.Confirmations, confirmed)
	}
	return text
}

func (a *Arm) describeWork() Row {
	jobs := a.jobs()
	if jobs == nil {
		return Row{"Load", a.describeLoad()}
	}
	var names []string
	for _, job := range jobs {
		names = append(names, record.JobAt(job.Name, job.Point))
	}
	if jobs[0].Point.Workers > 0 {
		return Row{"Jobs", strings.Join(names, "\n")}
	}
	return Row{"Jobs", strings.Join(names, ", ")}
}

func (a *Arm) describeLoad() string {
	if c := a.search; c != nil {
		resolution := phrase.Percent(c.Resolution)
		if c.Axis == record.Tiles {
			resolution = "0.2 tile"
		}
		text := fmt.Sprintf("find the maximum to within %s, from %v", resolution, a.First)
		if c.Highest > 0 {
			text += fmt.Sprintf(" up to %v", c.Axis.At(c.Highest))
		}
		return text
	}
	var levels []string
	for _, tenant := range a.study.Tenants {
		name := phrase.Line(tenant.Name)
		levels = append(levels, fmt.Sprintf("%s: %s, %v", name, tenant.Workload.Kind, tenant.Load.Levels[0]))
	}
	if sizes := a.study.Scale.Sizes; len(sizes) > 0 {
		for _, size := range sizes {
			levels = append(levels, size.String())
		}
		return fmt.Sprintf("%v for each of %s", a.study.Load.Levels[0], strings.Join(levels, "; "))
	}
	for _, load := range a.study.Load.Levels {
		levels = append(levels, load.String())
	}
	for _, leg := range a.study.Load.Path {
		levels = append(levels, fmt.Sprintf("%v for %v", leg.Load, leg.For))
	}
	return strings.Join(levels, "; ")
}
