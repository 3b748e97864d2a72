package study

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// topOrder is the order in which a resolved study gives its keys.
var topOrder = []string{
	"version", "name", "seed", "profile", "platform", "tenants", "workload", "load", "elastic",
	"failover", "scale", "relax", "timing", "infra", "nodes", "drivers", "power",
	"repeat", "margin", "hook_timeout", "hook_dir", "variants",
}

// Resolved returns the study as YAML, with flags and defaults applied and file
// names absolute. Each ${NAME} stays as written, and each literal secret becomes
// a ${TILEMARK_SECRET_N}. Call it after the kinds have decoded their sections.
func (d *Document) Resolved() []byte {
	entries := slices.Concat(d.root.entries, d.root.defaults)
	place := func(e entry) int {
		if i := slices.Index(topOrder, e.key); i >= 0 {
			return i
		}
		return slices.Index(topOrder, "load") // an action's key
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return place(a) - place(b) })
	w := writer{secrets: d.secrets()}
	w.entries(entries, "", "")
	return w.Bytes()
}

type writer struct {
	bytes.Buffer
	secrets *secrets
}

// entries writes a mapping, whose first line starts with lead and the others with indent.
func (w *writer) entries(entries []entry, lead, indent string) {
	for _, e := range entries {
		w.WriteString(lead + quote(e.key) + ":")
		w.value(e.value, indent+"  ")
		lead = indent
	}
}

// value writes what follows a key's colon or an item's dash.
func (w *writer) value(v *value, indent string) {
	switch entries := slices.Concat(v.entries, v.defaults); {
	case len(entries) > 0:
		w.WriteString("\n")
		w.entries(entries, indent, indent)
	case len(v.items) > 0:
		w.WriteString("\n")
		for _, item := range v.items {
			if entries := slices.Concat(item.entries, item.defaults); len(entries) > 0 {
				w.entries(entries, indent+"- ", indent+"  ")
				continue
			}
			w.WriteString(indent + "-")
			w.value(item, indent+"  ")
		}
	case v.shape == scalar:
		w.WriteString(" " + quote(w.secrets.concealed[v]) + "\n")
	case v.shape == list:
		w.WriteString(" []\n")
	case v.shape == mapping:
		w.WriteString(" {}\n")
	default:
		w.WriteString(" null\n")
	}
}

var needsNoQuotes = regexp.MustCompile(`^[\w/][\w/.%-]*$`)

// quote relies on Go's escapes being YAML's too.
func quote(text string) string {
	if needsNoQuotes.MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	return strconv.Quote(text)
}
