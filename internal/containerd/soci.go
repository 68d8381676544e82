package containerd

import (
	"cmp"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

const (
	soci       = "soci"
	sociSocket = "/run/soci-snapshotter-grpc/soci-snapshotter-grpc.sock"

	// Below these, parallel unpacking would starve the pods.
	sociMinCPUs      = 4
	sociMinMemoryMiB = 7 * 1024
)

// planSOCI wires the SOCI snapshotter in and returns its files, or nil if it is not ours to set up.
func (p *planner) planSOCI(fast node.Switch) []node.File {
	if fast.Value {
		p.chooseSOCI(fast.At)
	}
	chosen := p.get(snapshotter)
	// Whoever declares the plugin without the feature gate runs the snapshotter their own way.
	if chosen.AsText() != soci || !fast.Value && p.config.Get("proxy_plugins", soci) != nil {
		return nil
	}
	if !p.facts.Image.SOCI && !p.isPreview() {
		p.findings.Errorf(chosen.At, "containerd config: the snapshotter is soci, which this image lacks; install soci-snapshotter or remove the setting")
	}
	at := finding.Rule("the SOCI snapshotter is in use")
	p.fill(tree.NewBool(false, at), images+"/disable_snapshot_annotations")
	p.fill(tree.NewString("snapshot", at), "proxy_plugins/*/type", soci)
	p.fill(tree.NewString(sociSocket, at), "proxy_plugins/*/address", soci)
	p.fill(tree.NewString(node.SOCIDir, at), "proxy_plugins/*/exports/*", soci, "root")
	return []node.File{
		{Path: "/etc/soci-snapshotter-grpc/config.toml", Mode: 0o644, Content: p.sociConfig(at).TOML(), Policy: node.KeepTOMLEdits, Service: node.SOCIService},
		{Path: "/etc/systemd/system/containerd.service.d/10-soci-snapshotter.conf", Mode: 0o644, Service: node.ContainerdService,
			Content: "[Unit]\nRequires=" + node.SOCIService + "\nAfter=" + node.SOCIService + "\n"},
	}
}

func (p *planner) chooseSOCI(at finding.Pos) {
	cpus, memory := cmp.Or(p.facts.Image.CPUs, p.facts.Capacity.VCPUs), cmp.Or(p.facts.Image.MemoryMiB, p.facts.Capacity.MemoryMiB)
	switch chosen := p.get(snapshotter).AsText(); {
	case chosen == soci:
	case chosen != "":
		p.findings.Warnf(at, "FastImagePull has no effect, since the containerd config chooses snapshotter %s; remove one of them", chosen)
	case cpus < sociMinCPUs || memory < sociMinMemoryMiB:
		p.findings.Notef(at, "FastImagePull stays off: it needs %d vCPUs and %d MiB, and this instance has %d and %d", sociMinCPUs, sociMinMemoryMiB, cpus, memory)
	case !p.facts.Image.SOCI:
		p.findings.Warnf(at, "FastImagePull stays off, since this image lacks the SOCI snapshotter; install soci-snapshotter")
	default:
		p.set(tree.NewString(soci, at), snapshotter)
	}
}

// sociConfig pulls and unpacks layers in parallel, with the limits that EKS uses.
func (p *planner) sociConfig(at finding.Pos) *tree.Value {
	const unlimited = -1
	parallel := tree.Encode(map[string]int{
		"max_concurrent_downloads": unlimited, "max_concurrent_downloads_per_image": 20,
		"max_concurrent_unpacks": unlimited, "max_concurrent_unpacks_per_image": 12,
	}, at)
	parallel.Set(tree.NewBool(true, at), "enable")
	parallel.Set(tree.NewString("16mb", at), "concurrent_download_chunk_size")
	parallel.Set(cmp.Or(p.get(images+"/discard_unpacked_layers"), tree.NewBool(true, at)), "discard_unpacked_layers")
	if p.facts.Image.Unpigz {
		parallel.Set(tree.NewString("/usr/bin/unpigz", at), "decompress_streams", "gzip", "path")
		parallel.Set(tree.NewStrings([]string{"-d", "-c"}, at), "decompress_streams", "gzip", "args")
	}
	config := tree.NewMap(at)
	config.Set(parallel, "pull_modes", "parallel_pull_unpack")
	config.Set(tree.NewString("containerd", at), "content_store", "type")
	// kubelet pulls through SOCI, which so learns the credentials, and passes the call on.
	config.Set(tree.NewBool(true, at), "cri_keychain", "enable_keychain")
	config.Set(tree.NewString(Result{Config: p.config}.socket(), at), "cri_keychain", "image_service_path")
	return config
}
