package disks

import (
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/words"
)

// What makes a disk ours. A volume has its own label, so that it is never taken for a local disk.
const (
	arrayName   = "kubernetes"
	arrayDevice = "/dev/md/" + arrayName
	localLabel  = "nodeagent"
	volumeLabel = "nodeagent-v"
)

// Commands returns what a boot does to blank disks, as the shell commands that would do the same.
func (l Layout) Commands() []string {
	var commands [][]string
	for _, v := range l.Volumes {
		commands = append(commands, volumeFormat(v).command(v.Device, false), mountVolumeCommand(v, v.Device))
	}
	devices := l.Devices
	if l.isArray() && len(devices) > 1 {
		commands, devices = append(commands, l.createCommand()), []string{arrayDevice}
	}
	for i, device := range devices {
		commands = append(commands, l.format().command(device, device == arrayDevice), []string{"mount", "-o", "noatime", device, l.targetOf(i)})
	}
	for _, dir := range l.Binds {
		commands = append(commands, []string{"cp", "-a", dir, l.bindSource(dir)}, []string{"mount", "--bind", l.bindSource(dir), dir})
	}
	return lo.Map(commands, func(command []string, _ int) string { return strings.Join(lo.Map(command, quote), " ") })
}

func quote(word string, _ int) string {
	if word != "" && !strings.ContainsAny(word, " \t\r\n\"'`$\\&|;<>()*?[]{}#~!") {
		return word
	}
	return words.ShellQuote(word)
}

// targetOf returns the mount point of the i-th filesystem.
func (l Layout) targetOf(i int) string {
	if l.isArray() {
		return l.target(0)
	}
	return l.target(i + 1)
}

func (l Layout) createCommand() []string {
	// The host "any" keeps the device's name when the machine's name changes.
	command := []string{"mdadm", "--create", arrayDevice, "--run", "--metadata=1.2", "--homehost=any", "--name=" + arrayName,
		"--level=" + l.Strategy, "--raid-devices=" + strconv.Itoa(len(l.Devices))}
	if l.Strategy == node.StrategyRAID10 {
		// A filesystem reads only what it wrote, so hours of mirroring blank disks would gain nothing.
		command = append(command, "--assume-clean")
	}
	return append(command, l.Devices...)
}

// A format is a way to make a filesystem.
type format struct {
	filesystem string
	options    []string
}

// format skips the discard, since instance store arrives trimmed.
func (l Layout) format() format {
	if l.Filesystem == ext4 {
		return format{ext4, []string{"-L", localLabel, "-E", "nodiscard", "-m", "0"}}
	}
	// The array's 512 KiB chunk is more than the log's stripe unit may be.
	return format{xfs, []string{"-L", localLabel, "-K", "-l", "su=8b"}}
}

func volumeFormat(v node.Volume) format {
	if slices.ContainsFunc(v.FormatOptions, func(o string) bool { return strings.HasPrefix(o, "-L") || strings.HasPrefix(o, "--label") }) {
		return format{v.Filesystem, v.FormatOptions}
	}
	return format{v.Filesystem, slices.Concat([]string{"-L", volumeLabel}, v.FormatOptions)}
}

func (f format) program() string { return "mkfs." + f.filesystem }

func (f format) command(device string, overwrite bool) []string {
	command := []string{f.program(), "-q"}
	if overwrite {
		command = append(command, lo.Ternary(f.filesystem == ext4, "-F", "-f"))
	}
	return slices.Concat(command, f.options, []string{device})
}

func mountVolumeCommand(v node.Volume, device string) []string {
	command := []string{"mount", "-t", v.Filesystem}
	if len(v.MountOptions) > 0 {
		command = append(command, "-o", strings.Join(v.MountOptions, ","))
	}
	return append(command, device, v.Path)
}
