package study

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Section is a place in a study, whether or not the study has anything there.
// The zero Section holds nothing and drops its faults. A document's sections
// are for one goroutine at a time.
type Section struct {
	doc *Document
	// value is nil where the study has nothing.
	value  *value
	at     position
	parent *Section
	key    string
	// path reads like "workload.operations[0].limit". It is empty at the top.
	path string
}

// Exists reports whether the study has this key or item.
func (s Section) Exists() bool { return s.value != nil }

// IsList reports whether the section is written as a list.
func (s Section) IsList() bool { return s.is(list) }

// IsMap reports whether the section is written as keys with values.
func (s Section) IsMap() bool { return s.is(mapping) }

// IsNull reports whether the section is written as null, or with nothing after its key.
func (s Section) IsNull() bool { return s.is(null) }

func (s Section) is(want shape) bool { return s.value != nil && s.value.shape == want }

// String names the section as messages do, such as "load.users".
func (s Section) String() string {
	if s.path == "" {
		return "the study"
	}
	return s.path
}

// Key returns the section under a key, in any letter case. An absent key keeps its parent's position.
func (s Section) Key(name string) Section {
	if s.value != nil {
		if i := indexOf(s.value.entries, name); i >= 0 {
			return s.entry(s.value.entries[i], name)
		}
	}
	return s.entry(entry{at: s.at}, name)
}

func (s Section) entry(e entry, name string) Section {
	child := Section{doc: s.doc, value: e.value, at: e.at, parent: &s, key: name, path: name}
	if s.path != "" {
		child.path = s.path + "." + name
	}
	if child.is(scalar) {
		child.at = e.value.at
	}
	return child
}

// Keys returns the section's keys as written, in order.
func (s Section) Keys() []string {
	var keys []string
	for _, e := range s.entries() {
		keys = append(keys, e.key)
	}
	return keys
}

func (s Section) entries() []entry {
	if s.value == nil {
		return nil
	}
	return s.value.entries
}

// Len returns the number of items in a list. A lone value is a list of one.
func (s Section) Len() int {
	switch {
	case s.IsList():
		return len(s.value.items)
	case s.value == nil || s.is(null):
		return 0
	}
	return 1
}

// Index returns an item of a list, counting from 0. An absent item keeps the list's position.
func (s Section) Index(i int) Section {
	item := Section{doc: s.doc, at: s.at, parent: &s, path: fmt.Sprintf("%s[%d]", s.path, i)}
	switch {
	case i < 0 || i >= s.Len():
	case s.IsList():
		item.value, item.at = s.value.items[i], s.value.items[i].at
	default:
		return s
	}
	return item
}

// rangeText is a range such as "1s to 3s", "1s-3s" or "1s..3s".
var rangeText = regexp.MustCompile(`^(\d.*?)\s*(?:-|–|\.\.|\bto\b)\s*(\d.*)$`)

// Ends returns the two ends of a single value that is written as a range, or false if it is none.
func (s Section) Ends() (low, high Section, ok bool) {
	if !s.is(scalar) || len(s.value.variables) > 0 {
		return low, high, false
	}
	match := rangeText.FindStringSubmatch(s.value.text)
	if match == nil {
		return low, high, false
	}
	low, high = s, s
	low.value = &value{shape: scalar, at: s.value.at, written: match[1], text: match[1]}
	high.value = &value{shape: scalar, at: s.value.at, written: match[2], text: match[2]}
	return low, high, true
}

// Reserve says that some of the section's keys are read apart, so that decoding it passes over them.
func (s Section) Reserve(keys ...string) {
	if s.Exists() {
		s.value.reserved = keys
	}
}

// Faultf records a fault at the section's position, unless the section has already failed to decode.
func (s Section) Faultf(format string, args ...any) {
	if s.failed() {
		return
	}
	message := fmt.Sprintf(format, args...)
	if s.is(scalar) && (s.value.secret || len(s.value.variables) > 0) {
		// Redaction passes over short values and keywords, but here the value is known.
		for _, text := range []string{s.value.text, strings.ToLower(s.value.text)} {
			message = strings.ReplaceAll(message, strconv.Quote(text), s.shown())
		}
	}
	s.doc.note(&finding{at: s.at, message: message})
}

// failf records that the section failed to decode.
func (s Section) failf(format string, args ...any) {
	s.Faultf(format, args...)
	s.silence()
}

// silence drops any further faults at or below the section.
func (s Section) silence() {
	if s.value != nil {
		s.doc.faulty[s.value] = true
	} else {
		s.doc.missed[strings.ToLower(s.path)] = true
	}
}

// failed reports whether a fault has been reported for the section, or for one around it.
func (s Section) failed() bool {
	switch {
	case s.doc == nil,
		s.value != nil && s.doc.faulty[s.value],
		s.value == nil && s.doc.missed[strings.ToLower(s.path)]:
		return true
	}
	return s.parent != nil && s.parent.failed()
}

// shown describes the value for a message: as written, so never with a variable's content.
func (s Section) shown() string {
	switch {
	case s.IsList():
		return "a list"
	case s.IsMap():
		return "a section with keys"
	case s.value.secret && len(s.value.variables) == 0:
		return "the value given"
	}
	const most = 60
	text := s.value.written
	if len(urlPasswords(text)) > 0 {
		return "a URL"
	}
	if utf8.RuneCountInString(text) > most {
		return "a long text"
	}
	return strconv.Quote(text)
}

// scalar returns the section's text, or reports that it should have been what is wanted.
func (s Section) scalar(wanted string) (string, bool) {
	switch {
	case s.value == nil || s.failed():
	case s.is(scalar):
		return s.value.text, true
	case s.is(null):
		s.failf("%s has no value; it must be %s", s, wanted)
	default:
		s.failf("%s must be %s, not %s", s, wanted, s.shown())
	}
	return "", false
}

// Path returns the section as an absolute file name: a relative one starts
// from the study's folder, and "~/" from the home folder. It returns false if
// the section is absent, or is no file name, which it reports.
func (s Section) Path() (string, bool) {
	name, ok := s.scalar("a file name")
	if !ok {
		return "", false
	}
	if name == "" {
		s.failf("%s is empty; it must be a file name", s)
		return "", false
	}
	if filepath.IsAbs(name) {
		return filepath.Clean(name), true
	}
	dir, written := s.doc.dir, s.value.written
	if home, ok := s.doc.lookupEnv("HOME"); ok && strings.HasPrefix(written, "~/") {
		dir, name, written = home, name[2:], written[2:]
	}
	name = filepath.Join(dir, name)
	s.doc.top().known.Store(nil)
	if len(s.value.variables) == 0 {
		s.value.resolved = escape(name)
	} else {
		s.value.resolved = escape(strings.TrimSuffix(dir, "/")) + "/" + written
	}
	return name, true
}

// setDefault notes, for the resolved study, the value that an absent key has.
func (s Section) setDefault(v *value) {
	if s.value != nil || s.key == "" {
		return
	}
	parent := s.parent.holder()
	if parent == nil {
		return
	}
	if i := indexOf(parent.defaults, s.key); i >= 0 {
		parent.defaults[i].value = v
		return
	}
	parent.defaults = append(parent.defaults, entry{key: s.key, value: v})
}

// holder returns the mapping that takes the section's defaults, making it if the study has none.
func (s Section) holder() *value {
	switch {
	case s.IsMap() || s.is(null):
		return s.value
	case s.value != nil || s.key == "":
		return nil
	}
	parent := s.parent.holder()
	if parent == nil {
		return nil
	}
	if indexOf(parent.defaults, s.key) < 0 {
		parent.defaults = append(parent.defaults, entry{key: s.key, value: &value{shape: mapping}})
	}
	return parent.defaults[indexOf(parent.defaults, s.key)].value
}

// Written returns a single value as the study writes it, with each ${NAME} in place of what it holds.
func (s Section) Written() string {
	if !s.is(scalar) {
		return ""
	}
	return s.value.written
}
