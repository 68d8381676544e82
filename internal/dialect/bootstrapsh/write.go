package bootstrapsh

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/dialect/leftover"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
	"github.com/nodeagent/nodeagent/internal/words"
)

// Write returns the node as one call that Amazon's script accepts too, with an error for all that it cannot say.
// kubelet's settings must be in Kubelet.Flags, apart from clusterDNS, and the CA in base64.
func Write(spec node.Spec, f *finding.List) string {
	w := writer{left: leftover.Of(spec, "a call of bootstrap.sh", "another dialect", f)}
	w.lines = []string{ScriptPath + " " + words.ShellQuote(leftover.Move(&w.left.Cluster.Name).Value)}
	w.cluster()
	w.toggle(optUseMaxPods, &w.left.Kubelet.UseENILimit)
	w.toggle(optMountBPF, &w.left.Host.MountBPF)
	w.option(optContainerdFile, leftover.Move(&w.left.Containerd.ConfigFile).Value)
	w.disks()
	w.kubelet()
	for _, config := range leftover.Move(&w.left.Containerd.Config) {
		w.left.Refuse(config.At, "containerd.config")
	}
	w.left.RefuseAll()
	return strings.Join(w.lines, " \\\n  ") + "\n"
}

// A writer moves settings from left into lines.
type writer struct {
	left  *leftover.Spec
	lines []string
}

func (w *writer) option(name, value string) {
	if value != "" {
		w.lines = append(w.lines, name+" "+words.ShellQuote(value))
	}
}

func (w *writer) toggle(name string, from *node.Switch) {
	if given := leftover.Move(from); given.Set {
		w.option(name, strconv.FormatBool(given.Value))
	}
}

func (w *writer) cluster() {
	in := leftover.Move(&w.left.Cluster)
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
	if strategy := leftover.Move(&in.Strategy).Or(node.StrategyNone); strategy == node.StrategyNone {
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
		w.left.RefuseFact(text, at, what)
		return text
	}
	var labels []string
	for key, label := range tree.Encode(leftover.Move(&w.left.Labels), finding.Pos{}).Leaves("") {
		labels = append(labels, entry(key+"="+label.Text, label.At, "label "+key))
	}
	list("--node-labels=", labels)
	list("--register-with-taints=", lo.Map(leftover.Move(&w.left.Taints), func(t node.Taint, _ int) string { return entry(t.String(), t.At, "taint "+t.Key) }))

	// Amazon's script pastes the flags between single quotes in a unit, where systemd reads escapes and specifiers.
	unsafe := regexp.MustCompile(`['\\\n]|%[\w%]`)
	for _, flag := range leftover.Move(&w.left.Kubelet.Flags) {
		if name, _, _ := strings.Cut(flag.Value, "="); unsafe.MatchString(flag.Value) {
			w.left.Refuse(flag.At, "a quote, backslash, line break or % before a letter in the kubelet flag "+name)
		}
		flags = append(flags, flag.Value)
	}
	w.option(optKubeletArgs, strings.Join(flags, " "))
}
