package tree

import "reflect"

// Merge lays over on base and returns the result: maps merge by key, anything else takes the later
// value, and null erases nothing. It changes base, and shares nothing with over.
func Merge(base, over *Value) *Value {
	switch {
	case over.Is(Null):
		return base
	case base.Is(Map) && over.Is(Map):
		for key, field := range over.Fields {
			if merged := Merge(base.Fields[key], field); merged != nil {
				base.Fields[key] = merged
			}
		}
		return base
	}
	merged := over.Clone()
	if base != nil {
		oldest := &merged.Overrode
		for *oldest != nil {
			*oldest = new(**oldest)
			oldest = &(*oldest).Overrode
		}
		*oldest = base
	}
	return merged
}

// Rebase applies to edited the changes that lead from old to updated, and returns the result.
// An edit stands unless updated has a new value for that key. It changes edited.
func Rebase(edited, old, updated *Value) *Value {
	if Equal(old, updated) || updated == nil && !Equal(old, edited) {
		return edited
	}
	if !edited.Is(Map) || !updated.Is(Map) {
		return updated.Clone()
	}
	for _, key := range append(old.Keys(), updated.Keys()...) {
		if field := Rebase(edited.Get(key), old.Get(key), updated.Get(key)); field != nil {
			edited.Fields[key] = field
		} else {
			delete(edited.Fields, key)
		}
	}
	return edited
}

// MergeInto lays one struct over another. A Field takes the later value, maps and Values merge by key,
// and a plain slice accumulates. It shares no map or Value with over.
func MergeInto[T any](base *T, over T) {
	mergeInto(reflect.ValueOf(base).Elem(), reflect.ValueOf(over))
}

func mergeInto(base, over reflect.Value) {
	if over.IsZero() {
		return
	}
	switch target := base.Addr().Interface().(type) {
	case field:
		target.override(over)
		return
	case **Value:
		value, _ := reflect.TypeAssert[*Value](over)
		*target = Merge(*target, value)
		return
	}
	switch {
	case base.Kind() == reflect.Struct && base.Type() != posType:
		for i := range base.NumField() {
			mergeInto(base.Field(i), over.Field(i))
		}
	case base.Kind() == reflect.Slice:
		base.Set(reflect.AppendSlice(base, over))
	case base.Kind() == reflect.Map:
		if base.IsNil() {
			base.Set(reflect.MakeMap(base.Type()))
		}
		for key, value := range over.Seq2() {
			merged := reflect.New(base.Type().Elem()).Elem()
			if earlier := base.MapIndex(key); earlier.IsValid() {
				merged.Set(earlier)
			}
			mergeInto(merged, value)
			base.SetMapIndex(key, merged)
		}
	default:
		base.Set(over)
	}
}
