// Package tree holds YAML, JSON and TOML as values that remember where they came from,
// and moves them in and out of typed structs.
package tree

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeagent/nodeagent/internal/finding"
)

// Kind is a value's type.
type Kind uint8

// The kinds of value.
const (
	Null Kind = iota
	Bool
	Int
	Float
	String
	List
	Map
)

// String names the kind as a message would: "want a list".
func (k Kind) String() string {
	return [...]string{"nothing", "true or false", "a whole number", "a number", "text", "a list", "a map"}[k]
}

// A Value is one node of a document. Methods that only read accept nil, as an absent value.
type Value struct {
	Kind     Kind
	Text     string // a scalar; a number or boolean is spelt as in JSON
	Raw      string // an unquoted YAML scalar as typed: 0644, 1.10, yes
	Items    []*Value
	Fields   map[string]*Value
	At       finding.Pos // for a block of text, its first line
	KeyAt    finding.Pos // of the key that holds it
	Overrode *Value      // what Merge replaced
}

// NewString returns text.
func NewString(s string, at finding.Pos) *Value { return scalar(String, s, at) }

// NewInt returns a whole number.
func NewInt(n int64, at finding.Pos) *Value { return scalar(Int, strconv.FormatInt(n, 10), at) }

// NewBool returns a boolean.
func NewBool(b bool, at finding.Pos) *Value { return scalar(Bool, strconv.FormatBool(b), at) }

// NewList returns a list.
func NewList(at finding.Pos, items ...*Value) *Value {
	return &Value{Kind: List, Items: items, At: at, KeyAt: at}
}

// NewStrings returns a list of texts.
func NewStrings(texts []string, at finding.Pos) *Value {
	list := NewList(at)
	for _, text := range texts {
		list.Items = append(list.Items, NewString(text, at))
	}
	return list
}

// NewMap returns an empty map.
func NewMap(at finding.Pos) *Value {
	return &Value{Kind: Map, Fields: map[string]*Value{}, At: at, KeyAt: at}
}

func scalar(kind Kind, text string, at finding.Pos) *Value {
	return &Value{Kind: kind, Text: text, At: at, KeyAt: at}
}

// Is reports whether v has the kind. An absent value is Null.
func (v *Value) Is(kind Kind) bool {
	return v == nil && kind == Null || v != nil && v.Kind == kind
}

// IsScalar reports whether v is text, a number or a boolean.
func (v *Value) IsScalar() bool { return v != nil && v.Kind > Null && v.Kind < List }

// IsEmpty reports whether v is absent, null, or a list or map of nothing.
func (v *Value) IsEmpty() bool { return v == nil || !v.IsScalar() && len(v.Items)+len(v.Fields) == 0 }

// Get follows keys through maps, and returns nil where one is missing.
func (v *Value) Get(path ...string) *Value {
	for _, key := range path {
		if v == nil {
			return nil
		}
		v = v.Fields[key]
	}
	return v
}

// Set puts value at the path in a map, making the maps on the way.
func (v *Value) Set(value *Value, path ...string) {
	for _, key := range path[:len(path)-1] {
		if !v.Fields[key].Is(Map) {
			v.Fields[key] = NewMap(value.At)
		}
		v = v.Fields[key]
	}
	v.Fields[path[len(path)-1]] = value
}

// Take removes the value at the path and returns it, or nil.
func (v *Value) Take(path ...string) *Value {
	taken := v.Get(path...)
	if taken != nil {
		delete(v.Get(path[:len(path)-1]...).Fields, path[len(path)-1])
	}
	return taken
}

// Keys returns a map's keys, sorted.
func (v *Value) Keys() []string {
	if v == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(v.Fields))
}

// Elements returns a list's items. A lone scalar counts as a list of one.
func (v *Value) Elements() []*Value {
	switch {
	case v == nil:
		return nil
	case v.IsScalar():
		return []*Value{v}
	}
	return v.Items
}

// AsText returns a scalar as it was typed, and "" for anything else.
func (v *Value) AsText() string {
	switch {
	case !v.IsScalar():
		return ""
	case v.Raw != "":
		return v.Raw
	}
	return v.Text
}

// AsInt returns a whole number, also one written as text.
func (v *Value) AsInt() (int64, bool) {
	if !v.IsScalar() {
		return 0, false
	}
	n, err := strconv.ParseInt(v.Text, 10, 64)
	return n, err == nil
}

// AsBool returns a boolean, also one written as text or as YAML 1.1 does, which Kubernetes tools read.
func (v *Value) AsBool() (value, ok bool) {
	switch strings.ToLower(v.AsText()) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}

// Clone returns a deep copy.
func (v *Value) Clone() *Value {
	if v == nil {
		return nil
	}
	clone := *v
	clone.Items, clone.Fields = slices.Clone(v.Items), maps.Clone(v.Fields)
	for i, item := range clone.Items {
		clone.Items[i] = item.Clone()
	}
	for key, field := range clone.Fields {
		clone.Fields[key] = field.Clone()
	}
	return &clone
}

// Equal compares values, whatever their origins.
func Equal(a, b *Value) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Kind == b.Kind && a.Text == b.Text &&
		slices.EqualFunc(a.Items, b.Items, Equal) && maps.EqualFunc(a.Fields, b.Fields, Equal)
}
