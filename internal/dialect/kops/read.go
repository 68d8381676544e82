// Package kops reads a kOps InstanceGroup, with its Cluster when that is given.
package kops

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/dialect/manifest"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/mimeparts"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// is accepts the API group's older name too, as kOps does.
func is(doc *tree.Value, kind string) bool {
	return manifest.Is(doc, "kops.k8s.io", kind) || manifest.Is(doc, "kops", kind)
}

// Owns reports whether the document is an InstanceGroup or a kOps Cluster.
func Owns(doc *tree.Value) bool { return is(doc, "InstanceGroup") || is(doc, "Cluster") }

// Groups returns the names of the InstanceGroups.
func Groups(docs []*tree.Value) []string {
	groups, _ := byKind(docs)
	return manifest.Names(groups)
}

func byKind(docs []*tree.Value) (groups, clusters []*tree.Value) {
	return lo.FilterReject(docs, func(doc *tree.Value, _ int) bool { return is(doc, "InstanceGroup") })
}

// Read returns the node of one of Groups(docs), and its additionalUserData.
// With no such group, it returns what the Cluster gives every node.
func Read(docs []*tree.Value, name string, f *finding.List) (node.Spec, []mimeparts.Part) {
	groups, clusters := byKind(docs)
	r := reader{f: f}
	doc := manifest.Find(groups, name, f)
	r.decodeGroup(doc)
	r.decodeCluster(r.findCluster(clusters, doc.Get("metadata", "labels", "kops.k8s.io/cluster")))

	if doc != nil && !r.has(roleBastion) {
		r.spec.Joins = tree.Of(true, doc.At)
	}
	r.role()
	r.kubelet()
	r.sysctls()
	r.fileAssets()
	r.hooks()
	r.volumes()
	r.warmPool()
	r.spec.Host.Updates = lo.Ternary(r.group.UpdatePolicy.Set, r.group.UpdatePolicy, r.cluster.UpdatePolicy)
	r.spec.Cluster.ServiceCIDR = r.cluster.ServiceCIDR
	r.spec.Compress = r.group.CompressUserData
	r.cloudSide.Report(f)
	return r.spec, r.userData()
}

type reader struct {
	group     groupSpec
	cluster   clusterSpec
	spec      node.Spec
	cloudSide manifest.CloudSide
	f         *finding.List
}

func (r *reader) findCluster(clusters []*tree.Value, label *tree.Value) *tree.Value {
	names := manifest.Names(clusters)
	switch {
	case label.IsScalar():
		r.spec.Cluster.Name = tree.Of(label.AsText(), label.At)
		if len(names) > 0 && !slices.Contains(names, label.AsText()) {
			r.f.Warnf(label.At, "this group belongs to cluster %s, but the input has only %s, which is not used; correct the label",
				label.AsText(), strings.Join(names, ", "))
		}
		return manifest.Find(clusters, label.AsText(), r.f)
	case len(names) == 0:
		return nil
	case len(names) > 1:
		r.f.Errorf(clusters[0].At, "the input has several clusters (%s); name one in the group's label kops.k8s.io/cluster", strings.Join(names, ", "))
		return nil
	}
	cluster := manifest.Find(clusters, names[0], r.f)
	if name := cluster.Get("metadata", "name"); name.IsScalar() {
		r.spec.Cluster.Name = tree.Of(name.AsText(), name.At)
	}
	return cluster
}

// The roles. v1alpha2 calls the control plane Master.
const (
	roleNode         = "Node"
	roleMaster       = "Master"
	roleControlPlane = "ControlPlane"
	roleAPIServer    = "APIServer"
	roleBastion      = "Bastion"
)

// has reports whether an asset or hook with these roles is meant for the group.
func (r *reader) has(roles ...string) bool {
	same := func(role string) string { return lo.Ternary(role == roleControlPlane, roleMaster, role) }
	return len(roles) == 0 || slices.ContainsFunc(roles, func(role string) bool { return same(role) == same(r.group.Role.Or(roleNode)) })
}

func (r *reader) role() {
	role := r.group.Role
	switch {
	case r.has(roleBastion):
		r.spec.Kubelet.Mode = tree.Of(node.ModeOff, role.At)
		r.f.Notef(role.At, "role Bastion: the host is set up, and no kubelet is started")
	case !r.has(roleNode):
		r.f.Warnf(role.At, "role %s: nodeagent installs no control plane; the instance gets that role's files, hooks and taint, and joins as a node", role.Value)
		key := "node-role.kubernetes.io/" + lo.Ternary(r.has(roleAPIServer), "api-server", "control-plane")
		r.spec.Taints = append(r.spec.Taints, node.Taint{Key: key, Effect: "NoSchedule", At: role.At})
	}
	if r.group.Manager.Value == "Karpenter" {
		r.spec.Taints = append(r.spec.Taints, manifest.Unregistered(r.group.Manager.At))
	}
}

// warmPool lays the group's settings over the cluster's, which reach only workers and API servers.
func (r *reader) warmPool() {
	pool := r.group.WarmPool
	if r.has(roleNode, roleAPIServer) && r.cluster.WarmPool != nil {
		pool = r.cluster.WarmPool
		tree.MergeInto(pool, lo.FromPtr(r.group.WarmPool))
	}
	if pool == nil || pool.MaxSize.Or(1) == 0 {
		return
	}
	r.spec.WarmPool = tree.Of(true, pool.At)
	if pool.EnableLifecycleHook.Value {
		r.f.Warnf(pool.EnableLifecycleHook.At, "warmPool.enableLifecycleHook is not carried out: nothing completes the hook kops-warmpool, "+
			"so Auto Scaling would abandon the instance; remove the hook, or complete it in a script")
	}
	if len(pool.AdditionalImages.Value) > 0 {
		r.f.Warnf(pool.AdditionalImages.At, "warmPool.additionalImages is not carried out; bake the images into the AMI")
	}
}

// userData reads the entries as the MIME that kOps makes of them, and points the results back at the manifest.
func (r *reader) userData() []mimeparts.Part {
	entries := lo.Filter(r.group.AdditionalUserData, func(data userData, _ int) bool {
		complete := data.Name != "" && data.Type != "" && data.Content.Set
		if !complete {
			r.f.Errorf(data.At, "additionalUserData: each entry needs a name, a type and content")
		}
		return complete
	})
	if len(entries) == 0 {
		return nil
	}
	var found finding.List
	parts := mimeparts.Read("additionalUserData", mimeparts.Write(lo.Map(entries, func(data userData, _ int) mimeparts.Part {
		return mimeparts.Part{ContentType: data.Type, Filename: data.Name, Body: data.Content.Value}
	})), &found)
	origin := func(number int) finding.Pos { return entries[lo.Clamp(number, 1, len(entries))-1].Content.At }
	for _, each := range found {
		r.f.Addf(each.Severity, origin(each.At.Part), "additionalUserData: %s", each.Message)
	}
	for i, part := range parts {
		parts[i].At, parts[i].SeenByCloudInit = origin(part.Number), false
	}
	return parts
}
