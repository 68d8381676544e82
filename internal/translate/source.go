package translate

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeagent/nodeagent/internal/node"
)

// A source is a script's top-level statements, and the changes to make in its text. All else keeps its bytes.
type source struct {
	text       string
	statements []*syntax.Stmt
	variables  map[string]string // as far as the statements have been noted
	expanded   int               // bytes that variables have been replaced by
	changes    []change
}

const maxExpanded = 16 << 20

type change struct {
	from, to int
	text     string // "" removes a statement
}

// parse returns false for a text that is not in a shell's language.
func parse(text string) (*source, bool) {
	first, _, _ := strings.Cut(text, "\n")
	if strings.HasPrefix(first, "#!") && !strings.Contains(first, "sh") {
		return nil, false
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return nil, false
	}
	return &source{text: text, statements: file.Stmts, variables: map[string]string{}}, true
}

func (s *source) replace(n syntax.Node, text string) {
	end := n.End()
	if stmt, ok := n.(*syntax.Stmt); ok && stmt.Semicolon.IsValid() {
		end = stmt.Semicolon
	}
	s.changes = append(s.changes, change{int(n.Pos().Offset()), int(end.Offset()), text})
}

func (s *source) remove(stmt *syntax.Stmt) { s.replace(stmt, "") }

// edited returns the text with its changes. A statement gives way to true where it shares a line or its status is read.
func (s *source) edited() string {
	slices.SortFunc(s.changes, func(a, b change) int { return a.from - b.from })
	var out strings.Builder
	done, lastStatus := 0, strings.LastIndex(s.text, "$?")
	for _, c := range s.changes {
		before := strings.TrimRight(s.text[done:c.from], " \t")
		after := strings.TrimLeft(s.text[c.to:], " \t")
		start := done + len(before)
		ownLine := (start == 0 || s.text[start-1] == '\n') && (after == "" || after[0] == '\n')
		if c.text == "" && ownLine && c.to > lastStatus {
			out.WriteString(before)
			done = len(s.text) - len(strings.TrimPrefix(after, "\n"))
			continue
		}
		out.WriteString(s.text[done:c.from] + lo.CoalesceOrEmpty(c.text, "true"))
		done = c.to
	}
	return out.String() + s.text[done:]
}

// words returns a simple command's arguments, with node.Unknown for all but quotes and plain variables.
func (s *source) words(stmt *syntax.Stmt) []string {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok {
		return nil
	}
	return lo.Map(call.Args, func(w *syntax.Word, _ int) string { return s.value(w.Parts, false) })
}

func (s *source) value(parts []syntax.WordPart, quoted bool) string {
	var out strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			out.WriteString(unescape(part.Value, quoted))
		case *syntax.SglQuoted:
			out.WriteString(lo.Ternary(part.Dollar, node.Unknown, part.Value))
		case *syntax.DblQuoted:
			out.WriteString(s.value(part.Parts, true))
		case *syntax.ParamExp:
			value := lo.ValueOr(s.variables, strings.Trim(printed(part), "${}"), node.Unknown)
			s.expanded += len(value)
			out.WriteString(lo.Ternary(s.expanded > maxExpanded, node.Unknown, value))
		default:
			out.WriteString(node.Unknown)
		}
	}
	return out.String()
}

func unescape(text string, quoted bool) string {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (!quoted || strings.IndexByte("\\\"$`", text[i+1]) >= 0) {
			i++
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

// note follows what a statement assigns. A value that is set anywhere but at its top is unknown.
func (s *source) note(stmt *syntax.Stmt) {
	top := assignments(stmt)
	syntax.Walk(stmt, func(n syntax.Node) bool {
		if a, ok := n.(*syntax.Assign); ok && a.Name != nil && !a.Naked {
			value := node.Unknown
			if a.Value != nil && !a.Append && a.Index == nil && slices.Contains(top, a) {
				value = s.value(a.Value.Parts, false)
			}
			const longest = 4096 // a path; it keeps doubling texts small
			s.variables[a.Name.Value] = lo.Ternary(len(value) > longest, node.Unknown, value)
		}
		return true
	})
}

// resolved returns a statement's text followed by the values of the variables that it reads.
func (s *source) resolved(stmt *syntax.Stmt) string {
	texts := []string{printed(stmt)}
	syntax.Walk(stmt, func(n syntax.Node) bool {
		if p, ok := n.(*syntax.ParamExp); ok && p.Param != nil {
			texts = append(texts, s.variables[p.Param.Value])
		}
		return true
	})
	return strings.Join(lo.Uniq(texts), "\n")
}

func assignments(stmt *syntax.Stmt) []*syntax.Assign {
	switch cmd := stmt.Cmd.(type) {
	case *syntax.DeclClause:
		return cmd.Args
	case *syntax.CallExpr:
		if len(cmd.Args) == 0 {
			return cmd.Assigns
		}
	}
	return nil
}

// isInert reports whether a statement only sets the shell up, or the variables that bootstrap.sh reads.
func (s *source) isInert(stmt *syntax.Stmt) bool {
	args := s.words(stmt)
	switch name := lo.FirstOrEmpty(args); {
	case len(assignments(stmt)) > 0:
		return s.onlyReads(stmt)
	case name == "source" || name == ".":
		return lo.LastOrEmpty(args) == eksctlHelper
	case name == "cat" || name == "echo":
		return s.onlyReads(stmt.Cmd) && slices.ContainsFunc(stmt.Redirs, func(r *syntax.Redirect) bool {
			matched, _ := path.Match("/etc/profile.d/*bootstrap*", s.value(r.Word.Parts, false))
			return matched
		})
	default:
		return name == "set" || name == "true" || name == ":" || name == "exec" && len(args) == 1
	}
}

// onlyReads reports whether the commands in a node's substitutions leave the machine as it is.
func (s *source) onlyReads(n syntax.Node) bool {
	readers := []string{"", "awk", "cat", "curl", "cut", "echo", "ec2-metadata", "grep", "head", "imds", "jq", "printf", "sed", "tr"}
	reads := true
	syntax.Walk(n, func(inner syntax.Node) bool {
		if stmt, ok := inner.(*syntax.Stmt); ok && inner != n {
			args := s.words(stmt)
			describes := len(args) > 2 && args[0] == "aws" && strings.HasPrefix(args[2], "describe-")
			writes := lo.Some(args, []string{"-o", "-O", "--output", "-i"}) ||
				slices.ContainsFunc(stmt.Redirs, func(r *syntax.Redirect) bool { return r.N == nil && (r.Op == syntax.RdrOut || r.Op == syntax.AppOut) })
			reads = reads && (describes || slices.Contains(readers, lo.FirstOrEmpty(args)) && !writes)
		}
		return reads
	})
	return reads
}

// dropUnusedVariables removes the assignments that served only the statements which are gone.
func (s *source) dropUnusedVariables(fates []fate) {
	if strings.Contains(s.text, "allexport") || regexp.MustCompile(`(?m)^(#!.*|\s*set)\s-\w*a`).MatchString(s.text) {
		return
	}
	identifier := regexp.MustCompile(`\w+`)
	served, needed := map[string]bool{}, map[string]bool{}
	mark := func(names map[string]bool, stmt *syntax.Stmt) {
		for _, name := range identifier.FindAllString(printed(stmt), -1) {
			names[name] = true
		}
	}
	droppable := func(i int) bool {
		_, plain := s.statements[i].Cmd.(*syntax.CallExpr)
		return plain && fates[i] == inert && len(assignments(s.statements[i])) == 1
	}
	for i, stmt := range s.statements {
		if !droppable(i) {
			mark(lo.Ternary(fates[i] == removed, served, needed), stmt)
		}
	}
	for i, stmt := range slices.Backward(s.statements) {
		if !droppable(i) {
			continue
		}
		// The environment's own variables reach programs without being named.
		name := assignments(stmt)[0].Name.Value
		unused := served[name] && !needed[name] && !slices.Contains([]string{"PATH", "HOME", "IFS", "LANG"}, name)
		if mark(lo.Ternary(unused, served, needed), stmt); unused {
			s.remove(stmt)
		}
	}
}

// firstCommand returns the first of a && b, a || b or a | b.
func firstCommand(stmt *syntax.Stmt) *syntax.Stmt { return chain(stmt)[0] }

func chain(stmt *syntax.Stmt) []*syntax.Stmt {
	if binary, ok := stmt.Cmd.(*syntax.BinaryCmd); ok {
		return append(chain(binary.X), chain(binary.Y)...)
	}
	return []*syntax.Stmt{stmt}
}

// afterSuccess returns the statements that follow && in a chain.
func afterSuccess(stmt *syntax.Stmt) []*syntax.Stmt {
	binary, ok := stmt.Cmd.(*syntax.BinaryCmd)
	switch {
	case !ok:
		return nil
	case binary.Op == syntax.AndStmt:
		return append(afterSuccess(binary.X), binary.Y)
	}
	return afterSuccess(binary.X)
}

// printed returns a node's text without its comments.
func printed(n syntax.Node) string {
	var out strings.Builder
	_ = syntax.NewPrinter().Print(&out, n) // a builder takes every write
	return out.String()
}
