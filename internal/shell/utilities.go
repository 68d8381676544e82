package shell

import (
	"maps"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"

	"github.com/nodeagent/nodeagent/internal/node"
)

// utility carries out a common program, and reports whether the name is one.
func (r *runner) utility(name string, args []string, env func() map[string]string) bool {
	status := 0
	switch name {
	case "true", "sleep":
	case "mkdir", "touch", "chown", "logger":
		status = unsure
	case "false":
		status = 1
	case "test":
		status = r.testCommand(args)
	case "[":
		if status = unsure; len(args) > 0 && args[len(args)-1] == "]" {
			status = r.testCommand(args[:len(args)-1])
		}
	case "echo":
		r.echo(args)
	case "printf":
		r.printf(args)
	case "pwd":
		r.print(r.dir + "\n")
	case "cat":
		status = r.cat(args)
	case "tee":
		r.tee(args)
	case "cp", "mv", "install", "ln":
		r.copyFiles(name, args)
		status = unsure
	case "rm":
		r.remove(args)
	case "chmod":
		r.chmod(args)
		status = unsure
	case "sed":
		status = r.sed(args)
	default:
		return r.filter(name, args, env)
	}
	r.status = status
	return true
}

func (r *runner) echo(args []string) {
	end, escapes := "\n", false
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' && strings.Trim(args[0][1:], "neE") == "" {
		if strings.Contains(args[0], "n") {
			end = ""
		}
		escapes, args = escapes || strings.Contains(args[0], "e"), args[1:]
	}
	text := strings.Join(args, " ")
	if escapes {
		formatted, _, err := expand.Format(nil, "%b", []string{text})
		text = r.expanded(formatted, err)
	}
	r.print(text + end)
}

func (r *runner) printf(args []string) {
	variable := ""
	if len(args) > 1 && args[0] == "-v" {
		variable, args = args[1], args[2:]
	}
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	if len(args) == 0 {
		return
	}
	text := r.format(args[0], args[1:])
	if variable != "" {
		r.set(variable, text)
	} else {
		r.print(text)
	}
}

func (r *runner) format(format string, args []string) string {
	if hasWideField(format) {
		return node.Unknown
	}
	var text strings.Builder
	for rest := append([]string{}, args...); ; {
		piece, used, err := expand.Format(nil, format, rest)
		if err != nil {
			return node.Unknown
		}
		r.m.spend(1 + len(format)/bytesPerStep)
		r.m.handle(text.Len() + len(piece))
		text.WriteString(piece)
		if rest = rest[min(used, len(rest)):]; used == 0 || len(rest) == 0 {
			return derived(text.String(), strings.Join(args, " "))
		}
	}
}

// hasWideField reports whether a format could pad a value to a thousand characters or more.
func hasWideField(format string) bool {
	return slices.ContainsFunc(strings.Split(format, "%")[1:], func(verb string) bool {
		rest := strings.TrimLeft(verb, "0123456789+- #.")
		return len(verb)-len(rest) > 3 || strings.HasPrefix(rest, "*")
	})
}

// readAll returns the text of the files, or of stdin when there are none.
func (r *runner) readAll(names []string) (string, origin) {
	if len(names) == 0 {
		return r.read("-")
	}
	var all strings.Builder
	first, from := r.read(names[0])
	all.WriteString(first)
	for _, name := range names[1:] {
		text, _ := r.read(name)
		r.m.handle(all.Len() + len(text))
		all.WriteString(text)
	}
	return all.String(), from
}

// statusAfterReading is a program's status when the text that it read may not be there.
func statusAfterReading(text string) int {
	if node.IsUnknown(text) {
		return unsure
	}
	return 0
}

func (r *runner) cat(args []string) int {
	_, names, ok := parseFlags(args, "u", "")
	text, from := r.readAll(names)
	if !ok {
		text = node.Unknown + "\n"
	}
	r.printFrom(text, from)
	return statusAfterReading(text)
}

func (r *runner) tee(args []string) {
	flags, names, _ := parseFlags(args, "aip", "")
	text, from := r.read("-")
	for _, name := range names {
		if flags.has('a') || slices.Contains(args, "--append") {
			r.appendTo(r.path(name), text, from)
		} else {
			r.write(r.path(name), text, from)
		}
	}
	r.printFrom(text, from)
}

// copyFiles carries out cp, mv, install and ln. A link is taken for a copy.
func (r *runner) copyFiles(program string, args []string) {
	valued := "t"
	if program == "install" {
		valued = "tmog"
	}
	flags, names, _ := parseFlags(args, "", valued)
	if flags.has('t') {
		names = append(names, flags['t']+"/")
	}
	if len(names) < 2 || program == "install" && flags.has('d') {
		return
	}
	sources, target := names[:len(names)-1], names[len(names)-1]
	intoFolder := len(sources) > 1 || r.isFolder(target)
	for _, source := range sources {
		from, to := r.path(source), r.path(target)
		if intoFolder {
			to = path.Join(to, path.Base(from))
		}
		copied := file{versions: []string{node.Unknown + "\n"}, origin: r.here()}
		if f := r.files.get(from); f != nil && !f.partial {
			copied = *f
		}
		if old := r.files.get(to); old != nil && program == "cp" {
			copied.noExec = old.noExec
		}
		copied.noExec = copied.noExec && program != "install" && program != "ln"
		if program == "mv" {
			r.files.put(from, nil)
		}
		r.save(to, copied)
	}
}

// isFolder guesses, since only files are kept.
func (r *runner) isFolder(name string) bool {
	full := r.path(name)
	r.m.spend(len(r.files.all()) / 8)
	return strings.HasSuffix(name, "/") || strings.HasSuffix(name, ".d") || full == r.dir || slices.Contains(searchPath, full) ||
		slices.Contains([]string{"/tmp", "/opt", "/root", "/etc/containerd"}, full) || len(r.under(full)) > 0
}

func (r *runner) under(folder string) []string {
	r.m.spend(len(r.files.all()) / 8)
	prefix := strings.TrimSuffix(folder, "/") + "/"
	return slices.DeleteFunc(slices.Collect(maps.Keys(r.files.all())), func(name string) bool { return !strings.HasPrefix(name, prefix) })
}

func (r *runner) remove(args []string) {
	_, names, _ := parseFlags(args, "", "")
	for _, name := range names {
		for _, gone := range append(r.under(r.path(name)), r.path(name)) {
			r.files.put(gone, nil)
		}
	}
}

// chmod takes any mode for an executable one: the point is only never to blame a mode wrongly.
func (r *runner) chmod(args []string) {
	for _, name := range args {
		if node.IsUnknown(name) {
			name = "/"
		}
		for _, changed := range append(r.under(r.path(name)), r.path(name)) {
			if f := r.files.get(changed); f != nil && f.noExec {
				executable := *f
				executable.noExec = false
				r.files.put(changed, &executable)
			}
		}
	}
}
