// Package native is the model's own spelling: nodeagent/v1, kind Node.
package native

import (
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// The document's identity.
const (
	APIVersion = "nodeagent/v1"
	Kind       = "Node"
)

type document struct {
	APIVersion string      `json:"apiVersion" enum:"nodeagent/v1" doc:"The format's version."`
	Kind       string      `json:"kind" enum:"Node" doc:"The document's kind."`
	Metadata   *tree.Value `json:"metadata" doc:"Yours to use; it is not read."`
	Spec       node.Spec   `json:"spec" doc:"The node."`
}

// Read returns what a Node document asks for.
func Read(doc *tree.Value, f *finding.List) node.Spec {
	spec := tree.Decode[document](doc, "", f).Spec
	for _, key := range []string{"cluster", "labels", "taints", "kubelet"} {
		if !doc.Get("spec", key).IsEmpty() {
			spec.Joins = tree.Of(true, doc.At)
		}
	}
	return spec
}

// Schema returns the document's JSON Schema.
func Schema() *tree.Value {
	var at finding.Pos
	schema := tree.Schema[document]()
	schema.Set(tree.NewString("http://json-schema.org/draft-07/schema#", at), "$schema")
	schema.Set(tree.NewString("nodeagent Node", at), "title")
	schema.Set(tree.NewStrings([]string{"apiVersion", "kind"}, at), "required")
	return schema
}
