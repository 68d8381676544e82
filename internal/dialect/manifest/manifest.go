// Package manifest holds what the readers of Karpenter's and kOps' objects share.
package manifest

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// Is reports whether the document is of the kind, in any version of the API group.
func Is(doc *tree.Value, group, kind string) bool {
	return strings.HasPrefix(doc.Get("apiVersion").AsText(), group+"/") && doc.Get("kind").AsText() == kind
}

// Name returns an object's name.
func Name(doc *tree.Value) string { return doc.Get("metadata", "name").AsText() }

// Names returns the objects' names, sorted, each once.
func Names(docs []*tree.Value) []string {
	names := lo.Uniq(lo.Map(docs, func(doc *tree.Value, _ int) string { return Name(doc) }))
	slices.Sort(names)
	return names
}

// Find returns the object of that name, or nil. Two that differ are an error.
func Find(docs []*tree.Value, name string, f *finding.List) *tree.Value {
	var found *tree.Value
	for _, doc := range docs {
		switch {
		case Name(doc) != name:
		case found == nil:
			found = doc
		case !tree.Equal(found, doc):
			f.Errorf(doc.At, "%s %s is given twice, here and at %s; remove one", doc.Get("kind").AsText(), name, found.At)
		}
	}
	return found
}

// HasVersion reports whether the object is in one of the versions, and is an error if not.
func HasVersion(doc *tree.Value, f *finding.List, versions ...string) bool {
	apiVersion := doc.Get("apiVersion")
	_, version, _ := strings.Cut(apiVersion.AsText(), "/")
	if !slices.Contains(versions, version) {
		f.Errorf(apiVersion.At, "apiVersion: a %s in %s cannot be read; use version %s",
			doc.Get("kind").AsText(), apiVersion.AsText(), strings.Join(versions, " or "))
		return false
	}
	return true
}

// An Object is the envelope of every manifest.
type Object[Spec any] struct {
	APIVersion string      `json:"apiVersion"`
	Kind       string      `json:"kind"`
	Metadata   *tree.Value `json:"metadata"`
	Spec       Spec        `json:"spec"`
	Status     *tree.Value `json:"status"`
}

// CloudSide gathers the fields that have no effect on the node, for one note.
type CloudSide struct {
	keys []string
	at   finding.Pos
}

// Add records a field.
func (c *CloudSide) Add(key string, v *tree.Value) {
	if c.keys = append(c.keys, key); len(c.keys) == 1 {
		c.at = v.KeyAt
	}
}

// Take removes the keys from the map at the path and records them. A misspelling of one is an error.
func (c *CloudSide) Take(doc *tree.Value, path string, keys []string, f *finding.List) {
	fields := doc.Get(strings.Split(path, ".")...)
	for _, key := range fields.Keys() {
		if slices.Contains(keys, key) {
			c.Add(key, fields.Take(key))
		} else if finding.Closest(key, keys) != "" {
			tree.Unknown(path, key, fields.Take(key), keys, f)
		}
	}
}

// Report writes the note.
func (c *CloudSide) Report(f *finding.List) {
	if len(c.keys) > 0 {
		f.Notef(c.at, "only the cloud side uses %s; they do not change the node's set-up", strings.Join(lo.Uniq(c.keys), ", "))
	}
}

// OwnLabels returns the labels that kubelet may set. The others get a note, as only the controller may set them.
func OwnLabels(labels map[string]node.Text, controller string, f *finding.List) map[string]node.Text {
	own := map[string]node.Text{}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if node.KubeletMaySet(key) {
			own[key] = labels[key]
		} else {
			f.Notef(labels[key].At, "label %s is left out: kubelet may not set it, only %s", key, controller)
		}
	}
	return own
}

// Unregistered is the taint that keeps pods off a node until Karpenter has seen it.
func Unregistered(at finding.Pos) node.Taint {
	return node.Taint{Key: "karpenter.sh/unregistered", Effect: "NoExecute", At: at}
}
