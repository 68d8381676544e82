package shell

import (
	"slices"
	"strings"

	"github.com/nodeagent/nodeagent/internal/node"
)

// A sedCall is sed's command line.
type sedCall struct {
	scripts, files           []string
	inPlace, quiet, extended bool
	separate, unsupported    bool
}

func readSedCall(args []string) sedCall {
	var c sedCall
	for i := 0; i < len(args); i++ {
		arg := args[i]
		switch name, value, hasValue := strings.Cut(arg, "="); {
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			c.files = append(c.files, arg)
			continue
		case name == "--expression" && hasValue:
			arg = "-e" + value
		case strings.HasPrefix(arg, "--"):
			short, known := map[string]string{
				"--in-place": "-i", "--quiet": "-n", "--silent": "-n", "--regexp-extended": "-E", "--expression": "-e", "--follow-symlinks": "-", "--": "-",
			}[name]
			arg, c.unsupported = "-"+strings.TrimPrefix(short, "-"), c.unsupported || !known
		}
		rest := strings.TrimLeft(arg[1:], "nErs")
		letters := arg[:len(arg)-len(rest)]
		c.separate = c.separate || strings.Contains(letters, "s")
		c.quiet, c.extended = c.quiet || strings.Contains(letters, "n"), c.extended || strings.ContainsAny(letters, "Er")
		switch {
		case rest == "":
		case rest[0] == 'i': // the rest is the backup's suffix
			c.inPlace = true
		case rest == "e" && i+1 < len(args):
			i++
			c.scripts = append(c.scripts, args[i])
		case rest[0] == 'e':
			c.scripts = append(c.scripts, rest[1:])
		default:
			c.unsupported, c.inPlace = true, c.inPlace || strings.Contains(rest, "i")
		}
	}
	if len(c.scripts) == 0 && len(c.files) > 0 {
		c.scripts, c.files = c.files[:1], c.files[1:]
	}
	c.unsupported = c.unsupported || c.separate && !c.inPlace && len(c.files) > 1
	return c
}

func (r *runner) sed(args []string) int {
	call := readSedCall(args)
	commands, ok := r.parseSed(strings.Join(call.scripts, "\n"), call.extended)
	edit := func(text string) string {
		if !ok || call.unsupported || strings.HasPrefix(text, node.Unknown) {
			return node.Unknown + "\n"
		}
		return derived(r.runSed(slices.Clone(commands), text, call.quiet), text)
	}
	if !call.inPlace {
		text, _ := r.readAll(call.files)
		text = edit(text)
		r.print(text)
		return statusAfterReading(text)
	}
	status := 0
	for _, name := range call.files {
		status = both(status, r.editInPlace(r.path(name), edit))
	}
	return status
}

func (r *runner) editInPlace(name string, edit func(string) string) int {
	old := r.files.get(name)
	if old == nil || old.partial {
		r.save(name, file{versions: []string{node.Unknown + "\n"}, origin: r.here()})
		return unsure
	}
	edited := *old
	edited.versions = nil
	for _, version := range old.versions {
		edited.versions = append(edited.versions, edit(version))
	}
	if slices.Equal(edited.versions, old.versions) && !node.IsUnknown(old.versions[0]) {
		r.m.Edits = append(r.m.Edits, Edit{name, r.m.at, NoEffect})
		return 0
	}
	r.save(name, edited)
	return statusAfterReading(edited.versions[0])
}

func (r *runner) runSed(commands []sedCommand, text string, quiet bool) string {
	var out strings.Builder
	emit := func(piece string) {
		r.m.handle(len(piece))
		if out.WriteString(piece); out.Len() > maxText {
			r.m.handle(out.Len())
		}
	}
	lines := slices.Collect(strings.Lines(text))
	unended := false // the output ends with a last line that had no line break
	for i, line := range lines {
		r.m.spend(1 + len(commands)/4)
		line, after, deleted := r.sedLine(commands, strings.TrimSuffix(line, "\n"), i+1, i+1 == len(lines), emit)
		if !deleted && !quiet {
			emit(line + "\n")
			unended = !strings.HasSuffix(lines[i], "\n") && after == ""
		}
		emit(after)
	}
	if unended {
		return strings.TrimSuffix(out.String(), "\n")
	}
	return out.String()
}

// sedLine runs the commands on one line, and returns it with the text to add after it.
func (r *runner) sedLine(commands []sedCommand, line string, number int, last bool, emit func(string)) (edited, after string, deleted bool) {
	for i := range commands {
		c := &commands[i]
		if c.selects(line, number, last) == c.negated {
			continue
		}
		switch c.name {
		case 'a':
			after += c.text
			r.m.handle(len(after))
		case 'i':
			emit(c.text)
		case 'p':
			emit(line + "\n")
		case 'c', 'd':
			emit(c.text)
			return "", after, true
		case 's':
			var replaced bool
			if line, replaced = c.substitute(line); replaced && c.print {
				emit(line + "\n")
			}
		}
	}
	return line, after, false
}

func (a *sedAddress) matches(line string, number int, last bool) bool {
	if a.re != nil {
		return a.re.find(line) != nil
	}
	return a.line == number || a.line == lastLine && last
}

func (c *sedCommand) selects(line string, number int, last bool) bool {
	switch {
	case c.from == nil:
		return true
	case c.inRange:
		c.inRange = !c.to.matches(line, number, last)
		return true
	case !c.from.matches(line, number, last):
		return false
	}
	c.inRange = c.to != nil && (c.to.line <= 0 || c.to.line > number)
	return true
}

func (c *sedCommand) substitute(line string) (string, bool) {
	c.re.pay(line)
	limit := c.nth
	if c.global {
		// Each match may scan the rest of the line.
		limit = -1
		c.re.m.spend(len(line) * len(line) / (1 << 14))
	}
	matches := c.re.FindAllStringSubmatchIndex(line, limit)
	if len(matches) < c.nth {
		return line, false
	}
	var out []byte
	end := 0
	for _, match := range matches[c.nth-1:] {
		out = c.appendReplacement(append(out, line[end:match[0]]...), line, match)
		end = match[1]
	}
	return string(out) + line[end:], true
}

func (c *sedCommand) appendReplacement(out []byte, line string, match []int) []byte {
	c.re.m.spend(1 + len(c.text)/bytesPerStep)
	for i := 0; i < len(c.text); i++ {
		group := -1
		switch letter := c.text[i]; {
		case letter == '&':
			group = 0
		case letter != '\\' || i+1 == len(c.text):
			out = append(out, letter)
		case c.text[i+1] >= '0' && c.text[i+1] <= '9':
			i++
			group = int(c.text[i] - '0')
		default:
			i++
			out = append(out, unescape(c.text[i]))
		}
		if group >= 0 && 2*group < len(match) && match[2*group] >= 0 {
			out = append(out, line[match[2*group]:match[2*group+1]]...)
		}
		if len(out) > maxText {
			c.re.m.handle(len(out))
		}
	}
	return out
}
