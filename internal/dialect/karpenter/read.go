// Package karpenter reads a NodePool with its EC2NodeClass, and converts NodePools between versions.
package karpenter

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/dialect/manifest"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

const (
	poolGroup  = "karpenter.sh"
	classGroup = "karpenter.k8s.aws"
	classKind  = "EC2NodeClass"
)

var versions = []string{"v1", "v1beta1"}

// isPool reports whether the document is a NodePool.
func isPool(doc *tree.Value) bool { return manifest.Is(doc, poolGroup, "NodePool") }

func isClass(doc *tree.Value) bool { return manifest.Is(doc, classGroup, classKind) }

// Owns reports whether the document is a NodePool or an EC2NodeClass.
func Owns(doc *tree.Value) bool { return isPool(doc) || isClass(doc) }

// Pools returns the names that Read can choose from: the NodePools', or the classes' when there is no pool.
func Pools(docs []*tree.Value) []string {
	pools, classes := byKind(docs)
	if len(pools) == 0 {
		return manifest.Names(classes)
	}
	return manifest.Names(pools)
}

func byKind(docs []*tree.Value) (pools, classes []*tree.Value) {
	return lo.FilterReject(docs, func(doc *tree.Value, _ int) bool { return isPool(doc) })
}

// Read returns the node of one of Pools(docs), and its class's userData, which spec must be merged over.
func Read(docs []*tree.Value, name string, f *finding.List) (spec node.Spec, userData node.Text) {
	pools, classes := byKind(docs)
	r := reader{f: f}
	if pool := manifest.Find(pools, name, f); pool != nil {
		userData = r.class(r.findClass(classes, r.pool(pool)))
	} else {
		userData = r.class(manifest.Find(classes, name, f))
	}
	r.cloudSide.Report(f)
	return r.spec, userData
}

type reader struct {
	spec      node.Spec
	cloudSide manifest.CloudSide
	// poolKubelet is v1beta1's block, which replaces the class's whole.
	poolKubelet *tree.Value
	f           *finding.List
}

type poolSpec struct {
	Template struct {
		Metadata struct {
			Labels map[string]node.Text `json:"labels"`
		} `json:"metadata"`
		Spec struct {
			ClassRef      classRef      `json:"nodeClassRef"`
			Requirements  []requirement `json:"requirements"`
			Taints        []taint       `json:"taints"`
			StartupTaints []taint       `json:"startupTaints"`
		} `json:"spec"`
	} `json:"template"`
}

type classRef struct {
	Group string    `json:"group"`
	Kind  string    `json:"kind"`
	Name  node.Text `json:"name"`
}

type taint struct {
	Key       string `json:"key"`
	Value     string `json:"value"`
	Effect    string `json:"effect"`
	TimeAdded string `json:"timeAdded"`
	At        finding.Pos
}

func (r *reader) pool(original *tree.Value) classRef {
	doc := convertPool(original, V1, r.f)
	if doc.Get("apiVersion").AsText() != V1 {
		return classRef{}
	}
	r.spec.Joins = tree.Of(true, doc.At)
	r.takeKubelet(original, doc)
	r.cloudSide.Take(doc, "spec", []string{"disruption", "limits", "weight", "replicas"}, r.f)
	r.cloudSide.Take(doc, "spec.template.metadata", []string{"annotations"}, r.f)
	r.cloudSide.Take(doc, "spec.template.spec", []string{"expireAfter", "terminationGracePeriod"}, r.f)
	template := tree.Decode[manifest.Object[poolSpec]](doc, "", r.f).Spec.Template

	labels := lo.Assign(r.requiredLabels(template.Spec.Requirements, template.Metadata.Labels), template.Metadata.Labels)
	if name := doc.Get("metadata", "name"); name.IsScalar() {
		labels[poolGroup+"/nodepool"] = tree.Of(name.AsText(), name.At)
	}
	if template.Spec.ClassRef.Name.Set {
		labels[classGroup+"/ec2nodeclass"] = template.Spec.ClassRef.Name
	}
	r.spec.Labels = manifest.OwnLabels(labels, "Karpenter's controller", r.f)
	for _, t := range slices.Concat(template.Spec.Taints, template.Spec.StartupTaints) {
		r.spec.Taints = append(r.spec.Taints, node.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect, At: t.At})
	}
	r.spec.Taints = append(r.spec.Taints, manifest.Unregistered(doc.At))
	if !template.Spec.ClassRef.Name.Set {
		r.f.Warnf(doc.At, "this NodePool names no class; set spec.template.spec.nodeClassRef.name")
	}
	return template.Spec.ClassRef
}

func (r *reader) takeKubelet(original, doc *tree.Value) {
	r.poolKubelet = takeAnnotation(doc, kubeletAnnotation, r.f)
	if misplaced := doc.Take("spec", "template", "spec", "kubelet"); misplaced != nil {
		r.f.Errorf(misplaced.KeyAt, "spec.template.spec.kubelet: a v1 NodePool has no kubelet block; move it to the EC2NodeClass's spec.kubelet")
	}
	// The block as it was typed still knows its lines, which the annotation's JSON does not.
	if typed := original.Get("spec", "template", "spec", "kubelet"); r.poolKubelet != nil && typed.Is(tree.Map) {
		r.poolKubelet = typed.Clone()
	}
	for _, key := range doc.Get("spec", "template", "spec").Keys() {
		if finding.Closest(key, []string{"kubelet", "kubeletConfiguration"}) != "" {
			r.f.Errorf(doc.Take("spec", "template", "spec", key).KeyAt, "spec.template.spec.%s: unknown key; did you mean kubelet?", key)
		}
	}
}

func (r *reader) findClass(classes []*tree.Value, ref classRef) *tree.Value {
	if !ref.Name.Set {
		return nil
	}
	if ref.Kind != "" && ref.Kind != classKind {
		r.f.Warnf(ref.Name.At, "nodeClassRef: a class of kind %s is not read, only an %s; the node has the pool's settings alone", ref.Kind, classKind)
		return nil
	}
	class := manifest.Find(classes, ref.Name.Value, r.f)
	switch {
	case class != nil:
	case len(classes) == 0:
		r.f.Notef(ref.Name.At, "%s %s is not in the input; add it for its kubelet settings, disks and userData", classKind, ref.Name.Value)
	default:
		r.f.Warnf(ref.Name.At, "%s %s is not in the input, which has %s; add it or correct the name",
			classKind, ref.Name.Value, strings.Join(manifest.Names(classes), ", "))
	}
	return class
}
