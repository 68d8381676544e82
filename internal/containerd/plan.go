// Package containerd plans containerd's files for every release from 1.6 on, and keeps the pause image in its store.
package containerd

import (
	"cmp"
	"io/fs"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// Where containerd's files are on an EKS node.
const (
	ConfigPath   = "/etc/containerd/config.toml"
	PauseArchive = "/etc/eks/pause.tar"

	specPath = "/etc/containerd/base-runtime-spec.json"
)

// The settings that the rules read or write, by their version 3 paths.
const (
	sandboxImage   = images + "/pinned_images/sandbox"
	snapshotter    = images + "/snapshotter"
	registryPath   = images + "/registry/config_path"
	defaultRuntime = runtime + "/containerd/default_runtime_name"
	runtimeType    = runtimesV3 + "/runtime_type"
	runtimeOptions = runtimesV3 + "/options"
)

const (
	runc     = "runc"
	runcShim = "io.containerd.runc.v2"
	nvidia   = "nvidia"
)

// Newest is the latest release that is known, and is assumed where the real one is not.
var Newest = newest.version()

// Result is containerd's part of a plan. Config may hold registry passwords.
type Result struct {
	Config, BaseRuntimeSpec *tree.Value
	Files                   []node.File
	PauseImage              string
	Snapshotter             string
	// ImageServiceEndpoint is where kubelet must pull images, or "" for containerd itself.
	ImageServiceEndpoint string

	release release
	kubelet node.Version
}

// A planner holds the config while the rules work on it.
type planner struct {
	config   *tree.Value
	release  release
	facts    node.Facts
	findings *finding.List
}

// Plan merges the input over the defaults, in the config version that the image's containerd reads.
func Plan(spec node.Containerd, facts node.Facts, f *finding.List) Result {
	p := &planner{release: releaseOf(facts.Image.Containerd), facts: facts, findings: f}
	if p.release < oldest {
		f.Errorf(finding.Pos{}, "containerd %s is too old; install %s or later", p.release, oldest)
	}
	p.setDefaults()
	pause := p.get(sandboxImage).Text
	for _, source := range spec.Config {
		source.Value = strings.ReplaceAll(source.Value, "SANDBOX_IMAGE", pause) // bootstrap.sh's placeholder
		p.config = tree.Merge(p.config, readConfig(source, p.release, f))
	}
	if spec.PauseImage.Value != "" {
		p.set(tree.NewString(spec.PauseImage.Value, spec.PauseImage.At), sandboxImage)
	}
	result := Result{Config: p.config, BaseRuntimeSpec: planRuntimeSpec(spec.BaseRuntimeSpec, p.release, f), release: p.release, kubelet: facts.Image.Kubelet}
	sociFiles := p.planSOCI(spec.FastImagePull)
	if len(sociFiles) > 0 {
		result.ImageServiceEndpoint = "unix://" + sociSocket
	}
	hostFiles := p.planRegistries(spec)
	p.keepRegistryPathReadable()
	p.settleRuntimes()
	p.checkPlugins()
	p.checkPauseImage()

	result.PauseImage, result.Snapshotter = p.get(sandboxImage).AsText(), cmp.Or(p.get(snapshotter).AsText(), "overlayfs")
	result.Files = append([]node.File{
		{Path: ConfigPath, Mode: p.configMode(), Content: p.config.TOML(), Policy: node.KeepTOMLEdits, Service: node.ContainerdService},
		{Path: specPath, Mode: 0o644, Content: result.BaseRuntimeSpec.JSON(), Policy: node.KeepJSONEdits, Service: node.ContainerdService},
	}, append(hostFiles, sociFiles...)...)
	return result
}

func (p *planner) get(v3Path string, names ...string) *tree.Value {
	return p.config.Get(p.release.place(v3Path, names...)...)
}

// set overrides a setting, and remembers what it was.
func (p *planner) set(v *tree.Value, v3Path string, names ...string) {
	p.config.Set(tree.Merge(p.get(v3Path, names...), v), p.release.place(v3Path, names...)...)
}

// fill gives a value to a setting that has none.
func (p *planner) fill(v *tree.Value, v3Path string, names ...string) {
	if p.get(v3Path, names...).AsText() == "" {
		p.set(v, v3Path, names...)
	}
}

// tableOf returns the table that holds a setting, or the one some levels further up.
func (p *planner) tableOf(v3Path string, levels int) *tree.Value {
	path := p.release.place(v3Path)
	return p.config.Get(path[:len(path)-levels]...)
}

func (p *planner) setDefaults() {
	eks := finding.Rule("the EKS default")
	p.config = tree.NewMap(eks)
	p.set(tree.NewInt(lo.Ternary[int64](p.release < 20, 2, 3), finding.Rule("the config version of containerd %s", p.release)), "version")
	p.set(defaultPauseImage(p.facts.Image), sandboxImage)
	p.set(tree.NewString(runc, eks), defaultRuntime)
	p.set(tree.NewString(runcShim, eks), runtimeType, runc)
	p.set(tree.NewString(node.ContainerdDir, eks), "root")
	p.set(tree.NewString("/run/containerd", eks), "state")
	p.set(tree.NewString(node.ContainerdSocket, eks), "grpc/address")
	p.set(tree.NewBool(true, eks), images+"/discard_unpacked_layers")
	p.set(tree.NewString(defaultRegistryPath, eks), registryPath)
	p.set(tree.NewString("/etc/cni/net.d", eks), runtime+"/cni/conf_dir")
	p.set(tree.NewString("/opt/cni/bin", eks), runtime+"/cni/bin_dir")
	settleBinDirs(p.config, p.release, p.findings)
	p.set(tree.NewString(specPath, eks), runtimesV3+"/base_runtime_spec", runc)
	if p.release >= 17 {
		p.set(tree.NewBool(p.facts.Image.Kubelet.AtLeast(1, 32), finding.Rule("on from Kubernetes 1.32")), runtime+"/enable_cdi")
	}
	if p.facts.Image.NVIDIARuntime {
		p.addNVIDIA()
	}
}

func (p *planner) addNVIDIA() {
	const program = "/usr/bin/nvidia-container-runtime"
	at := finding.Rule("the image has %s", program)
	p.set(tree.NewString(nvidia, at), defaultRuntime)
	p.set(tree.NewString(runcShim, at), runtimeType, nvidia)
	p.set(tree.NewString(specPath, at), runtimesV3+"/base_runtime_spec", nvidia)
	p.set(tree.Encode(map[string]string{"BinaryName": program}, at), runtimeOptions, nvidia)
}

// configMode keeps passwords, and headers that may be tokens, from other users.
func (p *planner) configMode() fs.FileMode {
	for _, plugin := range []string{cri, images} { // an unknown key stays in the table that it was written in
		if slices.ContainsFunc(p.config.Get(split(plugin+"/registry")...).Keys(), func(key string) bool { return key != "config_path" }) {
			return 0o600
		}
	}
	return 0o644
}
