package study

import (
	"fmt"
	"reflect"
	"strings"
)

// field is a struct's field with its `study` tag.
type field struct {
	key    string
	target reflect.Value
	rules
}

// rules are a tag's options. On a list, a map or a pointer they hold for what it contains.
type rules struct {
	required, secret bool
	min, max         string
	oneof            []string
	// or names the keywords that may stand in place of a number.
	or string
}

// fieldsOf lists the tagged fields of a struct and of those that it embeds.
func fieldsOf(target reflect.Value) []field {
	var fields []field
	for i := range target.NumField() {
		declared := target.Type().Field(i)
		if tag, ok := declared.Tag.Lookup("study"); ok && tag != "-" {
			f := parseTag(tag)
			f.target = target.Field(i)
			fields = append(fields, f)
		} else if !ok && declared.Anonymous && declared.Type.Kind() == reflect.Struct {
			fields = append(fields, fieldsOf(target.Field(i))...)
		}
	}
	return fields
}

func parseTag(tag string) field {
	options := strings.Split(tag, ",")
	f := field{key: options[0]}
	for _, option := range options[1:] {
		switch name, argument, _ := strings.Cut(option, "="); name {
		case "required":
			f.required = true
		case "secret":
			f.secret = true
		case "min":
			f.min = argument
		case "max":
			f.max = argument
		case "oneof":
			f.oneof = strings.Split(argument, "|")
		default:
			panic(fmt.Sprintf("study: unknown option %q in tag %q", option, tag))
		}
	}
	return f
}
