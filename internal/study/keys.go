package study

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	keyWithoutSpace = regexp.MustCompile(`^[A-Za-z][\w.-]*:[^\s/]`)
	itemIndex       = regexp.MustCompile(`\[\d+\]`)
)

// declare notes the keys that a section takes, so that one found elsewhere can be sent there.
func (d *Document) declare(path string, keys []string) {
	path = itemIndex.ReplaceAllString(path, "")
	path = strings.TrimPrefix(path, "tenants.")
	if strings.HasPrefix(path, "nodes.") {
		path = "nodes." + anyRole
	}
	for _, key := range keys {
		if !slices.Contains(d.homes[key], path) {
			d.homes[key] = append(d.homes[key], path)
		}
	}
}

// checkKeys reports the section's keys that are none of those given, and spells the others as given.
func (s Section) checkKeys(keys []string) {
	for i, e := range s.entries() {
		lower := strings.ToLower(e.key)
		known := slices.IndexFunc(keys, func(key string) bool { return strings.EqualFold(key, e.key) })
		switch {
		case known >= 0:
			s.value.entries[i].key = keys[known]
		case lower == "kind" && s.value.choice, slices.Contains(s.value.reserved, lower):
		case (lower == "tuning" || lower == "shared") && s.path == "platform": // they are the same for every kind
		default:
			s.unknownKey(e, keys)
		}
	}
}

func (s Section) unknownKey(e entry, keys []string) {
	where := ""
	if s.path != "" {
		where = " in " + s.path
	}
	if keyWithoutSpace.MatchString(e.key) {
		// What follows the colon is a value, and may be secret.
		key, _, _ := strings.Cut(e.key, ":")
		s.doc.note(findingf(e.at, "put a space after the colon of %q%s", key+":", where))
		s.excuse(key)
		return
	}
	if near, ok := nearest(e.key, keys); ok {
		s.excuse(near)
	}
	s.doc.note(&finding{
		at:      e.at,
		message: fmt.Sprintf("unknown key %q%s", e.key, where),
		advice: func() string {
			if homes := s.doc.homes[strings.ToLower(e.key)]; len(homes) > 0 {
				return "; it belongs " + describeHomes(homes)
			}
			if outer, inner, dotted := strings.Cut(e.key, "."); dotted && slices.Contains(keys, outer) {
				return fmt.Sprintf("; in a file, write %s: {%s: ...}", outer, inner)
			}
			return Suggest(e.key, keys)
		},
	})
}

// excuse keeps a key that was misspelled from being reported as missing too.
func (s Section) excuse(key string) {
	if meant := s.Key(key); !meant.Exists() {
		meant.silence()
	}
}

func describeHomes(paths []string) string {
	places := make([]string, len(paths))
	for i, path := range paths {
		places[i] = fmt.Sprintf("under %q", path)
		if path == "" {
			places[i] = "at the top level"
		}
	}
	return series(places, "or")
}
