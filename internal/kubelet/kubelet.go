// Package kubelet works out kubelet's config, flags and files from a Spec and the facts.
package kubelet

import (
	"cmp"
	"net"
	"net/netip"
	"strconv"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/kubelet/catalog"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// Newest is the latest release whose fields, flags and feature gates are known.
var Newest = node.Version{Major: 1, Minor: catalog.Newest}

// Where an EKS node keeps kubelet's files.
const (
	ConfigDir       = "/etc/kubernetes/kubelet/config.json.d"
	EnvironmentPath = "/etc/eks/kubelet/environment"
	CAPath          = "/etc/kubernetes/pki/ca.crt"
	KubeconfigPath  = node.KubeletDir + "/kubeconfig"
	ECRPluginPath   = providerDir + "/" + ecrProvider

	bootstrapKubeconfigPath = node.KubeletDir + "/bootstrap-kubeconfig"
)

// ArgsVariable holds kubelet's flags in its unit's environment, under the name that the EKS images use.
const ArgsVariable = "NODEADM_KUBELET_ARGS"

// The versions in which kubelet is set up to talk to its credential plugins.
const (
	ExecAPIVersion     = "client.authentication.k8s.io/v1beta1"
	ProviderAPIVersion = "credentialprovider.kubelet.k8s.io/v1"
)

// ConfigPath returns the live config file. Scripts that call bootstrap.sh expect its name for it.
func ConfigPath(bootstrapped bool) string {
	if bootstrapped {
		return "/etc/kubernetes/kubelet/kubelet-config.json"
	}
	return "/etc/kubernetes/kubelet/config.json"
}

// Options is what other subjects have decided.
type Options struct {
	Bootstrapped         bool // bootstrap.sh has been called
	ImageServiceEndpoint string
}

// Result is kubelet as it will run. Every value keeps its origin.
type Result struct {
	// Config is the effective config: the file's, with the command line's flags laid over it.
	Config      *tree.Value
	Flags       []node.Arg // sorted by name
	Labels      map[string]node.Text
	Taints      []node.Taint // sorted
	Files       []node.File
	Allocatable Allocatable
}

// HealthzURL returns where kubelet says that it is healthy, or "" when that is turned off.
func (r Result) HealthzURL() string {
	port := cmp.Or(r.Config.Get("healthzPort").AsText(), strconv.Itoa(catalog.HealthzPort))
	if port == "0" || r.Config.IsEmpty() {
		return ""
	}
	host := "127.0.0.1"
	if address, err := netip.ParseAddr(r.Config.Get("healthzBindAddress").AsText()); err == nil && !address.IsUnspecified() {
		host = address.String()
	}
	return "http://" + net.JoinHostPort(host, port) + "/healthz"
}

type planner struct {
	spec     node.Spec
	facts    node.Facts
	id       node.Identity
	options  Options
	findings *finding.List
}

// Plan works out kubelet for the merge of normalized Specs. After errors it returns all that still holds.
func Plan(spec node.Spec, facts node.Facts, id node.Identity, options Options, f *finding.List) Result {
	if spec.Kubelet.Mode.Value == node.ModeOff {
		return Result{Config: tree.NewMap(spec.Kubelet.Mode.At)}
	}
	if facts.Image.Kubelet == (node.Version{}) {
		facts.Image.Kubelet = Newest
	}
	p := planner{spec, facts, id, options, f}
	config, settings := p.usable()
	kept := lo.Reject(settings, func(s setting, _ int) bool { return s.moves() })
	r := Result{Labels: p.labels(), Taints: node.DistinctTaints(p.spec.Taints)}
	file := p.configFile(config, settings, r.Taints)
	if memory := memoryForStaticPolicy(effective(file, kept)); memory != nil {
		file.Set(memory, "kubeReserved", "memory")
	}
	r.Config = effective(file, kept)

	providers := p.credentialFiles()
	args := p.defaultFlags(r.Labels, len(providers) > 0)
	r.Flags = commandLine(append(args, lo.Map(kept, func(s setting, _ int) node.Arg { return s.arg })...))
	r.Files = append(p.files(file, r.Flags), providers...)
	r.Allocatable = p.allocatable(r.Config)
	p.judge(r, settings)
	return r
}

// configFile lays the user's config, map flags and taints over the defaults.
func (p planner) configFile(config *tree.Value, settings []setting, taints []node.Taint) *tree.Value {
	asked := config.Clone()
	applyFlags(asked, settings)
	file := tree.Merge(p.defaults(asked), config)
	applyFlags(file, lo.Filter(settings, func(s setting, _ int) bool { return s.moves() }))
	p.checker().Gates(file.Get("featureGates"))
	if len(taints) > 0 {
		file.Set(taintsValue(taints), taintsField)
	}
	// From 1.32, kubelet's merge of --config-dir forgets an empty list, and would enforce its default.
	if levels := file.Get("enforceNodeAllocatable"); levels.Is(tree.List) && levels.IsEmpty() && p.atLeast(32) {
		levels.Items = append(levels.Items, tree.NewString("none", levels.At))
	}
	return file
}

// effective is the config that kubelet ends up with.
func effective(file *tree.Value, flags []setting) *tree.Value {
	config := file.Clone()
	if config.Get("maxPods") == nil {
		config.Set(tree.NewInt(kubeletMaxPods, finding.Rule("kubelet's own default, since the ENI limit is not used")), "maxPods")
	}
	applyFlags(config, flags)
	return config
}

func (p planner) standalone() bool { return p.spec.Kubelet.Mode.Value == node.ModeStandalone }

func (p planner) atLeast(minor int) bool { return p.facts.Image.Kubelet.AtLeast(1, minor) }
