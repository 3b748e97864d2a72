package convert

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

// Examples are JSON values of any type, as the library gives them.

// exampleOf returns the one that a document gives, or else makes one up that fits a schema.
func exampleOf(given any, named openapi3.Examples, schema *openapi3.SchemaRef) any {
	for _, name := range slices.Sorted(maps.Keys(named)) {
		if ref := named[name]; given == nil && ref != nil && ref.Value != nil {
			given = ref.Value.Value
		}
	}
	if given != nil {
		return given
	}
	return (&maker{left: 200}).valueOf(schema)
}

// maker makes up one example. Schemas may refer to themselves, so it visits only so many.
type maker struct{ left int }

var formats = map[string]string{
	"date": "2026-01-31", "date-time": "2026-01-31T12:00:00Z", "email": "user@example.com",
	"uri": "https://example.com/", "uuid": "00000000-0000-4000-8000-000000000000", "ipv4": "192.0.2.1",
}

func (m *maker) valueOf(ref *openapi3.SchemaRef) any {
	if m.left--; m.left < 0 || ref == nil || ref.Value == nil {
		return nil
	}
	s := ref.Value
	for _, given := range slices.Concat([]any{s.Example, s.Default}, s.Enum) {
		if given != nil {
			return given
		}
	}
	switch choices := slices.Concat(s.OneOf, s.AnyOf); {
	case s.Type.Includes(openapi3.TypeObject) || len(s.Properties)+len(s.AllOf) > 0:
		return m.object(s)
	case len(choices) > 0:
		return m.valueOf(choices[0])
	case s.Type.Includes(openapi3.TypeArray):
		return []any{m.valueOf(s.Items)}
	case s.Type.Includes(openapi3.TypeBoolean):
		return true
	case s.Type.Includes(openapi3.TypeInteger) || s.Type.Includes(openapi3.TypeNumber):
		return min(max(1, math.Ceil(*cmp.Or(s.Min, new(1.0)))), *cmp.Or(s.Max, new(math.MaxFloat64)))
	}
	return cmp.Or(formats[s.Format], "text")
}

// object has the properties that are required, and those of the schemas that it is made of.
func (m *maker) object(s *openapi3.Schema) any {
	object := map[string]any{}
	for _, ref := range s.AllOf {
		value := m.valueOf(ref)
		members, isObject := value.(map[string]any)
		if !isObject && value != nil {
			return value
		}
		maps.Copy(object, members)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		property := s.Properties[name]
		wanted := len(s.Required) == 0 || slices.Contains(s.Required, name)
		if wanted && property != nil && property.Value != nil && !property.Value.ReadOnly && m.left > 0 {
			object[name] = m.valueOf(property)
		}
	}
	return object
}

// textOf writes an example as a parameter has it. Of a list, that is its first item.
func textOf(example any) string {
	switch value := example.(type) {
	case nil:
		return "1"
	case string:
		return value
	case []any:
		return textOf(append(slices.Clip(value), nil)[0])
	}
	encoded, _ := json.Marshal(example) // it came from JSON
	return string(encoded)
}

// setExampleBody gives a request a body of JSON if the API takes that, and otherwise of its first type.
func (r *request) setExampleBody(content openapi3.Content) {
	types := slices.Sorted(maps.Keys(content))
	if len(types) == 0 {
		return
	}
	isJSON := func(mediaType string) bool { return strings.Contains(mediaType, "json") }
	mediaType := types[max(0, slices.IndexFunc(types, isJSON))]
	media := cmp.Or(content[mediaType], &openapi3.MediaType{})
	example := exampleOf(media.Example, media.Examples, media.Schema)
	object, _ := example.(map[string]any)
	var fields []pair
	for _, name := range slices.Sorted(maps.Keys(object)) {
		fields = append(fields, pair{name, textOf(object[name])})
	}
	switch {
	case strings.Contains(mediaType, "*"):
		mediaType, r.body = "application/json", textOf(example)
	case isJSON(mediaType):
		encoded, _ := json.Marshal(example) // it came from JSON
		r.body = string(encoded)
	case strings.Contains(mediaType, "x-www-form-urlencoded"):
		r.body = encodeFields(fields)
	case strings.HasPrefix(mediaType, "multipart/"):
		for _, f := range fields {
			r.parts = append(r.parts, part{name: f.name, content: f.value})
		}
	default:
		r.body = textOf(example)
	}
	r.headers = append(r.headers, pair{"content-type", mediaType})
}
