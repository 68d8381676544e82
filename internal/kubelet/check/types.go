package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/kubelet/catalog"
	"github.com/nodeagent/nodeagent/internal/kubelet/reserve"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// Types returns a copy of the user's config without what kubelet could not decode. It is always a map.
func (c Checker) Types(config *tree.Value) *tree.Value {
	if checked := c.typed(config.Clone(), catalog.Config(), ""); checked.Is(tree.Map) {
		return checked
	}
	return tree.NewMap(finding.Pos{})
}

// typed returns the value as kubelet must be given it, or nil.
func (c Checker) typed(v *tree.Value, field *catalog.Field, path string) *tree.Value {
	switch {
	case v.Is(tree.Null):
		return nil
	case node.IsUnknown(v.AsText()):
		return v
	case field.Type == catalog.List && v.Is(tree.List):
		for i, item := range v.Items {
			v.Items[i] = c.typed(item, field.Fields[catalog.Element], path+"[]")
		}
		v.Items = slices.DeleteFunc(v.Items, func(item *tree.Value) bool { return item == nil })
		return v
	case (field.Type == catalog.Object || field.Type == catalog.Map) && v.Is(tree.Map):
		for _, key := range v.Keys() {
			if v.Fields[key] = c.member(v.Fields[key], field, path, key); v.Fields[key] == nil {
				delete(v.Fields, key)
			}
		}
		return v
	case conforms(v, field.Type):
		return v
	}
	c.Findings.Errorf(v.KeyAt, "%s: want %s, not %s%s", strings.TrimSpace("kubelet config "+path), field.Type.Describe(), shown(v, field), typeCure(v, field.Type))
	return nil
}

// conforms reports whether a scalar has the type. It respells the forms that Kubernetes' YAML reader
// takes and its JSON reader does not: yes for true, and 1.0 for 1.
func conforms(v *tree.Value, t catalog.Type) bool {
	switch t {
	case catalog.Bool:
		b, ok := v.AsBool()
		if ok = ok && (v.Is(tree.Bool) || v.Raw != ""); ok {
			v.Kind, v.Text = tree.Bool, fmt.Sprint(b)
		}
		return ok
	case catalog.Int32, catalog.Int64, catalog.Uint32:
		n, ok := v.AsInt()
		if ok = ok && !v.Is(tree.String) && t.Holds(n); ok {
			v.Kind, v.Raw = tree.Int, ""
		}
		return ok
	case catalog.Float:
		return v.Is(tree.Int) || v.Is(tree.Float)
	case catalog.Duration, catalog.DurationOrNanos:
		_, err := time.ParseDuration(v.Text)
		return v.Is(tree.String) && err == nil || v.Is(tree.Int) && t == catalog.DurationOrNanos
	case catalog.Quantity:
		_, ok := reserve.Quantity(v.Text)
		return ok
	}
	return t == catalog.String && v.Is(tree.String)
}

// shown names a wrong value. Text that stands for a list or a map is not quoted: a header is a secret.
func shown(v *tree.Value, field *catalog.Field) string {
	switch {
	case !v.IsScalar() || field.Fields != nil:
		return v.Kind.String()
	case v.Is(tree.String):
		return fmt.Sprintf("the text %.40q", v.Text)
	}
	return fmt.Sprintf("%.40s", v.AsText())
}

func typeCure(v *tree.Value, t catalog.Type) string {
	_, isInt := v.AsInt()
	_, isBool := v.AsBool()
	switch {
	case !v.IsScalar():
		return ""
	case t == catalog.List:
		return "; write it as [VALUE]"
	case t == catalog.Map || t == catalog.Object:
		return "; write it as {KEY: VALUE}"
	case t == catalog.String:
		return "; put it in quotes"
	case t == catalog.Duration || t == catalog.DurationOrNanos:
		return "; the units are ms, s, m and h"
	case v.Is(tree.String) && (isBool && t == catalog.Bool || isInt && t != catalog.Bool):
		return "; remove the quotes"
	}
	return ""
}

func (c Checker) member(v *tree.Value, parent *catalog.Field, path, key string) *tree.Value {
	field, full := parent.Fields[key], tree.Join(path, key)
	if parent.Type == catalog.Map {
		field = parent.Fields[catalog.Element]
	}
	switch {
	case field != nil && field.Has(c.Version.Minor):
		return c.typed(v, field, full)
	case field != nil:
		c.Findings.Warnf(v.KeyAt, "kubelet config %s: left out, since kubelet %s does not have it; it is in 1.%d to 1.%d", full, c.Version, field.First, field.Last)
		return nil
	case node.IsUnknown(key):
		return v
	}
	cure := keyCure(key, parent)
	if cure == "" {
		c.Findings.Warnf(v.KeyAt, "kubelet config %s: unknown key, which kubelet ignores; remove it", full)
	} else if !c.unknown(v.KeyAt, "kubelet config %s: unknown key; %s", full, cure) {
		return nil
	}
	return v
}

// keyCure says what an unknown key was meant to be, or "" when it resembles nothing.
func keyCure(key string, parent *catalog.Field) string {
	if best := finding.Closest(key, slices.Collect(maps.Keys(parent.Fields))); best != "" {
		return "did you mean " + best + "?"
	}
	if home := homeOf(key, catalog.Config()); home != "" {
		return "check the indentation: did you mean " + home + "?"
	}
	if slices.Contains([]string{"config", "flags", "maxPodsExpression"}, key) {
		return "check the indentation: it belongs beside config, not in it"
	}
	name := finding.Closest(key, append(slices.Collect(maps.Keys(catalog.Flags())), "labels", "taints"))
	switch flag, isFlag := catalog.Flags()[name]; {
	case name == "labels":
		return "labels are a flag: --node-labels"
	case name == "taints":
		return "did you mean registerWithTaints?"
	case flag.Path != nil:
		return "did you mean " + strings.Join(flag.Path, ".") + "?"
	case isFlag:
		return "it has no config field: give the flag --" + name
	}
	return ""
}

// homeOf returns the path at which the config does have a key, or "".
func homeOf(key string, within *catalog.Field) string {
	if within.Type != catalog.Object {
		return ""
	}
	if within.Fields[key] != nil {
		return key
	}
	for _, name := range slices.Sorted(maps.Keys(within.Fields)) {
		if home := homeOf(key, within.Fields[name]); home != "" {
			return name + "." + home
		}
	}
	return ""
}
