package tree

import (
	"math"
	"reflect"
	"strconv"

	"github.com/nodeagent/nodeagent/internal/finding"
)

// Encode is the reverse of Decode, for structs with json tags, maps, slices and scalars.
// A Field keeps its origin and is left out when unset; everything else gets the origin at.
// Empty members of a struct are left out.
func Encode[T any](value T, at finding.Pos) *Value {
	return encode(reflect.ValueOf(value), at)
}

func encode(in reflect.Value, at finding.Pos) *Value {
	if !in.IsValid() {
		return nil
	}
	if v, ok := reflect.TypeAssert[*Value](in); ok {
		return v.Clone()
	}
	switch in.Kind() {
	case reflect.Pointer, reflect.Interface:
		return encode(in.Elem(), at)
	case reflect.Struct:
		return encodeStruct(in, at)
	case reflect.Map:
		out := NewMap(at)
		for key, value := range in.Seq2() {
			if encoded := encode(value, at); encoded != nil {
				out.Fields[key.String()] = encoded
			}
		}
		return out
	case reflect.Slice, reflect.Array:
		out := NewList(at)
		for i := range in.Len() {
			if encoded := encode(in.Index(i), at); encoded != nil {
				out.Items = append(out.Items, encoded)
			}
		}
		return out
	case reflect.Bool:
		return NewBool(in.Bool(), at)
	case reflect.String:
		return NewString(in.String(), at)
	}
	switch {
	case in.CanInt():
		return NewInt(in.Int(), at)
	case in.CanUint():
		return scalar(Int, strconv.FormatUint(in.Uint(), 10), at)
	}
	return newFloat(in.Float(), at)
}

func encodeStruct(in reflect.Value, at finding.Pos) *Value {
	addressable := reflect.New(in.Type())
	addressable.Elem().Set(in)
	switch typed := addressable.Interface().(type) {
	case field:
		value, set, at := typed.slot()
		if !*set {
			return nil
		}
		out := encode(value, *at)
		if out != nil {
			out.Overrode = encode(typed.earlier(), *at)
		}
		return out
	case interface{ MarshalText() ([]byte, error) }: // TOML's dates and times
		if text, err := typed.MarshalText(); err == nil {
			return NewString(string(text), at)
		}
	}
	out := NewMap(at)
	for i := range in.NumField() {
		f := in.Type().Field(i)
		if keyOf(f) == "" || in.Field(i).IsZero() {
			continue
		}
		encoded := encode(in.Field(i), at)
		switch {
		case keyOf(f) == restKey:
			Merge(out, encoded)
		case !encoded.IsEmpty() || encoded != nil && unwrap(f.Type) != f.Type:
			out.Fields[keyOf(f)] = encoded
		}
	}
	return out
}

// newFloat keeps infinity and NaN as text, since JSON has no spelling for them.
func newFloat(n float64, at finding.Pos) *Value {
	if math.IsInf(n, 0) || math.IsNaN(n) {
		return NewString(strconv.FormatFloat(n, 'g', -1, 64), at)
	}
	return scalar(Float, strconv.FormatFloat(n, 'f', -1, 64), at)
}
