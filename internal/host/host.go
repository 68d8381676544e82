// Package host plans the operating system's side of a node: kernel settings, environment, names, files and units.
package host

import (
	"maps"
	"slices"
	"strings"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
)

// UnitDir is where the agent puts units and drop-ins. A change under it needs a reload.
const UnitDir = "/etc/systemd/system"

const header = "# Written by nodeagent from this instance's user-data.\n"

// Result is what the host needs.
type Result struct {
	// Files are settings, and UserFiles the input's own files.
	Files     []node.File
	UserFiles []node.File
	Sysctls   map[string]string
	Modules   []string
	Units     []node.Unit
	Hostname  string
	MountBPF  bool
}

// Plan works out the host's settings. On a local Outpost, apiServer is the endpoint's host name.
func Plan(spec node.Host, facts node.Facts, apiServer string, f *finding.List) Result {
	r := Result{MountBPF: spec.MountBPF.Value}
	r.planSysctls(spec.Sysctls, f)
	r.planModules(spec.Modules, f)
	r.planEnvironment(spec.Environment, f)
	r.planResolver(spec, facts.Image, f)
	r.planNames(spec, apiServer, facts.AWS.APIServerAddresses, f)
	r.planUpdates(spec.Updates, facts.Image, f)
	r.planUnits(spec.Units, f)
	r.planUserFiles(spec.Files, facts.Image, f)
	return r
}

// addSettings plans a file of lines, unless there are none.
func (r *Result) addSettings(file node.File, lines []string) {
	if len(lines) == 0 {
		return
	}
	if file.Policy != node.Block {
		file.Content = header
	}
	if file.Mode == 0 {
		file.Mode = 0o644
	}
	file.Content += strings.Join(lines, "\n") + "\n"
	r.Files = append(r.Files, file)
}

func (r *Result) planUpdates(policy node.Text, image node.Image, f *finding.List) {
	if !policy.Set {
		return
	}
	if !image.APT {
		f.Notef(policy.At, "the update policy has no effect: it sets APT's unattended upgrades, and this image has no APT")
		return
	}
	lines := []string{`APT::Periodic::Enable "0";`}
	if policy.Value == "automatic" {
		lines = []string{`APT::Periodic::Enable "1";`, `APT::Periodic::Update-Package-Lists "1";`, `APT::Periodic::Unattended-Upgrade "1";`}
		f.Notef(policy.At, "automatic updates need the unattended-upgrades package in the image")
	}
	r.addSettings(node.File{Path: "/etc/apt/apt.conf.d/99nodeagent"}, lines)
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// isWord reports whether text is made of ASCII letters, digits and the extra characters alone.
func isWord(text, extra string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(extra, r)
	})
}

func isOneLine(text string) bool { return !strings.ContainsAny(text, "\n\r\x00") }
