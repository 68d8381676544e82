package image

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/nodeagent/nodeagent/internal/apply"
	"github.com/nodeagent/nodeagent/internal/atomicfile"
	"github.com/nodeagent/nodeagent/internal/containerd"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/host"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/progress"
	"github.com/nodeagent/nodeagent/internal/state"
	"github.com/nodeagent/nodeagent/internal/systemd"
	units "github.com/nodeagent/nodeagent/systemd"
)

const bakedDir = "/etc/eks"

// Rivals are units that would configure the node, or the CNI's interfaces, a second time.
var Rivals = []string{"nodeadm-config.service", "nodeadm-run.service", "nm-cloud-setup.service", "nm-cloud-setup.timer"}

const noHotplug = `# Written by nodeagent: the interfaces that the VPC CNI attaches are not cloud-init's to configure.
updates:
  network:
    when: [boot-new-instance]
`

// Prepare is the last step of a bake. It leaves nothing of this instance in the image, and nothing for a boot
// to do that can be done now.
func Prepare(ctx context.Context, report *progress.Reporter) error {
	const root = Root("/")
	for _, program := range []string{"kubelet", "containerd", "ctr"} {
		if root.Program(program) == "" {
			return fmt.Errorf("%s is not installed; install it before preparing the image", program)
		}
	}
	manager, err := systemd.Open()
	if err != nil {
		return err
	}
	defer manager.Close()
	services := apply.Services{Manager: manager}

	for _, step := range []struct {
		name string
		do   func() error
	}{
		{"clear this instance's state", func() error { return clearInstance(ctx, services) }},
		{"record versions", func() error {
			_, kubeletErr := root.recordVersion(ctx, "kubelet", bakedDir)
			_, containerdErr := root.recordVersion(ctx, "containerd", bakedDir)
			return errors.Join(kubeletErr, containerdErr)
		}},
		{"set up units", func() error { return prepareUnits(ctx, root, services) }},
		{"cache the pause image", func() error { return prepareContainerd(ctx, root, services, report) }},
	} {
		if err := report.Step(step.name, step.do); err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
	}
	return nil
}

func clearInstance(ctx context.Context, services apply.Services) error {
	if err := services.Release(ctx); err != nil {
		return err
	}
	return state.Store{Root: "/"}.Update(ctx, func(s *state.State) error { return apply.Forget("/", s, "") })
}

func prepareUnits(ctx context.Context, root Root, services apply.Services) error {
	var files []atomicfile.File
	for _, unit := range Rivals {
		path := filepath.Join(host.UnitDir, unit)
		if found, _ := services.Has(ctx, unit); found {
			// The stock image keeps these units at the very path that a mask takes.
			_ = os.Rename(path, path+apply.BackupSuffix)
			files = append(files, atomicfile.File{Path: path, LinkTo: os.DevNull})
		}
	}
	if root.has("/etc/cloud/cloud.cfg.d") {
		files = append(files, atomicfile.File{Path: "/etc/cloud/cloud.cfg.d/90-nodeagent.cfg", Content: noHotplug, Mode: 0o644})
	}
	if err := atomicfile.Write(files...); err != nil {
		return err
	}
	// The agent starts both, once their folders are on the right disks.
	for _, unit := range []string{node.KubeletService, node.ContainerdService} {
		if found, _ := services.Has(ctx, unit); found {
			if err := services.Disable(ctx, unit); err != nil {
				return err
			}
		}
	}
	if err := services.Reload(ctx); err != nil {
		return err
	}
	return SupplyKubeletUnit(ctx, services)
}

// SupplyKubeletUnit gives kubelet a unit where the image has none.
func SupplyKubeletUnit(ctx context.Context, services apply.Services) error {
	path := filepath.Join(host.UnitDir, node.KubeletService)
	// If what is there is a mask, that is somebody's choice.
	if Root("/").has(path) {
		return nil
	}
	if found, err := services.Has(ctx, node.KubeletService); err != nil || found {
		return err
	}
	if Root("/").Program("kubelet") == "" {
		return errors.New("kubelet is not installed; install it in the image, in /usr/bin or /usr/local/bin")
	}
	if err := atomicfile.Write(atomicfile.File{Path: path, Content: units.KubeletUnit, Mode: 0o644}); err != nil {
		return err
	}
	return services.Reload(ctx)
}

// prepareContainerd bakes in the default config, so that a boot which needs no other can start containerd at once.
func prepareContainerd(ctx context.Context, root Root, services apply.Services, report *progress.Reporter) error {
	configure := func() (containerd.Result, error) {
		image, err := root.Probe(ctx)
		if err != nil {
			return containerd.Result{}, err
		}
		result := containerd.Plan(node.Containerd{}, node.Facts{Image: image}, new(finding.List))
		return result, apply.Files{Root: "/", Written: map[string]state.Written{}}.Write(result.Files)
	}
	result, err := configure()
	if err != nil {
		return err
	}
	if err := services.Ensure(ctx, node.ContainerdService); err != nil {
		return err
	}
	if err := containerd.CachePause(ctx, result); err != nil && root.has(containerd.PauseArchive) {
		return err
	} else if err != nil {
		report.Warnf("each node will have to pull the pause image, as it could not be cached; put an archive at %s: %v", containerd.PauseArchive, err)
	}
	// The image's name changes once there is an archive.
	if _, err := configure(); err != nil {
		return err
	}
	return services.Stop(ctx, node.ContainerdService)
}
