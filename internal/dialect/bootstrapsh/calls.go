package bootstrapsh

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/shell"
)

// An agentCall is `nodeagent bootstrap` or `nodeagent disks`, as a script would start it.
type agentCall struct {
	disks bool
	words []word
	at    finding.Pos
	maybe bool
}

func agentCallOf(command shell.Command) (agentCall, bool) {
	if len(command.Args) < 2 || path.Base(command.Args[0].Text) != "nodeagent" {
		return agentCall{}, false
	}
	verb, args := command.Args[1].Text, command.Args[2:]
	c := agentCall{disks: verb == "disks", at: command.Args[0].At, maybe: command.Maybe}
	// The installed scripts pass their arguments on one for one, so each has the line that the user wrote it on.
	written := args
	if caller := command.Caller; len(caller) == len(args)+1 {
		c.at, written = caller[0].At, caller[1:]
	}
	given := lo.Map(args, func(w shell.Word, _ int) string { return w.Text })
	if !c.disks {
		all := WithDefaults(given, func(name string) string { return command.Env[name] })
		c.words = wordsAt(all[:len(all)-len(given)], c.at)
	}
	for i, text := range given {
		c.words = append(c.words, word{text, written[i].At})
	}
	return c, c.disks || verb == "bootstrap"
}

func (c agentCall) read(f *finding.List) node.Spec {
	if c.disks {
		return readDisks(c.words, c.at, f)
	}
	return read(c.words, c.at, f)
}

// readCalls returns what the calls ask for. Where only the machine decides between two, one Spec stands for both.
func readCalls(commands []shell.Command, f *finding.List) (specs []node.Spec, bootstrapped bool) {
	var calls []agentCall
	for _, command := range commands {
		c, ok := agentCallOf(command)
		if !ok {
			continue
		}
		c.read(f)
		bootstrapped = bootstrapped || !c.disks
		if c.maybe {
			f.Notef(c.at, "whether this call happens is known only at boot; the preview takes it that it does, and shows what other calls disagree on as known at boot")
		}
		_, i, found := lo.FindLastIndexOf(calls, func(earlier agentCall) bool { return earlier.disks == c.disks })
		if found && (c.maybe || calls[i].maybe) {
			calls[i] = blendCalls(calls[i], c)
		} else {
			calls = append(calls, c)
		}
	}
	return lo.Map(calls, func(c agentCall, _ int) node.Spec { return c.read(new(finding.List)) }), bootstrapped
}

func blendCalls(a, b agentCall) agentCall {
	blended := agentCall{disks: a.disks, at: a.at, maybe: true}
	if a.disks {
		if blended.words = a.words; !slices.EqualFunc(a.words, b.words, func(x, y word) bool { return x.text == y.text }) {
			blended.words = []word{{node.Unknown, a.at}}
		}
		return blended
	}
	var ignored finding.List
	first, second := split(a.words, &ignored), split(b.words, &ignored)
	name := first.clusterName(a.at)
	blended.words = []word{{shell.Blend(name.Value, second.clusterName(b.at).Value), cmp.Or(name.At, a.at)}}
	for _, o := range options {
		x, y := first.values[o.name], second.values[o.name]
		if text := shell.Blend(x.text, y.text); text != "" {
			blended.words = append(blended.words, word{o.name, a.at}, word{text, cmp.Or(x.at, y.at)})
		}
	}
	return blended
}

// inspectors only look at a file that they are given.
var inspectors = []string{"ls", "stat", "file", "grep", "egrep", "head", "tail", "wc", "diff", "cmp", "md5sum", "sha256sum"}

// checkCommands warns about programs that cannot do what the script wants, and returns those that may call bootstrap.sh.
func checkCommands(commands []shell.Command, f *finding.List) (hidden []shell.Remark) {
	for _, command := range commands {
		first := stray{word: word{command.Args[0].Text, command.Args[0].At}}
		switch name := path.Base(first.text); {
		case name == "nodeadm":
			f.Warnf(first.at, "this script calls nodeadm, whose work nodeagent does, and the preview does not show its effect; "+
				"remove the call, and put its NodeConfig in the user-data or under /etc/eks/nodeadm.d")
		case first.isFlag():
			f.Warnf(first.at, "the shell takes %s for a command, so the line before it is cut short; end that line with a backslash, with no space, comment or blank line after it",
				first.name())
		case name == path.Base(ScriptPath) && !strings.Contains(first.text, "/"):
			f.Warnf(first.at, "bootstrap.sh is not on the PATH; call it as %s", ScriptPath)
		case !slices.Contains(inspectors, name) && slices.ContainsFunc(command.Args[1:], func(w shell.Word) bool { return strings.Contains(w.Text, ScriptPath) }):
			hidden = append(hidden, shell.Remark{At: first.at, Why: "the preview does not follow " + excerpt(name)})
		}
	}
	return hidden
}

// liveConfigs names the program that reads each file which scripts edit in place.
var liveConfigs = []struct{ prefix, program string }{
	{"/etc/kubernetes/kubelet/kubelet-config.json", "kubelet"},
	{"/etc/kubernetes/kubelet/config.json", "kubelet"},
	{"/etc/systemd/system/kubelet.service", "kubelet"},
	{"/etc/eks/kubelet/environment", "kubelet"},
	{"/etc/containerd/config.toml", "containerd"},
	{"/etc/containerd/base-runtime-spec.json", "containerd"},
}

func checkEdits(edits []shell.Edit, files map[string]node.Text, f *finding.List) {
	var lastEdit finding.Pos
	for _, edit := range edits {
		switch {
		case edit.Path == ScriptPath && edit.Kind == shell.Opaque:
			f.Warnf(edit.At, "the preview cannot follow this edit of bootstrap.sh, whose text is not EKS's; pass the setting as an option or an exported variable instead")
		case edit.Path == ScriptPath && edit.Kind == shell.NoEffect:
			f.Warnf(edit.At, "this sed changes nothing in bootstrap.sh, whose text is not EKS's; pass the setting as an option or an exported variable instead")
		case edit.Path == ScriptPath:
			lastEdit = edit.At
		case edit.Path == "/etc/eks/containerd/containerd-config.toml":
			f.Warnf(edit.At, "nodeagent does not read %s, so this edit has no effect; edit /etc/containerd/config.toml instead", edit.Path)
		}
		for _, config := range liveConfigs {
			if rest, ok := strings.CutPrefix(edit.Path, config.prefix); ok && (rest == "" || strings.HasPrefix(rest, ".d/")) {
				f.Notef(edit.At, "this script edits %s; %s gets the edit at boot, but the preview does not show it", node.Display(edit.Path), config.program)
			}
		}
	}
	lastLine := script[strings.LastIndex(script, "\nexec "):]
	if _, after, _ := strings.Cut(files[ScriptPath].Value, lastLine); strings.TrimSpace(after) != "" {
		f.Warnf(lastEdit, "lines added at the end of bootstrap.sh never run, since it ends with exec; put them in a script of their own")
	}
}
