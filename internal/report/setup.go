package report

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

// setupSection says what was measured, on what.
func setupSection(in *input) section {
	s := in.summary
	facts := setupFacts(s)
	if facts.empty() {
		return section{}
	}
	out := newSection("Setup", factSheet, facts, instancesTable(s), hostsTable(s), nodesTable(s), placesTable(s))
	out.Content.addTitled(departuresTitle, reasonsOf(s.Departures))
	addCollapsed := func(title string, b block) {
		details := collapsible{Title: title}
		details.Content.add(b)
		out.Content.add(details)
	}
	addCollapsed("Hardware, firmware, kernel, power settings and side channels", disclosureTable(s))
	addCollapsed("The study, as resolved", preformatted(in.study))
	addCollapsed("The packages in the nodes' image", packagesTable(s))
	return out
}

func setupFacts(s record.Summary) (facts factList) {
	if len(s.Variants) > 1 {
		facts = append(facts, fact{"of variant", phrase.Line(s.Variants[0].Name)})
	}
	state := func(name, value string) {
		value = phrase.Line(value)
		if value != "" {
			facts = append(facts, fact{name, value})
		}
	}
	state("platform", s.Setup.Platform)
	state("profile", string(s.Setup.Profile))
	state("tile size", tileSize(s))
	if s.Search != nil && s.Search.Axis == record.Tiles {
		found, _ := maximumMetric(s)
		state("search resolution", tileGap(s.Search.Resolution*found.Value))
	} else if s.Search != nil && s.Search.Resolution > 0 {
		state("search resolution", percentTick(s.Search.Resolution))
	}
	if s.Setup.Seed != nil {
		state("seed", strconv.FormatUint(*s.Setup.Seed, 10))
	}
	state("started", timestamp(s.Started))
	if !s.Started.IsZero() && s.Updated.After(s.Started) {
		state("took", phrase.Duration(s.Updated.Sub(s.Started)))
	}
	state("tilemark", s.Setup.Version)
	for _, values := range []map[string]string{s.Setup.Tools, s.Setup.ToolSettings} {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			state(phrase.Line(name), values[name])
		}
	}
	return facts
}

func instancesTable(s record.Summary) table {
	t := table{Columns: []column{
		words("instance"), words("workload"), words("stack"), words("settings"), words("build"),
	}}
	for _, in := range s.Setup.Instances {
		workload := fmt.Sprintf("%s, version %d", in.Workload, in.Version)
		t.add(plain(in.Name), plain(workload), plain(in.Stack), plain(in.Settings), plain(in.Build))
	}
	t.dropEmpty("stack", "settings", "build")
	return t
}

func hostsTable(s record.Summary) table {
	t := table{Columns: []column{
		words("host"), words("processor"), numbers("CPUs"), numbers("memory"), words("kernel"),
	}}
	for _, host := range s.Setup.Hosts {
		t.add(plain(host.Name), plain(host.CPUModel), cpus(float64(host.CPUs)), memory(host.Memory), plain(host.Kernel))
	}
	return t
}

func packagesTable(s record.Summary) table {
	t := table{Columns: []column{words("package"), words("version")}}
	for _, name := range slices.Sorted(maps.Keys(s.Setup.Packages)) {
		t.add(plain(name), plain(s.Setup.Packages[name]))
	}
	return t
}

// nodesTable has a row for each node or, in a run of many like instances, for each role.
func nodesTable(s record.Summary) table {
	if tileSize(s) != "" || slices.ContainsFunc(s.Steps, grouped) {
		return nodesByRole(s.Setup.Nodes)
	}
	t := table{Columns: []column{
		words("node"), words("role"), words("host"), numbers("CPUs"), numbers("memory"), words("held by"),
		words("image"),
	}}
	for _, n := range s.Setup.Nodes {
		t.add(plain(n.Name), plain(n.Role), plain(n.Host), cpus(n.CPUs), memory(n.Memory),
			plain(n.Held), plain(n.Image))
	}
	t.dropEmpty("host", "held by", "image")
	return t
}

// tileSize is empty for a run without tiles.
func tileSize(s record.Summary) string {
	for _, in := range s.Setup.Instances {
		if in.Size != "" {
			return in.Size
		}
	}
	return ""
}

// contextLine sums up the setup in one line, for the top of a report.
func contextLine(s record.Summary) string {
	if len(s.Variants) > 1 {
		// Variants may differ in all but their profile.
		s.Setup = record.Setup{Profile: s.Setup.Profile}
	}
	var parts []string
	add := func(value, suffix string) {
		value = phrase.Line(value)
		if value != "" {
			parts = append(parts, value+suffix)
		}
	}
	add(s.Setup.Platform, " platform")
	if hosts := s.Setup.Hosts; len(hosts) == 1 {
		add(hosts[0].Name, "")
		add(hosts[0].CPUModel, "")
	} else if len(hosts) > 1 {
		add(strconv.Itoa(len(hosts)), " hosts")
	}
	add(tileSize(s), " tiles")
	add(string(s.Setup.Profile), " profile")
	add(timestamp(s.Started), "")
	return strings.Join(parts, " · ")
}

func cpus(n float64) cell {
	if n <= 0 {
		return plain("")
	}
	return plain(phrase.Number(n))
}

// timestamp is in UTC, so that a report is the same wherever it is made.
func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02 15:04 UTC")
}

func placesSection(in *input) section {
	if byMetrics(in.summary) {
		return section{}
	}
	return newSection("Where the nodes were as the last step began", compact, placesTable(in.summary))
}

// placesTable says which nodes each host had. It has no rows if all had the same.
func placesTable(s record.Summary) table {
	const named = 12
	t := table{Columns: []column{words("host"), numbers("nodes"), words("names")}}
	hosts := partition(s.Setup.Nodes, func(n record.Node) string { return n.Host })
	for _, nodes := range hosts {
		var names []string
		for _, n := range nodes[:min(len(nodes), named)] {
			names = append(names, n.Name)
		}
		if len(nodes) > named {
			names = append(names, "...")
			t.Footnote = "summary.json has every node."
		}
		if len(hosts) > 1 {
			t.add(plain(nodes[0].Host), count(int64(len(nodes))), plain(strings.Join(names, ", ")))
		}
	}
	return t
}

// tileGap gives the gap above a maximum, which is a fifth of a tile unless a confirmation failed.
func tileGap(tiles float64) string {
	return record.Tiles.At(max(1, math.Round(tiles*record.TileParts)) / record.TileParts).String()
}
