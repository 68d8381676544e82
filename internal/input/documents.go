package input

import (
	"slices"
	"strings"
	"unicode"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/dialect/awscli"
	"github.com/nodeagent/nodeagent/internal/dialect/karpenter"
	"github.com/nodeagent/nodeagent/internal/dialect/kops"
	"github.com/nodeagent/nodeagent/internal/dialect/native"
	"github.com/nodeagent/nodeagent/internal/dialect/nodeconfig"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/mimeparts"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// A launch template may hold a NodePool, which holds user-data. Nothing real goes deeper.
const maxDepth = 2

var dialects = []struct {
	apiVersion, kind string
	read             func(*tree.Value, *finding.List) node.Spec
}{
	{nodeconfig.APIVersion, nodeconfig.Kind, nodeconfig.Read},
	{native.APIVersion, native.Kind, native.Read},
}

var manifestKinds = []string{"NodePool", "EC2NodeClass", "InstanceGroup"}

func (r *reader) documents(part mimeparts.Part, depth int) {
	docs, _ := tree.ParseYAML(part.Body, part.At, r.findings)
	// kubectl wraps what it gets in a List.
	docs = lo.FlatMap(docs, func(doc *tree.Value, _ int) []*tree.Value {
		if strings.HasSuffix(doc.Get("kind").AsText(), "List") && doc.Get("items").Is(tree.List) {
			return doc.Get("items").Items
		}
		return []*tree.Value{doc}
	})
	if read := lo.CountBy(docs, func(doc *tree.Value) bool { return r.document(doc, part, depth) }); read == 0 && len(docs) > 0 {
		r.findings.Warnf(docs[0].At, "nothing in this YAML describes a node: want a NodeConfig, Node, NodePool, EC2NodeClass or InstanceGroup")
	}
}

// document reports whether the document was read or refused, and not passed over.
func (r *reader) document(doc *tree.Value, part mimeparts.Part, depth int) bool {
	apiVersion, kind := doc.Get("apiVersion").AsText(), doc.Get("kind").AsText()
	if karpenter.Owns(doc) || kops.Owns(doc) {
		r.keepManifest(doc, part)
		return true
	}
	group, _, _ := strings.Cut(apiVersion, "/")
	for _, dialect := range dialects {
		ownGroup, _, _ := strings.Cut(dialect.apiVersion, "/")
		// Kubernetes has a Node of its own, under apiVersion v1.
		if finding.Closest(group, []string{ownGroup}) != "" || strings.EqualFold(kind, dialect.kind) && apiVersion != "v1" {
			r.expect(doc, "apiVersion", dialect.apiVersion)
			r.expect(doc, "kind", dialect.kind)
			r.specs = append(r.specs, dialect.read(doc, r.findings))
			return true
		}
	}
	switch {
	case kind == "KubeletConfiguration":
		r.findings.Errorf(doc.At, "a KubeletConfiguration is not read by itself; put its fields under spec.kubelet.config of a NodeConfig")
	case finding.Closest(kind, manifestKinds) != "" && !slices.Contains(manifestKinds, kind):
		r.findings.Errorf(doc.Get("kind").At, "kind is %q%s", kind, finding.DidYouMean(kind, manifestKinds))
	case slices.Contains(manifestKinds, kind):
		r.findings.Errorf(doc.At, "apiVersion %q is not Karpenter's or kOps's, so this %s cannot be read; correct it, or remove the document", apiVersion, kind)
	case strings.ContainsFunc(kind, func(r rune) bool { return r > unicode.MaxASCII }):
		r.findings.Errorf(doc.Get("kind").At, "kind %q holds a letter that is not ASCII; retype it", kind)
	case kind != "":
		r.findings.Notef(doc.At, "passed over: a %s does not describe a node", kind)
		return false
	case !r.awsOutput(doc, part, depth):
		r.findings.Errorf(doc.At, "this document has no apiVersion and kind; a NodeConfig starts with apiVersion: %s and kind: %s", nodeconfig.APIVersion, nodeconfig.Kind)
	}
	return true
}

// expect reports a wrong header, and puts it right so that the rest of the document is still checked.
func (r *reader) expect(doc *tree.Value, key, want string) {
	switch got := doc.Get(key); {
	case got == nil:
		r.findings.Errorf(doc.At, "%s is missing; add %s: %s", key, key, want)
	case got.AsText() != want:
		r.findings.Errorf(got.At, "%s is %q; did you mean %s?", key, got.AsText(), want)
	}
	doc.Set(tree.NewString(want, doc.At), key)
}

func (r *reader) awsOutput(doc *tree.Value, part mimeparts.Part, depth int) bool {
	if spec, ok := awscli.Cluster(doc); ok {
		r.specs = append(r.specs, spec)
		return true
	}
	userData, ok := awscli.UserData(doc, r.findings)
	if ok && depth >= maxDepth {
		r.findings.Errorf(doc.At, "user-data is nested too deep inside AWS CLI output")
	} else if ok {
		r.file(File{part.At.SourceName() + " (UserData, decoded)", []byte(userData)}, depth+1)
	}
	return ok
}
