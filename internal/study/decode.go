package study

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Decoder is a type that reads itself from a section, reporting through
// Faultf. It is not called for an absent key.
type Decoder interface {
	DecodeStudy(Section)
}

// Decode fills what into points to, usually a struct whose fields are tagged
// `study:"key,option,..."`. What it already holds is the default. Faults are
// kept for the document's Err, and a value that has one leaves its field alone.
//
// The types are string, bool, integers, floats, time.Duration, node.Bytes,
// node.CPUs, Percent, Section, any Decoder, and pointers, slices, string-keyed
// maps and structs of them. A lone value is a list of one. The options are:
//
//	required    the key must be present, and a text or list not empty
//	min=, max=  bounds, written as in a study; without min, it is 0
//	oneof=a|b   a keyword in any letter case, stored as the tag spells it
//	secret      the value appears in no message and not in the resolved study
//
// Defaults other than zero are written into the resolved study, so use a
// pointer where it matters whether the user gave a key. Decode panics on a
// type or tag that it does not know.
func (s Section) Decode(into any) {
	target := reflect.ValueOf(into)
	if target.Kind() != reflect.Pointer || target.IsNil() {
		panic(fmt.Sprintf("study: Decode needs a pointer, not %T", into))
	}
	if s.doc == nil {
		return
	}
	s.doc.top().known.Store(nil)
	s.decode(target.Elem(), rules{required: target.Elem().Kind() == reflect.Struct})
}

func (s Section) decode(target reflect.Value, r rules) {
	s.teach(target.Type(), r)
	if r.secret && s.Exists() {
		s.value.walk(nil, func(_ []string, v *value) { v.secret = true })
	}
	decoder, custom := reflect.TypeAssert[Decoder](target.Addr())
	switch {
	case target.Type() == reflect.TypeFor[Section]():
		target.Set(reflect.ValueOf(s))
	case !custom && target.Kind() == reflect.Struct:
		s.decodeStruct(target, s.Exists() || r.required)
	case !s.Exists():
		if v := encode(target); v != nil && !r.secret && !target.IsZero() {
			s.setDefault(v)
		}
	case s.failed():
	case custom:
		before := len(s.doc.findings)
		decoder.DecodeStudy(s)
		if len(s.doc.findings) > before {
			s.silence()
		}
	case target.Kind() == reflect.Pointer:
		s.decodePointer(target, r)
	case target.Kind() == reflect.Slice:
		s.decodeSlice(target, r)
	case target.Kind() == reflect.Map:
		s.decodeMap(target, r)
	default:
		s.decodeScalar(target, r)
	}
}

func (s Section) decodePointer(target reflect.Value, r rules) {
	fresh := reflect.New(target.Type().Elem())
	if !target.IsNil() {
		fresh.Elem().Set(target.Elem())
	}
	s.decode(fresh.Elem(), r)
	if !s.failed() {
		target.Set(fresh)
	}
}

// decodeSlice keeps the place of an item that fails, so that indexes agree with Index.
func (s Section) decodeSlice(target reflect.Value, r rules) {
	if s.is(null) || s.Len() == 0 && r.required {
		s.failf("%s is empty; it needs at least one value", s)
		return
	}
	items := reflect.MakeSlice(target.Type(), s.Len(), s.Len())
	for i := range s.Len() {
		s.Index(i).decode(items.Index(i), r)
	}
	if !s.failed() {
		target.Set(items)
	}
}

func (s Section) decodeMap(target reflect.Value, r rules) {
	if !s.expectKeys() {
		return
	}
	result := reflect.MakeMap(target.Type())
	for _, e := range s.entries() {
		item := reflect.New(target.Type().Elem()).Elem()
		s.entry(e, e.key).decode(item, r)
		result.SetMapIndex(reflect.ValueOf(e.key).Convert(target.Type().Key()), item)
	}
	target.Set(result)
}

// expectKeys reports a section that is neither a mapping nor empty.
func (s Section) expectKeys() bool {
	switch {
	case s.is(scalar) && keyWithoutSpace.MatchString(s.value.written):
		s.failf(`%s must hold "key: value" pairs; put a space after the colon`, s)
	case s.is(scalar) || s.IsList():
		s.failf(`%s must hold "key: value" pairs, not %s`, s, s.shown())
	}
	return !s.failed()
}

// decodeStruct insists on required keys only if the struct itself is wanted.
func (s Section) decodeStruct(target reflect.Value, wanted bool) {
	fields := fieldsOf(target)
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	if s.path == "" {
		keys = append(keys, s.doc.top().actionKeys...)
	}
	s.doc.declare(s.path, keys)
	if s.expectKeys() {
		s.checkKeys(keys)
	}
	for _, f := range fields {
		child := s.Key(f.key)
		if f.required && wanted && !child.Exists() {
			child.failf("%s needs the key %q", s, f.key)
		}
		f.required = f.required && wanted
		child.decode(f.target, f.rules)
	}
}

func (s Section) decodeScalar(target reflect.Value, r rules) {
	switch target.Kind() {
	case reflect.String:
		s.decodeString(target, r)
	case reflect.Bool:
		s.decodeBool(target)
	default:
		s.decodeNumber(target, r)
	}
}

func (s Section) decodeString(target reflect.Value, r rules) {
	wanted := "text"
	if r.oneof != nil {
		wanted = series(r.oneof, "or")
	}
	text, ok := s.scalar(wanted)
	if !ok {
		return
	}
	if r.required && strings.TrimSpace(text) == "" {
		s.failf("%s is empty", s)
		return
	}
	if r.oneof != nil {
		trimmed := strings.TrimSpace(text)
		i := slices.IndexFunc(r.oneof, func(word string) bool { return strings.EqualFold(word, trimmed) })
		if i < 0 {
			s.failf("%s cannot be %s%s", s, s.shown(), Suggest(s.value.written, r.oneof))
			return
		}
		text = r.oneof[i]
		s.keyword(text)
	}
	target.SetString(text)
}

// keyword notes that the scalar is one of tilemark's own keywords, and how the resolved study spells it.
func (s Section) keyword(word string) {
	s.value.public = true
	if len(s.value.variables) == 0 {
		s.value.resolved = word
	}
}

// isWord reports whether the section is one of some keywords, in any letter case. The first stands for them all.
func (s Section) isWord(words ...string) bool {
	is := s.is(scalar) && slices.Contains(words, strings.ToLower(strings.TrimSpace(s.value.text)))
	if is {
		s.keyword(words[0])
	}
	return is
}

func (s Section) decodeBool(target reflect.Value) {
	text, ok := s.scalar("true or false")
	if !ok {
		return
	}
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on":
		target.SetBool(true)
		s.keyword("true")
	case "false", "no", "off":
		target.SetBool(false)
		s.keyword("false")
	default:
		s.failf("%s must be true or false, not %s", s, s.shown())
	}
}

func (s Section) decodeNumber(target reflect.Value, r rules) {
	q := quantityOf(target.Type())
	text, ok := s.scalar(q.wanted)
	if !ok {
		return
	}
	amount, err := q.read(text, r)
	if err == nil {
		s.value.public = true
		store(amount, target)
		return
	}
	if r.or != "" {
		err.wanted += ", or " + r.or
	}
	// Advice is made of the value's own digits.
	if err.advice == "" || s.value.secret || len(s.value.variables) > 0 {
		s.failf("%s must be %s, not %s", s, err.wanted, s.shown())
	} else {
		s.failf("%s: %s %s", s, s.shown(), err.advice)
	}
}
