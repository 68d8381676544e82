package shell

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeagent/nodeagent/internal/node"
)

// either is the status of a || b.
func either(a, b int) int {
	switch {
	case a == 0 || b == 0:
		return 0
	case a == unsure || b == unsure:
		return unsure
	}
	return 1
}

func both(a, b int) int { return negate(either(negate(a), negate(b))) }

// test evaluates [[ ]].
func (r *runner) test(expr syntax.TestExpr) int {
	r.m.enter()
	defer r.m.leave()
	switch expr := expr.(type) {
	case *syntax.Word:
		return r.unaryTest("-n", r.literal(expr))
	case *syntax.ParenTest:
		return r.test(expr.X)
	case *syntax.UnaryTest:
		if expr.Op == syntax.TsNot {
			return negate(r.test(expr.X))
		}
		if operand, ok := expr.X.(*syntax.Word); ok {
			return r.unaryTest(expr.Op.String(), r.literal(operand))
		}
	case *syntax.BinaryTest:
		if expr.Op == syntax.AndTest || expr.Op == syntax.OrTest {
			return r.logicalTest(expr)
		}
		left, leftOK := expr.X.(*syntax.Word)
		if right, ok := expr.Y.(*syntax.Word); ok && leftOK {
			return r.comparison(expr.Op, r.literal(left), right)
		}
	}
	return unsure
}

func (r *runner) logicalTest(expr *syntax.BinaryTest) int {
	left, combine, decisive := r.test(expr.X), both, 1
	if expr.Op == syntax.OrTest {
		combine, decisive = either, 0
	}
	switch left {
	case decisive:
		return left
	case unsure:
		var right int
		r.fork(func() { right = r.test(expr.Y) }, func() {})
		return combine(left, right)
	}
	return r.test(expr.Y)
}

func (r *runner) comparison(op syntax.BinTestOperator, left string, right *syntax.Word) int {
	switch op {
	case syntax.TsMatch, syntax.TsMatchShort:
		return r.match(r.pattern(right), left)
	case syntax.TsNoMatch:
		return negate(r.match(r.pattern(right), left))
	case syntax.TsReMatch:
		return r.matchRegexp(right, left)
	case syntax.TsEql, syntax.TsNeq, syntax.TsLeq, syntax.TsGeq, syntax.TsLss, syntax.TsGtr:
		return r.compare(r.arithmeticText(quoted(left)), op.String(), r.arithmeticText(quoted(r.literal(right))))
	}
	return r.compare(left, op.String(), r.literal(right))
}

// match is the status of matching a text against a shell pattern.
func (r *runner) match(glob, text string) int {
	if glob == "*" {
		return 0
	}
	if !strings.ContainsAny(glob, `*?[\(`) {
		return r.compare(text, "=", glob)
	}
	r.m.search(glob, text)
	expr, err := pattern.Regexp(glob, pattern.EntireString|pattern.ExtendedOperators)
	if err != nil || node.IsUnknown(glob) || node.IsUnknown(text) {
		return unsure
	}
	matched, err := regexp.MatchString(expr, text)
	if err != nil {
		return unsure
	}
	return statusOf(matched)
}

func (r *runner) matchRegexp(word *syntax.Word, text string) int {
	var expr strings.Builder
	for _, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			expr.WriteString(part.Value)
		case *syntax.SglQuoted, *syntax.DblQuoted:
			expr.WriteString(regexp.QuoteMeta(r.literal(wordOf(part))))
		default:
			expr.WriteString(r.literal(wordOf(part)))
		}
	}
	re := r.compile(expr.String(), true, false)
	if re == nil || node.IsUnknown(text) {
		r.store("BASH_REMATCH", array([]string{node.Unknown}))
		return unsure
	}
	groups := re.find(text)
	r.store("BASH_REMATCH", array(groups))
	return statusOf(groups != nil)
}

func (r *runner) compare(left, op, right string) int {
	if node.IsUnknown(left) || node.IsUnknown(right) {
		// Our own scripts only look for an option, and leave what is unknown to the agent.
		differs := excludes(left, right) || excludes(right, left) || r.origin.installed && strings.HasPrefix(right, "--")
		if differs && (op == "=" || op == "==" || op == "!=") {
			return statusOf(op == "!=")
		}
		return unsure
	}
	switch op {
	case "=", "==":
		return statusOf(left == right)
	case "!=":
		return statusOf(left != right)
	}
	a, errA := strconv.Atoi(strings.TrimSpace(left))
	b, errB := strconv.Atoi(strings.TrimSpace(right))
	holds, known := map[string]bool{"-eq": a == b, "-ne": a != b, "-lt": a < b, "-le": a <= b, "-gt": a > b, "-ge": a >= b}[op]
	if errA != nil || errB != nil || !known {
		return unsure
	}
	return statusOf(holds)
}

// excludes reports whether a partly unknown text cannot be the known one.
func excludes(partial, known string) bool {
	if node.IsUnknown(known) {
		return false
	}
	start, _, _ := strings.Cut(partial, node.Unknown)
	return !strings.HasPrefix(known, start) || known == "" && !mayBeEmpty(partial)
}

func (r *runner) unaryTest(op, operand string) int {
	switch op {
	case "-n":
		return r.compare(operand, "!=", "")
	case "-z":
		return r.compare(operand, "=", "")
	case "-v":
		if v := r.lookup(operand); !mayBeEmpty(v.Str) && syntax.ValidName(operand) {
			return statusOf(v.Set)
		}
	case "-e", "-f", "-r", "-w", "-x", "-s":
		f := r.files.get(r.path(operand))
		if f != nil && !f.maybe && (op != "-x" || !f.noExec) && (op != "-s" || f.text() != "" && !node.IsUnknown(f.text())) {
			return 0
		}
	}
	return unsure
}

// testCommand evaluates the arguments of test and [.
func (r *runner) testCommand(args []string) int {
	r.m.enter()
	defer r.m.leave()
	r.m.spend(len(args) / 8)
	if len(args) > 3 {
		if i := slices.Index(args, "-o"); i > 0 && !slices.Contains(args, "(") {
			return either(r.testCommand(args[:i]), r.testCommand(args[i+1:]))
		}
		if i := slices.Index(args, "-a"); i > 0 && !slices.Contains(args, "(") {
			return both(r.testCommand(args[:i]), r.testCommand(args[i+1:]))
		}
	}
	switch {
	case len(args) == 0:
		return 1
	case len(args) == 1:
		return r.unaryTest("-n", args[0])
	case args[0] == "!" && (len(args) != 3 || !strings.HasSuffix(args[1], "=")):
		return negate(r.testCommand(args[1:]))
	case len(args) == 2:
		return r.unaryTest(args[0], args[1])
	case len(args) == 3:
		return r.compare(args[0], args[1], args[2])
	}
	return unsure
}
