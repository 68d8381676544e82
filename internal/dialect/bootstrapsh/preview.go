package bootstrapsh

import (
	_ "embed"
	"slices"
	"strings"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/shell"
)

// Where the package installs the two scripts.
const (
	ScriptPath      = "/etc/eks/bootstrap.sh"
	DisksScriptPath = "/usr/bin/setup-local-disks"
)

var (
	//go:embed bootstrap.sh
	script string
	//go:embed setup-local-disks
	disksScript string
)

// An Outcome is what scripts would do at boot.
type Outcome struct {
	// Specs is what each call of bootstrap.sh and setup-local-disks asks for, in order.
	Specs        []node.Spec
	Bootstrapped bool
	// Files is what the scripts wrote, by path. A text may contain node.Unknown, or be nothing else.
	Files map[string]node.Text
	// Incomplete is set when code that the preview could not follow may hold a call.
	Incomplete bool
}

// Preview follows scripts, given in run order, to their calls of bootstrap.sh. It runs nothing.
// The files are there before the scripts start, and env is the NAME=value pairs that the config gives them.
func Preview(scripts []node.Script, files []node.File, instance node.Instance, f *finding.List, env ...string) Outcome {
	if len(scripts) == 0 {
		return Outcome{}
	}
	var found finding.List
	m := shell.New(shell.Config{
		// The EKS images have had setup-local-disks in each of these.
		Installed: map[string]string{ScriptPath: script, DisksScriptPath: disksScript, "/bin/setup-local-disks": disksScript, "/usr/local/bin/setup-local-disks": disksScript},
		Watched:   node.AgentPath,
	}, &found)
	for _, file := range files {
		if file.LinkTo == "" {
			m.AddFile(file)
		}
	}
	for _, s := range scripts {
		run(m, s, instance, env, &found)
	}
	outcome := Outcome{Files: m.Written()}
	explained := found.HasErrors()
	outcome.Specs, outcome.Bootstrapped = readCalls(m.Commands, &found)
	hidden, indirect := m.Hidden, checkCommands(m.Commands, &found)
	checkEdits(m.Edits, outcome.Files, &found)
	if !outcome.Bootstrapped && !explained {
		hidden = append(hidden, indirect...)
		for _, at := range m.Unread(ScriptPath) {
			hidden = append(hidden, shell.Remark{At: at, Why: "no script runs this file, though something else may"})
		}
		explainNoCall(m.Trace, hidden, &found)
	}
	outcome.Incomplete = removeUnknownDropIns(outcome.Files, &found) || len(hidden) > 0
	*f = append(*f, found.Sorted()...)
	return outcome
}

func run(m *shell.Machine, s node.Script, instance node.Instance, env []string, f *finding.List) {
	early := s.Stage == node.Boothook || s.Stage == node.Bootcmd
	if early {
		env = append(slices.Clip(env), "INSTANCE_ID="+instance.ID)
	}
	before := f.Count(finding.Error)
	failure := m.Run(s.Name, s.Content, env)
	if failure != nil && !early && f.Count(finding.Error) == before {
		f.Warnf(failure.At, "script %s ends here with %s, and a failed script keeps kubelet down unless scripts.onFailure is continue; make it end with status 0",
			s.Name, failure.Why)
	}
}

// removeUnknownDropIns keeps drop-ins of which nothing is known from being judged, and reports whether there were any.
func removeUnknownDropIns(files map[string]node.Text, f *finding.List) (removed bool) {
	for name, text := range files {
		if strings.HasPrefix(name, "/etc/eks/nodeadm.d/") && strings.HasPrefix(text.Value, node.Unknown) {
			f.Notef(text.At, "what %s holds is known only at boot, so its settings are missing from the preview", node.Display(name))
			delete(files, name)
			removed = true
		}
	}
	return removed
}

// explainNoCall says why the preview found no call, where the scripts have one or could hide one.
func explainNoCall(trace shell.Trace, hidden []shell.Remark, f *finding.List) {
	if len(hidden) > 0 {
		if first := hidden[0]; first.Why != "" {
			f.Notef(first.At, "%s, so a call of bootstrap.sh may be missing from the preview", first.Why)
		}
		return
	}
	sites := trace.Sites[ScriptPath]
	if len(sites) == 0 {
		return
	}
	severity, cause := finding.Error, "no way through the script leads to it; check the conditions and functions around it"
	if trace.AssumedUnset {
		severity = finding.Warning
	}
	site := sites[0]
	for _, stop := range trace.Stops {
		if stop.At.Source == site.Source && stop.At.Part == site.Part && stop.At.Line <= site.Line {
			cause = "the script stops at " + stop.At.String() + ", where " + stop.Why + "; correct that first"
		}
	}
	if slices.ContainsFunc(trace.Edits, func(e shell.Edit) bool { return e.Path == ScriptPath }) && strings.HasPrefix(cause, "no way") {
		cause += ", and the edits of bootstrap.sh"
	}
	f.Addf(severity, site, "this call of bootstrap.sh never joins the node: %s", cause)
}
