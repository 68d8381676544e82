package shell

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeagent/nodeagent/internal/node"
)

func scalar(value string) expand.Variable {
	return expand.Variable{Set: true, Kind: expand.String, Str: value}
}

func exported(value string) *expand.Variable {
	return &expand.Variable{Set: true, Exported: true, Kind: expand.String, Str: value}
}

func array(items []string) expand.Variable {
	return expand.Variable{Set: true, Kind: expand.Indexed, List: items}
}

func elements(v *expand.Variable) []string {
	switch {
	case v.Kind == expand.Associative:
		return slices.Collect(maps.Values(v.Map))
	case v.Kind == expand.Indexed || !v.Set:
		return v.List
	}
	return []string{v.Str}
}

// sizeOf counts a variable's bytes, and something for each element.
func sizeOf(v *expand.Variable) int {
	size := len(v.Str)
	for _, item := range v.List {
		size += len(item) + 16
	}
	for key, item := range v.Map {
		size += len(key) + len(item) + 64
	}
	return size
}

// suppliedNames and suppliedPrefixes are the variables that bash, systemd or an image's settings give a script.
var (
	suppliedNames = []string{
		"$", "!", "-", "_", "HOSTNAME", "HOSTTYPE", "MACHTYPE", "OSTYPE", "RANDOM", "SRANDOM", "SECONDS", "EPOCHSECONDS", "EPOCHREALTIME",
		"PPID", "SHLVL", "SHELL", "SHELLOPTS", "FUNCNAME", "PIPESTATUS", "GROUPS", "OLDPWD", "OPTIND", "OPTARG", "LINENO", "PS4", "TERM", "LANG",
		"PATH", "USER", "LOGNAME", "INVOCATION_ID", "JOURNAL_STREAM", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
	}
	suppliedPrefixes = []string{"BASH", "LC_", "SYSTEMD_", "SUDO_"}
)

func isSupplied(name string) bool {
	return slices.Contains(suppliedNames, name) ||
		slices.ContainsFunc(suppliedPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// looksExported reports whether a name is of the kind that an image or the node's config puts in the environment.
func looksExported(name string) bool { return syntax.ValidName(name) && name == strings.ToUpper(name) }

// lookup returns a variable or parameter as the script sees it.
func (r *runner) lookup(name string) expand.Variable {
	if v := r.vars.get(name); v != nil && (v.Set || !r.open) {
		return *v
	}
	if v, ok := r.special(name); ok {
		return v
	}
	if isSupplied(name) || node.IsUnknown(name) || r.open && syntax.ValidName(name) {
		return scalar(node.Unknown)
	}
	return expand.Variable{}
}

func (r *runner) special(name string) (expand.Variable, bool) {
	switch name {
	case "@", "*":
		return array(r.params), true
	case "#":
		if r.endless {
			return scalar(node.Unknown), true
		}
		return scalar(strconv.Itoa(len(r.params))), true
	case "?":
		return scalar(statusText(r.status)), true
	case "0", "BASH_SOURCE":
		return scalar(r.argv[0].Text), true
	case "IFS":
		return scalar(" \t\n"), true
	case "PWD":
		return scalar(r.dir), true
	case "UID", "EUID":
		return scalar("0"), true
	case "HOME":
		return scalar("/root"), true
	}
	switch n, err := strconv.Atoi(name); {
	case strings.HasPrefix(name, "HOME "): // answered here, or the expand package asks the real user database
		return scalar(node.Unknown), true
	case err == nil && n > 0 && n <= len(r.params):
		return scalar(r.params[n-1]), true
	case err == nil && slices.Contains(r.params, node.Unknown):
		return scalar(node.Unknown), true
	}
	return expand.Variable{}, false
}

func statusText(status int) string {
	if status < 0 {
		return node.Unknown
	}
	return strconv.Itoa(status)
}

// target follows a name reference.
func (r *runner) target(name string) string {
	if v := r.vars.get(name); v != nil && v.Kind == expand.NameRef && v.Set {
		return v.Str
	}
	return name
}

func (r *runner) stored(name string) expand.Variable {
	if v := r.vars.get(name); v != nil {
		return *v
	}
	return expand.Variable{}
}

// store gives a variable a value, and keeps whether it is exported.
func (r *runner) store(name string, v expand.Variable) {
	r.m.handle(sizeOf(&v))
	if node.IsUnknown(name) {
		r.open = true
		return
	}
	v.Exported = r.stored(name).Exported || r.allexport
	r.vars.put(name, &v)
}

func (r *runner) set(name, value string) { r.store(r.target(name), scalar(value)) }

func (r *runner) environ() map[string]string {
	r.m.spend(len(r.vars.all()) / 8)
	env := map[string]string{}
	for name, v := range r.vars.all() {
		if v.Exported && v.Set && v.Kind == expand.String {
			env[name] = v.Str
		}
	}
	return env
}

func (r *runner) assign(a *syntax.Assign) {
	name := r.target(a.Name.Value)
	if a.Array != nil {
		r.store(name, r.arrayValue(name, a))
		return
	}
	value, old := r.assignedValue(a.Value), r.lookup(name)
	if a.Index == nil && old.Kind != expand.Indexed && old.Kind != expand.Associative {
		if a.Append {
			value = old.Str + value
		}
		r.store(name, scalar(value))
		return
	}
	key := r.subscript(old, a.Index)
	if a.Append {
		earlier, _ := element(old, key)
		value = earlier + value
	}
	r.store(name, withElement(old, key, value))
}

func (r *runner) arrayValue(name string, a *syntax.Assign) expand.Variable {
	v := r.lookup(name)
	switch {
	case !a.Append && v.Kind == expand.Associative:
		v = expand.Variable{Set: true, Kind: expand.Associative}
	case !a.Append:
		v = array(nil)
	case v.Kind != expand.Associative && v.Kind != expand.Indexed:
		v = array(elements(&v))
	}
	v.Set, v.List, v.Indexes = true, slices.Clone(v.List), slices.Clone(v.Indexes)
	for _, item := range a.Array.Elems {
		if item.Index != nil {
			r.m.handle(sizeOf(&v))
			v = withElement(v, r.subscript(v, item.Index), r.assignedValue(item.Value))
			continue
		}
		for _, field := range r.fields([]*syntax.Word{item.Value}) {
			if v.List = append(v.List, field.Text); len(v.Indexes) > 0 {
				v.Indexes = append(v.Indexes, v.Indexes[len(v.Indexes)-1]+1)
			}
		}
	}
	return v
}

// subscript returns an array's key: any text for an associative one, else a number or node.Unknown.
func (r *runner) subscript(v expand.Variable, index syntax.ArithmExpr) string {
	word, isWord := index.(*syntax.Word)
	switch {
	case index == nil:
		return "0"
	case v.Kind == expand.Associative && isWord:
		return r.literal(word)
	case v.Kind == expand.Associative:
		// The parser took a key such as us-east-1 for arithmetic.
		var key strings.Builder
		if err := syntax.NewPrinter(syntax.Minify(true)).Print(&key, &syntax.ArithmExp{X: index}); err != nil || strings.Count(key.String(), "$") > 1 {
			return node.Unknown
		}
		return strings.TrimSuffix(strings.TrimPrefix(key.String(), "$(("), "))")
	}
	n, known := r.arithmetic(index)
	if indexes := indexesOf(v); n < 0 && len(indexes) > 0 {
		n += indexes[len(indexes)-1] + 1
	}
	if !known || n < 0 {
		return node.Unknown
	}
	return strconv.Itoa(n)
}

func indexesOf(v expand.Variable) []int {
	if v.Indexes != nil {
		return slices.Clone(v.Indexes)
	}
	indexes := make([]int, len(elements(&v)))
	for i := range indexes {
		indexes[i] = i
	}
	return indexes
}

func element(v expand.Variable, key string) (value string, set bool) {
	if node.IsUnknown(key) {
		return node.Unknown, true
	}
	items := elements(&v)
	if v.Kind == expand.Associative {
		value, set = v.Map[key]
	} else if n, err := strconv.Atoi(key); err == nil {
		if i, found := slices.BinarySearch(indexesOf(v), n); found {
			value, set = items[i], true
		}
	}
	// An unknown element may have been any number of words.
	if !set && slices.Contains(items, node.Unknown) {
		return node.Unknown, true
	}
	return value, set
}

func withElement(v expand.Variable, key, value string) expand.Variable {
	if v.Kind == expand.Associative {
		entries := map[string]string{}
		maps.Copy(entries, v.Map)
		if entries[key] = value; node.IsUnknown(key) {
			entries[key] = node.Unknown
		}
		return expand.Variable{Set: true, Kind: expand.Associative, Map: entries}
	}
	n, err := strconv.Atoi(key)
	if err != nil {
		return array([]string{node.Unknown})
	}
	changed, indexes := array(slices.Clone(elements(&v))), indexesOf(v)
	if i, found := slices.BinarySearch(indexes, n); found {
		changed.List[i] = value
	} else {
		changed.List, indexes = slices.Insert(changed.List, i, value), slices.Insert(indexes, i, n)
	}
	if indexes[len(indexes)-1] != len(indexes)-1 {
		changed.Indexes = indexes
	}
	return changed
}
