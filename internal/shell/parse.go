package shell

import (
	"errors"
	"slices"
	"strings"

	"github.com/samber/lo"
	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
)

// An origin maps the lines of a text to the input.
type origin struct {
	at finding.Pos
	// computed text has no lines of its own in the input, so all of it is reported at one place.
	computed bool
	// installed text is ours.
	installed bool
}

func (o origin) line(n uint) finding.Pos {
	if o.computed {
		return o.at
	}
	return o.at.Within(int(n), 0)
}

func (r *runner) pos(n syntax.Node) finding.Pos { return r.origin.line(n.Pos().Line()) }

func (r *runner) here() origin { return origin{at: r.m.at, computed: true} }

// A program is a parsed text. Like bash, it runs as far as its first syntax error.
type program struct {
	stmts []*syntax.Stmt
	// problem is the parser's complaint, at a line; mistake is whether bash would make it too.
	problem string
	line    uint
	mistake bool
}

// bashRefuses is part of each complaint that bash shares. The others are about expansions,
// which bash reads only when it runs them, or about syntax that the parser lacks.
var bashRefuses = []string{
	"without closing quote", "without matching `(`", "without matching `$(`", "without matching `{`", "without matching `[[`",
	"must end with", "must be followed by a statement", "must be followed by a word", "must be followed by `then`",
	"must be followed by `do`", "must be followed by `in`", "can only be used", "can only immediately follow",
	"can only contain words and redirects", "statements must be separated", "case patterns must", "`foo(` must be followed",
	"without matching `${`", "expansion operator: `\"`", "expansion operator: \"\\n\"",
}

func (m *Machine) parse(text string) *program {
	if p := m.programs[text]; p != nil {
		m.handle(len(text))
		return p
	}
	m.spend(len(text) / 8)
	p := parse(text)
	m.programs[text] = p
	return p
}

func parse(text string) *program {
	p := &program{}
	for stmt, err := range syntax.NewParser().StmtsSeq(strings.NewReader(text)) {
		if err == nil {
			p.stmts = append(p.stmts, stmt)
			continue
		}
		p.problem, p.line = "it is not bash", 1
		if foreign, ok := errors.AsType[syntax.LangError](err); ok {
			p.line = foreign.Pos.Line()
		}
		if cause, ok := errors.AsType[syntax.ParseError](err); ok {
			p.problem, p.line = cause.Text, cause.Pos.Line()
			p.mistake = isMistake(cause, text)
		}
		// bash reads a whole line before it runs any of it.
		p.stmts = slices.DeleteFunc(p.stmts, func(s *syntax.Stmt) bool { return s.End().Line() >= p.line })
		return p
	}
	return p
}

func isMistake(cause syntax.ParseError, text string) bool {
	offset := min(int(cause.Pos.Offset()), len(text))
	line, _, _ := strings.Cut(text[strings.LastIndexByte(text[:offset], '\n')+1:], "\n")
	// What is in backquotes is read late, and (( may open two subshells.
	late := strings.Count(line, "`") > 1 || strings.Contains(line, "((")
	return !late && !node.IsUnknown(text) &&
		slices.ContainsFunc(bashRefuses, func(phrase string) bool { return strings.Contains(cause.Text, phrase) })
}

// source runs a text in the present shell.
func (r *runner) source(text string, from origin) {
	fresh := r.m.programs[text] == nil
	p := r.m.parse(text)
	outer := r.origin
	r.origin = from
	if fresh {
		r.survey(p, text)
	}
	r.status = 0
	r.stmts(p.stmts)
	if p.problem != "" && r.flow == onward {
		r.unparsed(p)
	}
	r.origin = outer
}

func (r *runner) unparsed(p *program) {
	at := r.origin.line(p.line)
	if !p.mistake {
		r.m.f.Notef(at, "the preview cannot read this shell syntax, so the rest of the script is not shown")
		r.m.hide(at, "")
		r.status, r.open = unsure, true
		return
	}
	r.m.f.Errorf(at, "bash stops here with a syntax error: %s; correct it, and check the script with bash -n", p.problem)
	r.status = failed
}

// survey looks over a text, reached or not, for calls of the installed scripts and for here-documents with no end.
func (r *runner) survey(p *program, text string) {
	if !r.m.namesInstalled(text) && !strings.Contains(text, "<<") {
		return
	}
	for _, stmt := range p.stmts {
		syntax.Walk(stmt, func(n syntax.Node) bool {
			switch n := n.(type) {
			case *syntax.CallExpr:
				r.surveyCall(n)
			case *syntax.Redirect:
				r.surveyDocument(n, text)
			case *syntax.CmdSubst:
				return !n.Backquotes
			}
			return true
		})
	}
}

func (m *Machine) namesInstalled(text string) bool {
	return lo.SomeBy(lo.Keys(m.config.Installed), func(name string) bool { return strings.Contains(text, name) })
}

func (r *runner) surveyDocument(redirect *syntax.Redirect, text string) {
	if redirect.Hdoc == nil || redirect.ClosePos.IsValid() || node.IsUnknown(text) {
		return
	}
	severity := finding.Warning
	if r.m.namesInstalled(text[min(int(redirect.Hdoc.Pos().Offset()), len(text)):]) {
		severity = finding.Error
	}
	r.m.f.Addf(severity, r.pos(redirect),
		"this here-document never ends, so it takes in the rest of the script; put its closing word alone on a line, with no spaces around it")
}

func (r *runner) surveyCall(call *syntax.CallExpr) {
	for _, arg := range call.Args {
		name := arg.Lit()
		if r.m.config.Installed[name] != "" {
			r.m.Sites[name] = append(r.m.Sites[name], r.pos(call))
		}
		if name != "sudo" && name != "exec" && !isShell(name) {
			return
		}
	}
}
