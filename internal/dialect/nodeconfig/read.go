// Package nodeconfig is nodeadm's dialect: node.eks.aws/v1alpha1, kind NodeConfig.
package nodeconfig

import (
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// The document's identity.
const (
	APIVersion = "node.eks.aws/v1alpha1"
	Kind       = "NodeConfig"
)

type document struct {
	APIVersion string      `json:"apiVersion"`
	Kind       string      `json:"kind"`
	Metadata   *tree.Value `json:"metadata"`
	Status     *tree.Value `json:"status"`
	Spec       struct {
		Cluster      cluster      `json:"cluster"`
		Kubelet      kubelet      `json:"kubelet"`
		Containerd   containerd   `json:"containerd"`
		Instance     instance     `json:"instance"`
		FeatureGates featureGates `json:"featureGates"`
	} `json:"spec"`
}

type cluster struct {
	Name                 node.Text   `json:"name"`
	APIServerEndpoint    node.Text   `json:"apiServerEndpoint"`
	CertificateAuthority node.Text   `json:"certificateAuthority"`
	CIDR                 node.Text   `json:"cidr"`
	EnableOutpost        node.Switch `json:"enableOutpost"`
	ID                   node.Text   `json:"id"`
}

type kubelet struct {
	Config            *tree.Value            `json:"config"`
	Flags             []node.Text            `json:"flags"`
	MaxPodsExpression node.Text              `json:"maxPodsExpression"`
	Misplaced         map[string]*tree.Value `json:"*"`
}

type containerd struct {
	Config          node.Text   `json:"config"`
	BaseRuntimeSpec *tree.Value `json:"baseRuntimeSpec"`
}

type instance struct {
	LocalStorage struct {
		Strategy       node.Text  `json:"strategy" enum:"raid0,raid10,mount,none"`
		MountPath      node.Text  `json:"mountPath"`
		DisabledMounts node.Texts `json:"disabledMounts" enum:"Containerd,PodLogs,SOCI"`
	} `json:"localStorage"`
	Environment map[string]map[string]node.Text `json:"environment"`
	Network     struct {
		Nameservers node.Texts `json:"nameservers"`
		Domains     node.Texts `json:"domains"`
	} `json:"network"`
}

type featureGates struct {
	InstanceIDNodeName node.Switch `json:"InstanceIdNodeName"`
	FastImagePull      node.Switch `json:"FastImagePull"`
}

var mountDirs = map[string]string{"Containerd": node.ContainerdDir, "PodLogs": node.PodLogsDir, "SOCI": node.SOCIDir}

// Read returns what a NodeConfig asks for.
func Read(doc *tree.Value, f *finding.List) node.Spec {
	in := tree.Decode[document](doc, "", f).Spec
	reportMisplaced(in.Kubelet.Misplaced, f)
	storage := in.Instance.LocalStorage
	spec := node.Spec{
		Joins: tree.Of(true, doc.At),
		Cluster: node.Cluster{
			Name:                 given(in.Cluster.Name),
			Endpoint:             given(in.Cluster.APIServerEndpoint),
			CertificateAuthority: given(in.Cluster.CertificateAuthority),
			ServiceCIDR:          given(in.Cluster.CIDR),
			ID:                   given(in.Cluster.ID),
			Outpost:              in.Cluster.EnableOutpost,
		},
		Kubelet:    node.Kubelet{Config: in.Kubelet.Config, Flags: in.Kubelet.Flags, MaxPodsExpression: given(in.Kubelet.MaxPodsExpression)},
		Containerd: node.Containerd{BaseRuntimeSpec: in.Containerd.BaseRuntimeSpec, FastImagePull: in.FeatureGates.FastImagePull},
		Disks:      node.Disks{Strategy: storage.Strategy, MountPath: given(storage.MountPath), Unbound: storage.DisabledMounts},
		Host:       node.Host{Environment: in.Instance.Environment, Nameservers: in.Instance.Network.Nameservers, Domains: in.Instance.Network.Domains},
	}
	spec.Disks.Unbound.Value = lo.Map(storage.DisabledMounts.Value, func(name string, _ int) string { return mountDirs[name] })
	if in.Containerd.Config.Value != "" {
		spec.Containerd.Config = []node.Text{in.Containerd.Config}
	}
	if gate := in.FeatureGates.InstanceIDNodeName; gate.Set {
		spec.NameFrom = tree.Of(lo.Ternary(gate.Value, node.NameFromInstanceID, node.NameFromPrivateDNS), gate.At)
	}
	return spec
}

// given treats "" as absent, since generators write it for what they leave to another part.
func given(text node.Text) node.Text { return lo.Ternary(text.Value == "", node.Text{}, text) }

// reportMisplaced is strict, since a key here is nearly always a kubelet setting that lost its indentation.
func reportMisplaced(keys map[string]*tree.Value, f *finding.List) {
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		cure := finding.DidYouMean(key, []string{"config", "flags", "maxPodsExpression"})
		f.Errorf(keys[key].KeyAt, "spec.kubelet.%s: unknown key%s", key,
			lo.CoalesceOrEmpty(cure, "; kubelet's settings go under spec.kubelet.config, and its flags under spec.kubelet.flags"))
	}
}
