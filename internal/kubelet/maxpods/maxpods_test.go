package maxpods

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"cel.dev/cel-go/cel"
)

var m5large = Variables{DefaultENIs: 3, IPsPerENI: 10, MaxPods: 29}

func evaluate(text string, v Variables) (int64, error) {
	e, err := Parse(text)
	if err != nil {
		return 0, err
	}
	return e.Eval(v)
}

func TestExpressions(t *testing.T) {
	for text, want := range map[string]string{
		"58": "58",
		"((default_enis - 1) * (ips_per_eni - 1)) + 2":            "20",
		"max_pods < 30 && !(ips_per_eni == 9) ? 30 : max_pods":    "30",
		"max_pods > 110 ? 110 : max_pods > 20 ? 20 : 1 // capped": "20",
		"0x10 + 010 - -7 / 2 + 7 % 4":                             "32",
		"1 / 0 > 1 || true ? 5 : 1 / 0":                           "5",
		"max_pods / (default_enis - 3)":                           "division by zero",
		"9223372036854775807 + 1":                                 "overflows",
		"maxPods":                                                 "did you mean max_pods?",
		"min(max_pods, 110)":                                      `"min" is out of place or not supported; use whole numbers`,
		"max_pods * 0.8":                                          `"0.8" is out of place or not supported`,
		"max_pods \u2212 2":                                       "\"\u2212\" is out of place",
		"(max_pods + 1":                                           "ends too soon",
		"max_pods > 10":                                           "true or false, not a number of pods",
		"max_pods ? 1 : 2":                                        "wants a comparison",
		"1 + true":                                                "+ is given",
		strings.Repeat("(", 5000):                                 "too long",
	} {
		n, err := evaluate(text, m5large)
		if err == nil && fmt.Sprint(n) != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %d, %v; want %s", text, n, err, want)
		}
	}
}

// A generator writes expressions that are mostly well typed, and leaves precedence to the parsers.
type generator struct{ *rand.Rand }

func (g generator) pick(choices string) string {
	all := strings.Fields(choices)
	return all[g.IntN(len(all))]
}

func (g generator) number(depth int) string {
	switch n := g.IntN(40); {
	case n == 0:
		return g.pick("9223372036854775807 -9223372036854775808 9223372036854775808 0x7f 007 true")
	case depth == 0 || n < 8:
		return g.pick("default_enis ips_per_eni max_pods 0 1 -1 2 16 110")
	case n < 11:
		return g.pick("- - -- ---") + g.number(depth-1)
	case n < 17:
		return "(" + g.number(depth-1) + ")"
	case n < 24:
		return "(" + g.truth(depth-1) + " ? " + g.number(depth-1) + " : " + g.number(depth-1) + ")"
	case n < 26:
		return g.truth(depth-1) + "?" + g.number(depth-1) + ":" + g.number(depth-1)
	}
	return g.number(depth-1) + " " + g.pick("+ - * / %") + " " + g.number(depth-1)
}

func (g generator) truth(depth int) string {
	switch n := g.IntN(12); {
	case depth == 0 || n == 0:
		return g.pick("true false")
	case n == 1:
		return g.pick("! !!") + "(" + g.truth(depth-1) + ")"
	case n < 6:
		return g.truth(depth-1) + " " + g.pick("&& || && || == != <") + " " + g.truth(depth-1)
	}
	return g.number(depth-1) + g.pick("< <= > >= == !=") + g.number(depth-1)
}

func byCEL(t testing.TB) func(text string, v Variables) (int64, bool) {
	env, err := cel.NewEnv(cel.Variable("default_enis", cel.IntType), cel.Variable("ips_per_eni", cel.IntType), cel.Variable("max_pods", cel.IntType))
	if err != nil {
		t.Fatal(err)
	}
	return func(text string, v Variables) (int64, bool) {
		checked, issues := env.Compile(text)
		if issues.Err() != nil {
			return 0, false
		}
		program, err := env.Program(checked)
		if err != nil {
			return 0, false
		}
		result, _, err := program.Eval(map[string]any{"default_enis": v.DefaultENIs, "ips_per_eni": v.IPsPerENI, "max_pods": v.MaxPods})
		if err != nil {
			return 0, false
		}
		n, isInt := result.Value().(int64)
		return n, isInt
	}
}

func TestAgreesWithCEL(t *testing.T) {
	const rounds = 3000
	reference, g, valid := byCEL(t), generator{rand.New(rand.NewPCG(1, 2))}, 0
	for range rounds {
		text, v := g.number(4), Variables{g.Int64N(16), g.Int64N(51), g.Int64N(738)}
		want, ok := reference(text, v)
		if got, err := evaluate(text, v); (err == nil) != ok || ok && got != want {
			t.Fatalf("%s with %+v: got %d, %v; cel-go gives %d, %t", text, v, got, err, want, ok)
		}
		if ok {
			valid++
		}
	}
	if valid < rounds/3 || valid == rounds {
		t.Errorf("%d of %d expressions were valid, so one of the outcomes was hardly tried", valid, rounds)
	}
}

// FuzzParse holds that whatever has a value here has the same one in CEL.
func FuzzParse(f *testing.F) {
	f.Add("max_pods > 110 ? 110 : (default_enis - 1) * (ips_per_eni - 1) + 2")
	f.Add("!!true && -0x1 < --2 ? 1 % 2 : 3 // c")
	reference := byCEL(f)
	f.Fuzz(func(t *testing.T, text string) {
		got, err := evaluate(text, m5large)
		if err != nil || len(text) > 200 { // cel-go bounds the depth of nesting
			return
		}
		if want, ok := reference(text, m5large); !ok || got != want {
			t.Errorf("%q: got %d; cel-go gives %d, %t", text, got, want, ok)
		}
	})
}
