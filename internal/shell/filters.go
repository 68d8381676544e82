package shell

import (
	"compress/gzip"
	"encoding/base64"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeagent/nodeagent/internal/node"
)

// filter carries out the usual forms of the programs that scripts compute text with.
// It reports false for any other program or form, whose output is then unknown.
func (r *runner) filter(name string, args []string, env func() map[string]string) bool {
	var text string
	var ok bool
	r.status = 0
	switch name {
	case "base64":
		text, ok = r.base64(args)
	case "gunzip", "zcat", "gzip":
		text, ok = r.gunzip(name, args)
	case "grep":
		text, ok = r.grep(args)
	case "tr":
		text, ok = r.translate(args)
	case "cut":
		text, ok = r.cut(args)
	case "seq":
		text, ok = r.seq(args)
	case "xargs":
		text, ok = r.joinWords(args)
	case "envsubst":
		text, ok = r.substitute(args, env())
	case "basename", "dirname":
		if ok = len(args) == 1 && args[0] != ""; ok && name == "basename" {
			text = path.Base(args[0]) + "\n"
		} else if ok {
			text = path.Dir(path.Clean(args[0])) + "\n"
		}
	}
	if !ok || anyUnknown(args) {
		return false
	}
	r.m.handle(len(text))
	r.print(text)
	return true
}

// knownInput returns the text of the files or of stdin, if all of it is known.
func (r *runner) knownInput(names []string) (string, bool) {
	text, _ := r.readAll(names)
	r.m.spend(len(text) / 16)
	return text, !node.IsUnknown(text)
}

func (r *runner) base64(args []string) (string, bool) {
	flags, names, _ := parseFlags(args, "di", "w")
	text, ok := r.knownInput(names)
	if !flags.has('d') && !slices.Contains(args, "--decode") {
		encoded := base64.StdEncoding.EncodeToString([]byte(text))
		const lineLength = 76
		if flags['w'] == "0" {
			return encoded, ok
		}
		return encoded + "\n", ok && len(args) == len(names) && len(encoded) <= lineLength && text != ""
	}
	decoded, err := base64.StdEncoding.DecodeString(text)
	return string(decoded), ok && err == nil
}

func (r *runner) gunzip(name string, args []string) (string, bool) {
	flags, names, ok := parseFlags(args, "cdf", "")
	if !ok || len(names) > 0 || name == "gzip" && !flags.has('d') {
		return "", false
	}
	packed, _ := r.knownInput(nil)
	r.m.spend(64)
	reader, err := gzip.NewReader(strings.NewReader(packed))
	if err != nil {
		return "", false
	}
	text, err := io.ReadAll(io.LimitReader(reader, maxText+1))
	r.m.handle(len(text))
	return string(text), err == nil
}

func (r *runner) grep(args []string) (string, bool) {
	flags, operands, ok := parseFlags(args, "qvEFisn", "")
	if !ok || len(operands) == 0 || len(operands) > 2 || strings.Contains(operands[0], "\n") {
		return "", false
	}
	text, known := r.knownInput(operands[1:])
	expr := operands[0]
	if !known {
		return "", false
	}
	if flags.has('F') {
		expr = strings.NewReplacer(`\`, `\\`, `.`, `\.`, `[`, `\[`, `*`, `\*`, `^`, `\^`, `$`, `\$`).Replace(expr)
	}
	re := r.compile(expr, flags.has('E'), flags.has('i'))
	if re == nil {
		return "", false
	}
	var found strings.Builder
	for i, line := range slices.Collect(strings.Lines(text)) {
		if line = strings.TrimSuffix(line, "\n"); (re.find(line) != nil) == flags.has('v') {
			continue
		}
		if flags.has('n') {
			found.WriteString(strconv.Itoa(i+1) + ":")
		}
		found.WriteString(line + "\n")
	}
	if r.status = statusOf(found.Len() > 0); flags.has('q') {
		return "", true
	}
	return found.String(), true
}

func (r *runner) translate(args []string) (string, bool) {
	flags, sets, ok := parseFlags(args, "d", "")
	text, known := r.knownInput(nil)
	if flags.has('d') {
		sets = append(sets, "")
	}
	if !ok || !known || len(sets) != 2 {
		return "", false
	}
	from, fromOK := characters(sets[0])
	to, toOK := characters(sets[1])
	return strings.Map(func(c rune) rune {
		switch i := strings.LastIndex(from, string(c)); {
		case i < 0:
			return c
		case to == "":
			return -1
		default:
			return rune(to[min(i, len(to)-1)])
		}
	}, text), fromOK && toOK
}

// characters spells out a short set of tr.
func characters(set string) (string, bool) {
	set = strings.NewReplacer("[:upper:]", "A-Z", "[:lower:]", "a-z", "[:digit:]", "0-9", "[:space:]", "\t\n\v\f\r ", `\n`, "\n", `\t`, "\t", `\r`, "\r").Replace(set)
	if len(set) > 64 || strings.ContainsAny(set, `\*`) || strings.Contains(set, "[:") || strings.ContainsFunc(set, func(c rune) bool { return c > '~' }) {
		return "", false
	}
	var all []byte
	for i := 0; i < len(set); i++ {
		first, last := set[i], set[i]
		if i+2 < len(set) && set[i+1] == '-' {
			last, i = set[i+2], i+2
		}
		for c := first; c <= last; c++ {
			all = append(all, c)
		}
	}
	return string(all), true
}

func (r *runner) cut(args []string) (string, bool) {
	flags, names, ok := parseFlags(args, "", "df")
	text, known := r.knownInput(names)
	number, toEnd := strings.CutSuffix(flags['f'], "-")
	n, err := strconv.Atoi(number)
	if !ok || !known || err != nil || n < 1 || len(flags['d']) != 1 {
		return "", false
	}
	var picked strings.Builder
	for line := range strings.Lines(text) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), flags['d'])
		if len(fields) > 1 {
			if fields = fields[min(n-1, len(fields)):]; !toEnd {
				fields = fields[:min(1, len(fields))]
			}
		}
		picked.WriteString(strings.Join(fields, flags['d']) + "\n")
	}
	return picked.String(), true
}

func (r *runner) seq(args []string) (string, bool) {
	if len(args) == 1 {
		args = []string{"1", args[0]}
	}
	if len(args) != 2 {
		return "", false
	}
	first, errFirst := strconv.ParseInt(args[0], 10, 32)
	last, errLast := strconv.ParseInt(args[1], 10, 32)
	const longest = 1000 // a longer one counts retries
	if errFirst != nil || errLast != nil || last-first > longest {
		return "", false
	}
	var text []byte
	for n := first; n <= last; n++ {
		text = append(strconv.AppendInt(text, n, 10), '\n')
	}
	return string(text), true
}

// joinWords is xargs with no command, as in export $(xargs <file).
func (r *runner) joinWords(args []string) (string, bool) {
	if len(args) > 0 {
		return "", false
	}
	text, _ := r.read("-")
	r.m.spend(len(text) / 16)
	return strings.Join(strings.Fields(text), " ") + "\n", !strings.ContainsAny(text, `"'\`)
}

// substitute is envsubst.
func (r *runner) substitute(args []string, env map[string]string) (string, bool) {
	if len(args) > 0 || r.open {
		return "", false
	}
	text, _ := r.read("-")
	pieces := strings.Split(text, "$")
	var result strings.Builder
	result.WriteString(pieces[0])
	for _, piece := range pieces[1:] {
		inner, braced := strings.CutPrefix(piece, "{")
		rest := strings.TrimLeftFunc(inner, func(c rune) bool { return syntax.ValidName("_" + string(c)) })
		name := inner[:len(inner)-len(rest)]
		if braced {
			if rest, braced = strings.CutPrefix(rest, "}"); !braced {
				name = ""
			}
		}
		if syntax.ValidName(name) {
			result.WriteString(env[name] + rest)
		} else {
			result.WriteString("$" + piece)
		}
		r.m.handle(result.Len())
	}
	return result.String(), true
}
