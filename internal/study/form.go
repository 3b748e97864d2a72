package study

import (
	"cmp"
	"reflect"
	"strings"
	"time"
)

// Form is what a place in a study may hold, as the code that decodes it has
// declared. Give one to Read, and it learns from all that is then decoded.
// Where nothing is set, nothing is known.
type Form struct {
	Scalar Scalar
	// Wanted describes a single value, and OneOf lists its keywords, if it has any.
	Wanted string
	OneOf  []string
	// Keys are the keys that are ours. Named is the form under any key that the user chooses.
	Keys  map[string]*Form
	Named *Form
	// Item is set for a list.
	Item *Form
	// Kinds holds the further keys that go with each value of "kind".
	Kinds map[string]*Form
}

// Scalar is a type of single value.
type Scalar string

// The types of single value. An Amount is a number, perhaps with a unit.
const (
	Text   Scalar = "text"
	Switch Scalar = "switch"
	Amount Scalar = "amount"
)

// anyRole stands for a key under "nodes".
const anyRole = "ROLE"

// ensureForm returns the form that f points to, which it first creates if that is nil.
func ensureForm(f **Form) *Form {
	*f = cmp.Or(*f, &Form{})
	return *f
}

// ensureFormAt returns the form under a key, which it first creates if there is none.
func ensureFormAt(forms *map[string]*Form, key string) *Form {
	if *forms == nil {
		*forms = map[string]*Form{}
	}
	(*forms)[key] = cmp.Or((*forms)[key], &Form{})
	return (*forms)[key]
}

// form returns the form of the section's place, whatever its kind.
func (s Section) form() *Form {
	switch {
	case s.parent == nil:
		return s.doc.top().form
	case s.key == "":
		return ensureForm(&s.parent.form().Item)
	case s.key == anyRole || s.parent.form().Named != nil:
		return ensureForm(&s.parent.form().Named)
	case s.key == "kind" || s.path == "platform.tuning" || s.path == "platform.shared":
		return ensureFormAt(&s.parent.form().Keys, s.key)
	}
	return ensureFormAt(&s.parent.kindForm().Keys, s.key)
}

func (s Section) kindForm() *Form {
	if kind := s.Key("kind"); s.Exists() && s.value.choice && kind.is(scalar) {
		return ensureFormAt(&s.form().Kinds, strings.ToLower(kind.value.text))
	}
	return s.form()
}

// teach tells the document's form, if it has one, of the type that a section is decoded into.
func (s Section) teach(t reflect.Type, r rules) {
	if s.doc.top().form != nil {
		s.kindForm().learn(t, r)
	}
}

func (f *Form) learn(t reflect.Type, r rules) {
	switch {
	case t == reflect.TypeFor[Limits]():
		f.Wanted = "limits such as {p99: 250ms}"
		ensureForm(&f.Named).learn(reflect.TypeFor[time.Duration](), r)
	case t == reflect.TypeFor[Section]() || reflect.PointerTo(t).Implements(reflect.TypeFor[Decoder]()):
	case t.Kind() == reflect.Pointer:
		f.learn(t.Elem(), r)
	case t.Kind() == reflect.Slice:
		ensureForm(&f.Item).learn(t.Elem(), r)
	case t.Kind() == reflect.Map:
		ensureForm(&f.Named).learn(t.Elem(), r)
	case t.Kind() == reflect.Struct:
		for _, field := range fieldsOf(reflect.New(t).Elem()) {
			ensureFormAt(&f.Keys, field.key).learn(field.target.Type(), field.rules)
		}
	case t.Kind() == reflect.String:
		f.Scalar, f.OneOf = Text, r.oneof
	case t.Kind() == reflect.Bool:
		f.Scalar = Switch
	default:
		f.Scalar, f.Wanted = Amount, quantityOf(t).wanted
	}
}
