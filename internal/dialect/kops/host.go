package kops

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/mimeparts"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// sysctls lets the cluster win, as kOps does by writing its lines last.
func (r *reader) sysctls() {
	for _, line := range slices.Concat(r.group.SysctlParameters, r.cluster.SysctlParameters) {
		key, value, ok := strings.Cut(line.Value, "=")
		if key = strings.TrimSpace(key); !ok || key == "" {
			r.f.Errorf(line.At, "sysctlParameters: %q is not of the form key=value", line.Value)
			continue
		}
		tree.MergeInto(&r.spec.Host.Sysctls, map[string]node.Text{key: tree.Of(strings.TrimSpace(value), line.At)})
	}
}

type fileAsset struct {
	Name     string    `json:"name"`
	Path     string    `json:"path"`
	Content  node.Text `json:"content"`
	IsBase64 bool      `json:"isBase64"`
	Mode     string    `json:"mode"`
	Roles    []string  `json:"roles" enum:"Node,Master,ControlPlane,APIServer,Bastion"`
	At       finding.Pos
}

// fileAssets keeps the first asset of each path, so the group's beats the cluster's.
func (r *reader) fileAssets() {
	taken := map[string]finding.Pos{}
	for _, asset := range slices.Concat(r.group.FileAssets, r.cluster.FileAssets) {
		if !r.has(asset.Roles...) {
			continue
		}
		if asset.Name == "" && asset.Path == "" {
			r.f.Errorf(asset.At, "fileAssets: this entry has neither a path nor a name; add one")
			continue
		}
		target := cmp.Or(asset.Path, path.Join("/srv/kubernetes/assets", asset.Name))
		if first, ok := taken[target]; ok {
			r.f.Notef(asset.At, "fileAssets: this entry is not used, since the one at %s writes %s", first, target)
			continue
		}
		taken[target] = asset.At
		r.spec.Host.Files = append(r.spec.Host.Files,
			node.UserFile{Path: target, Content: r.content(asset), Mode: cmp.Or(asset.Mode, "0440"), At: asset.At})
	}
}

// content takes base64 with or without padding, though kOps refuses the padded kind.
func (r *reader) content(asset fileAsset) node.Text {
	if !asset.IsBase64 {
		return asset.Content
	}
	decoded, err := mimeparts.DecodeBase64(asset.Content.Value)
	if err != nil {
		r.f.Errorf(asset.Content.At, "fileAssets: the content is not base64; encode it, or remove isBase64")
	}
	return tree.Of(decoded, asset.Content.At)
}

type volumeMount struct {
	Device        string   `json:"device"`
	Path          string   `json:"path"`
	Filesystem    string   `json:"filesystem" enum:"ext4,xfs,btrfs,btfs"`
	FormatOptions []string `json:"formatOptions"`
	MountOptions  []string `json:"mountOptions"`
	At            finding.Pos
}

func (r *reader) volumes() {
	for _, v := range r.group.VolumeMounts {
		if v.Device == "" || v.Path == "" || v.Filesystem == "" {
			r.f.Errorf(v.At, "volumeMounts: each entry needs a device, a filesystem and a path")
			continue
		}
		if v.Filesystem == "btfs" { // the only spelling that kOps' validation takes
			v.Filesystem = "btrfs"
		}
		r.spec.Disks.Volumes = append(r.spec.Disks.Volumes, node.Volume{
			Device: v.Device, Path: v.Path, Filesystem: v.Filesystem, FormatOptions: v.FormatOptions, MountOptions: v.MountOptions, At: v.At,
		})
	}
}
