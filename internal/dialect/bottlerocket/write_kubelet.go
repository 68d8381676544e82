package bottlerocket

import (
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/dialect/leftover"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// fixedFields are the config values that Bottlerocket has no setting for, but always uses.
var fixedFields = [][2]string{
	{"apiVersion", "kubelet.config.k8s.io/v1beta1"}, {"kind", "KubeletConfiguration"}, {"cgroupDriver", "systemd"},
	{"cgroupRoot", "/"}, {"failSwapOn", "false"}, {"hairpinMode", "hairpin-veth"}, {"protectKernelDefaults", "true"},
	{"readOnlyPort", "0"}, {"serializeImagePulls", "false"}, {"featureGates.RotateKubeletServerCertificate", "true"},
	{"authentication.anonymous.enabled", "false"}, {"authentication.webhook.enabled", "true"}, {"authorization.mode", "Webhook"},
}

func (w *writer) kubelet() {
	in, k := &w.left.Kubelet, &w.out.Kubernetes
	w.kubeletFlags()
	w.podCount()
	w.kubeletConfig(leftover.Move(&in.Config))
	k.Providers = lo.MapValues(leftover.Move(&in.CredentialProviders), func(p node.CredentialProvider, _ string) provider {
		p.Enabled = tree.Of(p.Enabled.Or(true), p.Enabled.At)
		return provider(p)
	})
	if k.BootstrapToken = leftover.Move(&in.BootstrapToken); k.BootstrapToken.Set {
		k.Authentication = tree.Of(tlsBootstrap, k.BootstrapToken.At)
	}
	if in.Mode.Set && in.Mode.Value != node.ModeOff {
		mode := leftover.Move(&in.Mode)
		k.Standalone = tree.Of(mode.Value == node.ModeStandalone, mode.At)
	}
}

func (w *writer) kubeletFlags() {
	flags := w.out.Kubernetes.flags()
	for _, arg := range leftover.Move(&w.left.Kubelet.Args) {
		switch setting := flags[arg.Name]; {
		case setting != nil:
			*setting = tree.Of(arg.Value, arg.At)
		case arg.Name == "v":
			w.left.Kubelet.SetConfig(tree.NewString(arg.Value, arg.At), "logging", "verbosity")
		default:
			w.left.Refuse(arg.At, "the kubelet flag --"+arg.Name)
		}
	}
}

// podCount settles what decides max pods and the memory reserved for them.
func (w *writer) podCount() {
	const kubeletMaxPods = 110
	in := &w.left.Kubelet
	if limit := leftover.Move(&in.UseENILimit); !limit.Or(true) && in.Config.Get("maxPods") == nil {
		in.SetConfig(tree.NewInt(kubeletMaxPods, limit.At), "maxPods")
	}
	maxPods := in.Config.Get("maxPods")
	for _, option := range []*node.Switch{&in.PrefixDelegation, &in.CustomNetworking} {
		if !option.Value || maxPods != nil {
			*option = node.Switch{}
		}
	}
	if leftover.Move(&in.ReserveMemoryFor).Value != node.ReserveForMaxPods && maxPods != nil && in.Config.Get("kubeReserved", "memory") == nil {
		w.findings.Warnf(maxPods.At, "Bottlerocket reserves memory for max-pods, where this input reserves it for the instance type's ENI limit; set kubeReserved.memory to get the same node")
	}
}

func (w *writer) kubeletConfig(config *tree.Value) {
	// Bottlerocket writes this map whole, where the agent merges it over its defaults.
	if hard := config.Get("evictionHard"); !hard.IsEmpty() {
		config.Set(tree.Merge(tree.Encode(node.DefaultEvictionHard(), hard.At), hard), "evictionHard")
	}
	w.reservedMemory(config)
	for _, field := range kubeletFields {
		if value := config.Take(field.path()...); !value.IsEmpty() {
			setting := field.form.toSetting(value, "kubelet config "+field.field, w.findings)
			if field.key == "cluster-dns-ip" && len(setting.Items) == 1 { // as Karpenter's parser wants it
				setting = setting.Items[0]
			}
			w.set(kubernetesTable, field.key, setting)
		}
	}
	for _, fixed := range fixedFields {
		if path := strings.Split(fixed[0], "."); config.Get(path...).AsText() == fixed[1] {
			config.Take(path...)
		}
	}
	w.refuseLeaves(config, "kubelet config ")
}

func (w *writer) reservedMemory(config *tree.Value) {
	type reservation struct {
		NUMANode string     `json:"numaNode"`
		Limits   numaMemory `json:"limits"`
	}
	reservations := tree.Decode[[]reservation](config.Take("reservedMemory"), "kubelet config reservedMemory", w.findings)
	w.out.Kubernetes.ReservedMemory = lo.SliceToMap(reservations, func(r reservation) (string, numaMemory) {
		r.Limits.Enabled = true
		return lo.CoalesceOrEmpty(r.NUMANode, "0"), r.Limits
	})
}
