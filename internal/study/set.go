package study

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// set applies one "dotted.key=YAML value".
func (d *Document) set(assignment string, order int) {
	key, text, ok := strings.Cut(assignment, "=")
	from := &origin{name: "--set " + assignment, order: order, brief: "--set " + key + "=..."}
	if strings.Contains(text, "@") { // what stands before it may be a password, in a form that is not recognised
		from.name = from.brief
	}
	at := position{origin: from}
	keys := splitKey(key)
	switch {
	case !ok || slices.Contains(keys, ""):
		from.name = "--set " + key
		d.note(findingf(at, "expected KEY=VALUE, such as load.users=100"))
		return
	case len(keys) > maxDepth:
		from.name = from.brief
		d.note(findingf(at, tooDeep))
		return
	case !utf8.ValidString(assignment):
		from.name = from.brief
		d.note(findingf(at, "this is not UTF-8 text"))
		return
	}
	v, refusal := d.build(strings.TrimSpace(text), from, len(keys))
	if refusal != nil {
		// What cannot be parsed cannot be searched for secrets.
		from.name = from.brief
	} else if v == nil {
		refusal = findingf(at, `the value is missing; write null to remove the key, or "" for an empty text`)
	}
	if refusal != nil {
		d.note(refusal)
		v = &value{at: at}
		d.faulty[v] = true
	}
	// A later flag may replace the value, and a fault still name this one.
	v.walk(keys, func(keys []string, v *value) {
		if isCredential(keys) || len(credentialsIn(keys, v.written)) > 0 {
			from.name = from.brief
		}
	})
	d.patch(keys, v, at)
}

var (
	bracketed = regexp.MustCompile(`\[(\d+)\]`)
	// dottedPart keeps a percentile such as p99.9 in one piece.
	dottedPart = regexp.MustCompile(`^[pP]\d+\.\d+$`)
)

func splitKey(dotted string) []string {
	keys := strings.Split(bracketed.ReplaceAllString(strings.TrimSpace(dotted), ".$1"), ".")
	if n := len(keys); n > 1 && dottedPart.MatchString(keys[n-2]+"."+keys[n-1]) {
		return append(keys[:n-2], keys[n-2]+"."+keys[n-1])
	}
	return keys
}

// patch puts a value at a place in the tree, replacing what is there whole. Null removes a key.
func (d *Document) patch(keys []string, v *value, at position) {
	remove := v.shape == null && !d.faulty[v]
	if !remove {
		d.displaceLoad(keys)
	}
	slot := &d.root
	for i, key := range keys {
		parent := *slot
		switch parent.shape {
		case scalar:
			d.note(findingf(at, "%s is a single value, so it has no key %q", strings.Join(keys[:i], "."), key))
			return
		case list:
			index, err := strconv.Atoi(key)
			if err != nil || index < 0 || index >= len(parent.items) {
				d.note(findingf(at, "%s is a list%s", strings.Join(keys[:i], "."), describeIndexes(len(parent.items))))
				return
			}
			slot = &parent.items[index]
		default:
			index := indexOf(parent.entries, key)
			switch {
			case remove && index < 0:
				return
			case remove && i == len(keys)-1:
				parent.entries = slices.Delete(parent.entries, index, index+1)
				return
			case index < 0:
				index = len(parent.entries)
				parent.shape = mapping
				parent.entries = append(parent.entries, entry{key: key, at: at, value: &value{at: at}})
			case i == len(keys)-1:
				parent.entries[index].at = at
			}
			slot = &parent.entries[index].value
		}
	}
	*slot = v
	d.spellOutKinds()
}

func describeIndexes(items int) string {
	if items == 0 {
		return " with no items; set it whole"
	}
	return fmt.Sprintf("; set it whole, or name an item from 0 to %d", items-1)
}

// displaceLoad lets a patch that states the load one way remove the file's other way of stating it.
// A variant's patch removes a flag's way too.
func (d *Document) displaceLoad(keys []string) {
	i := indexOf(d.root.entries, "load")
	if i < 0 || len(keys) != 2 || !strings.EqualFold(keys[0], "load") ||
		!slices.Contains(loadForms, strings.ToLower(keys[1])) {
		return
	}
	rivals := loadForms
	if !strings.EqualFold(keys[1], "find") {
		rivals = append([]string{"from", "to", "curve"}, rivals...)
	}
	load := d.root.entries[i].value
	load.entries = slices.DeleteFunc(load.entries, func(e entry) bool {
		return (e.at.origin.order == 0 || d.whole != nil) && slices.Contains(rivals, strings.ToLower(e.key))
	})
}

// spellOutKinds reads "workload: auction" as "workload: {kind: auction}".
func (d *Document) spellOutKinds() {
	d.root.spellOut("platform", "workload", "drivers")
	if i := indexOf(d.root.entries, "tenants"); i >= 0 {
		for _, tenant := range d.root.entries[i].value.items {
			tenant.spellOut("workload")
		}
	}
}

func (v *value) spellOut(keys ...string) {
	for _, key := range keys {
		if i := indexOf(v.entries, key); i >= 0 {
			if kind := v.entries[i].value; kind.shape == scalar && !strings.Contains(kind.written, ":") {
				v.entries[i].value = &value{shape: mapping, at: kind.at, entries: []entry{{"kind", kind.at, kind}}}
			}
		}
	}
}
