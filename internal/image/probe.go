// Package image finds out what the machine image has, and readies one for baking.
package image

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nodeagent/nodeagent/internal/atomicfile"
	"github.com/nodeagent/nodeagent/internal/cloudinit"
	"github.com/nodeagent/nodeagent/internal/command"
	"github.com/nodeagent/nodeagent/internal/containerd"
	"github.com/nodeagent/nodeagent/internal/disks"
	"github.com/nodeagent/nodeagent/internal/kubelet"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/state"
)

// removedPlugin is where removing the package points the link to the agent, so that kubelet still starts.
const removedPlugin = "/bin/false"

// These are where systemd looks for a unit's program.
var programDirs = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}

// A Root is a folder that stands for /.
type Root string

// Probe returns what the image has. For a program that is not installed, yet, it assumes the newest release.
func (r Root) Probe(ctx context.Context) (node.Image, error) {
	plugin, _ := os.Readlink(r.path(kubelet.ECRPluginPath))
	resolvConf := r.read("/etc/resolv.conf")
	image := node.Image{
		Kubelet:       r.version(ctx, "kubelet", kubelet.Newest),
		Containerd:    r.version(ctx, "containerd", containerd.Newest),
		CloudInit:     cloudinit.Enabled(string(r)),
		MemoryMiB:     r.memoryMiB(),
		CPUs:          runtime.NumCPU(),
		CgroupV1:      r.has("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
		APT:           r.has("/etc/apt/apt.conf.d"),
		NVIDIAGPU:     r.hasNVIDIADevice(),
		NVIDIARuntime: r.has("/usr/bin/nvidia-container-runtime"),
		Unpigz:        r.has("/usr/bin/unpigz"),
		SOCI:          r.Program("soci-snapshotter-grpc") != "",
		ECRPlugin:     r.has(kubelet.ECRPluginPath) && plugin != node.AgentPath && plugin != removedPlugin,
		PauseArchive:  r.has(containerd.PauseArchive),
	}
	// The link says so even before resolved has started and written the file.
	link, _ := os.Readlink(r.path("/etc/resolv.conf"))
	image.ResolvedStub = strings.Contains(resolvConf, "nameserver 127.0.0.53") || strings.HasSuffix(link, "/stub-resolv.conf")
	image.Resolved = image.ResolvedStub || strings.Contains(link, "/systemd/resolve/")

	var err error
	image.LocalDisks, err = disks.Discover(string(r))
	return image, err
}

// Program returns the path of an installed program, or "".
func (r Root) Program(name string) string {
	for _, dir := range programDirs {
		if r.has(filepath.Join(dir, name)) {
			return r.path(filepath.Join(dir, name))
		}
	}
	return ""
}

func versionFile(dir, program string) string { return filepath.Join(dir, program+"-version.txt") }

// version prefers a recorded release, since starting a cold kubelet only to ask takes seconds.
func (r Root) version(ctx context.Context, name string, assumed node.Version) node.Version {
	program := r.Program(name)
	for _, dir := range []string{state.RunDir, bakedDir} {
		record := versionFile(dir, name)
		if text := r.read(record); text != "" && (r != "/" || !changedAfter(program, record)) {
			if version, err := node.ParseVersion(text); err == nil {
				return version
			}
		}
	}
	if program == "" {
		return assumed
	}
	version, err := r.recordVersion(ctx, name, state.RunDir)
	if err != nil && version.Major == 0 {
		return assumed
	}
	return version
}

func (r Root) recordVersion(ctx context.Context, name, dir string) (node.Version, error) {
	output, err := command.Run(ctx, r.Program(name), "--version")
	if err != nil {
		return node.Version{}, err
	}
	version, err := node.ParseVersion(output)
	if err != nil {
		return version, err
	}
	text := "v" + version.String() + "." + strconv.Itoa(version.Patch) + "\n"
	return version, atomicfile.Write(atomicfile.File{Path: r.path(versionFile(dir, name)), Content: text, Mode: 0o644})
}

// changedAfter compares inode change times, since packages keep their files' old modification times.
func changedAfter(path, other string) bool {
	var a, b unix.Stat_t
	return unix.Stat(path, &a) == nil && unix.Stat(other, &b) == nil && a.Ctim.Nano() > b.Ctim.Nano()
}

func (r Root) memoryMiB() int {
	fields := strings.Fields(strings.SplitN(r.read("/proc/meminfo"), "\n", 2)[0])
	if len(fields) < 2 {
		return 0
	}
	kib, _ := strconv.Atoi(fields[1])
	return kib / 1024
}

func (r Root) hasNVIDIADevice() bool {
	const devices = "/sys/bus/pci/devices"
	entries, _ := os.ReadDir(r.path(devices))
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		return strings.HasPrefix(r.read(filepath.Join(devices, entry.Name(), "vendor")), "0x10de")
	})
}

func (r Root) path(path string) string { return filepath.Join(string(r), path) }

func (r Root) has(path string) bool {
	_, err := os.Stat(r.path(path))
	return err == nil
}

// read returns "" for a file that is not there, which to a probe is an answer.
func (r Root) read(path string) string {
	data, _ := os.ReadFile(r.path(path))
	return string(data)
}
