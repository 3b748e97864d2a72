// Package schema describes studies and summaries as JSON Schema, for editors and for programs that read results.
package schema

import (
	"maps"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"tilemark/internal/study"
)

// draft is the newest version of JSON Schema that all editors of YAML know.
const draft = "http://json-schema.org/draft-07/schema#"

// Study describes a study of the given form. The schema checks keys and shapes.
// Values, and which keys go together, are checked by "tilemark plan".
func Study(form *study.Form) *jsonschema.Schema {
	s := describe(form)
	s.Schema, s.Title = draft, "tilemark study"
	return s
}

func describe(f *study.Form) *jsonschema.Schema {
	switch {
	case f.Item != nil: // a lone value is a list of one
		return &jsonschema.Schema{
			If:   &jsonschema.Schema{Type: "array"},
			Then: &jsonschema.Schema{Items: describe(f.Item)},
			Else: describe(f.Item),
		}
	case f.Kinds != nil:
		return choice(f)
	case f.Keys != nil && f.Scalar != "":
		single := describe(&study.Form{Scalar: f.Scalar, Wanted: f.Wanted})
		return &jsonschema.Schema{If: &jsonschema.Schema{Type: "object"}, Then: section(f), Else: single}
	case f.Keys != nil || f.Named != nil:
		return section(f)
	case f.OneOf != nil:
		return keyword(f.OneOf)
	case f.Scalar == study.Switch:
		return &jsonschema.Schema{Types: []string{"boolean", "string"}}
	case f.Scalar == study.Amount:
		return &jsonschema.Schema{Types: []string{"number", "string"}, Description: f.Wanted}
	case f.Scalar == study.Text:
		return &jsonschema.Schema{Types: []string{"string", "number", "boolean"}}
	}
	return &jsonschema.Schema{}
}

func section(f *study.Form) *jsonschema.Schema {
	s := &jsonschema.Schema{
		Types:                []string{"object", "null"},
		Description:          f.Wanted,
		Properties:           map[string]*jsonschema.Schema{},
		AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
	}
	if f.Named != nil {
		s.AdditionalProperties = describe(f.Named)
	}
	for key, form := range f.Keys {
		s.Properties[key] = describe(form)
	}
	if kind := f.Keys["kind"]; kind != nil && kind.OneOf != nil {
		return orItsKind(s, kind.OneOf)
	}
	return s
}

// choice describes a section whose keys depend on its kind.
func choice(f *study.Form) *jsonschema.Schema {
	kinds := slices.Sorted(maps.Keys(f.Kinds))
	s := section(f)
	s.Properties["kind"] = keyword(kinds)
	s.AdditionalProperties = nil
	for _, kind := range kinds {
		own := section(f.Kinds[kind])
		for key := range s.Properties {
			own.Properties[key] = &jsonschema.Schema{}
		}
		named := &jsonschema.Schema{
			Type:       "object",
			Required:   []string{"kind"},
			Properties: map[string]*jsonschema.Schema{"kind": {Enum: []any{kind}}},
		}
		s.AllOf = append(s.AllOf, &jsonschema.Schema{If: named, Then: own})
	}
	return orItsKind(s, kinds)
}

// orItsKind allows the name of a kind in place of its section.
func orItsKind(s *jsonschema.Schema, kinds []string) *jsonschema.Schema {
	return &jsonschema.Schema{If: &jsonschema.Schema{Type: "string"}, Then: keyword(kinds), Else: s}
}

// keyword allows one of the words, or a ${NAME} that may hold one.
func keyword(words []string) *jsonschema.Schema {
	listed := &jsonschema.Schema{}
	for _, word := range words {
		listed.Enum = append(listed.Enum, word)
	}
	return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{listed, {Type: "string", Pattern: `\$\{`}}}
}
