package bottlerocket

import (
	"maps"
	"slices"
	"strings"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

const root = "settings"

// Read returns the node that a TOML text describes, and names each setting that has no effect here.
func Read(text string, at finding.Pos, f *finding.List) node.Spec {
	document := tree.ParseTOML(text, at, f)
	table := document.Take(root)
	for _, key := range document.Keys() {
		f.Errorf(document.Fields[key].KeyAt, "%s: Bottlerocket's keys are all under [settings], such as [settings.kubernetes]%s", key, suggestHome(key))
	}
	joinDottedKeys(table, f)
	in := tree.Decode[settings](table, root, f)
	r := reader{findings: f}
	if !table.Get(kubernetesTable).IsEmpty() {
		r.kubernetes(in.Kubernetes)
	}
	r.containerd(in)
	r.host(in)
	r.certificates(in.PKI)
	r.commands(in.Commands)
	r.otherTables(in.Rest)
	r.spec.WarmPool = in.Autoscaling.ShouldWait
	return r.spec
}

type reader struct {
	spec     node.Spec
	findings *finding.List
}

// pathOf names a setting in a message.
func pathOf(keys ...string) string { return root + "." + strings.Join(keys, ".") }

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func kubernetesKeys() []string { return append(keysOf[kubernetes](), fieldKeys(kubernetesTable)...) }

// suggestHome returns "; did you mean X?" for a key that stands too high in the document, or "".
func suggestHome(key string) string {
	switch {
	case slices.Contains(keysOf[settings](), key):
		return "; did you mean " + pathOf(key) + "?"
	case slices.Contains(kubernetesKeys(), key):
		return "; did you mean " + pathOf(kubernetesTable, key) + "?"
	}
	return finding.DidYouMean(key, []string{root})
}

// joinDottedKeys repairs vm.max_map_count = "1", which without quotes makes a table vm.
func joinDottedKeys(table *tree.Value, f *finding.List) {
	flat := [][]string{{"kernel", "sysctl"}, {kubernetesTable, "node-labels"}, {kubernetesTable, "node-taints"}}
	for _, field := range kubeletFields {
		if field.form == textMap {
			flat = append(flat, []string{kubernetesTable, field.key})
		}
	}
	for _, path := range flat {
		owner := table.Get(path...)
		for _, outer := range owner.Keys() {
			if !owner.Fields[outer].Is(tree.Map) {
				continue
			}
			eachLeaf(owner.Take(outer), outer, func(key string, value *tree.Value) {
				if owner.Fields[key] != nil {
					f.Errorf(value.KeyAt, "%s: %s is given twice, with and without quotes; keep the one in quotes", pathOf(path...), key)
					return
				}
				f.Warnf(value.KeyAt, "%s: %s is read as one key, though Bottlerocket would refuse it; put it in quotes", pathOf(path...), key)
				owner.Fields[key] = value
			})
		}
	}
}

// eachLeaf visits what is not a map, in the order of the dotted paths.
func eachLeaf(v *tree.Value, path string, visit func(path string, leaf *tree.Value)) {
	if !v.Is(tree.Map) && v != nil {
		visit(path, v)
	}
	for _, key := range v.Keys() {
		eachLeaf(v.Fields[key], tree.Join(path, key), visit)
	}
}

// unknownKeys reports the keys of a table that are not among the known.
func (r *reader) unknownKeys(table string, rest map[string]*tree.Value, known []string) {
	for _, key := range sortedKeys(rest) {
		switch {
		case slices.Contains(known, key):
		case slices.Contains(known, "node-"+key): // too far from node-labels to count as a misspelling
			r.findings.Errorf(rest[key].KeyAt, "%s: unknown key; did you mean node-%s?", pathOf(table, key), key)
		default:
			tree.Unknown(pathOf(table), key, rest[key], known, r.findings)
		}
	}
}
