// Package maxpods evaluates maxPodsExpression: the part of CEL that has whole numbers, arithmetic,
// comparisons, logic and ?:. Linking a CEL engine would add half again to the program's size.
package maxpods

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeagent/nodeagent/internal/finding"
)

const (
	maxLength = 4096
	supported = "use whole numbers, default_enis, ips_per_eni, max_pods, + - * / %, comparisons, && || ! and ?:"
)

// Parse checks an expression's syntax and types.
func Parse(text string) (*Expression, error) {
	if len(text) > maxLength {
		return nil, fmt.Errorf("it is too long: the limit is %d bytes", maxLength)
	}
	p := parser{tokens: scan(text)}
	e := p.conditional()
	switch {
	case p.err == nil && len(p.tokens) > 0:
		return nil, unexpected(p.tokens[0])
	case p.err == nil && e.isBool:
		return nil, errors.New("it gives true or false, not a number of pods; write CONDITION ? A : B")
	case p.err != nil:
		return nil, p.err
	}
	return e, nil
}

func scan(text string) []string {
	var tokens []string
	for {
		if text = strings.TrimLeft(text, " \t\r\n\f"); text == "" {
			return tokens
		}
		if strings.HasPrefix(text, "//") {
			_, text, _ = strings.Cut(text, "\n")
			continue
		}
		n := len(text) - len(strings.TrimLeftFunc(text, inWord))
		if n == 0 {
			n = 1
			if len(text) > 1 && slices.Contains([]string{"&&", "||", "<=", ">=", "==", "!="}, text[:2]) {
				n = 2
			}
		}
		tokens, text = append(tokens, text[:n]), text[n:]
	}
}

func inWord(c rune) bool {
	return c == '_' || c == '.' || c >= '0' && c <= '9' || c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c > '~'
}

func unexpected(token string) error {
	if token == "" {
		return errors.New("it ends too soon; check the brackets and the last operator")
	}
	return fmt.Errorf("%.40q is out of place or not supported; %s", token, supported)
}

// A parser keeps its first error and then sees no more tokens, so that its methods need not return one.
type parser struct {
	tokens []string
	err    error
}

func (p *parser) fail(err error) *Expression {
	if p.err == nil {
		p.err, p.tokens = err, nil
	}
	return &Expression{}
}

func (p *parser) peek() string {
	if len(p.tokens) == 0 {
		return ""
	}
	return p.tokens[0]
}

func (p *parser) next() string {
	token := p.peek()
	p.tokens = p.tokens[min(1, len(p.tokens)):]
	return token
}

func (p *parser) accept(token string) bool { return p.peek() == token && p.next() == token }

func (p *parser) expect(token string) {
	if !p.accept(token) {
		p.fail(unexpected(p.peek()))
	}
}

func (p *parser) conditional() *Expression {
	condition := p.binary(1)
	if !p.accept("?") {
		return condition
	}
	then := p.binary(1)
	p.expect(":")
	otherwise := p.conditional()
	if !condition.isBool || then.isBool != otherwise.isBool {
		return p.fail(errors.New("?: wants a comparison, then two values of one type"))
	}
	return &Expression{op: "?", operands: []*Expression{condition, then, otherwise}, isBool: then.isBool}
}

const (
	andLevel        = 2
	comparisonLevel = 3
)

func level(op string) int {
	switch op {
	case "||":
		return 1
	case "&&":
		return andLevel
	case "<", "<=", ">", ">=", "==", "!=":
		return comparisonLevel
	case "+", "-":
		return 4
	case "*", "/", "%":
		return 5
	}
	return 0
}

func (p *parser) binary(lowest int) *Expression {
	left := p.unary()
	for level(p.peek()) >= lowest {
		op := p.next()
		right := p.binary(level(op) + 1)
		if left.isBool != right.isBool || level(op) != comparisonLevel && left.isBool != (level(op) <= andLevel) {
			return p.fail(fmt.Errorf("%s is given a number where it wants true or false, or the reverse; check the brackets", op))
		}
		left = &Expression{op: op, operands: []*Expression{left, right}, isBool: level(op) <= comparisonLevel}
	}
	return left
}

// unary follows CEL: a run of one operator cancels in pairs, and a lone minus is part of a number.
func (p *parser) unary() *Expression {
	op, count := p.peek(), 0
	for (op == "-" || op == "!") && p.accept(op) {
		count++
	}
	if op == "-" && count == 1 && startsWithDigit(p.peek()) {
		return p.number("-", p.next())
	}
	operand := p.primary()
	if count%2 == 0 {
		return operand
	}
	if operand.isBool != (op == "!") {
		return p.fail(errors.New("- wants a number, and ! wants true or false"))
	}
	if op == "!" {
		op = "=="
	}
	return &Expression{op: op, operands: []*Expression{{}, operand}, isBool: operand.isBool}
}

func (p *parser) primary() *Expression {
	switch token := p.next(); {
	case token == "(":
		inner := p.conditional()
		p.expect(")")
		return inner
	case token == "true":
		return &Expression{constant: 1, isBool: true}
	case token == "false":
		return &Expression{isBool: true}
	case slices.Contains(variableNames, token):
		return &Expression{op: token}
	case startsWithDigit(token):
		return p.number("", token)
	case finding.Closest(token, variableNames) != "":
		return p.fail(fmt.Errorf("unknown variable %s%s", token, finding.DidYouMean(token, variableNames)))
	default:
		return p.fail(unexpected(token))
	}
}

func startsWithDigit(token string) bool { return token != "" && token[0] >= '0' && token[0] <= '9' }

func (p *parser) number(sign, token string) *Expression {
	digits, base := token, 10
	if hex, ok := strings.CutPrefix(token, "0x"); ok {
		digits, base = hex, 16
	}
	n, err := strconv.ParseInt(sign+digits, base, 64)
	if err != nil {
		return p.fail(unexpected(token))
	}
	return &Expression{constant: n}
}
