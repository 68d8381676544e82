package shell

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeagent/nodeagent/internal/node"
)

func (r *runner) builtinOrProgram(words []Word) {
	name, args := words[0].Text, texts(words[1:])
	switch name {
	case ":", "shopt", "umask", "ulimit", "hash", "disown":
		r.status = 0
	case "source", ".":
		r.sourceFile(words[1:])
	case "eval":
		r.source(strings.Join(args, " "), r.here())
	case "exec":
		_, command := leadingFlags(words[1:], "-a")
		r.execute(command, r.environ)
		r.onExit = ""
		if r.origin.installed {
			r.flow = exiting
		} else {
			r.stop("exec replaces the script")
		}
	case "command", "builtin", "type", "which":
		r.commandBuiltin(name, words[1:])
	case "exit", "return":
		r.leave(name, args)
	case "break", "continue":
		r.skip(name, args)
	case "export", "local", "declare", "readonly", "typeset":
		// The parser takes these for ordinary commands when they are quoted.
		var assigns []*syntax.Assign
		for _, arg := range args {
			assigns = append(assigns, &syntax.Assign{Naked: true, Value: quoted(arg)})
		}
		r.declare(name, assigns)
	default:
		if status, ok := r.settingBuiltin(name, args); ok {
			r.status = status
			return
		}
		// Unknown text that is sourced or given to eval arrives here.
		r.open = r.open || strings.HasPrefix(name, node.Unknown)
		r.execute(words, r.environ)
	}
}

// settingBuiltin carries out a builtin that changes the shell's variables or settings.
func (r *runner) settingBuiltin(name string, args []string) (status int, ok bool) {
	switch name {
	case "set":
		if rest := r.setOptions(args); len(rest) > 0 || slices.Contains(args, "--") {
			r.params, r.endless = rest, slices.Contains(rest, node.Unknown)
		}
	case "shift":
		status = r.shift(count(args))
	case "unset":
		status = r.unset(args)
	case "cd", "pushd", "popd":
		target := node.Unknown
		if len(args) > 0 && args[len(args)-1] != "-" && name != "popd" {
			target = args[len(args)-1]
		}
		if r.dir = r.path(target); strings.HasPrefix(target, node.Unknown) {
			r.dir = "/" + node.Unknown
		}
		if r.m.handle(len(r.dir)); len(r.under(r.dir)) == 0 {
			status = unsure
		}
	case "trap":
		if len(args) > 1 && (slices.Contains(args[1:], "EXIT") || slices.Contains(args[1:], "0")) {
			r.onExit = strings.TrimPrefix(args[0], "-")
		}
	case "read":
		status = r.readLine(args)
	case "mapfile", "readarray":
		status = r.mapfile(args)
	case "getopts":
		if len(args) > 1 {
			r.set(args[1], node.Unknown)
		}
		status = unsure
	default:
		return 0, false
	}
	return status, true
}

func (r *runner) shift(n int) int {
	switch {
	case r.endless && n >= len(r.params):
		r.params = []string{node.Unknown}
		return unsure
	case n > len(r.params):
		return 1
	}
	r.params = r.params[n:]
	return 0
}

// count reads the optional number of shift, break and continue.
func count(args []string) int {
	if len(args) > 0 {
		if n, err := strconv.Atoi(args[0]); err == nil && n >= 0 {
			return n
		}
	}
	return 1
}

// setOptions applies the options at the start of args, and returns the rest.
func (r *runner) setOptions(args []string) []string {
	long := map[string]*bool{"errexit": &r.errexit, "nounset": &r.nounset, "pipefail": &r.pipefail, "allexport": &r.allexport}
	short := map[rune]string{'e': "errexit", 'u': "nounset", 'a': "allexport"}
	for len(args) > 0 && strings.IndexAny(args[0], "-+") == 0 {
		flag := args[0]
		if args = args[1:]; flag == "--" {
			break
		}
		if strings.HasPrefix(flag, "--") {
			continue
		}
		for _, letter := range flag[1:] {
			name := short[letter]
			if letter == 'o' && len(args) > 0 {
				name, args = args[0], args[1:]
			}
			if option := long[name]; option != nil {
				*option = flag[0] == '-'
			}
		}
	}
	return args
}

func (r *runner) commandBuiltin(name string, args []Word) {
	flags, rest := leadingFlags(args)
	switch {
	case len(rest) == 0:
		r.status = unsure
	case name == "builtin" || name == "command" && !strings.ContainsAny(strings.Join(flags, ""), "vV"):
		r.m.enter()
		r.builtinOrProgram(rest)
		r.m.leave()
	default:
		location, f := r.find(rest[0].Text)
		if r.status = 0; f == nil || f.maybe || name == "type" {
			location, r.status = node.Unknown, unsure
		}
		r.print(location + "\n")
	}
}

func (r *runner) leave(name string, args []string) {
	if len(args) > 0 {
		if n, err := strconv.Atoi(args[0]); err == nil {
			r.status = n & 0xff
		} else if r.status != failed { // as in tool || exit $?
			r.status = unsure
		}
	}
	if name == "exit" {
		r.stop("it exits")
	} else {
		r.flow = returning
	}
}

func (r *runner) skip(name string, args []string) {
	r.status = 0
	if r.loops == 0 {
		return
	}
	depth := max(r.loops+1-max(count(args), 1), 1)
	if r.flow = continuing(depth); name == "break" {
		r.flow = breaking(depth)
	}
}

// readLine carries out read.
func (r *runner) readLine(args []string) int {
	flags, names, ok := parseFlags(args, "rs", "adp")
	if len(names) == 0 {
		names = []string{"REPLY"}
	}
	delimiter := "\n"
	if given, has := flags['d']; has {
		delimiter = (given + "\x00")[:1]
	}
	line, rest, found := strings.Cut(*r.stdin, delimiter)
	r.m.handle(len(line))
	status := statusOf(found)
	if !ok || mayBeEmpty(strings.TrimSpace(line)) {
		// It stands for any number of lines, so it is never used up.
		line, rest, status = node.Unknown, *r.stdin, unsure
	}
	*r.stdin = rest
	if name, has := flags['a']; has {
		r.store(name, array(expand.ReadFields(r.config(), line, -1, flags.has('r'))))
		return status
	}
	values := expand.ReadFields(r.config(), line, len(names), flags.has('r'))
	for i, name := range names {
		switch {
		case i < len(values) && values[i] != "":
			r.set(name, values[i])
		case node.IsUnknown(line):
			r.set(name, node.Unknown)
		default:
			r.set(name, "")
		}
	}
	return status
}

func (r *runner) mapfile(args []string) int {
	flags, names, ok := parseFlags(args, "t", "")
	text, _ := r.read("-")
	r.m.handle(len(text))
	lines := slices.Collect(strings.Lines(text))
	for i := range lines {
		if flags.has('t') {
			lines[i] = strings.TrimSuffix(lines[i], "\n")
		}
	}
	if !ok {
		lines = []string{node.Unknown}
	}
	names = append([]string{"MAPFILE"}, names...)
	r.store(names[len(names)-1], array(lines))
	return 0
}

// flagSet holds a program's one-letter options and their values.
type flagSet map[byte]string

func (f flagSet) has(letter byte) bool {
	_, ok := f[letter]
	return ok
}

// parseFlags splits arguments as getopt does. It is not ok if an option is outside the two sets of letters.
func parseFlags(args []string, plain, valued string) (flags flagSet, operands []string, ok bool) {
	flags, ok = flagSet{}, true
	for i := 0; i < len(args); i++ {
		arg := args[i]
		switch {
		case arg == "--":
			return flags, append(operands, args[i+1:]...), ok
		case len(arg) < 2 || arg[0] != '-':
			operands = append(operands, arg)
			continue
		case arg[1] == '-':
			ok = false
			continue
		}
		for j := 1; j < len(arg); j++ {
			if strings.IndexByte(valued, arg[j]) < 0 {
				flags[arg[j]], ok = "", ok && strings.IndexByte(plain, arg[j]) >= 0
				continue
			}
			if flags[arg[j]] = arg[j+1:]; j+1 == len(arg) && i+1 < len(args) {
				i++
				flags[arg[j]] = args[i]
			}
			break
		}
	}
	return flags, operands, ok
}
