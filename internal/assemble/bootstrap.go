package assemble

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/dialect/bootstrapsh"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/input"
	"github.com/nodeagent/nodeagent/internal/kubelet"
	"github.com/nodeagent/nodeagent/internal/mimeparts"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/translate"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// bootstrapSh leaves the scripts as they are, since they may rest on Amazon Linux 2,
// unless they have a call of their own that other settings must be merged into.
func (a *assembly) bootstrapSh() []byte {
	n := a.input
	a.refuseNodeadmFiles(n.Whole())
	if n.CallsBootstrap() {
		if settings := input.Merge(a.f, n.Settings, a.Flags); len(settings.Kubelet.Args) == 0 && tree.Encode(settings, finding.Pos{}).IsEmpty() {
			a.written = n
			return scriptOrMultipart(n.Parts)
		}
		n = n.Lift(a.f)
	}
	n.Settings.Bootstrapped = true
	if n = a.withFlags(n); a.f.HasErrors() {
		return nil
	}
	n.Settings = forStock(n.Settings, a.machines[0], false)
	fixPodCount(&n.Settings.Kubelet, a.machines[0])
	before, after := translate.LowerKubeletConfig(&n.Settings.Kubelet, a.f)
	n = n.LowerHost(a.f)
	call := mimeparts.Part{
		Kind: mimeparts.Script, Filename: lo.Ternary(len(n.Parts) > 0, lastName(n.Parts), ""),
		Body: "#!/bin/bash\nset -euo pipefail\n" + before + bootstrapsh.Write(withFlagText(n.Settings), a.f) + after,
	}
	a.endsInCall = true
	return scriptOrMultipart(append(slices.Clip(n.Parts), call))
}

func (a *assembly) refuseNodeadmFiles(spec node.Spec) {
	for _, script := range spec.Scripts.Run {
		if path, ok := lo.Find([]string{input.DropInDir, kubelet.ConfigPath(false)}, func(path string) bool { return strings.Contains(script.Content.Value, path) }); ok {
			a.f.Errorf(script.Content.At, "the script %s uses %s, which Amazon Linux 2 does not read; give those settings in the user-data", script.Name, path)
		}
	}
	for _, file := range spec.Host.Files {
		if strings.HasPrefix(file.Path, input.DropInDir) {
			a.f.Errorf(file.At, "Amazon Linux 2 does not read %s; give those settings in the user-data", file.Path)
		}
	}
}

// lastName returns a name that sorts after every part's, as cloud-init runs scripts in the order of their names.
func lastName(parts []mimeparts.Part) string {
	longest := 1
	for _, part := range parts {
		longest = max(longest, len(part.Filename)-len(strings.TrimLeft(part.Filename, "z")))
	}
	return strings.Repeat("z", longest+1) + "-bootstrap.sh"
}

func scriptOrMultipart(parts []mimeparts.Part) []byte {
	if only := parts[0]; len(parts) == 1 && only.Kind == mimeparts.Script && only.Filename == "" && strings.HasPrefix(only.Body, "#!") {
		return []byte(only.Body)
	}
	return multipart(parts)
}

// withCallLifted turns the generated call back into settings, whatever the user's scripts before it do.
func withCallLifted(output translate.Node, f *finding.List) translate.Node {
	last := len(output.Parts) - 1
	lifted := translate.Node{Parts: output.Parts[last:]}.Lift(f)
	lifted.Settings.Bootstrapped = true
	lifted.Parts = slices.Concat(output.Parts[:last], lifted.Parts)
	return lifted
}
