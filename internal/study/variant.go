package study

import (
	"cmp"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Series is how often a study runs, and in which variants.
type Series struct {
	// Variants is empty if the study has none. The first is the baseline.
	Variants []Variant
	// Repeat is 0 if rounds are added until the comparison is settled, or until Budget is spent.
	Repeat     int
	Budget     time.Duration
	Margin     Percent
	Interleave Interleave
	// HookTimeout bounds each of the variants' commands, and HookDir is the folder that they run in.
	HookTimeout time.Duration
	HookDir     string
}

// Interleave says whether variants that can stand together take short turns under load.
type Interleave struct {
	Off bool
	// Turn is their length, or 0 if tilemark is to find one.
	Turn time.Duration
}

// Variant is a study with some keys changed.
type Variant struct {
	Name string
	// Sets lists the keys that it changes, in lower case.
	Sets          []string
	Before, After []string
	// Optional is true if the run goes on without it where its platform cannot be used.
	Optional bool
	// Document is the study as the variant has it. Its faults and secrets are those of the whole.
	Document *Document
}

// DefaultMargin is the change within which two results count as the same.
const DefaultMargin Percent = 0.05

const maxVariants = 100

// seriesKeys are the top-level keys that are about all variants at once.
var seriesKeys = []string{"variants", "repeat", "budget", "margin", "interleave", "hook_timeout", "hook_dir"}

type seriesSettings struct {
	Variants    Section       `study:"variants"`
	Repeat      Section       `study:"repeat"`
	Budget      time.Duration `study:"budget,min=1s,max=30d"`
	Interleave  Section       `study:"interleave"`
	Margin      Percent       `study:"margin,min=0.01%,max=99%"`
	HookTimeout time.Duration `study:"hook_timeout,min=1ms,max=24h"`
	HookDir     Section       `study:"hook_dir"`
}

// decodeSeries takes the keys out of a copy of the top level, since the others may be complete only in each variant.
func (d *Document) decodeSeries(top Section, name string) Series {
	own := *d.root
	own.entries = slices.DeleteFunc(slices.Clone(own.entries), func(e entry) bool {
		return !slices.Contains(seriesKeys, strings.ToLower(e.key))
	})
	top.value = &own
	var given seriesSettings
	series := Series{Repeat: 1, HookDir: d.dir}
	listed := top.Key("variants")
	if listed.Exists() {
		given = seriesSettings{Margin: DefaultMargin, HookTimeout: 10 * time.Minute}
		series.Repeat = 6
	}
	top.Decode(&given)
	series.Margin, series.Budget, series.HookTimeout = given.Margin, given.Budget, given.HookTimeout
	series.Repeat = decodeRepeat(given.Repeat, series.Repeat)
	series.Interleave = decodeInterleave(given.Interleave)
	d.autoRepeat = series.Repeat == 0
	if budget := top.Key("budget"); budget.Exists() && !d.autoRepeat {
		budget.Faultf(`budget is only for "repeat: auto"`)
	}
	if listed.Exists() {
		d.root.defaults = own.defaults
	}
	if dir, ok := given.HookDir.Path(); ok {
		series.HookDir = dir
	}
	switch {
	case !listed.Exists():
		for _, key := range []Section{top.Key("margin"), top.Key("hook_timeout"), given.HookDir, given.Interleave} {
			if key.Exists() {
				key.Faultf(`%s is only for a study with "variants"`, key)
			}
		}
		if d.autoRepeat {
			given.Repeat.Faultf(`"repeat: auto" is only for a study with "variants"; give a number`)
		}
	case !listed.IsList() || listed.Len() == 0 || listed.Len() > maxVariants:
		listed.Faultf("variants needs a list of 1 to %d, "+
			"such as [{name: native}, {name: docker, set: {platform.kind: docker}}]", maxVariants)
	default:
		for i := range listed.Len() {
			series.Variants = append(series.Variants, d.decodeVariant(listed.Index(i), series, name))
		}
	}
	hasHooks := func(v Variant) bool { return v.Before != nil || v.After != nil }
	if !given.HookDir.Exists() && slices.ContainsFunc(series.Variants, hasHooks) {
		d.root.defaults = append(d.root.defaults, entry{key: "hook_dir", value: literal(d.dir)})
	}
	return series
}

// decodeRepeat returns 0 for "auto".
func decodeRepeat(s Section, usual int) int {
	if s.isWord("auto") {
		return 0
	}
	s.decode(reflect.ValueOf(&usual).Elem(), rules{min: "1", max: "1000", or: "auto"})
	return usual
}

func decodeInterleave(s Section) (in Interleave) {
	switch {
	case s.isWord("auto", "on", "true", "yes"):
	case s.isWord("off", "false", "no"):
		in.Off = true
	default:
		s.decode(reflect.ValueOf(&in.Turn).Elem(), rules{min: "20ms", max: "1h", or: "auto or off"})
	}
	return in
}

func (d *Document) decodeVariant(s Section, earlier Series, studyName string) Variant {
	var given struct {
		Name     string  `study:"name,required"`
		Set      Section `study:"set"`
		Before   Section `study:"before"`
		After    Section `study:"after"`
		Optional bool    `study:"optional"`
	}
	s.Decode(&given)
	v := Variant{Name: given.Name, Optional: given.Optional}
	v.Before, v.After = decodeCommand(given.Before, earlier.HookDir), decodeCommand(given.After, earlier.HookDir)
	v.Name = checkName(s.Key("name"), v.Name)
	if slices.ContainsFunc(earlier.Variants, func(o Variant) bool { return strings.EqualFold(o.Name, v.Name) }) {
		s.Key("name").Faultf("there is already a variant %q", v.Name)
	}
	if v.Optional && len(earlier.Variants) == 0 {
		s.Key("optional").Faultf("the first variant is the baseline, and cannot be optional")
	}

	doc := &Document{
		whole: d, variant: v.Name, root: d.root.branch(d.faulty), dir: d.dir, lookupEnv: d.lookupEnv,
		missed: map[string]bool{}, homes: d.homes,
	}
	var sets []entry
	if given.Set.expectKeys() {
		for _, e := range given.Set.entries() {
			e.value = e.value.branch(d.faulty)
			sets = append(sets, e)
		}
	}
	doc.faulty = maps.Clone(d.faulty)
	for _, e := range sets {
		keys := splitKey(e.key)
		switch first := strings.ToLower(keys[0]); {
		case slices.Contains(keys, "") || len(keys) > maxDepth:
			d.note(findingf(e.at, "%q is not a dotted key, such as platform.kind", e.key))
		case slices.Contains(seriesKeys, first) || first == "version" || first == "name" || first == "profile":
			d.note(findingf(e.at, "a variant cannot set %q, which is the same for all of them", first))
		default:
			doc.patch(keys, e.value, e.at)
			v.Sets = append(v.Sets, leaves(strings.ToLower(strings.Join(keys, ".")), e.value)...)
		}
	}
	doc.Study = decodeStudy(Section{doc: doc, value: doc.root, at: doc.root.at}, studyName)
	v.Document = doc
	d.branches = append(d.branches, doc)
	return v
}

// leaves returns the dotted key of each single value or list that a setting holds.
func leaves(key string, v *value) (keys []string) {
	for _, e := range v.entries {
		keys = append(keys, leaves(key+"."+strings.ToLower(e.key), e.value)...)
	}
	if keys == nil {
		return []string{key}
	}
	return keys
}

// branch copies a tree for a variant to patch and to give defaults. Single values are shared, so
// that what any variant learns of one, such as that it is a secret or a file, holds for the whole study.
func (v *value) branch(faulty map[*value]bool) *value {
	if v.shape == scalar || faulty[v] {
		return v
	}
	copied := &value{shape: v.shape, at: v.at, entries: slices.Clone(v.entries)}
	for _, item := range v.items {
		copied.items = append(copied.items, item.branch(faulty))
	}
	for i, e := range v.entries {
		copied.entries[i].value = e.value.branch(faulty)
	}
	return copied
}

// decodeCommand returns nil if there is none.
func decodeCommand(s Section, dir string) (words []string) {
	if !s.Exists() {
		return nil
	}
	s.Decode(&words)
	switch {
	case len(words) == 0 || strings.TrimSpace(words[0]) == "":
		s.Faultf("%s needs a program and its arguments, such as [./switch, on]", s)
		return nil
	case !s.IsList() && strings.ContainsAny(words[0], " \t\n"):
		s.Faultf(`%s is a list of words, and no shell reads it; write [program, argument], or [sh, -c, "..."]`, s)
	case strings.Contains(words[0], "/") && !filepath.IsAbs(words[0]):
		words[0] = filepath.Join(dir, words[0])
	}
	return words
}

// variantFindings returns what is wrong in the variants. A fault that not all of them have says whose it is.
func (d *Document) variantFindings() (all []*finding) {
	having := map[Fault][]string{}
	for _, branch := range d.branches {
		for _, f := range branch.findings {
			if fault := f.fault(); !slices.Contains(having[fault], branch.variant) {
				having[fault] = append(having[fault], branch.variant)
			}
		}
	}
	for _, branch := range d.branches {
		for _, f := range branch.findings {
			fault := f.fault()
			if names := having[fault]; len(names) < len(d.branches) {
				fault.Message = "in variant " + cmp.Or(series(names, "and"), "without a name") + ": " + fault.Message
			}
			all = append(all, &finding{at: f.at, message: fault.Message})
		}
	}
	return all
}
