package schema

import (
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"

	"tilemark/internal/record"
)

// Summary describes summary.json. Any object may have further fields, since later versions add them.
func Summary() (*jsonschema.Schema, error) {
	s, err := jsonschema.For[record.Summary](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[record.Histogram](): {Type: "string", ContentEncoding: "base64"},
	}})
	if err != nil {
		return nil, err
	}
	allowUnknownFields(s)
	s.Schema, s.Title = draft, "tilemark summary"
	return s, nil
}

// allowUnknownFields lets every object in the schema have fields that the schema does not list.
func allowUnknownFields(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Not != nil {
		s.AdditionalProperties = nil
	}
	allowUnknownFields(s.AdditionalProperties)
	allowUnknownFields(s.Items)
	for _, field := range s.Properties {
		allowUnknownFields(field)
	}
}
