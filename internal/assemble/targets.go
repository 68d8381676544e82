package assemble

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/compare"
	"github.com/nodeagent/nodeagent/internal/dialect/bottlerocket"
	"github.com/nodeagent/nodeagent/internal/dialect/native"
	"github.com/nodeagent/nodeagent/internal/dialect/nodeconfig"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/input"
	"github.com/nodeagent/nodeagent/internal/mimeparts"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/translate"
)

// withFlags lays the command line over a node, and records it as the one that the output must give.
func (a *assembly) withFlags(n translate.Node) translate.Node {
	n.Settings = input.Merge(a.f, n.Settings, a.Flags)
	a.written = n
	n.Settings = input.Merge(a.f, n.Settings) // a copy, for the target to change
	return n
}

// native keeps scripts as they are unless they translate with no change in meaning: the agent has a bootstrap.sh too.
func (a *assembly) native() []byte {
	var obstacles finding.List
	n := a.input.Lift(&obstacles)
	if len(obstacles) > 0 {
		n = a.input
		a.f.Notef(obstacles.Sorted()[0].At, "the scripts are kept as they are, since they do more than settings can say; nodeagent runs them as Amazon Linux 2 did")
	}
	n = a.withFlags(n)
	n.Settings.Taints = node.DistinctTaints(n.Settings.Taints)
	document := native.Write(withFlagText(n.Settings), a.f)
	if len(n.Parts) == 0 {
		return []byte(document)
	}
	return multipart(n.Parts, mimeparts.Part{Kind: mimeparts.Documents, ContentType: mimeparts.TypeYAML, Body: document})
}

func (a *assembly) nodeConfig() []byte {
	n := a.withFlags(a.input.Lift(a.f))
	if a.f.HasErrors() {
		return nil
	}
	n.Settings = forStock(n.Settings, a.machines[0], false)
	n.Settings.Containerd.Config = slices.Concat(n.Settings.Containerd.Config, n.ContainerdDropIns())
	fixPodCount(&n.Settings.Kubelet, a.machines[0])
	stockContainerd(&n.Settings, a.machines[0])
	n = n.LowerFacts().LowerHost(a.f)
	document := nodeconfig.Write(withFlagText(n.Settings), a.f)
	return multipart(n.Parts, mimeparts.Part{Kind: mimeparts.Documents, ContentType: mimeparts.TypeNodeConfig, Body: document})
}

func (a *assembly) bottlerocket() []byte {
	n := a.withFlags(a.input.Lift(a.f))
	if a.f.HasErrors() {
		return nil
	}
	n.Settings = forStock(n.Settings, a.machines[0], true)
	sources := lo.FilterMap(a.parts, func(part mimeparts.Part, _ int) (string, bool) { return part.Body, part.Kind == mimeparts.TOML })
	return []byte(bottlerocket.Write(n.Whole(), a.f, sources...))
}

// isForeseen reports whether a difference is in the target's nature, and one that its writer has spoken of.
func (a *assembly) isForeseen(d compare.Difference) bool {
	switch {
	case d.Path == "files./etc/apt/apt.conf.d/99nodeagent":
		return a.To != Native // no stock image has APT, so none updates itself through it
	case a.To == Bottlerocket && strings.Contains(d.Path, "environment"):
		// Its proxy reaches only kubelet and containerd, and never the API server. The writer refuses any other variable.
		return strings.HasPrefix(d.Path, "files.")
	case a.To == Bottlerocket:
		return d.Path == "kubelet.config.kubeReserved.memory" && d.A.At.IsRule() && d.B.At.IsRule()
	}
	return false
}

// multipart returns the user's parts, fit for any cloud-init, ahead of the generated one.
func multipart(parts []mimeparts.Part, generated ...mimeparts.Part) []byte {
	taken := map[[2]string]int{}
	return mimeparts.Write(append(lo.Map(parts, func(part mimeparts.Part, _ int) mimeparts.Part {
		if !part.Kind.IsScript() || part.Kind == mimeparts.Boothook {
			return part
		}
		if !strings.HasPrefix(part.Body, "#!") { // which only Amazon Linux 2 and the agent forgive
			part.Body = "#!/bin/bash\n" + part.Body
		}
		key := [2]string{string(part.Kind), part.Filename}
		if taken[key]++; taken[key] > 1 && part.Filename != "" { // cloud-init would keep only the last
			part.Filename = fmt.Sprintf("%s.%03d", part.Filename, taken[key])
		}
		return part
	}), generated...))
}
