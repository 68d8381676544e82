package assemble

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/containerd"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/kubelet"
	"github.com/nodeagent/nodeagent/internal/kubelet/catalog"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/plan"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// forStock returns the settings as the agent would have repaired them, since a stock image repairs nothing.
// It takes from the plan only values that the input gave, never one that was worked out for the sample instance.
func forStock(spec node.Spec, facts node.Facts, foldEveryFlag bool) node.Spec {
	p := plan.Draft(spec, facts, nil)
	if endpoint := &spec.Cluster.Endpoint; endpoint.Set {
		endpoint.Value = p.Identity.Endpoint
	}
	if ca := &spec.Cluster.CertificateAuthority; ca.Set {
		ca.Value = base64.StdEncoding.EncodeToString([]byte(p.Identity.CA))
	}
	if cidr := &spec.Cluster.ServiceCIDR; cidr.Set {
		cidr.Value = p.Identity.ServiceCIDR
	}
	spec.Taints = node.DistinctTaints(spec.Taints)
	stockKubelet(&spec.Kubelet, p.Kubelet, foldEveryFlag)
	dropDefaults(&spec)
	return spec
}

// stockKubelet moves map flags into the config, where stock kubelet too merges them by key. Only a flag can clear a map.
func stockKubelet(k *node.Kubelet, planned kubelet.Result, foldEveryFlag bool) {
	folds := func(arg node.Arg) bool {
		flag := catalog.Flags()[arg.Name]
		return flag.Path != nil && (foldEveryFlag || flag.IsMap())
	}
	folded, kept := lo.FilterReject(k.Args, func(arg node.Arg, _ int) bool { return folds(arg) })
	asked, _ := kubelet.Settings(node.Kubelet{Config: k.Config, Args: folded}, new(finding.List))
	given := lo.KeyBy(kept, func(arg node.Arg) string { return arg.Name })
	k.Config = within(planned.Config, asked)
	k.Args = lo.Filter(planned.Flags, func(arg node.Arg, _ int) bool { return lo.HasKey(given, arg.Name) && !arg.At.IsRule() })
	for _, arg := range lo.UniqBy(folded, func(arg node.Arg) string { return arg.Name }) {
		if flag := catalog.Flags()[arg.Name]; flag.IsMap() && planned.Config.Get(flag.Path...).IsEmpty() {
			k.Args = append(k.Args, node.Arg{Name: arg.Name, At: arg.At})
		}
	}
}

// within returns the parts of v at the paths that shape has, or nil.
func within(v, shape *tree.Value) *tree.Value {
	if !shape.Is(tree.Map) || !v.Is(tree.Map) {
		return lo.Ternary(shape.Is(tree.Null), nil, v)
	}
	out := tree.NewMap(shape.At)
	for key := range shape.Fields {
		if field := within(v.Get(key), shape.Get(key)); field != nil {
			out.Fields[key] = field
		}
	}
	return lo.Ternary(out.IsEmpty(), nil, out)
}

// dropDefaults removes the settings that ask for what every image does anyway.
func dropDefaults(spec *node.Spec) {
	for _, off := range []*node.Switch{&spec.WarmPool, &spec.Kubelet.PrefixDelegation, &spec.Kubelet.CustomNetworking} {
		if !off.Value {
			*off = node.Switch{}
		}
	}
	for text, usual := range map[*node.Text]string{
		&spec.NameFrom: node.NameFromPrivateDNS, &spec.Kubelet.Mode: node.ModeCluster, &spec.Scripts.OnFailure: "stop", &spec.Host.Updates: "external",
	} {
		if text.Value == usual {
			*text = node.Text{}
		}
	}
}

// fixPodCount replaces the agent's ways of counting pods by plain values, where those hold for every instance type.
func fixPodCount(k *node.Kubelet, facts node.Facts) {
	config, _ := kubelet.Settings(*k, new(finding.List))
	fixed := config.Get("maxPods") != nil
	planned := kubelet.Plan(node.Spec{Kubelet: *k}, facts, node.Identity{}, kubelet.Options{}, new(finding.List)).Config
	if limit := k.UseENILimit; !limit.Or(true) && !fixed && !k.MaxPodsExpression.Set {
		k.SetConfig(planned.Get("maxPods"), "maxPods")
		fixed = true
	}
	k.UseENILimit = node.Switch{}

	reserved := config.Get("kubeReserved", "memory") != nil
	switch forMaxPods := k.ReserveMemoryFor.Value == node.ReserveForMaxPods; {
	case forMaxPods && fixed && !reserved:
		if memory := planned.Get("kubeReserved", "memory"); memory != nil {
			k.SetConfig(memory, "kubeReserved", "memory")
		}
		k.ReserveMemoryFor = node.Text{}
	case forMaxPods, reserved, !k.MaxPodsExpression.Set:
		k.ReserveMemoryFor = node.Text{}
	}
}

// stockContainerd folds every containerd setting into one text and the registries' hosts.toml files.
// The text is in config version 2, which containerd 1 and 2 both read, unless the input needs version 3.
func stockContainerd(spec *node.Spec, facts node.Facts) {
	in := &spec.Containerd
	given := node.Containerd{Config: in.Config, Mirrors: in.Mirrors, Credentials: in.Credentials, PauseImage: in.PauseImage}
	in.Config, in.Mirrors, in.Credentials, in.PauseImage = nil, nil, nil, node.Text{}

	var onOlder finding.List
	older := facts
	older.Image.Containerd = node.Version{Major: 1, Minor: 7}
	planned := containerd.Plan(given, older, &onOlder)
	isVersion3 := func(text node.Text) bool { return strings.Contains(text.Value, "io.containerd.cri.v1.") }
	if len(onOlder) > onOlder.Count(finding.Note) || slices.ContainsFunc(given.Config, isVersion3) {
		planned = containerd.Plan(given, facts, new(finding.List))
	}
	config := chosen(planned.Config)
	if config.Take("version"); !config.IsEmpty() {
		in.Config = []node.Text{tree.Of(config.TOML(), config.At)}
	}
	for _, file := range planned.Files {
		if strings.HasSuffix(file.Path, "/hosts.toml") {
			spec.Host.Files = append(slices.Clip(spec.Host.Files), node.UserFile{Path: file.Path, Content: tree.Of(file.Content, finding.Pos{})})
		}
	}
}

// chosen returns the parts of v that are not our defaults, or nil.
func chosen(v *tree.Value) *tree.Value {
	if !v.Is(tree.Map) {
		return lo.Ternary(v.At.IsRule(), nil, v)
	}
	out := tree.NewMap(v.At)
	for key, field := range v.Fields {
		if field = chosen(field); field != nil {
			out.Fields[key] = field
		}
	}
	return lo.Ternary(out.IsEmpty(), nil, out)
}

// withFlagText puts the flags back as the text that dialects hold.
func withFlagText(spec node.Spec) node.Spec {
	k := &spec.Kubelet
	k.Flags = lo.Map(kubelet.FlagText(k.Args), func(text string, i int) node.Text { return tree.Of(text, k.Args[i].At) })
	k.Args = nil
	return spec
}
