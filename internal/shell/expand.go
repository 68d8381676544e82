package shell

import (
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeagent/nodeagent/internal/node"
)

// environment shows a runner's variables to the expand package.
type environment struct{ *runner }

func (e environment) Get(name string) expand.Variable {
	if value, ok := strings.CutPrefix(name, constantPrefix); ok {
		return scalar(value)
	}
	v := e.lookup(name)
	if name == "IFS" || name == "PWD" { // asked for by every expansion
		return v
	}
	e.m.spend(1)
	e.m.handle(sizeOf(&v))
	e.sawUnknown = e.sawUnknown || node.IsUnknown(v.Str) || anyUnknown(v.List)
	if v.Kind == expand.String && v.Str == name && node.IsUnknown(name) {
		return scalar("1") // arithmetic took the marker for a name; its result is thrown away
	}
	return v
}

func (e environment) Each(visit func(string, expand.Variable) bool) {
	e.m.spend(len(e.vars.all()))
	for _, name := range slices.Sorted(maps.Keys(e.vars.all())) {
		if !visit(name, *e.vars.get(name)) {
			return
		}
	}
}

func (e environment) Set(name string, v expand.Variable) error {
	e.store(name, v)
	if e.assigned != nil {
		*e.assigned = append(*e.assigned, name)
	}
	return nil
}

func (r *runner) config() *expand.Config {
	if r.cfg == nil {
		r.cfg = &expand.Config{Env: environment{r}, CmdSubst: r.commandSubstitution, ProcSubst: r.processSubstitution}
	}
	return r.cfg
}

func (r *runner) commandSubstitution(w io.Writer, subst *syntax.CmdSubst) error {
	at, status := r.m.at, r.status
	text, _ := r.capture(func(child *runner) {
		child.errexit, child.assigned = false, nil
		if len(subst.Stmts) == 1 && subst.Stmts[0].Cmd == nil { // $(<file)
			child.withRedirects(subst.Stmts[0].Redirs, func() { child.status = child.cat(nil) })
			return
		}
		child.stmts(subst.Stmts)
	})
	r.m.at, r.lastOutput, r.status = at, r.status, status
	r.sawUnknown = r.sawUnknown || node.IsUnknown(text)
	_, err := io.WriteString(w, text)
	return err
}

func (r *runner) processSubstitution(subst *syntax.ProcSubst) (string, error) {
	if subst.Op != syntax.CmdIn {
		return devNull, nil
	}
	at, status := r.m.at, r.status
	text, _ := r.capture(func(child *runner) { child.stmts(subst.Stmts) })
	r.m.at, r.status = at, status
	return r.newPipe(text), nil
}

// expanded pays for an expansion's result. One that failed is unknown: the expand package is stricter than bash.
func (r *runner) expanded(text string, err error) string {
	if _, unset := errors.AsType[expand.UnsetParameterError](err); err != nil && !unset {
		r.m.spend(maxSteps / 200) // it may have built many megabytes before it gave up
	}
	if err != nil {
		r.sawUnknown = true
		return node.Unknown
	}
	r.m.handle(len(text))
	return text
}

func (r *runner) literal(word *syntax.Word) string {
	return r.expanded(expand.Literal(r.config(), r.resolve(word)))
}

func (r *runner) assignedValue(word *syntax.Word) string {
	return r.expanded(expand.AssignValue(r.config(), r.resolve(word)))
}

func (r *runner) document(word *syntax.Word) string {
	return r.expanded(expand.Document(r.config(), r.resolve(word)))
}

func (r *runner) pattern(word *syntax.Word) string {
	return r.expanded(expand.Pattern(r.config(), r.resolve(word)))
}

// fields expands a command's words.
func (r *runner) fields(words []*syntax.Word) []Word {
	fields := make([]Word, 0, len(words))
	for _, word := range words {
		if word == nil {
			continue
		}
		at := r.pos(word)
		if plain := word.Lit(); plain != "" && !strings.ContainsAny(plain, `\{~*?`) {
			r.m.handle(len(plain) + bytesPerStep/4)
			fields = append(fields, Word{plain, at})
			continue
		}
		for _, alternative := range r.braces(word) {
			for text, err := range expand.FieldsSeq(r.config(), &syntax.Word{Parts: r.inlineDefaults(r.resolve(alternative).Parts)}) {
				r.m.spend(1)
				for _, match := range r.glob(r.expanded(text, err), alternative) {
					fields = append(fields, Word{match, at})
				}
			}
		}
	}
	return fields
}

// braces expands {a,b} here and not in the expand package, so that empty words are paid for too.
func (r *runner) braces(word *syntax.Word) []*syntax.Word {
	size := int(word.End().Offset() - word.Pos().Offset())
	split := *word
	if !syntax.SplitBraces(&split) {
		return []*syntax.Word{word}
	}
	var words []*syntax.Word
	for alternative, err := range expand.BracesSeq(nil, &split) {
		if err != nil {
			panic(limit("a brace expansion is too large"))
		}
		r.m.spend(1 + size/16)
		words = append(words, alternative)
	}
	return words
}

// glob matches a path pattern against the files in memory. What else the machine has is unknown.
func (r *runner) glob(text string, word *syntax.Word) []string {
	isPattern := slices.ContainsFunc(word.Parts, func(part syntax.WordPart) bool {
		lit, ok := part.(*syntax.Lit)
		return ok && strings.ContainsAny(lit.Value, "*?") && !strings.Contains(lit.Value, `\`)
	})
	if !isPattern || strings.IndexAny(text, "/.*") != 0 {
		return []string{text}
	}
	var matches []string
	for name := range r.files.all() {
		r.m.search(text, name)
		if ok, _ := path.Match(r.path(text), name); ok {
			matches = append(matches, name)
		}
	}
	if len(matches) == 0 {
		return []string{node.Unknown}
	}
	slices.Sort(matches)
	return matches
}

// arithmetic evaluates an expression. If any operand is unknown, so is the result and all that it assigns.
func (r *runner) arithmetic(expr syntax.ArithmExpr) (n int, known bool) {
	if expr == nil {
		return 0, true
	}
	var assigned []string
	outerSaw, outerAssigned := r.sawUnknown, r.assigned
	r.sawUnknown, r.assigned = false, &assigned
	n, err := expand.Arithm(r.config(), r.resolveArithmetic(expr))
	known = err == nil && !r.sawUnknown
	r.sawUnknown, r.assigned = outerSaw || !known, outerAssigned
	if !known {
		for _, name := range assigned {
			r.set(name, node.Unknown)
		}
	}
	return n, known
}

func (r *runner) arithmeticText(expr syntax.ArithmExpr) string {
	if n, known := r.arithmetic(expr); known {
		return strconv.Itoa(n)
	}
	return node.Unknown
}

func (r *runner) arithmeticStatus(expr syntax.ArithmExpr) int {
	if n, known := r.arithmetic(expr); known {
		return statusOf(n != 0)
	}
	return unsure
}
