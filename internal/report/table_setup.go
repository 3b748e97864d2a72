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

// setup is what was measured, on what.
type setup struct {
	// Brief is one line for the top of a report.
	Brief                                                 string
	Facts                                                 []fact
	Instances, Hosts, Nodes, Places, Packages, Disclosure table
	Departures                                            []reason
	Study                                                 string
}

type fact struct{ Name, Value string }

func setupOf(s record.Summary) setup {
	out := setup{Brief: brief(s), Places: placesTable(s), Disclosure: disclosureTable(s), Departures: reasonsOf(s.Departures)}
	if len(s.Variants) > 1 {
		out.Brief, out.Facts = brief(record.Summary{Setup: record.Setup{Profile: s.Setup.Profile}, Started: s.Started}), []fact{{"of variant", phrase.Line(s.Variants[0].Name)}}
	}
	out.Packages.Columns = []column{words("package"), words("version")}
	for _, name := range slices.Sorted(maps.Keys(s.Setup.Packages)) {
		out.Packages.add(plain(name), plain(s.Setup.Packages[name]))
	}
	state := func(name, value string) {
		if value = phrase.Line(value); value != "" {
			out.Facts = append(out.Facts, fact{name, value})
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
	for _, facts := range []map[string]string{s.Setup.Tools, s.Setup.ToolSettings} {
		for _, name := range slices.Sorted(maps.Keys(facts)) {
			state(phrase.Line(name), facts[name])
		}
	}

	out.Instances.Columns = []column{words("instance"), words("workload"), words("stack"), words("settings")}
	for _, in := range s.Setup.Instances {
		out.Instances.add(plain(in.Name), plain(fmt.Sprintf("%s, version %d", in.Workload, in.Version)), plain(in.Stack), plain(in.Settings))
	}
	out.Instances.dropEmpty("stack", "settings")

	out.Hosts.Columns = []column{words("host"), words("processor"), numbers("CPUs"), numbers("memory"), words("kernel")}
	for _, host := range s.Setup.Hosts {
		out.Hosts.add(plain(host.Name), plain(host.CPUModel), cpus(float64(host.CPUs)), memory(host.Memory), plain(host.Kernel))
	}

	if tileSize(s) != "" || slices.ContainsFunc(s.Steps, grouped) {
		out.Nodes = nodesByRole(s.Setup.Nodes)
		return out
	}
	out.Nodes.Columns = []column{words("node"), words("role"), words("host"), numbers("CPUs"), numbers("memory"), words("held by")}
	for _, node := range s.Setup.Nodes {
		out.Nodes.add(plain(node.Name), plain(node.Role), plain(node.Host), cpus(node.CPUs), memory(node.Memory), plain(node.Held))
	}
	out.Nodes.dropEmpty("host", "held by")
	return out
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

func brief(s record.Summary) string {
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
