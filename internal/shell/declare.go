package shell

import (
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeagent/nodeagent/internal/node"
)

// declare carries out export, local, declare, typeset and readonly.
func (r *runner) declare(variant string, args []*syntax.Assign) {
	flags := ""
	for _, arg := range args {
		if arg.Name != nil {
			r.declareOne(variant, flags, arg)
			continue
		}
		for _, field := range r.fields([]*syntax.Word{arg.Value}) {
			if strings.HasPrefix(field.Text, "-") {
				flags += field.Text
				continue
			}
			name, value, hasValue := strings.Cut(field.Text, "=")
			r.declareOne(variant, flags, &syntax.Assign{Name: &syntax.Lit{Value: name}, Naked: !hasValue, Value: quoted(value)})
		}
	}
	if strings.ContainsAny(flags, "fFp") || len(args) == 0 {
		r.print(node.Unknown + "\n")
		r.finish(unsure)
		return
	}
	r.finish(0)
}

func quoted(text string) *syntax.Word {
	return &syntax.Word{Parts: []syntax.WordPart{&syntax.SglQuoted{Value: text}}}
}

func (r *runner) declareOne(variant, flags string, arg *syntax.Assign) {
	name := arg.Name.Value
	has := func(letters string) bool { return strings.ContainsAny(flags, letters) }
	if node.IsUnknown(name) {
		r.open = true
	}
	if !syntax.ValidName(name) || node.IsUnknown(name) || has("fFp") {
		return
	}
	if !arg.Naked && arg.Array == nil {
		// The value is worked out before a local hides the name.
		evaluated := *arg
		evaluated.Value = quoted(r.declaredValue(flags, arg.Value))
		arg = &evaluated
	}
	if variant != "export" && variant != "readonly" && !has("g") {
		r.localize(name, arg.Array != nil)
	}
	switch v := r.stored(name); {
	case has("A") && v.Kind != expand.Associative:
		r.store(name, expand.Variable{Kind: expand.Associative})
	case has("a") && v.Kind != expand.Indexed:
		r.store(name, array(elements(&v)))
	case has("n") && variant != "export" && !arg.Naked:
		r.store(name, expand.Variable{Set: true, Kind: expand.NameRef, Str: r.literal(arg.Value)})
		return
	}
	if !arg.Naked {
		r.assign(arg)
	}
	if variant == "export" || has("x") {
		v := r.stored(name)
		v.Exported = !has("n")
		r.vars.put(name, &v)
	}
}

func (r *runner) declaredValue(flags string, word *syntax.Word) string {
	value := r.assignedValue(word)
	switch {
	case strings.Contains(flags, "i"):
		return r.arithmeticText(quoted(value))
	case strings.Contains(flags, "l"):
		return derived(strings.ToLower(value), value)
	case strings.Contains(flags, "u"):
		return derived(strings.ToUpper(value), value)
	}
	return value
}

// localize hides a variable until the function in hand returns.
func (r *runner) localize(name string, keepValue bool) {
	if len(r.hidden) == 0 {
		return
	}
	frame := r.hidden[len(r.hidden)-1]
	if _, already := frame[name]; already {
		return
	}
	if frame[name] = r.vars.get(name); !keepValue {
		r.vars.put(name, &expand.Variable{Exported: r.stored(name).Exported})
	}
}

func (r *runner) unset(args []string) int {
	functions := false
	for _, arg := range args {
		name, _, indexed := strings.Cut(arg, "[")
		switch {
		case strings.HasPrefix(arg, "-"):
			functions = arg == "-f"
		case functions:
			r.funcs.put(name, nil)
		case indexed:
			r.store(name, array([]string{node.Unknown}))
		default:
			r.vars.put(name, nil)
		}
	}
	return 0
}
