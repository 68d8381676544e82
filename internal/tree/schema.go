package tree

import (
	"reflect"

	"github.com/nodeagent/nodeagent/internal/finding"
)

// Schema returns the JSON Schema of the documents that Decode reads into T, described by its doc tags.
func Schema[T any]() *Value { return schemaOf(reflect.TypeFor[T](), "") }

func schemaOf(t reflect.Type, tag reflect.StructTag) *Value {
	var at finding.Pos
	schema := NewMap(at)
	setType := func(names ...string) {
		if schema.Set(NewStrings(names, at), "type"); len(names) == 1 {
			schema.Set(NewString(names[0], at), "type")
		}
	}
	switch t = unwrap(t); {
	case t == valueType:
		setType("object")
	case t.Kind() == reflect.Struct:
		setType("object")
		schema.Set(NewBool(false, at), "additionalProperties")
		for f := range t.Fields() {
			if key := keyOf(f); key != "" && key != restKey {
				schema.Set(schemaOf(f.Type, f.Tag), "properties", key)
				schema.Set(NewString(f.Tag.Get("doc"), at), "properties", key, "description")
			}
		}
	case t.Kind() == reflect.Map:
		setType("object")
		schema.Set(schemaOf(t.Elem(), tag), "additionalProperties")
	case t.Kind() == reflect.Slice:
		if setType("array"); unwrap(t.Elem()).Kind() == reflect.String {
			setType("array", "string")
		}
		schema.Set(schemaOf(t.Elem(), tag), "items")
	case t.Kind() == reflect.Bool:
		setType("boolean")
	case t.Kind() == reflect.String && len(enumOf(tag)) > 0:
		schema.Set(NewStrings(enumOf(tag), at), "enum")
	case t.Kind() == reflect.String:
		setType("string", "number", "boolean")
	default:
		setType("integer")
	}
	return schema
}
