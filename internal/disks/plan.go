// Package disks puts instance store and named volumes to use, and never touches data that is not ours.
//
// It keeps no record: every run decides from what the disks hold now, since they come back blank after a stop.
package disks

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
)

const (
	defaultMountPath = "/mnt/k8s-disks"
	raid10Minimum    = 4

	xfs  = "xfs"
	ext4 = "ext4"
)

var stateDirs = []string{node.KubeletDir, node.ContainerdDir, node.PodLogsDir, node.SOCIDir}

// systemDirs must stay where they are: the system runs from them, or they must outlive a stop.
var systemDirs = []string{"/bin", "/boot", "/dev", "/etc", "/lib", "/proc", "/run", "/sbin", "/sys", "/usr/bin", "/usr/lib", "/var/lib/nodeagent"}

// A Layout is what the disks should look like.
type Layout struct {
	Strategy   string
	Filesystem string
	MountPath  string
	Devices    []string
	// Binds are the folders that move onto the volume with ContainerDirs, or else onto the array.
	Binds   []string
	Volumes []node.Volume
}

// Host is what work on the disks needs of the rest of the machine.
type Host struct {
	// Release stops the services that use the state folders, before one is moved or covered.
	Release func(context.Context) error
	Warnf   func(format string, args ...any)
}

// Plan lays the input out over the instance-store devices that the machine has.
func Plan(spec node.Disks, localDisks []string, f *finding.List) Layout {
	l := Layout{
		Strategy:   cmp.Or(spec.Strategy.Value, node.StrategyNone),
		Filesystem: cmp.Or(spec.Filesystem.Value, xfs),
		MountPath:  path.Clean(cmp.Or(spec.MountPath.Value, defaultMountPath)),
		Devices:    []string{},
		Volumes:    planVolumes(spec.Volumes, f),
	}
	if l.Strategy != node.StrategyNone {
		checkAbsolute(l.MountPath, "the disks' mount path", spec.MountPath.At, f)
		l.Devices = l.planDevices(spec, localDisks, f)
	} else if given, ok := lo.Find([]node.Text{spec.MountPath, spec.Filesystem}, func(t node.Text) bool { return t.Set }); ok && !spec.Strategy.Set {
		f.Notef(given.At, "%q has no effect without a strategy for the instance-store disks", given.Value)
	}
	l.Binds = l.planBinds(spec, f)
	return l
}

func (l Layout) planDevices(spec node.Disks, localDisks []string, f *finding.List) []string {
	if len(localDisks) == 0 {
		f.Notef(spec.Strategy.At, "this instance type has no NVMe instance-store disks, so strategy %s does nothing", l.Strategy)
		return []string{}
	}
	wanted := spec.Devices.Value
	for _, device := range lo.Without(wanted, localDisks...) {
		if !node.IsUnknown(device) {
			f.Errorf(spec.Devices.At, "%q is not an instance-store disk of this instance; choose from %s", device, strings.Join(localDisks, ", "))
		}
	}
	devices := lo.Filter(localDisks, func(device string, _ int) bool {
		isVolume := slices.ContainsFunc(l.Volumes, func(v node.Volume) bool { return v.Device == device })
		return !isVolume && (len(wanted) == 0 || slices.Contains(wanted, device) || slices.ContainsFunc(wanted, node.IsUnknown))
	})
	if l.Strategy == node.StrategyRAID10 && len(devices) < raid10Minimum {
		f.Errorf(spec.Strategy.At, "raid10 needs at least %d instance-store disks and has %d; use raid0 or a larger instance type", raid10Minimum, len(devices))
	}
	return devices
}

func (l Layout) planBinds(spec node.Disks, f *finding.List) []string {
	clean := func(dirs []string) []string {
		return lo.Uniq(lo.Map(dirs, func(dir string, _ int) string { return path.Clean(dir) }))
	}
	wanted, unbound := clean(spec.Binds.Or(stateDirs)), clean(spec.Unbound.Value)
	for _, dir := range lo.Without(unbound, slices.Concat(wanted, stateDirs)...) {
		if !node.IsUnknown(dir) {
			f.Errorf(spec.Unbound.At, "%q cannot be left unbound, since it is not one of the binds%s", dir, finding.DidYouMean(dir, stateDirs))
		}
	}
	if len(wanted) > maxDirs {
		f.Errorf(spec.Binds.At, "the binds are past the limit of %d folders", maxDirs)
		return []string{}
	}
	home := l.bindHome()
	binds := []string{}
	for _, dir := range lo.Without(wanted, unbound...) {
		checkDir(dir, "bind", spec.Binds.At, f)
		other, overlaps := lo.Find(append([]string{home}, binds...), func(other string) bool { return overlap(dir, other) })
		volume, onVolume := lo.Find(l.Volumes, func(v node.Volume) bool { return v.Path == dir })
		switch {
		case home == "":
		case onVolume && dir != home:
			f.Notef(volume.At, "%s stays on volume %s instead of moving to %s", dir, volume.Device, home)
		case overlaps:
			f.Errorf(cmp.Or(spec.Binds.At, spec.MountPath.At, l.containerVolume().At), "bind %s overlaps %s; use folders that do not hold each other", dir, other)
		default:
			binds = append(binds, dir)
		}
	}
	switch isRAID := l.Strategy == node.StrategyRAID0 || l.Strategy == node.StrategyRAID10; {
	case home == "" && !isRAID && len(spec.Binds.Value) > 0:
		f.Warnf(spec.Binds.At, "the binds have no effect under strategy %s; use raid0, raid10 or a volume with containerDirs", l.Strategy)
	case l.isArray() && l.containerVolume().ContainerDirs:
		f.Notef(l.containerVolume().At, "the container folders move to this volume; the instance-store disks are only mounted at %s", l.target(0))
	}
	return binds
}

func checkAbsolute(dir, what string, at finding.Pos, f *finding.List) {
	if !path.IsAbs(dir) && !node.IsUnknown(dir) {
		f.Errorf(at, "%s %q is not an absolute path; start it with /", what, dir)
	}
}

// checkDir judges a folder that something will be mounted on.
func checkDir(dir, what string, at finding.Pos, f *finding.List) {
	checkAbsolute(dir, what, at, f)
	if hidden, ok := lo.Find(systemDirs, func(system string) bool { return within(system, dir) }); ok && dir != "" {
		f.Errorf(at, "%s %s would hide %s; choose another folder", what, dir, hidden)
	}
}

// within reports whether name is dir or lies beneath it.
func within(name, dir string) bool {
	return name == dir || strings.HasPrefix(name, strings.TrimSuffix(dir, "/")+"/")
}

func overlap(a, b string) bool { return a != "" && b != "" && (within(a, b) || within(b, a)) }

// isArray reports whether the devices become one filesystem. A lone disk needs no md device for that.
func (l Layout) isArray() bool { return len(l.Devices) > 0 && l.Strategy != node.StrategyMount }

// target returns a numbered mount point: 0 is the array's, and separate disks count from 1.
func (l Layout) target(n int) string { return path.Join(l.MountPath, strconv.Itoa(n)) }

// bindHome returns the mount that the binds move onto, or "".
func (l Layout) bindHome() string {
	if volume := l.containerVolume(); volume.ContainerDirs {
		return volume.Path
	}
	if l.isArray() {
		return l.target(0)
	}
	return ""
}

func (l Layout) containerVolume() node.Volume {
	volume, _ := lo.Find(l.Volumes, func(v node.Volume) bool { return v.ContainerDirs })
	return volume
}

// bindSource returns where a folder's content lives. The usual ones have the names that
// setup-local-disks gave them; others keep their whole path, so that no two share a name.
func (l Layout) bindSource(dir string) string {
	if slices.Contains(stateDirs, dir) {
		return path.Join(l.bindHome(), path.Base(dir))
	}
	return path.Join(l.bindHome(), "binds", dir)
}
