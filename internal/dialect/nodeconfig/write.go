package nodeconfig

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/dialect/leftover"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// Write returns the node as one NodeConfig that nodeadm accepts, with an error for all that it cannot say.
// kubelet's flags must be in Kubelet.Flags, the CA in base64, and containerd's config one text at most.
func Write(spec node.Spec, f *finding.List) string {
	w := writer{left: leftover.Of(spec, "a NodeConfig", "nodeagent", f), findings: f}
	w.out.APIVersion, w.out.Kind = APIVersion, Kind
	w.cluster()
	w.kubelet()
	w.instance()
	w.storage()
	in, out := &w.left.Containerd, &w.out.Spec
	out.Containerd = containerd{Config: lo.FirstOrEmpty(in.Config), BaseRuntimeSpec: leftover.Move(&in.BaseRuntimeSpec)}
	in.Config = lo.Drop(in.Config, 1)
	out.FeatureGates.FastImagePull = leftover.Move(&in.FastImagePull)
	w.left.RefuseAll()
	return tree.Encode(w.out, finding.Pos{}).YAML()
}

// A writer moves settings from left to out.
type writer struct {
	left     *leftover.Spec
	out      document
	findings *finding.List
}

func (w *writer) cluster() {
	in := leftover.Move(&w.left.Cluster) // whose IP family follows from the CIDR
	w.out.Spec.Cluster = cluster{
		Name: in.Name, APIServerEndpoint: in.Endpoint, CertificateAuthority: in.CertificateAuthority,
		CIDR: in.ServiceCIDR, EnableOutpost: in.Outpost, ID: in.ID,
	}
	missing := lo.Compact([]string{
		lo.Ternary(in.CertificateAuthority.Set, "", "--cluster-ca"),
		lo.Ternary(in.Endpoint.Set, "", "--cluster-endpoint"),
		lo.Ternary(in.ServiceCIDR.Set, "", "--service-cidr"),
	})
	if len(missing) > 0 {
		w.findings.Errorf(in.Name.At, "nodeadm does not look up a cluster's endpoint, CA or service CIDR; "+
			"add the JSON that `aws eks describe-cluster` prints as one more input, or pass %s", strings.Join(missing, ", "))
	}
	if in.Outpost.Value && !in.ID.Set {
		w.findings.Errorf(in.Outpost.At, "nodeadm needs the cluster's ID on a local Outpost; add the JSON that `aws eks describe-cluster` prints as one more input")
	}
	if from := leftover.Move(&w.left.NameFrom); from.Value == node.NameFromInstanceID {
		w.out.Spec.FeatureGates.InstanceIDNodeName = tree.Of(true, from.At)
	}
}

func (w *writer) kubelet() {
	in, out := &w.left.Kubelet, &w.out.Spec.Kubelet
	labels := leftover.Move(&w.left.Labels)
	var pairs []string
	for key, label := range tree.Encode(labels, finding.Pos{}).Leaves("") {
		w.left.RefuseFact(label.Text, label.At, "label "+key)
		pairs = append(pairs, key+"="+label.Text)
	}
	if len(pairs) > 0 {
		out.Flags = []node.Text{tree.Of("--node-labels="+strings.Join(pairs, ","), finding.Pos{})}
	}
	// As a flag, like the labels, so that they add to the taints which EKS gives a managed node group.
	if taints := leftover.Move(&w.left.Taints); len(taints) > 0 {
		out.Flags = append(out.Flags, tree.Of("--register-with-taints="+strings.Join(lo.Map(taints, func(t node.Taint, _ int) string {
			w.left.RefuseFact(t.Value, t.At, "taint "+t.Key)
			return t.String()
		}), ","), finding.Pos{}))
	}
	for _, flag := range leftover.Move(&in.Flags) {
		// nodeadm pastes flags into an environment file, where systemd takes a backslash for an escape.
		if name, _, _ := strings.Cut(flag.Value, "="); strings.ContainsAny(flag.Value, "\\\n") {
			w.left.Refuse(flag.At, "a backslash, double quote or line break in the kubelet flag "+name)
		}
		out.Flags = append(out.Flags, flag)
	}
	out.Config, out.MaxPodsExpression = leftover.Move(&in.Config), leftover.Move(&in.MaxPodsExpression)
}

func (w *writer) instance() {
	in, out := &w.left.Host, &w.out.Spec.Instance
	out.Environment = leftover.Move(&in.Environment)
	out.Network.Nameservers, out.Network.Domains = leftover.Move(&in.Nameservers), leftover.Move(&in.Domains)
	in.MountBPF = node.Switch{} // the image's systemd mounts it
}

func (w *writer) storage() {
	in, out := &w.left.Disks, &w.out.Spec.Instance.LocalStorage
	strategy := leftover.Move(&in.Strategy)
	name, ok := map[string]string{node.StrategyRAID0: "RAID0", node.StrategyRAID10: "RAID10", node.StrategyMount: "Mount"}[strategy.Value]
	if !ok {
		*in = node.Disks{Volumes: in.Volumes} // the rest only qualifies a strategy
		return
	}
	out.Strategy, out.MountPath = tree.Of(name, strategy.At), leftover.Move(&in.MountPath)
	if in.Filesystem.Value == "xfs" {
		in.Filesystem = node.Text{}
	}
	usual := append(lo.Values(mountDirs), node.KubeletDir)
	binds, unbound := leftover.Move(&in.Binds), leftover.Move(&in.Unbound)
	bound := lo.Without(binds.Or(usual), unbound.Value...)
	for _, dir := range lo.Without(bound, usual...) {
		w.left.Refuse(binds.At, "a bind of "+dir)
	}
	if !slices.Contains(bound, node.KubeletDir) && strategy.Value != node.StrategyMount {
		w.left.Refuse(strategy.At, "an array without "+node.KubeletDir+" on it")
	}
	if disabled := lo.Keys(lo.OmitByValues(mountDirs, bound)); len(disabled) > 0 {
		slices.Sort(disabled)
		out.DisabledMounts = tree.Of(disabled, strategy.At)
	}
}
