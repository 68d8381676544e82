// Package translate moves a node between scripts and settings. It turns a call of bootstrap.sh, and the
// usual recipes around one, into settings; and it turns settings that a stock image lacks into scripts.
package translate

import (
	"slices"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/dialect/cloudconfig"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/host"
	"github.com/nodeagent/nodeagent/internal/input"
	"github.com/nodeagent/nodeagent/internal/mimeparts"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/scripts"
)

// A Node is an input in two halves: the parts that follow cloud-init's conventions, and all else.
type Node struct {
	Settings node.Spec
	Parts    []mimeparts.Part
}

// Split takes an input apart. Cloud-init counts as seeing every part, as it will once they are written again.
func Split(in input.Input) Node {
	n := Node{Settings: in.Spec}
	for _, part := range in.Parts {
		if part.Kind != mimeparts.Documents && part.Kind != mimeparts.TOML {
			part.SeenByCloudInit = true
			n.Parts = append(n.Parts, part)
		}
	}
	// The parts' scripts and files were merged last.
	ofParts := cloudconfig.Read(in.Parts, new(finding.List))
	n.Settings.Scripts.Run = lo.DropRight(in.Spec.Scripts.Run, len(ofParts.Scripts.Run))
	n.Settings.Host.Files = lo.DropRight(in.Spec.Host.Files, len(ofParts.Host.Files))
	n.Settings.CloudInitWork = nil
	return n
}

// Whole puts the halves together again.
func (n Node) Whole() node.Spec {
	var spec node.Spec
	spec.Merge(n.Settings)
	spec.Merge(cloudconfig.Read(n.Parts, new(finding.List)))
	return spec
}

// inRunOrder returns the scripts as a boot would run them.
func inRunOrder(spec node.Spec) []node.Script {
	return lo.Map(scripts.Plan(spec.Scripts, filesOf(spec), new(finding.List)).Tasks, func(task scripts.Task, _ int) node.Script { return task.Script })
}

func filesOf(spec node.Spec) []node.File {
	return host.Plan(node.Host{Files: spec.Host.Files}, node.Facts{}, "", new(finding.List)).UserFiles
}

// withScripts replaces the scripts whose texts are keys of rest. An empty replacement removes one.
func (n Node) withScripts(rest map[string]string) Node {
	replace := func(text *string) (keep bool) {
		replacement, changed := rest[*text]
		if changed {
			*text = replacement
		}
		return !changed || replacement != ""
	}
	n.Settings.Scripts.Run = lo.FilterMap(n.Settings.Scripts.Run, func(s node.Script, _ int) (node.Script, bool) {
		keep := replace(&s.Content.Value)
		return s, keep
	})
	ofParts := cloudconfig.Read(n.Parts, new(finding.List)).Scripts.Run
	n.Parts = lo.FilterMap(n.Parts, func(p mimeparts.Part, _ int) (mimeparts.Part, bool) {
		keep := !p.Kind.IsScript() || replace(&p.Body)
		return p, keep
	})
	// runcmd is one script to cloud-init, so what is left of it runs in the same place as a part of that name.
	if runcmd, ok := lo.Find(ofParts, func(s node.Script) bool { return s.Name == "runcmd" && lo.HasKey(rest, s.Content.Value) }); ok {
		n.Parts = editConfigs(n.Parts, withoutRuncmd)
		if body := rest[runcmd.Content.Value]; body != "" && !slices.ContainsFunc(n.Parts, func(p mimeparts.Part) bool { return p.Body == body }) {
			n.Parts = append(n.Parts, mimeparts.Part{Kind: mimeparts.Script, Filename: runcmd.Name, Body: body, At: runcmd.Content.At, SeenByCloudInit: true})
		}
	}
	return n
}
