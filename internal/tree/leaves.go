package tree

import "iter"

// Leaves yields each value under v that is not a map, with its dotted path after the prefix, in order.
func (v *Value) Leaves(prefix string) iter.Seq2[string, *Value] {
	return func(yield func(string, *Value) bool) { v.yieldLeaves(prefix, yield) }
}

func (v *Value) yieldLeaves(path string, yield func(string, *Value) bool) bool {
	if !v.Is(Map) {
		return v == nil || yield(path, v)
	}
	for _, key := range v.Keys() {
		if !v.Fields[key].yieldLeaves(Join(path, key), yield) {
			return false
		}
	}
	return true
}
