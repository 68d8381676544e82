package plan

import (
	"maps"
	"slices"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/kubelet"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// Editable returns the config files that scripts expect to find and edit, less the values that are not known yet.
// kubelet's stands under both of its names, since a call of bootstrap.sh may yet decide which is live.
func (p Plan) Editable() (files []node.File) {
	if !p.IsNode {
		p.planNode(new(finding.List))
	}
	for _, file := range p.NodeFiles() {
		switch {
		case file.Path == kubelet.ConfigPath(p.Spec.Bootstrapped):
			other := file
			file.Content = withoutUnknown(file.Content)
			other.Path, other.Content = kubelet.ConfigPath(!p.Spec.Bootstrapped), file.Content
			files = append(files, file, other)
		case file.Policy == node.KeepJSONEdits || file.Policy == node.KeepTOMLEdits:
			files = append(files, file)
		}
	}
	return files
}

func withoutUnknown(config string) string {
	if !node.IsUnknown(config) {
		return config
	}
	docs, _ := tree.ParseYAML(config, finding.Pos{}, new(finding.List))
	if len(docs) == 0 {
		return config
	}
	prune(docs[0])
	return docs[0].JSON()
}

// prune removes unknown values from a map, and reports whether v itself is unknown.
func prune(v *tree.Value) bool {
	maps.DeleteFunc(v.Fields, func(_ string, field *tree.Value) bool { return prune(field) })
	return node.IsUnknown(v.Text) || slices.ContainsFunc(v.Items, prune)
}
