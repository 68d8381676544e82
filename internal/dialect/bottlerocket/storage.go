package bottlerocket

import (
	"path"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

const (
	// sociDir is node.SOCIDir on Bottlerocket.
	sociDir           = "/var/lib/soci-snapshotter"
	hostContainerdDir = "/var/lib/host-containerd"
)

func storageCommand(words ...string) []string {
	return append([]string{"apiclient", "ephemeral-storage"}, words...)
}

func (r *reader) commands(all map[string]bootstrapCommand) {
	for _, name := range sortedKeys(all) {
		set, setting := all[name], pathOf("bootstrap-commands", name)
		s := step{set.Mode, set.Essential}
		if !s.runs(setting, set.At, r.findings) {
			continue
		}
		for _, command := range set.Commands {
			if !r.storage(command, setting) {
				// Arguments may hold secrets, so only the program and its subcommand are named.
				s.lost(setting+": "+strings.Join(lo.Slice(command.Value, 0, 2), " "), command.At, r.findings)
			}
		}
	}
}

// storage reads an ephemeral-storage command, and reports whether it is one.
func (r *reader) storage(command node.Texts, setting string) bool {
	words := command.Value
	if len(words) < 3 || !slices.Equal([]string{path.Base(words[0]), words[1]}, storageCommand()) {
		return false
	}
	options := storageOptions(words[3:])
	switch words[2] {
	case "init":
		r.initStorage(options, setting, command.At)
	case "bind":
		r.bindStorage(options, setting, command.At)
	default:
		return false
	}
	for _, option := range sortedKeys(options) {
		r.findings.Errorf(command.At, "%s: ephemeral-storage %s: %q is not supported; init takes --filesystem and --disks, and bind takes --dirs", setting, words[2], option)
	}
	return true
}

// storageOptions gives each option the words up to the next. A word before any option counts as one.
func storageOptions(words []string) map[string][]string {
	options, current := map[string][]string{}, ""
	for _, word := range words {
		if !strings.HasPrefix(word, "-") && current != "" {
			options[current] = append(options[current], word)
			continue
		}
		name, value, _ := strings.Cut(word, "=")
		current = lo.Ternary(name == "-t", "--filesystem", name)
		options[current] = append(options[current], strings.Fields(value)...)
	}
	return options
}

func take(options map[string][]string, name string) []string {
	defer delete(options, name)
	return options[name]
}

func (r *reader) initStorage(options map[string][]string, setting string, at finding.Pos) {
	disks := &r.spec.Disks
	if !disks.Strategy.Set {
		disks.Strategy, disks.Binds = tree.Of(node.StrategyRAID0, at), tree.Of([]string{}, at)
	}
	switch filesystem := strings.ToLower(strings.Join(take(options, "--filesystem"), " ")); filesystem {
	case "":
	case "xfs", "ext4":
		disks.Filesystem = tree.Of(filesystem, at)
	default:
		r.findings.Errorf(at, "%s: ephemeral-storage init: filesystem %q is not one of xfs, ext4", setting, filesystem)
	}
	if devices := take(options, "--disks"); len(devices) > 0 {
		disks.Devices = tree.Of(devices, at)
	}
}

func (r *reader) bindStorage(options map[string][]string, setting string, at finding.Pos) {
	disks, dirs := &r.spec.Disks, take(options, "--dirs")
	switch {
	case !disks.Strategy.Set:
		r.findings.Errorf(at, "%s: ephemeral-storage bind has no disks; put ephemeral-storage init before it", setting)
		return
	case len(dirs) == 0:
		disks.Binds = node.Texts{}
		return
	case !disks.Binds.Set: // a bare bind has taken them all
		return
	}
	disks.Binds.At = at
	for _, dir := range dirs {
		switch dir = path.Clean(dir); dir {
		case hostContainerdDir:
			r.findings.Notef(at, "%s: %s is Bottlerocket's own, so it is not bound", setting, dir)
		case sociDir:
			disks.Binds.Value = append(disks.Binds.Value, node.SOCIDir)
		default:
			disks.Binds.Value = append(disks.Binds.Value, dir)
		}
	}
	disks.Binds.Value = lo.Uniq(disks.Binds.Value)
}
