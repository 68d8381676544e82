package native

import (
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// Write returns the node as a Node document. kubelet's flags must be in Kubelet.Flags.
func Write(spec node.Spec, f *finding.List) string {
	if file := spec.Containerd.ConfigFile; file.Set {
		f.Errorf(file.At, "a Node document cannot express the containerd config file %s; put its text under containerd.config", file.Value)
	}
	return tree.Encode(document{APIVersion: APIVersion, Kind: Kind, Spec: spec}, finding.Pos{}).YAML()
}
