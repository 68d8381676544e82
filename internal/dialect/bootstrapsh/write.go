package bootstrapsh

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// Write returns the node as one call that Amazon's script accepts too, with an error for all that it cannot say.
// kubelet's settings must be in Kubelet.Flags, apart from clusterDNS, and the CA in base64.
func Write(spec node.Spec, f *finding.List) string {
	w := writer{findings: f}
	w.left.Merge(spec)
	w.lines = []string{ScriptPath + " " + quoted(move(&w.left.Cluster.Name).Value)}
	w.cluster()
	w.toggle(optUseMaxPods, &w.left.Kubelet.UseENILimit)
	w.toggle(optMountBPF, &w.left.Host.MountBPF)
	w.option(optContainerdFile, move(&w.left.Containerd.ConfigFile).Value)
	w.disks()
	w.kubelet()
	for _, volume := range move(&w.left.Disks.Volumes) {
		w.refuse(volume.At, "the volume "+volume.Device)
	}
	for _, config := range move(&w.left.Containerd.Config) {
		w.refuse(config.At, "containerd.config")
	}
	for path, leaf := range tree.Encode(w.left, finding.Pos{}).Leaves("") {
		w.refuse(leaf.At, path)
	}
	return strings.Join(w.lines, " \\\n  ") + "\n"
}

// A writer moves settings from left into lines. What stays behind is refused, so nothing can be forgotten.
type writer struct {
	left     node.Spec
	lines    []string
	findings *finding.List
}

// move returns a value and leaves nothing in its place.
func move[T any](from *T) T {
	value := *from
	*from = *new(T)
	return value
}

func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func (w *writer) refuse(at finding.Pos, what string) {
	w.findings.Errorf(at, "a call of bootstrap.sh cannot express %s; remove it, or assemble to another dialect", what)
}

func (w *writer) option(name, value string) {
	if value != "" {
		w.lines = append(w.lines, name+" "+quoted(value))
	}
}

func (w *writer) toggle(name string, from *node.Switch) {
	if given := move(from); given.Set {
		w.option(name, strconv.FormatBool(given.Value))
	}
}

func (w *writer) cluster() {
	in := move(&w.left.Cluster)
	dns := strings.Join(lo.Map(w.left.Kubelet.Config.Take("clusterDNS").Elements(), func(v *tree.Value, _ int) string { return v.AsText() }), ",")
	w.option(optEndpoint, in.Endpoint.Value)
	w.option(optCA, in.CertificateAuthority.Value)
	w.option(optClusterID, in.ID.Value)
	w.toggle(optOutpost, &in.Outpost)
	// Amazon's script does not tell the family from the DNS address.
	firstDNS, _, _ := strings.Cut(dns, ",")
	if strings.Contains(in.ServiceCIDR.Or(firstDNS), ":") {
		in.IPFamily.Value = in.IPFamily.Or("ipv6")
	}
	w.option(optIPFamily, in.IPFamily.Value)
	w.option(lo.Ternary(in.IPFamily.Value == "ipv6", optIPv6CIDR, optIPv4CIDR), in.ServiceCIDR.Value)
	w.option(optDNS, dns)
}

func (w *writer) disks() {
	in := &w.left.Disks
	if strategy := move(&in.Strategy).Or(node.StrategyNone); strategy == node.StrategyNone {
		*in = node.Disks{Volumes: in.Volumes} // the rest only qualifies a strategy
	} else {
		w.option(optLocalDisks, strategy)
	}
	if in.Filesystem.Value == "xfs" {
		in.Filesystem = node.Text{}
	}
}

func (w *writer) kubelet() {
	var flags []string
	list := func(flag string, entries []string) {
		if len(entries) > 0 {
			flags = append(flags, flag+strings.Join(entries, ","))
		}
	}
	entry := func(text string, at finding.Pos, what string) string {
		if strings.Contains(text, "${") {
			w.refuse(at, "the instance fact in "+what)
		}
		return text
	}
	var labels []string
	for key, label := range tree.Encode(move(&w.left.Labels), finding.Pos{}).Leaves("") {
		labels = append(labels, entry(key+"="+label.Text, label.At, "label "+key))
	}
	list("--node-labels=", labels)
	list("--register-with-taints=", lo.Map(move(&w.left.Taints), func(t node.Taint, _ int) string { return entry(t.String(), t.At, "taint "+t.Key) }))

	// Amazon's script pastes the flags between single quotes in a unit, where systemd reads escapes and specifiers.
	unsafe := regexp.MustCompile(`['\\\n]|%[\w%]`)
	for _, flag := range move(&w.left.Kubelet.Flags) {
		if name, _, _ := strings.Cut(flag.Value, "="); unsafe.MatchString(flag.Value) {
			w.refuse(flag.At, "a quote, backslash, line break or % before a letter in the kubelet flag "+name)
		}
		flags = append(flags, flag.Value)
	}
	w.option(optKubeletArgs, strings.Join(flags, " "))
}
