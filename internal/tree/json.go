package tree

import (
	"encoding/json"
	"strconv"
	"strings"
)

// JSON returns the value as indented JSON with sorted keys and a last newline.
func (v *Value) JSON() string { return v.json("  ") }

// String returns the value as JSON on one line.
func (v *Value) String() string { return strings.TrimSuffix(v.json(""), "\n") }

// MarshalJSON implements json.Marshaler.
func (v *Value) MarshalJSON() ([]byte, error) { return []byte(v.json("")), nil }

func (v *Value) json(indent string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	must(encoder.Encode(v.plain(false)))
	return out.String()
}

// plain returns what the JSON and TOML encoders take. TOML has no null, and tells floats from integers.
func (v *Value) plain(forTOML bool) any {
	switch {
	case v.Is(Null):
		return nil
	case v.Is(String):
		return v.Text
	case v.Is(Bool):
		return v.Text == "true"
	case v.Is(List):
		items := make([]any, 0, len(v.Items))
		for _, item := range v.Items {
			if !forTOML || !item.Is(Null) {
				items = append(items, item.plain(forTOML))
			}
		}
		return items
	case v.Is(Map):
		fields := make(map[string]any, len(v.Fields))
		for key, field := range v.Fields {
			if !forTOML || !field.Is(Null) {
				fields[key] = field.plain(forTOML)
			}
		}
		return fields
	case !forTOML:
		return json.Number(v.Text)
	}
	if n, ok := v.AsInt(); ok && v.Is(Int) {
		return n
	}
	n, _ := strconv.ParseFloat(v.Text, 64)
	return n
}

// must guards encoders, which fail only on types that a Value cannot hold.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
