package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/containerd"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// runtimeSettings are containerd's, with its imports and defaults applied.
type runtimeSettings struct {
	pauseImage, cniConfigDir string
	cniProgramDirs           []string
}

func readRuntimeSettings(dump string) runtimeSettings {
	plugins := tree.ParseTOML(dump, finding.Named("containerd config dump"), new(finding.List)).Get("plugins")
	old := plugins.Get("io.containerd.grpc.v1.cri")
	cni := cmp.Or(plugins.Get("io.containerd.cri.v1.runtime", "cni"), old.Get("cni"))
	dirs := append([]*tree.Value{cni.Get("bin_dir")}, cni.Get("bin_dirs").Elements()...)
	return runtimeSettings{
		pauseImage:     cmp.Or(plugins.Get("io.containerd.cri.v1.images", "pinned_images", "sandbox"), old.Get("sandbox_image")).AsText(),
		cniConfigDir:   cni.Get("conf_dir").AsText(),
		cniProgramDirs: lo.Compact(lo.Map(dirs, func(dir *tree.Value, _ int) string { return dir.AsText() })),
	}
}

// ctr asks at the socket that kubelet uses.
func (e *exam) ctr(ctx context.Context, args ...string) (string, error) {
	endpoint := cmp.Or(e.kubelet.flags["container-runtime-endpoint"], e.kubelet.config.Get("containerRuntimeEndpoint").AsText())
	if endpoint != "" {
		args = append([]string{"--address", strings.TrimPrefix(endpoint, "unix://")}, args...)
	}
	return e.output(ctx, "ctr", append([]string{"--connect-timeout", e.Patience.String(), "--namespace", "k8s.io"}, args...)...)
}

func (e *exam) containerd(ctx context.Context) Result {
	if down, isDown := e.down(ctx, node.ContainerdService); isDown {
		return down
	}
	plugins, err := e.ctr(ctx, "plugins", "ls")
	if err != nil {
		return result(Failed, "running, but not answering: %v", err).
			cure("make kubelet's containerRuntimeEndpoint and containerd's grpc.address agree, or `systemctl restart containerd`")
	}
	if !servesCRI(plugins) {
		return result(Failed, "running without the CRI plugin that kubelet talks to").
			cure("take cri out of disabled_plugins in %s; if it is not there, `journalctl -b -u containerd -g cri` says why it did not load", containerd.ConfigPath)
	}
	dump, err := e.output(ctx, "containerd", "config", "dump")
	if err != nil {
		return result(Failed, "running, but it would not start again: %v", err).cure("mend %s and its imports", containerd.ConfigPath)
	}
	e.runtime = readRuntimeSettings(dump)
	return result(OK, "running, and serving CRI")
}

func servesCRI(plugins string) bool {
	return slices.ContainsFunc(strings.Split(plugins, "\n"), func(line string) bool {
		f := strings.Fields(line)
		return len(f) > 2 && f[0] == "io.containerd.grpc.v1" && f[1] == "cri" && f[len(f)-1] == "ok"
	})
}

func (e *exam) pause(ctx context.Context) Result {
	name := e.runtime.pauseImage
	if !strings.Contains(filepath.Base(name), ":") {
		name += ":latest"
	}
	images, err := e.ctr(ctx, "images", "ls", "--quiet")
	switch {
	case err != nil:
		return result(Failed, "%v", err).cure("see `journalctl -b -u containerd`")
	case slices.ContainsFunc(strings.Fields(images), func(stored string) bool { return isImage(stored, name) }):
		return result(OK, "%s", name)
	case containerd.IsLocalPause(name) && e.has(containerd.PauseArchive):
		return result(Failed, "%s is not in containerd, so no pod can start", name).
			cure("`systemctl restart nodeagent` imports it from %s", containerd.PauseArchive)
	case strings.HasPrefix(name, "localhost/") || strings.Contains(name, ".dkr.ecr"):
		return result(Failed, "%s is not in containerd, which cannot pull it, so no pod can start", name).
			cure("put an archive of it at %s, which `nodeagent prepare-image` makes, and leave containerd's pause image at the default", containerd.PauseArchive)
	}
	return result(Warning, "%s is not in containerd yet, so the first pod needs its registry", name).cure("end the image's bake with `nodeagent prepare-image`, which caches it")
}

// isImage allows for the registry that a name may leave out, and for the tag that is dropped beside a digest.
func isImage(stored, name string) bool {
	if _, digest, pinned := strings.Cut(name, "@"); pinned {
		return strings.HasSuffix(stored, "@"+digest)
	}
	return slices.Contains([]string{name, "docker.io/" + name, "docker.io/library/" + name}, stored)
}

func (e *exam) cni(context.Context) Result {
	const cure = "install a CNI, such as the vpc-cni add-on, whose pods tolerate this node's taints; if there is one, see its pod here:\n" +
		"kubectl get pods -A --field-selector spec.nodeName=%s"
	entries, _ := os.ReadDir(e.path(e.runtime.cniConfigDir))
	// containerd takes the first by name.
	first, found := lo.Find(entries, func(entry os.DirEntry) bool {
		return slices.Contains([]string{".conf", ".conflist", ".json"}, filepath.Ext(entry.Name()))
	})
	if !found {
		return result(Failed, "%s has no network config, so the node is not Ready", e.runtime.cniConfigDir).cure(cure, e.nodeName())
	}
	type plugin struct{ Type string }
	var config struct {
		plugin
		Plugins []plugin
	}
	path := filepath.Join(e.runtime.cniConfigDir, first.Name())
	if err := json.Unmarshal([]byte(e.read(path)), &config); err != nil {
		return result(Failed, "%s: %v", path, err).cure("mend or remove it")
	}
	for _, p := range append(config.Plugins, config.plugin) {
		if p.Type != "" && !lo.SomeBy(e.runtime.cniProgramDirs, func(dir string) bool { return e.has(filepath.Join(dir, p.Type)) }) {
			return result(Failed, "%s names the plugin %s, which is not in %s", path, p.Type, strings.Join(e.runtime.cniProgramDirs, " or ")).cure(cure, e.nodeName())
		}
	}
	return result(OK, "%s", path)
}
