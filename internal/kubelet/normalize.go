package kubelet

import (
	"maps"
	"slices"
	"strings"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

const (
	labelsFlag  = "node-labels"
	taintsFlag  = "register-with-taints"
	taintsField = "registerWithTaints"
)

// Normalize prepares one source's Spec for merging. It splits Kubelet.Flags into Kubelet.Args, and moves
// labels and taints out of the flags and the config, so that they become unions over all sources.
func Normalize(spec *node.Spec, f *finding.List) {
	k := &spec.Kubelet
	spec.Labels, spec.Taints, k.Args = maps.Clone(spec.Labels), slices.Clip(spec.Taints), slices.Clip(k.Args)
	if k.Config.Get(taintsField) != nil {
		k.Config = k.Config.Clone()
		spec.Taints = append(spec.Taints, configTaints(k.Config.Take(taintsField), f)...)
	}
	for _, arg := range splitArgs(k.Flags, f) {
		switch arg.Name {
		case labelsFlag:
			addLabels(spec, arg)
		case taintsFlag:
			for _, entry := range entries(arg.Value, ",") {
				spec.Taints = append(spec.Taints, parseTaint(entry, arg.At))
			}
		default:
			k.Args = append(k.Args, arg)
		}
	}
	k.Flags = nil
}

// entries splits a list, and leaves out the spaces and empty entries that templates leave in it.
func entries(list, separator string) []string {
	var out []string
	for entry := range strings.SplitSeq(list, separator) {
		if entry = strings.TrimSpace(entry); entry != "" {
			out = append(out, entry)
		}
	}
	return out
}

func addLabels(spec *node.Spec, arg node.Arg) {
	for _, entry := range entries(arg.Value, ",") {
		key, value, hasValue := strings.Cut(entry, "=")
		if !hasValue && node.IsUnknown(key) {
			value = node.Unknown
		}
		tree.MergeInto(&spec.Labels, map[string]node.Text{strings.TrimSpace(key): tree.Of(strings.TrimSpace(value), arg.At)})
	}
}

// parseTaint reads key[=value]:Effect. The value may hold a colon, as the fact ${tag:Team} does.
func parseTaint(text string, at finding.Pos) node.Taint {
	taint := node.Taint{At: at}
	if i := strings.LastIndexByte(text, ':'); i >= 0 {
		text, taint.Effect = text[:i], text[i+1:]
	} else if node.IsUnknown(text) {
		taint.Effect = node.Unknown
	}
	taint.Key, taint.Value, _ = strings.Cut(text, "=")
	return taint
}

func configTaints(list *tree.Value, f *finding.List) []node.Taint {
	const path = "kubelet config " + taintsField
	if !list.Is(tree.List) && !list.Is(tree.Null) && !node.IsUnknown(list.Text) {
		f.Errorf(list.KeyAt, "%s: want a list of {key, value, effect}, not %s", path, list.Kind)
		return nil
	}
	var taints []node.Taint
	for _, item := range list.Elements() {
		if node.IsUnknown(item.Text) {
			taints = append(taints, parseTaint(node.Unknown, item.At))
			continue
		}
		if !item.Is(tree.Map) {
			f.Errorf(item.At, "%s: want {key, value, effect} for each taint, not %s", path, item.Kind)
			continue
		}
		item.Take("timeAdded") // kubelet's type has it, but only the control plane sets it
		taints = append(taints, tree.Decode[node.Taint](item, path+"[]", f))
	}
	return taints
}
