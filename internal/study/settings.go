package study

import (
	"cmp"
	"math/big"
	"reflect"
	"strings"
	"time"
	"unicode"

	"tilemark/internal/node"
	"tilemark/internal/record"
)

// checkVersion refuses a study of a later format outright, since its other faults would mislead.
func checkVersion(s Section) *finding {
	if !s.is(scalar) {
		return nil
	}
	version, err := quantityOf(reflect.TypeFor[int]()).read(s.value.text, rules{})
	if err == nil && version.Cmp(big.NewRat(1, 1)) > 0 {
		return findingf(s.at, "this study is of version %s, and this tilemark reads version 1; upgrade tilemark",
			s.value.written)
	}
	return nil
}

func decodeStudy(s Section, name string) Study {
	top := struct {
		Version  int            `study:"version,min=1"`
		Name     string         `study:"name"`
		Seed     uint64         `study:"seed"`
		Profile  record.Profile `study:"profile,oneof=quick|standard"`
		Platform Section        `study:"platform"`
		Workload Section        `study:"workload"`
		Tenants  Section        `study:"tenants"`
		Load     Section        `study:"load"`
		Scale    Section        `study:"scale"`
		Relax    float64        `study:"relax,min=1,max=1000"`
		Timing   Section        `study:"timing"`
		Nodes    Section        `study:"nodes"`
		Drivers  Section        `study:"drivers"`
		Power    Section        `study:"power"`
		// These are read once for all variants.
		Variants    Section `study:"variants"`
		Repeat      Section `study:"repeat"`
		Budget      Section `study:"budget"`
		Margin      Section `study:"margin"`
		Interleave  Section `study:"interleave"`
		HookTimeout Section `study:"hook_timeout"`
		HookDir     Section `study:"hook_dir"`
	}{Version: 1, Name: cmp.Or(tidyName(name), "study"), Seed: 1, Profile: record.Quick}
	s.Decode(&top)
	load, tenants := decodeLoad(top.Load), decodeTenants(s)
	axis, workload := load.Axis(), Choice{Settings: top.Workload}
	switch {
	case top.Tenants.Exists():
		axis = record.Users
	case !top.Workload.Exists():
		top.Workload.failf(`%s needs the key "workload"`, s)
		fallthrough
	default:
		workload = top.Workload.Choice()
	}
	platform := decodeChoice(top.Platform, "local", "local")
	var shared bool
	platform.Settings.Key("shared").Decode(&shared)
	rigour := RigourOf(top.Profile, axis)
	if s.doc.top().autoRepeat && rigour.Round.Measure > 0 {
		rigour.Fixed = rigour.Round
	}
	if s.Key("failover").Exists() || s.Key("elastic").Exists() {
		rigour.Probe.Measure = rigour.LongProbe
	}
	return Study{
		Tenants:  tenants,
		Name:     checkName(s.Key("name"), top.Name),
		Seed:     top.Seed,
		Profile:  top.Profile,
		Platform: platform,
		Shared:   shared,
		Workload: workload,
		Load:     load,
		Scale:    decodeScale(top.Scale, load),
		Timing:   decodeTiming(top.Timing, load, rigour),
		Relax:    top.Relax,
		Nodes:    decodeNodes(top.Nodes),
		Drivers:  decodeDrivers(top.Drivers, platform.Kind),
		Power:    top.Power,
		At:       s,
	}
}

// Choice reads the section as a workload's, which must have a kind.
func (s Section) Choice() Choice { return s.ChoiceLike(defaultStudy) }

// ChoiceLike reads the section as one that must have a kind. The example is shown to a user who left that out.
func (s Section) ChoiceLike(example string) Choice { return decodeChoice(s, "", example) }

// decodeChoice reads a kind, which is required if there is no fallback.
func decodeChoice(s Section, fallback, example string) Choice {
	choice := Choice{Kind: fallback, Settings: s}
	if !s.expectKeys() {
		return choice
	}
	s.doc.declare(s.path, []string{"kind"})
	if s.Exists() {
		s.value.choice = true
	}
	kind := s.Key("kind")
	for _, e := range s.entries() {
		if _, slip := nearest(e.key, []string{"kind"}); slip && !kind.Exists() {
			s.unknownKey(e, []string{"kind"})
			// The other keys cannot be judged without their kind.
			s.silence()
		}
	}
	kind.Decode(&choice.Kind)
	choice.Kind = strings.ToLower(strings.TrimSpace(choice.Kind))
	switch {
	case kind.failed():
		choice.Kind = ""
	case choice.Kind == "":
		kind.failf("%s needs a kind, such as {kind: %s}", s, example)
	case kind.Exists():
		kind.keyword(escape(choice.Kind))
	}
	return choice
}

func decodeTiming(s Section, load Load, rigour Rigour) Timing {
	profile := Timing{Timing: rigour.Fixed}
	if load.Path != nil {
		profile.Measure = 0 // the path sets the window, so there is no default to write down
	}
	search := load.At.Key("find").Exists()
	if search {
		profile = Timing{Timing: rigour.Probe, Confirm: rigour.Confirm}
	}
	given := struct {
		Ramp    time.Duration `study:"ramp,max=24h"`
		Warmup  time.Duration `study:"warmup,max=24h"`
		Measure time.Duration `study:"measure,min=1s,max=30d"`
		Confirm time.Duration `study:"confirm,min=1s,max=30d"`
	}{profile.Ramp, profile.Warmup, profile.Measure, profile.Confirm}
	s.Decode(&given)
	if confirm := s.Key("confirm"); confirm.Exists() && !search && !load.At.failed() {
		confirm.Faultf(`timing.confirm is only for a search; remove it, or use "find" in load`)
	}
	timing := Timing{
		Timing:  record.Timing{Ramp: given.Ramp, Warmup: given.Warmup, Measure: given.Measure},
		Confirm: given.Confirm,
	}
	// Any search may have long probes. Earlier versions wrote that length into every run's study.
	long := profile
	if search {
		long.Measure = rigour.LongProbe
	}
	timing.Changed = timing != profile && timing != long
	if load.Path != nil {
		if measure := s.Key("measure"); measure.Exists() {
			measure.Faultf("the window of a path is as long as its legs; remove timing.measure")
		}
		timing.Measure = load.Path.Length()
	}
	return timing
}

func decodeNodes(s Section) []NodeSettings {
	type settings struct {
		Count     int        `study:"count,min=1,max=10000"`
		CPUs      node.CPUs  `study:"cpus"`
		Memory    node.Bytes `study:"memory,min=1MiB"`
		Disk      node.Bytes `study:"disk,min=1MiB"`
		Host      string     `study:"host"`
		Datastore string     `study:"datastore"`
		Reserve   bool       `study:"reserve"`
		Unlimited bool       `study:"unlimited"`
		With      string     `study:"with"`
	}
	// Decoding an absent role declares the keys, for a study that has them elsewhere.
	s.entry(entry{at: s.at}, anyRole).Decode(&settings{})
	if !s.expectKeys() {
		return nil
	}
	var nodes []NodeSettings
	for _, e := range s.entries() {
		role := strings.ToLower(e.key)
		at := s.entry(e, role)
		if at.is(scalar) && len(s.doc.homes[role]) > 0 {
			s.unknownKey(e, nil)
			continue
		}
		var given settings
		at.Decode(&given)
		if given.Unlimited && (given.CPUs > 0 || given.Reserve) {
			at.Key("unlimited").Faultf(`a node with "unlimited" CPUs takes no "cpus" or "reserve"`)
		}
		nodes = append(nodes, NodeSettings{
			Role: node.Role(role), Count: given.Count, CPUs: given.CPUs, Memory: given.Memory, Disk: given.Disk,
			Host: given.Host, Datastore: given.Datastore, Reserve: given.Reserve, At: at,
			Unlimited: given.Unlimited, With: node.Role(strings.ToLower(given.With)),
		})
	}
	return nodes
}

func decodeDrivers(s Section, platform string) Drivers {
	given := struct {
		Kind   string   `study:"kind,oneof=local|ssh|platform"`
		Count  int      `study:"count,min=1,max=1000"`
		Hosts  []string `study:"hosts"`
		Config Section  `study:"ssh_config"`
	}{Kind: "local", Count: 1}
	if platform == "kubernetes" { // pods can seldom be reached from outside
		given.Kind = "platform"
	}
	usual := given.Kind
	s.Decode(&given)
	if given.Kind == "ssh" && len(given.Hosts) == 0 {
		s.Faultf(`drivers over ssh need "hosts"`)
	}
	for _, key := range []Section{s.Key("hosts"), given.Config} {
		if given.Kind != "ssh" && key.Exists() && !s.Key("kind").failed() {
			key.Faultf("%s needs drivers.kind to be ssh", key)
		}
	}
	return Drivers{
		Kind: given.Kind, Count: max(given.Count, len(given.Hosts)), Hosts: given.Hosts,
		Changed: given.Kind != usual || given.Count > 1, At: s,
	}
}

const maxNameLength = 100

// tidyName makes a text fit to be a study's name.
func tidyName(text string) string {
	runes := []rune(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return -1
		}
		return r
	}, text))
	return strings.TrimSpace(string(runes[:min(len(runes), maxNameLength)]))
}

// checkName returns the study's name. Every result shows it, so a ${NAME} in it stays as written.
func checkName(s Section, name string) string {
	if s.is(scalar) && len(s.value.variables) > 0 {
		name = s.value.written
	}
	name = strings.TrimSpace(name)
	if name == "" || name != tidyName(name) {
		s.Faultf("name must be one line of 1 to %d characters", maxNameLength)
	}
	return name
}

// Slug returns the name in a form that is safe in a folder's name: lower-case
// letters and digits, joined by hyphens.
func (s Study) Slug() string {
	const most = 48
	words := strings.FieldsFunc(strings.ToLower(s.Name), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r)
	})
	runes := []rune(strings.Join(words, "-"))
	return cmp.Or(strings.TrimSuffix(string(runes[:min(len(runes), most)]), "-"), "study")
}
