package tree

import (
	"reflect"
	"strings"

	"github.com/nodeagent/nodeagent/internal/finding"
)

// A Field is one setting of a typed struct: its value, whether anyone gave it, and where.
type Field[T any] struct {
	Value    T
	Set      bool
	At       finding.Pos
	Overrode *Field[T]
}

// Of returns a field that is set.
func Of[T any](value T, at finding.Pos) Field[T] { return Field[T]{Value: value, Set: true, At: at} }

// Or returns the value, or fallback when none was given.
func (f Field[T]) Or(fallback T) T {
	if f.Set {
		return f.Value
	}
	return fallback
}

// field lets reflection reach a Field of any type.
type field interface {
	slot() (value reflect.Value, set *bool, at *finding.Pos)
	override(later reflect.Value)
	earlier() reflect.Value
}

func (f *Field[T]) slot() (reflect.Value, *bool, *finding.Pos) {
	return reflect.ValueOf(&f.Value).Elem(), &f.Set, &f.At
}

func (f *Field[T]) earlier() reflect.Value { return reflect.ValueOf(f.Overrode) }

func (f *Field[T]) override(later reflect.Value) {
	next, _ := reflect.TypeAssert[Field[T]](later)
	if !next.Set {
		return
	}
	if f.Set {
		next.Overrode = new(*f)
	}
	*f = next
}

var (
	posType   = reflect.TypeFor[finding.Pos]()
	valueType = reflect.TypeFor[*Value]()
	fieldType = reflect.TypeFor[field]()
)

// restKey is the json tag of a map[string]*Value that receives the keys which the struct does not name.
const restKey = "*"

// keyOf returns a struct field's key in a document, or "" if it has none.
func keyOf(f reflect.StructField) string {
	key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	if key == "-" {
		return ""
	}
	return key
}

// unwrap returns T for Field[T], and any other type as it is.
func unwrap(t reflect.Type) reflect.Type {
	if reflect.PointerTo(t).Implements(fieldType) {
		return t.Field(0).Type
	}
	return t
}

func enumOf(tag reflect.StructTag) []string {
	return strings.FieldsFunc(tag.Get("enum"), func(r rune) bool { return r == ',' })
}
