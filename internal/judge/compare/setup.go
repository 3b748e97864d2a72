package compare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"tilemark/internal/record"
)

// incomparable says why two sides' figures do not measure the same thing. What either does not state is taken to agree.
func incomparable(base, candidate Side) (sentences []string) {
	check := func(what, a, b string) {
		if a != "" && b != "" && a != b {
			sentences = append(sentences, fmt.Sprintf("%s and %s do not compare: their %s is %s and %s.",
				base.Name, candidate.Name, what, a, b))
		}
	}
	for _, variant := range base.VariantNames() {
		a, b := base.SetupOf(variant), candidate.SetupOf(variant)
		check("profile", string(a.Profile), string(b.Profile))
		check("platform", realityOf(a), realityOf(b))
		check("relax", relaxOf(a), relaxOf(b))
		for i := range min(len(a.Instances), len(b.Instances)) {
			x, y := a.Instances[i], b.Instances[i]
			check("workload", workloadOf(x), workloadOf(y))
			check("stack", x.Stack, y.Stack)
			check("tile size", x.Size, y.Size)
			// A variant has no labels of its own, since to vary these can be a study's point.
			if slices.Contains(slices.Concat(base.Labels, candidate.Labels), record.ChangedWorkload) {
				check("workload's setup", strconv.Quote(settingsOf(x)), strconv.Quote(settingsOf(y)))
			}
		}
	}
	return sentences
}

func realityOf(s record.Setup) string {
	if len(s.Hosts) == 0 {
		return ""
	}
	return either(s.Hosts[0].Simulated, "simulated", "real")
}

// either returns one of two words for a fact that is true or false.
func either(fact bool, ifTrue, ifFalse string) string {
	if fact {
		return ifTrue
	}
	return ifFalse
}

func relaxOf(s record.Setup) string {
	if s.Version == "" {
		return ""
	}
	return fmt.Sprint(cmp.Or(s.Relax, 1))
}

func settingsOf(in record.Instance) string { return cmp.Or(in.Settings, "the defaults") }

func workloadOf(in record.Instance) string {
	return fmt.Sprintf("%s version %d", in.Workload, in.Version)
}

// The prefixes of the names of facts, by which the function varies recognises them.
const (
	platformFact = "platform"
	hostFact     = "host "
	nodeFact     = "node "
	settingsFact = "settings of "
	buildFact    = "build of "
	toolFact     = "version of "
	packageFact  = "package "
	seedFact     = "seed"
)

// Some properties of a node. That of a setting is followed by the setting's key.
const (
	coresProperty   = "cores"
	numaProperty    = "NUMA nodes"
	imageProperty   = "image"
	settingProperty = "platform."
)

// factsOf lists what is known of an environment, by name.
func factsOf(s record.Setup) map[string]string {
	facts := map[string]string{
		platformFact: s.Platform, "tilemark version": s.Version, "profile": string(s.Profile), "relax": relaxOf(s),
	}
	// Equal hosts, and the nodes of one role, give one value between them.
	add := func(name, value string) {
		if values := strings.Split(facts[name], "; "); value != "" && !slices.Contains(values, value) {
			values = append(values, value)
			slices.Sort(values)
			facts[name] = strings.TrimPrefix(strings.Join(values, "; "), "; ")
		}
	}
	disclosed := func(whose string, system record.System) {
		for name, value := range system.Facts {
			add(whose+name, value)
		}
		for name, value := range system.Mitigations {
			add(whose+"mitigation of "+name, value)
		}
	}
	if s.Seed != nil {
		facts[seedFact] = fmt.Sprint(*s.Seed)
	}
	for _, in := range s.Instances {
		add("workload", workloadOf(in))
		add(settingsFact+in.Name, settingsOf(in))
		add(buildFact+in.Name, in.Build)
	}
	for _, host := range s.Hosts {
		facts[hostFact+"count"] = fmt.Sprint(len(s.Hosts))
		add(hostFact+"processor", host.CPUModel)
		add(hostFact+"CPUs", known(host.CPUs, fmt.Sprint(host.CPUs)))
		add(hostFact+"memory", known(host.Memory, humanize.IBytes(uint64(host.Memory))))
		add(hostFact+"kernel", host.Kernel)
		add(hostFact+"engine", host.Engine)
		if host.System != nil {
			disclosed(hostFact, *host.System)
		}
	}
	for _, guest := range s.Guests {
		disclosed("guest ", guest.System)
	}
	counts := map[string]int{}
	for _, n := range s.Nodes {
		of := nodeFact + n.Role
		counts[n.Role]++
		// Tiles and drivers come and go with the load.
		if len(s.Instances) == 1 && n.Role != "driver" {
			facts[of+": count"] = fmt.Sprint(counts[n.Role])
		}
		add(of+": CPUs", cmp.Or(known(n.CPUs, fmt.Sprint(n.CPUs)), "no ceiling"))
		add(of+": memory", cmp.Or(known(n.Memory, humanize.IBytes(uint64(n.Memory))), "no ceiling"))
		add(of+": pinning", either(n.Pinned, "pinned", "not pinned"))
		add(of+": priority", either(n.Yields, "lowered", "normal"))
		add(of+": processor", either(n.Emulated, "emulated", "real"))
		add(of+": "+imageProperty, strings.TrimSpace(n.Image+" "+n.ImageID))
		if n.Placement != nil {
			add(of+": "+coresProperty, n.Placement.Hardware())
			add(of+": "+numaProperty, fmt.Sprint(max(1, len(n.Placement.NUMANodes))))
		}
		for key, value := range n.Settings {
			add(of+": "+settingProperty+key, value)
		}
	}
	for name, version := range s.Tools {
		facts[toolFact+name] = version
	}
	for name, version := range s.Packages {
		facts[packageFact+name] = version
	}
	for name, value := range s.ToolSettings {
		facts["tool setting "+name] = value
	}
	return facts
}

// known returns the text of an amount, or "" if the amount is not known.
func known[Number int | int64 | float64](amount Number, text string) string {
	if amount <= 0 {
		return ""
	}
	return text
}

// differences lists the facts that both sides state, with different values.
func differences(base, candidate record.Setup) (all []record.Difference) {
	a, b := factsOf(base), factsOf(candidate)
	for _, name := range slices.Sorted(maps.Keys(a)) {
		if a[name] != "" && b[name] != "" && a[name] != b[name] {
			all = append(all, record.Difference{What: name, Baseline: a[name], Candidate: b[name]})
		}
	}
	return all
}

// varies reports whether a variant sets a key that accounts for a difference.
func varies(v record.Variant, d record.Difference) bool {
	var key string
	role, property, _ := strings.Cut(strings.TrimPrefix(d.What, nodeFact), ": ")
	switch {
	case d.What == platformFact:
		key = "platform.kind"
	case d.What == seedFact:
		key = "seed"
	case d.What == hostFact+record.PowerFact+"policy":
		key = "platform.power_policy"
	case strings.HasPrefix(d.What, hostFact+record.PowerFact):
		key = "platform.tuning"
	case strings.HasPrefix(d.What, hostFact):
		return slices.Contains(v.Sets, "platform.hosts")
	case strings.HasPrefix(d.What, settingsFact), strings.HasPrefix(d.What, buildFact), property == imageProperty:
		key = "workload"
	case property == "pinning":
		return slices.Contains(v.Sets, "platform.pin") || slices.Contains(v.Sets, "nodes."+role+".reserve")
	case strings.HasPrefix(property, settingProperty):
		return setsKey(v, property) || setsKey(v, "platform.inside."+strings.TrimPrefix(property, settingProperty))
	case property == coresProperty || property == numaProperty:
		return setsKey(v, "nodes."+role+".cpus") || slices.Contains(v.Sets, "platform.numa_nodes")
	case property == "CPUs" && slices.ContainsFunc(v.Sets, func(set string) bool {
		return strings.HasSuffix(set, "nodes."+role+".unlimited") || strings.HasSuffix(set, "nodes."+role+".cpus")
	}):
		return true
	case strings.HasPrefix(d.What, nodeFact) && property != "priority":
		key = "nodes." + role + "." + strings.ToLower(property)
	default:
		fromImage := strings.HasPrefix(d.What, toolFact) || strings.HasPrefix(d.What, packageFact)
		return fromImage && slices.Contains(v.Sets, "platform.image")
	}
	return setsKey(v, key)
}

// setsKey reports whether a variant sets a key, a section that holds it, or a key within it.
func setsKey(v record.Variant, key string) bool {
	return slices.ContainsFunc(v.Sets, func(set string) bool {
		return strings.HasPrefix(key+".", set+".") || strings.HasPrefix(set+".", key+".")
	})
}
