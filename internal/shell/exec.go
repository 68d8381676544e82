package shell

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
)

// searchPath is where a bare name is looked for among the files in memory.
var searchPath = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}

// isSystemProgram reports whether a name is of a distribution's or AWS's program, which runs no script of the user's.
func isSystemProgram(name string) bool {
	dir := path.Dir(name)
	return !strings.Contains(name, "/") || slices.Contains(searchPath[2:], dir) || dir == "/opt/aws/bin" || dir == "/etc/eks"
}

func isShell(name string) bool {
	base := path.Base(name)
	return base == "bash" || base == "sh" || base == "dash"
}

// simple runs a simple command whose words are expanded.
func (r *runner) simple(assigns []*syntax.Assign, args []Word) {
	if len(args) == 0 {
		for _, a := range assigns {
			r.assign(a)
		}
		r.finish(r.lastOutput)
		return
	}
	outer := map[string]*expand.Variable{}
	for _, a := range assigns {
		if _, seen := outer[a.Name.Value]; !seen {
			outer[a.Name.Value] = r.vars.get(a.Name.Value)
		}
		r.assign(a)
		r.vars.put(a.Name.Value, exported(r.stored(a.Name.Value).Str))
	}
	switch fn := r.funcs.get(args[0].Text); {
	case r.flow != onward:
	case fn != nil:
		r.call(fn, args)
	default:
		r.builtinOrProgram(args)
	}
	for name, v := range outer {
		r.vars.put(name, v)
	}
}

// execute starts a program, as exec(2) would. The environment is a function since few programs need it.
func (r *runner) execute(args []Word, env func() map[string]string) {
	if len(args) == 0 {
		r.status = unsure
		return
	}
	r.m.enter()
	defer r.m.leave()
	name := args[0].Text
	if location, f := r.find(name); f != nil {
		r.executeFile(location, f, args, env())
		return
	}
	if isSystemProgram(name) && (r.wrapper(path.Base(name), args, env) || r.utility(path.Base(name), texts(args[1:]), env)) {
		return
	}
	r.external(args, env)
}

func (r *runner) find(name string) (string, *file) {
	if strings.Contains(name, "/") {
		return r.path(name), r.files.get(r.path(name))
	}
	dirs := searchPath
	if v := r.vars.get("PATH"); v != nil {
		dirs = slices.Concat(strings.Split(v.Str, ":"), searchPath)
		r.m.spend(len(dirs))
	}
	for _, dir := range dirs {
		if f := r.files.get(dir + "/" + name); f != nil {
			return dir + "/" + name, f
		}
	}
	return "", nil
}

func (r *runner) executeFile(location string, f *file, args []Word, env map[string]string) {
	if f.noExec && r.certain() && !strings.HasPrefix(f.versions[0], node.Unknown) {
		severity := finding.Warning // the image may have had a file there, whose mode was kept
		if f.given {
			severity = finding.Error
		}
		r.m.f.Addf(severity, r.m.at, "%s is run but was never made executable; give it mode 0755, or run it with bash", node.Display(location))
	}
	if strings.HasPrefix(f.versions[0], node.Unknown) && isSystemProgram(args[0].Text) && r.m.config.Installed[location] == "" && !strings.HasSuffix(location, ".sh") {
		r.external(args, func() map[string]string { return env }) // a downloaded tool
		return
	}
	from := r.originOf(location, f)
	r.forkEach(len(f.versions), func(i int) {
		r.spawn(args, env, func(child *runner) { child.interpret(f.versions[i], from) })
	})
}

// originOf returns where a file's lines are reported. Those of an installed script are reported at its call.
func (r *runner) originOf(location string, f *file) origin {
	if r.m.config.Installed[location] != "" {
		return origin{at: r.m.at, computed: true, installed: true}
	}
	return cmp.Or(f.origin, r.here())
}

// interpret runs a program's text in this new shell, if its #! line names one.
func (r *runner) interpret(text string, from origin) {
	first, _, _ := strings.Cut(text, "\n")
	line, hasShebang := strings.CutPrefix(first, "#!")
	words := strings.Fields(line)
	if hasShebang && len(words) > 0 {
		for len(words) > 1 && (path.Base(words[0]) == "env" || words[0] == "-S") {
			words = words[1:]
		}
		if !isShell(words[0]) {
			r.m.hide(from.at, "the preview does not follow "+node.Display(path.Base(words[0]))+" scripts")
			r.print(node.Unknown + "\n")
			r.status = unsure
			return
		}
		r.setOptions(words[1:])
	}
	r.source(text, from)
}

// external records a program that is not modelled. Its output and status are unknown.
func (r *runner) external(args []Word, env func() map[string]string) {
	name := args[0].Text
	command := Command{Args: args, Maybe: !r.certain(), Caller: r.argv}
	r.status = unsure
	switch {
	case name == r.m.config.Watched:
		command.Env, r.status = env(), 0
	case node.IsUnknown(name):
		r.m.hide(r.m.at, "what runs here is known only at boot")
	case !isSystemProgram(name):
		r.m.hide(r.m.at, "the input does not hold the program that runs here")
	}
	r.m.Commands = append(r.m.Commands, command)
	for _, target := range writtenBy(path.Base(name), texts(args[1:])) {
		r.write(r.path(target), node.Unknown+"\n", r.here())
	}
	r.print(node.Unknown + "\n")
}

// writtenBy returns the files that a well-known program would download or change in place.
func writtenBy(program string, args []string) []string {
	paths := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return !path.IsAbs(arg) || strings.ContainsAny(arg, " \n") })
	switch program {
	case "curl", "wget":
		short := map[string]string{"curl": "o", "wget": "O"}[program]
		for i, arg := range args[:max(len(args)-1, 0)] {
			isShort := strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--") && strings.HasSuffix(arg, short)
			if (isShort || arg == "--output" || arg == "--output-document") && args[i+1] != "-" {
				return args[i+1 : i+2]
			}
		}
	case "aws":
		if i := slices.Index(args, "cp"); i >= 0 && i+2 < len(args) && strings.HasPrefix(args[i+1], "s3://") && args[i+2] != "-" {
			return args[i+2 : i+3]
		}
	case "dd":
		for _, arg := range args {
			if target, ok := strings.CutPrefix(arg, "of="); ok {
				return []string{target}
			}
		}
	case "patch", "ed", "ex", "vi", "vim", "sponge", "truncate", "crudini", "dasel":
		return paths
	case "perl", "ruby", "awk", "gawk", "yq", "tomlq":
		if slices.ContainsFunc(args, func(arg string) bool {
			return strings.HasPrefix(arg, "--in") || strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--") && strings.Contains(arg, "i")
		}) {
			return paths
		}
	}
	return nil
}

// sourceFile carries out source and the dot.
func (r *runner) sourceFile(args []Word) {
	if len(args) == 0 {
		r.status = failed
		return
	}
	location := r.path(args[0].Text)
	f := r.files.get(location)
	if f == nil {
		if location, f = r.find(args[0].Text); f == nil {
			// What a distribution keeps in /etc only sets variables.
			if !strings.HasPrefix(args[0].Text, "/etc/") {
				r.m.hide(r.m.at, "the input does not hold the file that is sourced here")
			}
			r.status, r.open = unsure, true
			return
		}
	}
	mark, params, from := len(r.parked), r.params, r.originOf(location, f)
	if len(args) > 1 {
		r.params = texts(args[1:])
	}
	r.open = r.open || f.partial
	run := func() { r.forkEach(len(f.versions), func(i int) { r.source(f.versions[i], from) }) }
	if f.maybe {
		r.fork(run, func() { r.status = unsure })
	} else {
		run()
	}
	if r.land(mark, returning); len(args) > 1 {
		r.params = params
	}
}
