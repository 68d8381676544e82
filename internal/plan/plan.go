// Package plan turns a Spec and facts into everything that a boot will do. It performs no I/O,
// so boot and dry-run share it and cannot disagree.
package plan

import (
	"net/url"
	"slices"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/cluster"
	"github.com/nodeagent/nodeagent/internal/containerd"
	"github.com/nodeagent/nodeagent/internal/disks"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/host"
	"github.com/nodeagent/nodeagent/internal/kubelet"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/scripts"
)

// A Plan holds all that could be worked out, even when its findings have errors.
type Plan struct {
	Spec  node.Spec
	Facts node.Facts
	// IsNode is false when the input is not about a node. Identity, Kubelet and Containerd are then empty.
	IsNode     bool
	Identity   node.Identity
	Needs      cluster.Needs
	Host       host.Result
	Scripts    scripts.Result
	Disks      disks.Layout
	Containerd containerd.Result
	Kubelet    kubelet.Result
	Findings   finding.List
}

// Build plans a node that must by now be fully described. findings are those from reading the input.
func Build(spec node.Spec, facts node.Facts, findings finding.List) Plan {
	p := Draft(spec, facts, findings)
	if p.IsNode && spec.Cluster.Name.Value == "" && spec.Kubelet.Mode.Value != node.ModeStandalone {
		p.Findings.Errorf(spec.Joins.At, "no cluster name is given; set spec.cluster.name, call bootstrap.sh with it, or pass --cluster-name to a preview")
		p.Findings = p.Findings.Sorted()
	}
	return p
}

// Draft plans a node that scripts may yet add to.
func Draft(spec node.Spec, facts node.Facts, findings finding.List) Plan {
	f := slices.Clone(findings)
	p := Plan{Spec: spec, Facts: facts, IsNode: spec.Joins.Value && spec.Kubelet.Mode.Value != node.ModeOff}
	if p.IsNode {
		p.planNode(&f)
	}
	p.Host = host.Plan(spec.Host, facts, p.APIServerHost(), &f)
	p.Scripts = scripts.Plan(spec.Scripts, p.Host.UserFiles, &f)
	p.Disks = disks.Plan(spec.Disks, facts.Image.LocalDisks, &f)
	p.checkProtectedSysctls(&f)
	checkCloudInitWork(spec.CloudInitWork, facts.Image, &f)
	p.Findings = f.Sorted()
	return p
}

func (p *Plan) planNode(f *finding.List) {
	p.Identity, p.Needs = cluster.Resolve(p.Spec, p.Facts, f)
	p.Containerd = containerd.Plan(p.Spec.Containerd, p.Facts, f)
	options := kubelet.Options{Bootstrapped: p.Spec.Bootstrapped, ImageServiceEndpoint: p.Containerd.ImageServiceEndpoint}
	p.Kubelet = kubelet.Plan(withFacts(p.Spec, p.Facts.Instance, f), p.Facts, p.Identity, options, f)
	p.Containerd.CheckKubelet(p.Kubelet.Config, f)
}

// APIServerHost returns the endpoint's host name on a local Outpost, which pins it in /etc/hosts, and otherwise "".
func (p Plan) APIServerHost() string {
	endpoint, err := url.Parse(p.Identity.Endpoint)
	if err != nil || !p.Identity.Outpost {
		return ""
	}
	return endpoint.Hostname()
}

// NodeFiles returns containerd's and kubelet's files, which are written last.
func (p Plan) NodeFiles() []node.File { return slices.Concat(p.Containerd.Files, p.Kubelet.Files) }

// Files returns every file, in the order of writing.
func (p Plan) Files() []node.File {
	return slices.Concat(p.Host.Files, p.Host.UserFiles, p.NodeFiles())
}

// HasScriptsAhead reports whether anything that the agent cannot see into runs before the node is set up.
func HasScriptsAhead(spec node.Spec) bool {
	return len(spec.CloudInitWork)+len(spec.Host.Files) > 0 ||
		lo.SomeBy(spec.Scripts.Run, func(script node.Script) bool { return script.Stage != node.AfterKubelet })
}

func (p Plan) checkProtectedSysctls(f *finding.List) {
	if protected, _ := p.Kubelet.Config.Get("protectKernelDefaults").AsBool(); !protected {
		return
	}
	for name, want := range host.ProtectedSysctls {
		if got, set := p.Host.Sysctls[name]; set && got != want {
			f.Errorf(p.Spec.Host.Sysctls[name].At, "kubelet exits unless sysctl %s is %s; remove this setting, or set protectKernelDefaults to false, which lets kubelet change it", name, want)
		}
	}
}

func checkCloudInitWork(work []node.CloudInitWork, image node.Image, f *finding.List) {
	for _, w := range work {
		switch {
		case !image.CloudInit:
			f.Errorf(w.At, "%s needs cloud-init, which is not enabled; enable it in the image (and preview with --cloud-init), or do this in a script", w.What)
		case !w.SeenByCloudInit:
			f.Errorf(w.At, "%s needs cloud-init, which would not find it in this user-data; send plain UTF-8 in well-formed MIME, as `nodeagent assemble` writes", w.What)
		case w.Opaque:
			f.Notef(w.At, "%s is left to cloud-init; what it brings is known only at boot", w.What)
		}
	}
}
