package shell

import (
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// wrapper carries out a program whose job is to start another, and reports whether the name is one.
func (r *runner) wrapper(name string, args []Word, env func() map[string]string) bool {
	rest := args[1:]
	switch name {
	case "bash", "sh", "dash":
		r.shell(args, env())
	case "sudo":
		flags, command := leadingFlags(rest, "-u", "-g", "-C", "-D", "-p", "--user", "--group")
		keep := slices.ContainsFunc(flags, func(flag string) bool {
			return strings.HasPrefix(flag, "--preserve-env") || !strings.HasPrefix(flag, "--") && strings.Contains(flag, "E")
		})
		r.executeWith(command, env, keep, nil)
	case "env":
		flags, command := leadingFlags(rest, "-u", "--unset", "-C")
		if len(command) == 0 {
			return false
		}
		r.executeWith(command, env, !slices.Contains(flags, "-i") && !slices.Contains(flags, "-"), flags)
	case "su", "runuser", "flock":
		return r.withCommandOption(name, args, env)
	case "nohup", "setsid", "nice", "ionice", "stdbuf", "time", "systemd-cat":
		_, command := leadingFlags(rest, "-n", "-c", "-t")
		r.execute(command, env)
	case "timeout":
		_, command := leadingFlags(rest, "-s", "-k", "--signal", "--kill-after")
		// It ends a loop that would not end by itself.
		outer := r.background
		r.background = true
		r.execute(command[min(1, len(command)):], env)
		r.background, r.status = outer, either(r.status, unsure)
	case "cloud-init-per":
		r.execute(rest[min(2, len(rest)):], env)
	default:
		return false
	}
	return true
}

// leadingFlags splits off the options before a command, with the values of those that take one.
func leadingFlags(args []Word, valued ...string) (flags []string, rest []Word) {
	for len(args) > 0 && strings.HasPrefix(args[0].Text, "-") {
		n := 1
		if slices.Contains(valued, args[0].Text) {
			n = min(2, len(args))
		}
		flags, args = append(flags, texts(args[:n])...), args[n:]
	}
	return flags, args
}

// executeWith starts a command that may begin with NAME=value words.
func (r *runner) executeWith(command []Word, inherited func() map[string]string, keep bool, without []string) {
	env := map[string]string{}
	if keep {
		maps.Copy(env, inherited())
	}
	for _, name := range without {
		delete(env, name)
	}
	for len(command) > 0 {
		name, value, ok := strings.Cut(command[0].Text, "=")
		if !ok || !syntax.ValidName(name) {
			break
		}
		env[name], command = value, command[1:]
	}
	r.execute(command, func() map[string]string { return env })
}

func (r *runner) withCommandOption(name string, args []Word, env func() map[string]string) bool {
	if i := slices.Index(texts(args), "-c"); i > 0 {
		r.shell(slices.Concat(args[:1], args[i:min(i+2, len(args))]), env())
		return true
	}
	_, rest := leadingFlags(args[1:], "-w", "-E", "--timeout")
	if name != "flock" || len(rest) < 2 {
		return false
	}
	r.execute(rest[1:], env)
	return true
}

// shell carries out bash, given a text with -c, a file, or its standard input.
func (r *runner) shell(args []Word, env map[string]string) {
	n := 1
	var short []byte
	for n < len(args) && strings.IndexAny(args[n].Text, "-+") == 0 {
		flag := args[n].Text
		if n++; !strings.HasPrefix(flag, "--") {
			if short = append(short, flag...); strings.HasSuffix(flag, "o") {
				n = min(n+1, len(args))
			}
		}
	}
	letters, flags, operands := string(short), texts(args[1:n]), args[n:]
	run := func(argv []Word, text string, from origin) {
		r.spawn(argv, env, func(child *runner) {
			child.setOptions(flags)
			child.source(text, from)
		})
	}
	switch {
	case strings.Contains(letters, "n") || slices.Contains(flags, "--version"):
		r.status = unsure
	case strings.Contains(letters, "c") && len(operands) > 0:
		argv := args[:1]
		if len(operands) > 1 {
			argv = operands[1:]
		}
		run(argv, operands[0].Text, r.here())
	case strings.Contains(letters, "s") || len(operands) == 0:
		text, from := r.read("-")
		run(slices.Concat(args[:1], operands), text, from)
	default:
		location := r.path(operands[0].Text)
		f := r.files.get(location)
		if f == nil {
			r.external(slices.Concat([]Word{{location, operands[0].At}}, operands[1:]), func() map[string]string { return env })
			return
		}
		from := r.originOf(location, f)
		r.forkEach(len(f.versions), func(i int) { run(operands, f.versions[i], from) })
	}
}
