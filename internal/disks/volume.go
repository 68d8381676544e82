package disks

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
)

// maxDirs bounds volumes and binds. No instance type can attach more volumes.
const maxDirs = 128

// planVolumes keeps the last entry for each device, and puts a folder before those beneath it.
func planVolumes(given []node.Volume, f *finding.List) []node.Volume {
	latest := slices.Clone(given)
	slices.Reverse(latest)
	volumes := lo.UniqBy(latest, func(v node.Volume) string { return cmp.Or(launchName(v.Device), v.Device) })
	slices.Reverse(volumes)
	if len(volumes) > maxDirs {
		f.Errorf(volumes[maxDirs].At, "the volumes are past the limit of %d", maxDirs)
		return nil
	}
	for i := range volumes {
		v := &volumes[i]
		v.Filesystem = cmp.Or(v.Filesystem, xfs)
		if launchName(v.Device) != "" {
			v.Device = path.Join("/dev", path.Base(v.Device))
		}
		if v.Path != "" {
			v.Path = path.Clean(v.Path)
		}
		checkVolume(*v, volumes[:i], f)
	}
	slices.SortStableFunc(volumes, func(a, b node.Volume) int { return cmp.Compare(a.Path, b.Path) })
	return volumes
}

func checkVolume(v node.Volume, earlier []node.Volume, f *finding.List) {
	checkDir(v.Path, "the volume's path", v.At, f)
	if !strings.HasPrefix(v.Device, "/dev/") && volumeSerial(v.Device) == "" && !node.IsUnknown(v.Device) {
		f.Errorf(v.At, "the volume's device %q is neither a path such as /dev/xvdb nor a volume ID such as vol-0123456789abcdef0", v.Device)
	}
	for _, other := range earlier {
		if other.Path == v.Path {
			f.Errorf(v.At, "volumes %s and %s are both mounted at %s; give each its own path", other.Device, v.Device, v.Path)
		}
		if other.ContainerDirs && v.ContainerDirs {
			f.Errorf(v.At, "volumes %s and %s both have containerDirs; keep it on one", other.Device, v.Device)
		}
	}
}

// launchName returns the letters of a launch template's device name, or "".
// EC2 takes /dev/sdd, /dev/xvdd and both without /dev for the same attachment.
func launchName(device string) string {
	for _, prefix := range []string{"sd", "xvd"} {
		letters, ok := strings.CutPrefix(strings.TrimPrefix(device, "/dev/"), prefix)
		if ok && strings.Trim(letters, "abcdefghijklmnopqrstuvwxyz") == "" {
			return letters
		}
	}
	return ""
}

// volumeSerial returns the NVMe serial number that a volume ID appears as, or "".
func volumeSerial(device string) string {
	digits, ok := strings.CutPrefix(device, "vol-")
	if !ok || digits == "" || strings.Trim(digits, "0123456789abcdef") != "" {
		return ""
	}
	return "vol" + digits
}
