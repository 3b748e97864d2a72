package study

import (
	"slices"
	"strings"
)

// position is where something was written.
type position struct {
	origin       *origin
	line, column int
}

// origin is a text that values come from: the file, or one flag.
type origin struct {
	name string
	// order sorts faults: 0 is the file, and flags follow as given.
	order int
	// brief stands for the name of a flag whose value is secret.
	brief string
}

type shape int

const (
	null shape = iota
	scalar
	list
	mapping
)

// value is a node of a study's tree, with aliases and merge keys expanded.
// Scalars have no type until they are decoded.
type value struct {
	shape   shape
	at      position
	items   []*value
	entries []entry

	// written is a scalar with each ${NAME} in place, and text the same expanded.
	written, text string
	variables     []variable

	// Decoding fills in the rest.

	// defaults are the keys of a mapping that the study leaves out.
	defaults []entry
	// choice marks a mapping whose "kind" is already read.
	choice bool
	// reserved holds its further keys that are read apart.
	reserved []string
	// secret marks a scalar that must not be shown, and public one that
	// results show anyway: a number or a keyword.
	secret, public bool
	// resolved replaces written in the resolved study.
	resolved string
}

type entry struct {
	key   string
	at    position
	value *value
}

func indexOf(entries []entry, key string) int {
	return slices.IndexFunc(entries, func(e entry) bool { return strings.EqualFold(e.key, key) })
}

// literal returns a scalar that reads as exactly this text.
func literal(text string) *value {
	return &value{shape: scalar, written: escape(text), text: text}
}

// walk visits the value and all below it, defaults included, with the keys that lead to each.
func (v *value) walk(keys []string, visit func(keys []string, v *value)) {
	visit(keys, v)
	for _, item := range v.items {
		item.walk(keys, visit)
	}
	for _, e := range slices.Concat(v.entries, v.defaults) {
		e.value.walk(append(slices.Clip(keys), e.key), visit)
	}
}
