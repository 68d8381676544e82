package kubelet

import (
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/kubelet/catalog"
	"github.com/nodeagent/nodeagent/internal/kubelet/check"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// maxSettings bounds the config and the flags alike. The flags reach kubelet in one variable of its
// environment, which Linux limits to 128 KiB, and quoting needs some of that.
const maxSettings = 100 << 10

// usable returns the user's config and flags, less those that this kubelet could not be given.
func (p planner) usable() (*tree.Value, []setting) {
	config, args := p.spec.Kubelet.Config, p.spec.Kubelet.Args
	if len(config.String()) > maxSettings {
		p.findings.Errorf(config.At, "kubelet's config is past the limit of %d KiB; shorten it", maxSettings>>10)
		config = nil
	}
	if all := append(slices.Clip(args), labelsArg(p.spec.Labels)); len(strings.Join(FlagText(all), " ")) > maxSettings {
		p.findings.Errorf(all[0].At, "kubelet's flags and labels are past the limit of %d KiB; shorten them", maxSettings>>10)
		args = nil
	}
	return p.checker().Types(config), readFlags(p.checker().Flags(args), p.findings)
}

func (p planner) checker() check.Checker {
	return check.Checker{Version: p.facts.Image.Kubelet, Findings: p.findings, Machine: p.machine()}
}

// machine prefers what the kernel counts, as kubelet does, to EC2's figures.
func (p planner) machine() check.Machine {
	image, c := p.facts.Image, p.facts.Capacity
	return check.Machine{Type: p.facts.Instance.Type, CPUs: cmp.Or(image.CPUs, c.VCPUs), MemoryMiB: cmp.Or(image.MemoryMiB, c.MemoryMiB), CgroupV1: image.CgroupV1}
}

// judge reports what is wrong with a finished plan. The settings are the user's flags that went into it.
func (p planner) judge(r Result, settings []setting) {
	if !p.atLeast(catalog.Oldest) {
		p.findings.Warnf(finding.Pos{}, "kubelet %s is older than 1.%d, which its settings are checked against; use a newer image", p.facts.Image.Kubelet, catalog.Oldest)
	}
	c := p.checker()
	c.Labels(r.Labels)
	c.Taints(r.Taints)
	c.Config(r.Config, lo.Map(settings, func(s setting, _ int) node.Arg { return s.arg }))
	p.judgeOwnFlags(r, settings)
	p.judgeRuntime(r.Config)
	if p.standalone() {
		p.judgeStandalone(r.Config)
	} else {
		p.judgeMembership(r.Config)
	}
}

// chosen returns the value at a dotted path if the user set it and it can be judged.
func chosen(config *tree.Value, path string) *tree.Value {
	if v := config.Get(strings.Split(path, ".")...); v != nil && !v.At.IsRule() && !node.IsUnknown(v.Text) {
		return v
	}
	return nil
}

// judgeOwnFlags reports flags that point kubelet away from what the plan writes.
func (p planner) judgeOwnFlags(r Result, settings []setting) {
	for _, arg := range r.Flags {
		if arg.At.IsRule() || node.IsUnknown(arg.Value) {
			continue
		}
		switch f := p.findings; {
		case arg.Name == "config" && arg.Value != ConfigPath(p.options.Bootstrapped):
			loses := len(r.Taints) > 0 || !p.spec.Kubelet.Config.IsEmpty() || slices.ContainsFunc(settings, setting.moves)
			f.Addf(lo.Ternary(loses, finding.Error, finding.Warning), arg.At,
				"kubelet flag --config: kubelet would not read %s, which holds the defaults, the taints and the config; remove the flag, and put your file in %s as NAME.conf",
				ConfigPath(p.options.Bootstrapped), ConfigDir)
		case p.standalone():
		case arg.Name == "kubeconfig" && arg.Value == "":
			f.Errorf(arg.At, "kubelet flag --kubeconfig is empty, so the node would not join; remove it, or set kubelet.mode to standalone")
		case arg.Name == "kubeconfig" && arg.Value != KubeconfigPath && !p.bootstrapsTLS():
			f.Warnf(arg.At, "kubelet flag --kubeconfig: the cluster's is written to %s; remove the flag, unless something else writes %s", KubeconfigPath, arg.Value)
		case arg.Name == "root-dir" && strings.TrimRight(arg.Value, "/") != node.KubeletDir && p.bindsDefaultFolders():
			f.Warnf(arg.At, "kubelet flag --root-dir: it is %s that moves onto the local disks, so pods' data would not; remove the flag, or list the folder in disks.binds", node.KubeletDir)
		}
	}
}

func (p planner) bindsDefaultFolders() bool {
	d := p.spec.Disks
	return (d.Strategy.Value == node.StrategyRAID0 || d.Strategy.Value == node.StrategyRAID10) && !d.Binds.Set && !slices.Contains(d.Unbound.Value, node.KubeletDir)
}

// judgeRuntime reports settings that part kubelet from the containerd that the plan starts.
func (p planner) judgeRuntime(config *tree.Value) {
	if v := chosen(config, "containerRuntimeEndpoint"); strings.Contains(v.AsText(), "dockershim") {
		p.findings.Errorf(v.At, "kubelet's containerRuntimeEndpoint names dockershim, which went in 1.24; remove it, to use %s", runtimeEndpoint)
	}
}

// judgeMembership reports settings with which kubelet runs, but is no sound member of an EKS cluster.
func (p planner) judgeMembership(config *tree.Value) {
	for _, rule := range []struct{ path, value, harm string }{
		{"registerNode", "false", "no Node appears unless something else creates it"},
		{"enableServer", "false", "logs, exec and metrics do not work"},
		{"authorization.mode", "AlwaysAllow", "whoever can sign in to kubelet may run commands in any pod"},
		{"authentication.anonymous.enabled", "true", "kubelet answers callers who have not signed in"},
		{"authentication.x509.clientCAFile", "", "the API server cannot sign in for logs and exec"},
	} {
		if v := chosen(config, rule.path); v != nil && v.Text == rule.value {
			p.findings.Warnf(v.At, "kubelet's %s is %s, so %s; remove it", rule.path, cmp.Or(rule.value, "empty"), rule.harm)
		}
	}
	id := p.facts.Instance.ID
	if v := chosen(config, "providerID"); v != nil && !node.IsUnknown(id) && !strings.HasSuffix(v.Text, id) {
		p.findings.Warnf(v.At, "kubelet's providerID does not name this instance, so the cloud controller may delete the Node; remove it")
	}
}

func (p planner) judgeStandalone(config *tree.Value) {
	for _, rule := range []struct{ path, value string }{{"authentication.webhook.enabled", "true"}, {"authorization.mode", "Webhook"}} {
		if v := chosen(config, rule.path); v != nil && v.Text == rule.value {
			p.findings.Errorf(v.At, "kubelet's %s is %s, which needs an API server, and standalone mode has none; remove it", rule.path, rule.value)
		}
	}
}
