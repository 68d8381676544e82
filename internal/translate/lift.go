package translate

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/dialect/bootstrapsh"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/input"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/scripts"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// eksctl's files. Its boot script calls bootstrap.sh, and then merges the extra config into kubelet's.
const (
	eksctlScripts = "/var/lib/cloud/scripts/eksctl/"
	eksctlHelper  = eksctlScripts + "bootstrap.helper.sh"
	eksctlData    = "/etc/eksctl/"
	eksctlExtra   = eksctlData + "kubelet-extra.json"
)

func isEksctl(path string) bool {
	return strings.HasPrefix(path, eksctlScripts) || strings.HasPrefix(path, eksctlData)
}

// CallsBootstrap reports whether the node's scripts join it by themselves.
func (n Node) CallsBootstrap() bool { return preview(n.Whole(), new(finding.List)).Bootstrapped }

// preview follows the scripts for no instance in particular.
func preview(spec node.Spec, f *finding.List) bootstrapsh.Outcome {
	ordered, files := inRunOrder(spec), filesOf(spec)
	for i := range ordered {
		ordered[i].Content.Value = markFacts(ordered[i].Content.Value)
	}
	for i := range files {
		if strings.HasPrefix(files[i].Content, "#!") {
			files[i].Content = markFacts(files[i].Content)
		}
	}
	const u = node.Unknown
	anyInstance := node.Instance{ID: u, Type: u, Region: u, Zone: u, IPv4: u, LocalHostname: u, Details: node.Details{ZoneID: u, LifeCycle: u, IPv6: u}}
	return bootstrapsh.Preview(ordered, files, anyInstance, f, scripts.Environment(spec.Host)...)
}

// Lift returns the node with nothing left in its scripts that needs Amazon Linux 2. Each thing that
// cannot be translated is an error, and each change in when a command runs is a warning.
func (n Node) Lift(f *finding.List) Node {
	whole := n.Whole()
	l := lifter{f: f, files: lo.KeyBy(whole.Host.Files, func(file node.UserFile) string { return file.Path })}
	rest := map[string]string{}
	for _, script := range inRunOrder(whole) {
		// A script in a file is judged with the other files.
		if _, isFile := l.files[script.Content.At.SourceName()]; isFile {
			continue
		}
		if text := l.script(script.Content); text != script.Content.Value {
			rest[script.Content.Value] = text
		}
	}
	for _, file := range whole.Host.Files {
		if !isEksctl(file.Path) {
			l.refuseAL2(file.Path+"\n"+file.Content.Value, file.At, "the file "+file.Path)
		}
	}
	var previewed finding.List
	outcome := preview(whole, &previewed)
	calls := lo.Filter(outcome.Specs, func(call node.Spec, _ int) bool { return call.Cluster.Name.Set })
	if !f.HasErrors() && (len(calls) != len(l.calls) || len(calls) > 1) {
		at := lo.LastOr(l.calls, lo.FirstOrEmpty(calls).Cluster.Name.At)
		f.Errorf(at, "bootstrap.sh is not called exactly once, in a way that can be followed; make it one plain command at the top level of a script")
	}
	l.checkSeds(previewed)

	n = n.withScripts(rest)
	if len(l.calls) > 0 && !lo.SomeBy(n.Whole().Scripts.Run, func(s node.Script) bool { return strings.Contains(s.Content.Value, "/eksctl/") }) {
		n = n.withoutFiles(isEksctl)
	}
	sources := []node.Spec{n.Settings}
	for _, call := range calls {
		sources = append(sources, known(call, f))
	}
	n.Settings = input.Merge(f, append(sources, l.edits)...)
	n.Settings.Bootstrapped = false
	return n
}

// checkSeds makes sure that each edit of bootstrap.sh shows in the call, since the edit itself is left out.
func (l *lifter) checkSeds(previewed finding.List) {
	for _, at := range l.seds {
		doubted := slices.ContainsFunc(previewed, func(each finding.Finding) bool {
			return each.Severity != finding.Note && each.At.Source == at.Source && each.At.Line == at.Line
		})
		if doubted {
			l.f.Errorf(at, "this edit of bootstrap.sh cannot be followed, so it cannot be turned into settings; write the setting in a NodeConfig instead")
		} else if len(l.calls) == 0 {
			l.f.Errorf(at, "this edits bootstrap.sh, but the call is not in the input; "+
				"for a managed node group, give the user-data of one of its instances, to which EKS has added the call")
		}
	}
}

// known returns a call's settings, with facts named. What else only the machine knows is an error.
func known(call node.Spec, f *finding.List) node.Spec {
	for _, text := range append(slices.Clone(call.Kubelet.Flags), call.Containerd.ConfigFile) {
		if lo.SomeBy(strings.Fields(nameFacts(text.Value)), func(word string) bool {
			name, _, _ := strings.Cut(word, "=")
			return node.IsUnknown(name)
		}) {
			f.Errorf(text.At, "part of this call's options is known only at boot, so it cannot be written as a setting; spell it out")
			return node.Spec{}
		}
	}
	call = input.Merge(new(finding.List), call)
	for key, label := range call.Labels {
		label.Value = nameFacts(label.Value)
		call.Labels[key] = label
	}
	for i := range call.Taints {
		call.Taints[i].Value = nameFacts(call.Taints[i].Value)
	}
	// A script that works these out asks EKS, as the agent does and as the flags of assemble can say.
	for _, text := range []*node.Text{&call.Cluster.Name, &call.Cluster.Endpoint, &call.Cluster.CertificateAuthority, &call.Cluster.ServiceCIDR} {
		if node.IsUnknown(text.Value) {
			*text = node.Text{}
		}
	}
	refuse := func(what string, at finding.Pos) {
		f.Errorf(at, "%s is known only at boot, so it cannot be written as a setting; spell it out, "+
			"or have a script write it to a NodeConfig in %s", node.Display(what), input.DropInDir)
	}
	for _, arg := range call.Kubelet.Args {
		if node.IsUnknown(arg.Value) {
			refuse("the kubelet flag --"+arg.Name, arg.At)
		}
	}
	for path, leaf := range tree.Encode(call, call.Cluster.Name.At).Leaves("") {
		if node.IsUnknown(path + leaf.String()) {
			refuse(path, leaf.At)
		}
	}
	return call
}

// ContainerdDropIns returns the files that the node's scripts leave in the folder which only Amazon Linux 2 reads.
func (n Node) ContainerdDropIns() []node.Text {
	whole := n.Whole()
	files := lo.SliceToMap(whole.Host.Files, func(file node.UserFile) (string, node.Text) { return file.Path, file.Content })
	maps.Copy(files, preview(whole, new(finding.List)).Files)
	return lo.FilterMap(slices.Sorted(maps.Keys(files)), func(path string, _ int) (node.Text, bool) {
		return files[path], strings.HasPrefix(path, input.ContainerdDropInDir+"/") && strings.HasSuffix(path, ".toml")
	})
}
