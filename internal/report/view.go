// Package report shows a plan to people and to programs.
package report

import (
	"slices"
	"strings"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/plan"
	"github.com/nodeagent/nodeagent/internal/secrets"
	"github.com/nodeagent/nodeagent/internal/term"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// withheld stands for the body of one of the input's own files.
const withheld = "(withheld; pass --show-secrets)"

// A View is a plan as it may be shown.
type View struct {
	Plan        plan.Plan
	ShowSecrets bool
	Style       term.Style
}

// Tree returns the plan's tree, with secrets masked and unknown values spelt for people.
func (v View) Tree() *tree.Value { return v.masked(v.Plan.Tree()) }

// outline is Tree without the files and containerd's settings, which are most of the masking's work.
func (v View) outline() *tree.Value {
	root := v.Plan.Tree()
	root.Get("files").Items = nil
	root.Take("containerd")
	return v.masked(root)
}

func (v View) masked(root *tree.Value) *tree.Value {
	if !v.ShowSecrets {
		mask := secrets.In(v.Plan.Spec)
		for _, script := range root.Get("scripts").Items {
			script.Take("content")
		}
		for _, file := range root.Get("files").Items {
			if content := file.Get("content"); file.Get("fromInput") != nil {
				content.Text = withheld
			} else {
				content.Text = mask.HideInFile(content.Text)
			}
		}
		rewrite(root.Get("kubelet", "config", "staticPodURLHeader"), "", func(_, _ string) string { return secrets.Masked })
		// Labels and taints are public in the cluster, whatever they are called.
		for _, section := range []string{"cluster", "kubelet", "containerd", "disks"} {
			rewrite(root.Get(section), "", func(key, text string) string {
				if secrets.IsName(key) && text != "" {
					return secrets.Masked
				}
				if flag, _, ok := strings.Cut(text, "="); ok && flag == "--manifest-url-header" {
					return flag + "=" + secrets.Masked
				}
				return mask.Hide(text)
			})
		}
	}
	rewrite(root, "", func(_, text string) string { return node.Display(text) })
	return root
}

// rewrite changes every text under v, overridden ones too. change is told the key that holds the text.
func rewrite(v *tree.Value, key string, change func(key, text string) string) {
	for ; v != nil; v = v.Overrode {
		if v.Is(tree.String) {
			v.Text, v.Raw = change(key, v.Text), ""
		}
		for _, item := range v.Items {
			rewrite(item, key, change)
		}
		for _, name := range slices.DeleteFunc(v.Keys(), func(name string) bool { return !node.IsUnknown(name) }) {
			v.Fields[node.Display(name)] = v.Take(name)
		}
		for name, field := range v.Fields {
			rewrite(field, name, change)
		}
		// Clones share what they overrode.
		v.Overrode = v.Overrode.Clone()
	}
}

// Findings returns the findings, with secrets masked.
func (v View) Findings() finding.List {
	findings, mask := slices.Clone(v.Plan.Findings), secrets.In(v.Plan.Spec)
	for i, f := range findings {
		if !v.ShowSecrets {
			f.Message = mask.Hide(f.Message)
		}
		findings[i].Message = node.Display(f.Message)
	}
	return findings
}

// JSON returns the plan as the documented JSON value.
func (v View) JSON() *tree.Value {
	var none finding.Pos
	root, list := v.Tree(), tree.NewList(none)
	for _, f := range v.Findings() {
		item := tree.NewMap(none)
		item.Set(tree.NewString(string(f.Severity), none), "severity")
		item.Set(tree.NewString(f.At.SourceName(), none), "source")
		item.Set(tree.NewInt(int64(f.At.Part), none), "part")
		item.Set(tree.NewInt(int64(f.At.Line), none), "line")
		item.Set(tree.NewString(f.Message, none), "message")
		list.Items = append(list.Items, item)
	}
	root.Set(list, "findings")
	root.Set(tree.NewString(v.Plan.Facts.Instance.Type, none), "instanceType")
	return root
}
