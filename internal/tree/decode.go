package tree

import (
	"reflect"
	"slices"
	"strings"

	"github.com/nodeagent/nodeagent/internal/finding"
)

// Decode fills a struct from v and reports every value that does not fit; path names v in messages.
//
// Keys are the json tags; the tag "*" collects keys that the struct does not name. An enum tag lists
// the values allowed, in any case. An untagged finding.Pos receives the struct's own position.
// A lone scalar counts as a list of one, and null as absent.
func Decode[T any](v *Value, path string, f *finding.List) T {
	var out T
	d := decoder{findings: f, root: reflect.TypeFor[T](), rootPath: path}
	d.decode(v, reflect.ValueOf(&out).Elem(), path, "")
	return out
}

// Unknown reports a key that nothing reads: an error if it resembles a known key, else a warning.
func Unknown(path, key string, v *Value, known []string, f *finding.List) {
	if best := finding.Closest(key, known); best != "" {
		f.Errorf(v.KeyAt, "%s: unknown key; did you mean %s?", Join(path, key), best)
	} else {
		f.Warnf(v.KeyAt, "%s: unknown key, which has no effect; remove it", Join(path, key))
	}
}

// Join adds a key to a dotted path.
func Join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}

type decoder struct {
	findings *finding.List
	root     reflect.Type
	rootPath string
	homes    map[string]string
}

func (d *decoder) decode(v *Value, out reflect.Value, path string, tag reflect.StructTag) bool {
	if v.Is(Null) {
		return false
	}
	switch target := out.Addr().Interface().(type) {
	case **Value:
		*target = v
		return true
	case field:
		value, set, at := target.slot()
		*set, *at = d.decode(v, value, path, tag), v.At
		return *set
	}
	switch out.Kind() {
	case reflect.Pointer:
		out.Set(reflect.New(out.Type().Elem()))
		return d.decode(v, out.Elem(), path, tag)
	case reflect.Struct:
		return d.want(v.Is(Map), Map, v, path) && d.decodeStruct(v, out, path)
	case reflect.Map:
		return d.want(v.Is(Map), Map, v, path) && d.decodeMap(v, out, path, tag)
	case reflect.Slice:
		return d.want(!v.Is(Map), List, v, path) && d.decodeList(v, out, path, tag)
	case reflect.Bool:
		b, ok := v.AsBool()
		out.SetBool(b)
		return d.want(ok, Bool, v, path)
	case reflect.Int, reflect.Int64:
		n, ok := v.AsInt()
		out.SetInt(n)
		return d.want(ok, Int, v, path)
	default:
		return d.want(v.IsScalar(), String, v, path) && d.decodeText(v, out, path, enumOf(tag))
	}
}

func (d *decoder) want(ok bool, kind Kind, v *Value, path string) bool {
	if !ok {
		d.findings.Errorf(v.KeyAt, "%s: want %s, not %s", path, kind, v.Kind)
	}
	return ok
}

func (d *decoder) decodeText(v *Value, out reflect.Value, path string, enum []string) bool {
	text := v.AsText()
	if len(enum) > 0 {
		text = strings.TrimSpace(text)
		i := slices.IndexFunc(enum, func(allowed string) bool { return strings.EqualFold(allowed, text) })
		if i < 0 {
			if text != "" {
				d.findings.Errorf(v.At, "%s: %q is not one of %s%s", path, text, strings.Join(enum, ", "), finding.DidYouMean(text, enum))
			}
			return false
		}
		text = enum[i]
	}
	out.SetString(text)
	return true
}

func (d *decoder) decodeList(v *Value, out reflect.Value, path string, tag reflect.StructTag) bool {
	out.Set(reflect.MakeSlice(out.Type(), 0, len(v.Items)))
	for _, item := range v.Elements() {
		if element := reflect.New(out.Type().Elem()).Elem(); d.decode(item, element, path+"[]", tag) {
			out.Set(reflect.Append(out, element))
		}
	}
	return true
}

func (d *decoder) decodeMap(v *Value, out reflect.Value, path string, tag reflect.StructTag) bool {
	out.Set(reflect.MakeMapWithSize(out.Type(), len(v.Fields)))
	for _, key := range v.Keys() {
		value := v.Fields[key]
		// "key:" with nothing after it is how people write an empty label or variable.
		if value.Is(Null) && unwrap(out.Type().Elem()).Kind() == reflect.String {
			value = NewString("", value.KeyAt)
		}
		if element := reflect.New(out.Type().Elem()).Elem(); d.decode(value, element, Join(path, key), tag) {
			out.SetMapIndex(reflect.ValueOf(key), element)
		}
	}
	return true
}

func (d *decoder) decodeStruct(v *Value, out reflect.Value, path string) bool {
	var known []string
	var rest reflect.Value
	for i := range out.NumField() {
		switch f := out.Type().Field(i); {
		case f.Type == posType:
			out.Field(i).Set(reflect.ValueOf(v.At))
		case keyOf(f) == restKey:
			rest = out.Field(i)
			rest.Set(reflect.MakeMap(f.Type))
		case keyOf(f) != "":
			known = append(known, keyOf(f))
			d.decode(v.Fields[keyOf(f)], out.Field(i), Join(path, keyOf(f)), f.Tag)
		}
	}
	for _, key := range v.Keys() {
		switch value := v.Fields[key]; {
		case slices.Contains(known, key):
		case rest.IsValid():
			rest.SetMapIndex(reflect.ValueOf(key), reflect.ValueOf(value))
		case finding.Closest(key, known) == "" && d.homeOf(key) != "":
			d.findings.Errorf(value.KeyAt, "%s: unknown key here; check the indentation: did you mean %s?", Join(path, key), d.homeOf(key))
		default:
			Unknown(path, key, value, known, d.findings)
		}
	}
	return true
}

// homeOf returns the shallowest path at which the document does have this key.
func (d *decoder) homeOf(key string) string {
	if d.homes == nil {
		d.homes = map[string]string{}
		d.index(d.root, d.rootPath)
	}
	return d.homes[key]
}

func (d *decoder) index(t reflect.Type, path string) {
	if t.Kind() != reflect.Struct || unwrap(t) != t {
		return
	}
	for f := range t.Fields() {
		if key := keyOf(f); key != "" && key != restKey {
			home := Join(path, key)
			if earlier, ok := d.homes[key]; !ok || strings.Count(home, ".") < strings.Count(earlier, ".") {
				d.homes[key] = home
			}
			d.index(f.Type, home)
		}
	}
}
