package mimeparts

import (
	"iter"
	"strings"

	"github.com/nodeagent/nodeagent/internal/finding"
)

const blanks = " \t\r\n"

// A span is a stretch of text that starts a line, and the position of that line.
type span struct {
	text string
	at   finding.Pos
}

// from returns what follows an offset.
func (s span) from(offset int) span {
	s.at.Line += strings.Count(s.text[:offset], "\n")
	s.text = s.text[offset:]
	return s
}

// trimmed returns the span from its first line that is not blank.
func (s span) trimmed() span {
	first := len(s.text) - len(strings.TrimLeft(s.text, blanks))
	return s.from(strings.LastIndexByte(s.text[:first], '\n') + 1)
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

func head(text string, size int) string { return text[:min(len(text), size)] }

func hasPrefixFold(text, prefix string) bool {
	return strings.EqualFold(head(text, len(prefix)), prefix)
}

// cutLine returns the first line without its line end, and the rest.
func cutLine(text string) (line, rest string) {
	line, rest, _ = strings.Cut(text, "\n")
	return strings.TrimRight(line, "\r"), rest
}

func indentOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " \t"))] }

// statements yields the lines that are neither blank nor comments, with their indentation.
func statements(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for line := range strings.Lines(text) {
			if bare := strings.TrimSpace(line); bare != "" && bare[0] != '#' && !yield(strings.TrimRight(line, blanks)) {
				return
			}
		}
	}
}

func firstStatement(text string) string {
	for line := range statements(text) {
		return strings.TrimSpace(line)
	}
	return ""
}

// commonIndent returns the indentation that all lines share, blank ones aside.
func commonIndent(text string) string {
	common, first := "", true
	for line := range strings.Lines(text) {
		if isBlank(line) {
			continue
		}
		if first {
			common, first = indentOf(line), false
		}
		shared := 0
		for shared < len(common) && line[shared] == common[shared] {
			shared++
		}
		if common = common[:shared]; common == "" {
			break
		}
	}
	return common
}

// unindent takes the indentation off each line that has it.
func unindent(text, indent string) string {
	if indent == "" {
		return text
	}
	return strings.ReplaceAll(strings.TrimPrefix(text, indent), "\n"+indent, "\n")
}

// unixLines turns CRLF into LF, also where a text was converted twice.
func unixLines(text string) string {
	if !strings.Contains(text, "\r") {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	for line := range strings.Lines(text) {
		bare, ended := strings.CutSuffix(line, "\n")
		out.WriteString(strings.TrimRight(bare, "\r"))
		if ended {
			out.WriteByte('\n')
		}
	}
	return out.String()
}

// tidy undoes what an editor or a template did to a body that has no leading blank line.
// A script whose first line ends in LF keeps its CRs: they are data.
func tidy(text string, kind Kind) string {
	if first, _, _ := strings.Cut(text, "\n"); !kind.IsScript() || strings.HasSuffix(first, "\r") {
		text = unixLines(text)
	}
	text = unindent(text, commonIndent(text))
	if bare := strings.TrimLeft(text, " \t"); markedType(bare) != "" {
		return bare
	}
	return text
}
