package translate

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/mimeparts"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// editConfigs rewrites the cloud-configs that edit changes, and leaves out those that it empties.
func editConfigs(parts []mimeparts.Part, edit func(config *tree.Value)) []mimeparts.Part {
	return lo.FilterMap(parts, func(part mimeparts.Part, _ int) (mimeparts.Part, bool) {
		if part.Kind != mimeparts.CloudConfig {
			return part, true
		}
		docs, _ := tree.ParseYAML(part.Body, part.At, new(finding.List))
		if len(docs) != 1 {
			return part, true
		}
		config := docs[0].Clone()
		if edit(config); tree.Equal(config, docs[0]) {
			return part, true
		}
		part.Body = configText(config)
		return part, lo.SomeBy(config.Keys(), func(key string) bool { return !config.Get(key).IsEmpty() })
	})
}

func configText(config *tree.Value) string { return "#cloud-config\n" + asTyped(config).YAML() }

// asTyped keeps the meaning that cloud-init's YAML 1.1 gives to an unquoted yes or no. It changes v.
func asTyped(v *tree.Value) *tree.Value {
	if value, ok := v.AsBool(); ok && v.Raw != "" {
		return tree.NewBool(value, v.At)
	}
	if v.Is(tree.Int) && strings.HasPrefix(v.Raw, "0") {
		v.Text = v.Raw // a mode
	}
	for i, item := range v.Items {
		v.Items[i] = asTyped(item)
	}
	for key, field := range v.Fields {
		v.Fields[key] = asTyped(field)
	}
	return v
}

func withoutRuncmd(config *tree.Value) { config.Take("runcmd") }

// withoutFiles removes the files at the paths that match.
func (n Node) withoutFiles(matches func(path string) bool) Node {
	n.Settings.Host.Files = lo.Reject(n.Settings.Host.Files, func(file node.UserFile, _ int) bool { return matches(file.Path) })
	n.Parts = editConfigs(n.Parts, func(config *tree.Value) {
		if files := config.Get("write_files"); files != nil {
			files.Items = slices.DeleteFunc(files.Items, func(file *tree.Value) bool { return matches(file.Get("path").AsText()) })
		}
	})
	return n
}
