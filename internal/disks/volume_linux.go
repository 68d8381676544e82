package disks

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/moby/sys/mountinfo"

	"github.com/nodeagent/nodeagent/internal/node"
)

// MountVolumes waits for the named volumes, judges them all, formats the blank ones and mounts each.
func MountVolumes(ctx context.Context, l Layout, host Host) error {
	if len(l.Volumes) == 0 {
		return nil
	}
	j := &job{Layout: l, Host: host}
	if err := j.mountVolumes(ctx); err != nil {
		return j.explain("volumes", err)
	}
	return nil
}

func (j *job) mountVolumes(ctx context.Context) error {
	devices, err := awaitVolumes(ctx, j.Volumes)
	if err != nil {
		return err
	}
	var problems []error
	for i, p := range probeAll(ctx, devices...) {
		_, err := judgeVolume(p, j.Volumes[i])
		if first := slices.Index(devices, p.device); first < i {
			err = fmt.Errorf("%s and %s are both %s; name it once", j.Volumes[first].Device, j.Volumes[i].Device, p.device)
		}
		problems = append(problems, err)
	}
	if err := errors.Join(problems...); err != nil {
		return err
	}
	for i, v := range j.Volumes {
		if err := j.mountVolume(ctx, devices[i], v); err != nil {
			return err
		}
	}
	return nil
}

func judgeVolume(p probe, v node.Volume) (action, error) {
	if err := checkNotRoot(p.device); err != nil {
		return "", fmt.Errorf("volume %s: %w", v.Device, err)
	}
	v.Path = resolved(v.Path)
	next, err := decideVolume(p, v)
	if err != nil {
		return "", fmt.Errorf("volume %s: %w", v.Device, refusal(err))
	}
	return next, checkFree(v.Path, p.device)
}

func (j *job) mountVolume(ctx context.Context, device string, v node.Volume) error {
	p := probeAll(ctx, device)[0]
	next, err := judgeVolume(p, v)
	if err != nil || slices.Contains(p.mounts, resolved(v.Path)) {
		return err
	}
	if next != keep {
		if err := j.write(ctx, volumeFormat(v).command(device, next == makeAgain)); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(stateDirs, func(dir string) bool { return within(dir, v.Path) }) {
		if err := j.Release(ctx); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(v.Path, 0o755); err != nil {
		return err
	}
	// The user's options are in mount's language, not the kernel's.
	return run(ctx, mountVolumeCommand(v, device))
}

// checkNotRoot refuses the disk that / is on, and each of its partitions.
func checkNotRoot(device string) error {
	roots, err := mountinfo.GetMounts(mountinfo.SingleEntryFilter("/"))
	if err != nil {
		return err
	}
	disk := wholeDisk(filepath.Join(sysBlock, filepath.Base(device)))
	for _, root := range roots {
		if disk == wholeDisk("/sys/dev/block/"+deviceNumber(root)) || disk == wholeDisk(filepath.Join(sysBlock, filepath.Base(root.Source))) {
			return fmt.Errorf("%s is the root disk; name another volume", device)
		}
	}
	return nil
}

func wholeDisk(sysPath string) string {
	if attribute(sysPath, "partition") != "" {
		return filepath.Dir(resolved(sysPath))
	}
	return resolved(sysPath)
}
