package report

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/secrets"
	"github.com/nodeagent/nodeagent/internal/term"
)

const (
	excerptWidth = 110
	// Past so many findings or values the excerpts are left out: nobody reads them, and each costs a pass over the text.
	maxExcerpts = 50
)

// excerpt returns the line at a position, underlined where the message points.
func (v View) excerpt(at finding.Pos, message string, paint func(string) string) string {
	line := strings.TrimSpace(sourceLine(at))
	if !v.ShowSecrets {
		if v.isInBody(at) && !isPartOfCall(line) {
			return ""
		}
		line = secrets.In(v.Plan.Spec).HideInFile(line)
	}
	if line == "" {
		return ""
	}
	line = term.Printable(strings.ReplaceAll(node.Display(line), "\t", " "))
	start, end := subject(line, message)
	before, marked, after := []rune(line[:start]), []rune(line[start:end]), []rune(line[end:])
	if len(before)+len(marked) > excerptWidth && len(before) > 30 {
		before = append([]rune("…"), before[len(before)-30:]...)
	}
	shown := lo.Ellipsis(string(before)+string(marked)+string(after), excerptWidth)
	width := max(min(len(marked), utf8.RuneCountInString(shown)-len(before)), 1)
	return fmt.Sprintf("%s %s\n%s %s%s\n", v.Style.Faint(fmt.Sprintf("%6d |", at.Line)), shown,
		v.Style.Faint("       |"), strings.Repeat(" ", len(before)), paint(strings.Repeat("^", width)))
}

func sourceLine(at finding.Pos) string {
	if at.Source == nil {
		return ""
	}
	number := 0
	for line := range strings.Lines(at.Source.Text) {
		if number++; number == at.Line {
			return line
		}
	}
	return ""
}

// subject finds in the line what the message is about: the first thing that it quotes, or else the
// longest key or flag that it names. Failing both, it is the whole line.
func subject(line, message string) (start, end int) {
	if quoted := strings.Split(message, `"`); len(quoted) > 2 && quoted[1] != "" {
		if i := strings.Index(line, quoted[1]); i >= 0 {
			return i, i + len(quoted[1])
		}
	}
	cause, _, _ := strings.Cut(message, ";")
	for word := range strings.FieldsSeq(cause) {
		if word = strings.TrimRight(word, ":,"); !strings.ContainsAny(word, "./-") && strings.ToLower(word) == word {
			continue
		}
		for _, candidate := range []string{word, word[strings.LastIndex(word, ".")+1:]} {
			if i := strings.Index(line, candidate); i >= 0 && len(candidate) > max(end-start, 2) {
				start, end = i, i+len(candidate)
			}
		}
	}
	if end == 0 {
		return 0, len(line)
	}
	return start, end
}

// isInBody reports whether the position is inside one of the input's scripts, files or units.
func (v View) isInBody(at finding.Pos) bool {
	spec := v.Plan.Spec
	holds := func(body node.Text) bool {
		return body.At.Source == at.Source && at.Line >= body.At.Line && at.Line <= body.At.Line+strings.Count(strings.TrimRight(body.Value, "\n"), "\n")
	}
	return lo.SomeBy(spec.Scripts.Run, func(s node.Script) bool { return holds(s.Content) }) ||
		lo.SomeBy(spec.Host.Files, func(f node.UserFile) bool { return holds(f.Content) }) ||
		lo.SomeBy(spec.Host.Units, func(u node.Unit) bool { return holds(u.Content) })
}

// isPartOfCall picks out the lines of a script that are the node's settings, and so are shown.
func isPartOfCall(line string) bool {
	return strings.HasPrefix(line, "/etc/eks/bootstrap.sh ") || strings.HasPrefix(line, "--")
}
