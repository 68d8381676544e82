package shell

import (
	"slices"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeagent/nodeagent/internal/node"
)

// A runner is one shell process.
type runner struct {
	*state
	m      *Machine
	origin origin
	argv   []Word
	stdin  *string
	// inputAt is where stdin was written, when it is a here-document.
	inputAt origin
	outputs [10]string // the file behind each descriptor; "" discards
	// hidden holds, for each function call, the variables that its locals hide.
	hidden []map[string]*expand.Variable
	onExit string

	parked []*state
	doubts int // the forks and parked states that may keep a boot from coming this way

	loops      int
	tested     bool // in a condition, where set -e does not apply
	nested     bool // a subshell
	background bool
	openParent bool      // unknown code may have exported anything
	sawUnknown bool      // the expansion in hand read an unknown value
	lastOutput int       // the status of the last command substitution
	assigned   *[]string // the variables that the arithmetic in hand has set
	cfg        *expand.Config
}

// A function has several bodies when it is unknown which definition ran.
type function struct {
	bodies  []*syntax.Stmt
	origins []origin
}

const maxVersions = 8

func blendFunctions(a, b *function) *function {
	switch {
	case a == nil:
		return b
	case b == nil || len(a.bodies)+len(b.bodies) > maxVersions:
		return a
	}
	return &function{slices.Concat(a.bodies, b.bodies), slices.Concat(a.origins, b.origins)}
}

func (r *runner) stmts(list []*syntax.Stmt) {
	for _, stmt := range list {
		r.stmt(stmt)
	}
}

func (r *runner) stmt(s *syntax.Stmt) {
	if r.flow != onward {
		return
	}
	r.m.at = r.pos(s)
	r.m.enter()
	defer r.m.leave()
	switch {
	case s.Background:
		r.subshell(func(child *runner) {
			child.background = true
			child.redirected(s)
		})
		r.status = 0
	case s.Negated:
		r.condition(func() { r.redirected(s) })
		if r.flow == onward {
			r.status = negate(r.status)
		}
	default:
		r.redirected(s)
		if r.errexit && !r.tested && r.flow == onward && tripsErrexit(s.Cmd) {
			r.checkErrexit(s)
		}
	}
}

func tripsErrexit(cmd syntax.Command) bool {
	switch cmd := cmd.(type) {
	case *syntax.BinaryCmd:
		return cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll
	case *syntax.CallExpr, *syntax.Subshell, *syntax.TestClause, *syntax.ArithmCmd, *syntax.LetClause:
		return true
	}
	return false
}

func (r *runner) checkErrexit(s *syntax.Stmt) {
	if isFailure(r.status) {
		r.m.at = r.pos(s)
		r.stop("a command fails under set -e")
	} else {
		r.status = 0
	}
}

// stop ends the process.
func (r *runner) stop(why string) {
	if r.certain() && !r.nested {
		r.m.Stops = append(r.m.Stops, Remark{r.m.at, why})
	}
	r.flow = exiting
}

func (r *runner) condition(run func()) {
	outer := r.tested
	r.tested = true
	run()
	r.tested = outer
}

func (r *runner) command(cmd syntax.Command) {
	switch cmd := cmd.(type) {
	case nil:
		r.status = 0
	case *syntax.Block:
		r.stmts(cmd.Stmts)
	case *syntax.Subshell:
		r.subshell(func(child *runner) { child.stmts(cmd.Stmts) })
	case *syntax.BinaryCmd:
		r.binary(cmd)
	case *syntax.IfClause:
		r.ifClause(cmd)
	case *syntax.CaseClause:
		r.caseItems(r.literal(cmd.Word), cmd.Items)
	case *syntax.WhileClause:
		r.whileClause(cmd)
	case *syntax.ForClause:
		r.forClause(cmd)
	case *syntax.FuncDecl:
		if cmd.Name != nil {
			r.funcs.put(cmd.Name.Value, &function{[]*syntax.Stmt{cmd.Body}, []origin{r.origin}})
		}
		r.status = 0
	case *syntax.DeclClause:
		r.declare(cmd.Variant.Value, cmd.Args)
	case *syntax.TestClause:
		r.finish(r.test(cmd.X))
	case *syntax.ArithmCmd:
		r.finish(r.arithmeticStatus(cmd.X))
	case *syntax.LetClause:
		for _, expr := range cmd.Exprs {
			r.finish(r.arithmeticStatus(expr))
		}
	case *syntax.TimeClause:
		if cmd.Stmt != nil {
			r.stmt(cmd.Stmt)
		}
	default:
		r.m.hide(r.m.at, "the preview does not follow a coprocess")
		r.status, r.open = unsure, true
	}
}

// finish sets a command's status, unless expanding its words ended the shell.
func (r *runner) finish(status int) {
	if r.flow == onward {
		r.status = status
	}
}

func (r *runner) binary(cmd *syntax.BinaryCmd) {
	rest, skip := func() { r.stmt(cmd.Y) }, func() {}
	switch cmd.Op {
	case syntax.AndStmt:
		r.condition(func() { r.stmt(cmd.X) })
		r.branch(rest, skip)
	case syntax.OrStmt:
		r.condition(func() { r.stmt(cmd.X) })
		r.branch(skip, rest)
	default:
		r.pipe(cmd)
	}
}

func (r *runner) pipe(cmd *syntax.BinaryCmd) {
	text, from := r.capture(func(child *runner) { child.stmt(cmd.X) })
	first := r.status
	r.subshell(func(child *runner) {
		child.stdin, child.inputAt = &text, from
		child.stmt(cmd.Y)
	})
	if r.pipefail && (r.status == 0 || r.status == unsure && isFailure(first)) {
		r.status = first
	}
}

func (r *runner) ifClause(clause *syntax.IfClause) {
	switch {
	case clause == nil:
		r.status = 0
	case len(clause.Cond) == 0:
		r.stmts(clause.Then)
	default:
		r.condition(func() { r.stmts(clause.Cond) })
		r.branch(func() { r.stmts(clause.Then) }, func() { r.ifClause(clause.Else) })
	}
}

func (r *runner) caseItems(subject string, items []*syntax.CaseItem) {
	for i, item := range items {
		matches := 1
		for _, pattern := range item.Patterns {
			matches = either(matches, r.match(r.pattern(pattern), subject))
		}
		if r.finish(matches); matches != 1 {
			r.branch(func() { r.caseBody(subject, items[i:]) }, func() { r.caseItems(subject, items[i+1:]) })
			return
		}
	}
	r.finish(0)
}

func (r *runner) caseBody(subject string, items []*syntax.CaseItem) {
	r.stmts(items[0].Stmts)
	switch {
	case len(items) == 1 || r.flow != onward:
	case items[0].Op == syntax.Fallthrough:
		r.caseBody(subject, items[1:])
	case items[0].Op == syntax.Resume:
		r.caseItems(subject, items[1:])
	}
}

// subshell runs a copy of the shell. Only its files and its status come back.
func (r *runner) subshell(run func(child *runner)) {
	child := *r
	// The parent waits, so it need not share: the child copies a table before it writes, and takes the files over.
	copied := *r.state
	copied.vars.owned, copied.funcs.owned = false, false
	r.m.spend(1 + (len(r.vars.all())+len(r.funcs.all()))/8)
	child.state, child.nested = &copied, true
	child.parked, child.hidden, child.loops, child.onExit, child.cfg = nil, nil, 0, "", nil
	if len(r.hidden) > 0 {
		child.hidden = append(child.hidden, map[string]*expand.Variable{})
	}
	r.await(&child, run)
}

// spawn runs a new shell, which inherits only the environment and the open files.
func (r *runner) spawn(argv []Word, env map[string]string, run func(child *runner)) {
	r.m.spend(len(env))
	child := &runner{
		m: r.m, state: &state{files: r.files, dir: r.dir, params: texts(argv[1:])}, argv: argv, origin: r.origin,
		stdin: r.stdin, inputAt: r.inputAt, outputs: r.outputs, doubts: r.doubts, background: r.background,
		openParent: r.open || r.openParent,
	}
	for name, value := range env {
		child.vars.put(name, exported(value))
	}
	r.await(child, run)
}

func (r *runner) await(child *runner, run func(child *runner)) {
	run(child)
	child.flow = exiting
	for _, s := range child.parked {
		s.flow = exiting
	}
	child.land(0, exiting)
	if status, at := child.status, r.m.at; child.onExit != "" {
		child.source(child.onExit, r.here())
		if child.flow != exiting && len(child.parked) == 0 {
			child.status, r.m.at = status, at
		} else {
			child.status = unsure
		}
	}
	r.files, r.status = child.files, child.status
}

// capture runs a subshell and returns what it printed, and where that was written.
func (r *runner) capture(run func(child *runner)) (string, origin) {
	name := r.newPipe("")
	r.subshell(func(child *runner) {
		child.outputs[1] = name
		run(child)
	})
	output := r.files.get(name)
	if output == nil {
		return node.Unknown, r.here()
	}
	r.files.put(name, nil)
	return output.text(), output.origin
}

func (r *runner) call(fn *function, args []Word) {
	outer, mark := *r, len(r.parked)
	params, endless := r.params, r.endless
	r.params, r.endless, r.loops = texts(args[1:]), false, 0
	r.hidden = append(r.hidden, map[string]*expand.Variable{})
	r.forkEach(len(fn.bodies), func(i int) {
		r.origin = fn.origins[i]
		r.stmt(fn.bodies[i])
	})
	r.land(mark, returning)
	for name, variable := range r.hidden[len(r.hidden)-1] {
		r.vars.put(name, variable)
	}
	r.params, r.endless, r.hidden, r.loops, r.origin = params, endless, outer.hidden, outer.loops, outer.origin
}

func texts(words []Word) []string {
	list := make([]string, len(words))
	for i, word := range words {
		list[i] = word.Text
	}
	return list
}
