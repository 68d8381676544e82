package shell

import (
	"maps"
	"slices"
	"strconv"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
)

// The expand package knows nothing of unknown values, and would take the length or the suffix of the marker.
// So before it sees a word, each part that computes on a value is worked out here and replaced by a constant.

// constantPrefix starts the name of a parameter whose value is the rest of its name.
const constantPrefix = "\x00"

// unsetName is a parameter that is never set.
const unsetName = "\x01"

func constant(value string) *syntax.ParamExp {
	return &syntax.ParamExp{Param: &syntax.Lit{Value: constantPrefix + value}}
}

func wordOf(part syntax.WordPart) *syntax.Word { return &syntax.Word{Parts: []syntax.WordPart{part}} }

func (r *runner) resolve(word *syntax.Word) *syntax.Word {
	if word == nil {
		return nil
	}
	return &syntax.Word{Parts: r.resolveParts(word.Parts)}
}

func (r *runner) resolveParts(parts []syntax.WordPart) []syntax.WordPart {
	r.m.enter()
	defer r.m.leave()
	r.m.spend(len(parts) / 4)
	resolved := slices.Clone(parts)
	for i, part := range parts {
		switch part := part.(type) {
		case *syntax.DblQuoted:
			resolved[i] = &syntax.DblQuoted{Parts: r.resolveParts(part.Parts)}
		case *syntax.ArithmExp:
			resolved[i] = constant(r.arithmeticText(part.X))
		case *syntax.ParamExp:
			resolved[i] = r.resolveParam(part)
		}
	}
	return resolved
}

func (r *runner) resolveArithmetic(expr syntax.ArithmExpr) syntax.ArithmExpr {
	r.m.enter()
	defer r.m.leave()
	switch expr := expr.(type) {
	case *syntax.BinaryArithm:
		return &syntax.BinaryArithm{Op: expr.Op, X: r.resolveArithmetic(expr.X), Y: r.resolveArithmetic(expr.Y)}
	case *syntax.UnaryArithm:
		return &syntax.UnaryArithm{Op: expr.Op, Post: expr.Post, X: r.resolveArithmetic(expr.X)}
	case *syntax.ParenArithm:
		return &syntax.ParenArithm{X: r.resolveArithmetic(expr.X)}
	case *syntax.Word:
		if param, ok := expr.Parts[0].(*syntax.ParamExp); ok && param.Short && param.Index != nil {
			return expr // a[i], which may be assigned to
		}
		return r.resolve(expr)
	}
	return expr
}

func isList(p *syntax.ParamExp) bool {
	name := p.Param.Value
	if index, ok := p.Index.(*syntax.Word); ok {
		name = index.Lit()
	}
	return name == "@" || name == "*"
}

func (r *runner) resolveParam(original *syntax.ParamExp) syntax.WordPart {
	if original.Param == nil {
		return constant(node.Unknown)
	}
	p, list := *original, isList(original)
	name := r.target(p.Param.Value)
	v := r.lookup(name)
	r.m.handle(sizeOf(&v))
	switch {
	case p.Names != 0 || p.Excl && list:
		return &p
	case p.Excl:
		name = v.String()
		v = r.lookup(name)
		p.Excl, p.Param, p.Index = false, &syntax.Lit{Value: name}, nil
	case p.Index != nil && !list:
		value, set := element(v, r.subscript(v, p.Index))
		if v, p.Index, p.Param = scalar(value), nil, constant(value).Param; !set {
			v, p.Param = expand.Variable{}, &syntax.Lit{Value: unsetName}
		}
	}
	r.sawUnknown = r.sawUnknown || !list && node.IsUnknown(v.String())
	if !v.Set && !list && looksExported(name) && !r.origin.installed {
		r.m.AssumedUnset = true
	}
	if p.Exp != nil && p.Exp.Op >= syntax.AlternateUnset && p.Exp.Op <= syntax.AssignUnsetOrNull {
		return r.resolveDefault(&p, name, v)
	}
	if !v.Set && !list && r.nounset {
		return r.unbound(name, "set -u")
	}
	if p.Length || p.Slice != nil || p.Repl != nil || p.Exp != nil {
		return r.resolveOperation(&p, v)
	}
	return &p
}

// resolveDefault handles ${a:-b}, ${a:+b}, ${a:=b} and ${a:?b}, with or without the colon.
func (r *runner) resolveDefault(p *syntax.ParamExp, name string, v expand.Variable) syntax.WordPart {
	op, items := p.Exp.Op, elements(&v)
	orNull := op == syntax.AlternateUnsetOrNull || op == syntax.DefaultUnsetOrNull || op == syntax.ErrorUnsetOrNull || op == syntax.AssignUnsetOrNull
	alternate := op == syntax.AlternateUnset || op == syntax.AlternateUnsetOrNull
	missing := len(items) == 0 || orNull && len(items) == 1 && items[0] == ""
	switch {
	case alternate && len(items) == 1 && mayBeEmpty(items[0]):
		return constant(node.Unknown)
	case missing && (op == syntax.ErrorUnset || op == syntax.ErrorUnsetOrNull):
		return r.unbound(name, "${"+name+":?}")
	case missing != alternate:
		p.Exp = &syntax.Expansion{Op: op, Word: r.resolve(p.Exp.Word)}
	default:
		p.Exp = &syntax.Expansion{Op: op}
	}
	return p
}

// inlineDefaults replaces each unquoted ${a:-word} and ${a:+word} by its word, where resolveDefault kept it.
// The expand package would split the word without regard to the quotes in it.
func (r *runner) inlineDefaults(parts []syntax.WordPart) []syntax.WordPart {
	var inlined []syntax.WordPart
	for _, part := range parts {
		p, ok := part.(*syntax.ParamExp)
		if !ok || p.Exp == nil || p.Exp.Word == nil || p.Exp.Op > syntax.DefaultUnsetOrNull {
			inlined = append(inlined, part)
			continue
		}
		for _, inner := range r.inlineDefaults(p.Exp.Word.Parts) {
			if _, unquoted := inner.(*syntax.Lit); unquoted {
				inner = constant(r.literal(wordOf(inner)))
			}
			inlined = append(inlined, inner)
		}
	}
	return inlined
}

// unbound handles a variable that must be set and is not. That is certain only of one that nothing can supply.
func (r *runner) unbound(name, rule string) syntax.WordPart {
	switch {
	case r.flow != onward:
	case r.openParent && syntax.ValidName(name) && r.vars.get(name) == nil:
	case looksExported(name) && r.vars.get(name) == nil:
		if r.certain() {
			r.m.f.Warnf(r.m.at, "no script sets $%s, so %s stops this one here unless the image's environment has it; set it first%s", name, rule, r.similar(name))
		}
	default:
		if r.certain() {
			severity := finding.Error
			if r.nested {
				severity = finding.Warning
			}
			r.m.f.Addf(severity, r.m.at, "$%s has no value, so %s stops the script here; set it first%s", name, rule, r.similar(name))
		}
		r.status = failed
		r.stop("$" + name + " has no value")
	}
	return constant(node.Unknown)
}

func (r *runner) similar(name string) string {
	r.m.spend(len(r.vars.all()) * (1 + len(name)*len(name)/256))
	others := slices.DeleteFunc(slices.Collect(maps.Keys(r.vars.all())), func(other string) bool { return other == name })
	if !syntax.ValidName(name) {
		return ""
	}
	return finding.DidYouMean(name, others)
}

// resolveOperation handles lengths, slices, replacements and the removal of a prefix or suffix.
func (r *runner) resolveOperation(p *syntax.ParamExp, v expand.Variable) syntax.WordPart {
	outer := r.sawUnknown
	r.sawUnknown = false
	r.resolveOperands(p, v)
	unknownOperand := r.sawUnknown
	r.sawUnknown = outer || unknownOperand
	switch items := elements(&v); {
	case unknownOperand:
		return constant(node.Unknown)
	case isList(p) && p.Length && !slices.Contains(items, node.Unknown):
		return constant(strconv.Itoa(len(items)))
	case isList(p) && anyUnknown(items) && p.Slice == nil:
		r.sawUnknown = true
		return constant(node.Unknown)
	case isList(p):
		return p
	}
	return constant(derived(r.expanded(expand.Literal(r.config(), wordOf(p))), v.String()))
}

// resolveOperands makes constants of an operation's operands, and pays for it before it runs.
func (r *runner) resolveOperands(p *syntax.ParamExp, v expand.Variable) {
	pattern := func(word *syntax.Word) *syntax.Word {
		text := r.pattern(word)
		r.m.spend((len(text) + 8) * (16 + sizeOf(&v)) / bytesPerStep)
		r.sawUnknown = r.sawUnknown || node.IsUnknown(text)
		return wordOf(constant(text))
	}
	number := func(expr syntax.ArithmExpr) syntax.ArithmExpr {
		if expr == nil {
			return nil
		}
		return quoted(r.arithmeticText(expr))
	}
	switch {
	case p.Slice != nil:
		p.Slice = &syntax.Slice{Offset: number(p.Slice.Offset), Length: number(p.Slice.Length)}
	case p.Repl != nil:
		with := r.literal(p.Repl.With)
		r.m.spend(len(with) * sizeOf(&v) / (4 * bytesPerStep))
		p.Repl = &syntax.Replace{All: p.Repl.All, Orig: pattern(p.Repl.Orig), With: quoted(with)}
	case p.Exp != nil && p.Exp.Op != syntax.OtherParamOps:
		p.Exp = &syntax.Expansion{Op: p.Exp.Op, Word: pattern(p.Exp.Word)}
	}
}
