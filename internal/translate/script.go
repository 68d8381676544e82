package translate

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"
	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeagent/nodeagent/internal/dialect/bootstrapsh"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
	"github.com/nodeagent/nodeagent/internal/words"
)

const (
	al2KubeletConfig = "/etc/kubernetes/kubelet/kubelet-config.json"
	daemonReload     = "systemctl daemon-reload"
)

var (
	al2Only = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`/etc/eks/(bootstrap\.sh|containerd|max-pods-calculator\.sh|eni-max-pods\.txt)|kubelet-config\.json|kubelet\.service\.d(?s:.*)KUBELET_(EXTRA_)?ARGS|KUBELET_(EXTRA_)?ARGS(?s:.*)kubelet\.service\.d`)
	})
	needsKubelet = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\b(kubelet|kubectl|crictl|ctr|nerdctl)\b|/etc/kubernetes|/etc/containerd|/mnt/k8s-disks`)
	})
)

// A lifter goes through the scripts in run order.
type lifter struct {
	files map[string]node.UserFile
	calls []finding.Pos
	seds  []finding.Pos // of bootstrap.sh
	edits node.Spec     // to kubelet's config file
	moved bool          // a command after the call has been warned of
	f     *finding.List
}

// A fate is what becomes of a statement.
type fate int

const (
	kept    fate = iota
	removed      // it has become a setting
	inert        // it only serves other statements, so a script of nothing else is left out
)

// script returns what is left of a script, or "" if that would do nothing.
func (l *lifter) script(text node.Text) string {
	if len(l.calls) == 0 && !al2Only().MatchString(text.Value) && !strings.Contains(text.Value, eksctlScripts) {
		return text.Value
	}
	text.Value = strings.TrimSuffix(text.Value, reservedDefaults)
	src, ok := parse(text.Value)
	if !ok {
		l.keep(text.Value, text.At)
		return text.Value
	}
	fates := make([]fate, len(src.statements))
	for i, stmt := range src.statements {
		fates[i] = l.statement(src, stmt, text.At.Within(int(stmt.Pos().Line()), 0))
	}
	switch {
	case len(src.changes) == 0:
		return text.Value
	case !slices.Contains(fates, kept):
		return ""
	}
	src.dropUnusedVariables(fates)
	return strings.TrimRight(src.edited(), "\n") + "\n"
}

func (l *lifter) statement(src *source, stmt *syntax.Stmt, at finding.Pos) fate {
	first := firstCommand(stmt)
	args := withoutWrappers(src.words(first))
	switch name := lo.FirstOrEmpty(args); {
	case name == bootstrapsh.ScriptPath, strings.HasPrefix(name, eksctlScripts) && name != eksctlHelper:
		return l.call(src, stmt, name, at)
	case name == "-c" && len(args) == 2 && first == stmt && !node.IsUnknown(lo.LastOrEmpty(new(source).words(stmt))):
		return l.nested(src, stmt, tree.Of(args[1], at))
	case first == stmt && name == "sed" && lo.LastOrEmpty(args) == bootstrapsh.ScriptPath && passesOptions(args):
		l.seds = append(l.seds, at)
		src.remove(stmt)
		return removed
	case first == stmt && name == eksctlHelper:
		src.remove(stmt)
		return removed
	case len(l.calls) > 0 && lo.EveryBy(chain(stmt), func(s *syntax.Stmt) bool { return restartsKubelet(src.words(s)) }):
		if strings.Contains(printed(stmt), daemonReload) { // which the user's own units may need
			src.replace(stmt.Cmd, daemonReload)
			return inert
		}
		src.remove(stmt)
		return removed
	}
	if config := src.configEdit(stmt, at); config != nil {
		l.edits.Kubelet.Config = tree.Merge(l.edits.Kubelet.Config, config)
		src.remove(stmt)
		return removed
	}
	if src.note(stmt); src.isInert(stmt) {
		return inert
	}
	l.keep(src.resolved(stmt), at)
	return kept
}

func (l *lifter) call(src *source, stmt *syntax.Stmt, name string, at finding.Pos) fate {
	l.calls = append(l.calls, at)
	if extra, ok := l.files[eksctlExtra]; ok && name != bootstrapsh.ScriptPath {
		docs, _ := tree.ParseYAML(extra.Content.Value, extra.Content.At, l.f)
		l.edits.Kubelet.Config = tree.Merge(l.edits.Kubelet.Config, lo.FirstOrEmpty(docs))
	}
	first := firstCommand(stmt)
	if src.words(first)[0] == "exec" {
		src.replace(first, "exit 0")
		return removed
	}
	// What follows || never runs once the call succeeds, and what follows | only logs it.
	for _, next := range afterSuccess(stmt) {
		if !src.isInert(next) {
			src.replace(first, "true")
			l.keep(printed(next), at)
			return kept
		}
	}
	src.remove(stmt)
	return removed
}

// nested handles bash -c TEXT, in which eksctl wraps its users' commands.
func (l *lifter) nested(src *source, stmt *syntax.Stmt, inner node.Text) fate {
	rest := l.script(inner)
	if rest == "" {
		src.remove(stmt)
		return removed
	}
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok && rest != inner.Value {
		src.replace(call.Args[len(call.Args)-1], words.ShellQuote(rest))
	}
	return kept
}

// passesOptions reports whether a sed of bootstrap.sh is one of the recipes that only pass options to it.
func passesOptions(args []string) bool {
	program := strings.Join(args, " ")
	return !node.IsUnknown(program) && (strings.Contains(program, "source /etc/profile.d/") || strings.Contains(program, "KUBELET_EXTRA_ARGS"))
}

// keep judges text that stays in a script, which in the new user-data runs before kubelet starts.
func (l *lifter) keep(text string, at finding.Pos) {
	switch {
	case l.refuseAL2(text, at, "this command"), len(l.calls) == 0:
	case needsKubelet().MatchString(text):
		l.f.Errorf(at, "this command follows the call of bootstrap.sh and uses %s, but without that call scripts run before kubelet starts; "+
			"make it a setting or a systemd unit that is ordered after kubelet", needsKubelet().FindString(text))
	case strings.Contains(text, "cfn-signal"):
		l.f.Warnf(at, "cfn-signal now runs before kubelet starts, so it reports success whether or not the node joins; "+
			"to keep its meaning, send it from a systemd unit that is ordered after kubelet")
	case !l.moved:
		l.moved = true
		l.f.Warnf(at, "the commands from here on followed the call of bootstrap.sh, and now run before kubelet starts; check that they do not need it")
	}
}

func (l *lifter) refuseAL2(text string, at finding.Pos, what string) bool {
	switch found := al2Only().FindString(text); {
	case found == "":
		return false
	case strings.Contains(found, "kubelet.service.d"):
		l.f.Errorf(at, "%s passes flags to kubelet through a variable that only Amazon Linux 2 and nodeagent expand; give them as kubelet flags instead", what)
	case found == bootstrapsh.ScriptPath:
		l.f.Errorf(at, "%s uses %s in a way that cannot be turned into settings; make it one plain call at the top level of a script", what, found)
	default:
		l.f.Errorf(at, "%s uses %s, which only Amazon Linux 2 has, in a way that cannot be turned into settings; write the setting in a NodeConfig instead", what, found)
	}
	return true
}

// withoutWrappers skips the programs that only start another.
func withoutWrappers(args []string) []string {
	for len(args) > 1 && slices.Contains([]string{"sudo", "exec", "time", "bash", "sh", "-e", "-x", "-ex", "-xe", "-E"}, path.Base(args[0])) {
		args = args[1:]
	}
	return args
}

func restartsKubelet(args []string) bool {
	command := strings.TrimSuffix(strings.Join(withoutWrappers(args), " "), ".service")
	return slices.Contains([]string{daemonReload, "systemctl restart kubelet", "service kubelet restart", "snap restart kubelet-eks"}, command)
}
