package containerd

import (
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

const systemdCgroup = "SystemdCgroup"

// settleRuntimes checks each runtime, and gives those of the runc shim kubelet's cgroup driver.
func (p *planner) settleRuntimes() {
	runtimes := p.tableOf(runtimeType, 2)
	for _, name := range runtimes.Keys() {
		switch shim := p.get(runtimeType, name); {
		case shim.AsText() == runcShim:
			options := tree.Merge(tree.Encode(map[string]bool{systemdCgroup: true}, finding.Rule("kubelet's cgroup driver is systemd")), p.get(runtimeOptions, name))
			translate(options, runcSchema(), p.release, "containerd config: options of runtime "+name+": ", p.findings)
			p.config.Set(options, p.release.place(runtimeOptions, name)...)
		case shim == nil && !p.mayComeWithImage(name):
			p.findings.Warnf(runtimes.Get(name).At, "containerd config: runtime %s has no runtime_type, so no pod can use it; add one%s",
				name, finding.DidYouMean(name, lo.Without([]string{runc, nvidia}, name)))
		}
	}
	switch chosen := p.get(defaultRuntime); {
	case runtimes.Get(chosen.Text) != nil || node.IsUnknown(chosen.Text):
	case p.mayComeWithImage(chosen.Text):
		p.findings.Notef(chosen.At, "containerd config: runtime %s exists only on an image with nvidia-container-runtime", chosen.Text)
	default:
		imports := p.get("imports")
		p.findings.Addf(lo.Ternary(imports.IsEmpty() || imports.At.IsRule(), finding.Error, finding.Warning), chosen.At,
			"containerd config: default_runtime_name %q is not among the runtimes, so CRI would not load; define it or choose from %s", chosen.Text, strings.Join(runtimes.Keys(), ", "))
	}
}

// mayComeWithImage reports whether a preview, which has no real image to look at, must allow for the runtime.
func (p *planner) mayComeWithImage(name string) bool { return name == nvidia && p.isPreview() }

func (p *planner) isPreview() bool { return p.facts.Image.CPUs == 0 }

func (p *planner) checkPlugins() {
	for _, list := range []string{"disabled_plugins", "required_plugins"} {
		for _, item := range p.get(list).Elements() {
			switch isCRI := slices.Contains([]string{"plugins/cri", cri, images, runtime}, "plugins/"+item.Text); {
			case isCRI && list == "disabled_plugins":
				p.findings.Errorf(item.At, "containerd config: disabled_plugins has %s, which kubelet needs; remove it", item.Text)
			case strings.Count(item.Text, ".") < 3 && !node.IsUnknown(item.Text):
				p.findings.Errorf(item.At, "containerd config: %s has %q, and containerd refuses a short name; write it in full, as in io.containerd.snapshotter.v1.zfs", list, item.Text)
			}
		}
	}
}

// CheckKubelet reports where the effective kubelet config and containerd's contradict each other.
func (r Result) CheckKubelet(kubelet *tree.Value, f *finding.List) {
	// Whichever side the user set is the one to point at.
	blame := func(own, theirs *tree.Value) finding.Pos {
		if theirs != nil && (own == nil || own.At.IsRule()) {
			return theirs.At
		}
		return own.At
	}
	name := r.Config.Get(r.release.place(defaultRuntime)...).AsText()
	option, driver := r.Config.Get(r.release.place(runtimeOptions, name)...).Get(systemdCgroup), kubelet.Get("cgroupDriver")
	if option.Is(tree.Bool) && driver != nil && !node.IsUnknown(driver.Text) && (option.Text == "true") != (driver.Text == "systemd") {
		severity, effect := finding.Error, "pods would not stay up"
		if r.release >= 20 && r.kubelet.AtLeast(1, 31) {
			severity, effect = finding.Warning, "kubelet will follow containerd"
		}
		f.Addf(severity, blame(option, driver), "containerd's %s is %s but kubelet's cgroupDriver is %s, so %s; make them agree", systemdCgroup, option.Text, driver.Text, effect)
	}
	address, endpoint := r.Config.Get("grpc", "address"), kubelet.Get("containerRuntimeEndpoint")
	if address != nil && !address.At.IsRule() && endpoint != nil && endpoint.At.IsRule() && !node.IsUnknown(address.Text) &&
		"unix://"+strings.Replace(r.socket(), "/var/run/", "/run/", 1) != endpoint.Text {
		f.Errorf(address.At, "containerd listens at %s but kubelet calls %s; set kubelet's containerRuntimeEndpoint too", address.Text, endpoint.Text)
	}
}

func (r Result) socket() string {
	return cmp.Or(r.Config.Get("grpc", "address").AsText(), node.ContainerdSocket)
}
