package maxpods

import (
	"cmp"
	"errors"
	"math/big"
)

var variableNames = []string{"default_enis", "ips_per_eni", "max_pods"}

// Variables are the figures of an instance type.
type Variables struct{ DefaultENIs, IPsPerENI, MaxPods int64 }

// An Expression is a constant, a variable, or an operator with its operands. True is 1 and false is 0.
type Expression struct {
	op       string
	constant int64
	operands []*Expression
	isBool   bool
}

// Eval returns the expression's value. As in CEL, overflow and division by zero are errors.
func (e *Expression) Eval(v Variables) (int64, error) {
	switch e.op {
	case "":
		return e.constant, nil
	case "default_enis":
		return v.DefaultENIs, nil
	case "ips_per_eni":
		return v.IPsPerENI, nil
	case "max_pods":
		return v.MaxPods, nil
	case "?":
		condition, err := e.operands[0].Eval(v)
		if err != nil {
			return 0, err
		}
		return e.operands[2-condition].Eval(v)
	}
	a, errA := e.operands[0].Eval(v)
	b, errB := e.operands[1].Eval(v)
	if e.op == "&&" || e.op == "||" {
		// Either side may settle the matter, whatever went wrong on the other.
		settles := truth(e.op == "||")
		if errA == nil && a == settles || errB == nil && b == settles {
			return settles, nil
		}
		return 1 - settles, cmp.Or(errA, errB)
	}
	if err := cmp.Or(errA, errB); err != nil {
		return 0, err
	}
	if e.isBool {
		return truth(compare(e.op, a, b)), nil
	}
	return arithmetic(e.op, a, b)
}

func truth(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

func compare(op string, a, b int64) bool {
	switch op {
	case "<":
		return a < b
	case "<=":
		return a <= b
	case ">":
		return a > b
	case ">=":
		return a >= b
	case "==":
		return a == b
	}
	return a != b
}

func arithmetic(op string, a, b int64) (int64, error) {
	x, y := big.NewInt(a), big.NewInt(b)
	switch {
	case op == "+":
		x.Add(x, y)
	case op == "-":
		x.Sub(x, y)
	case op == "*":
		x.Mul(x, y)
	case b == 0:
		return 0, errors.New("division by zero")
	default:
		x.Quo(x, y)
	}
	switch {
	case !x.IsInt64():
		return 0, errors.New("a number overflows")
	case op == "%":
		return a % b, nil
	}
	return x.Int64(), nil
}
