package shell

import (
	"maps"
	"slices"

	"mvdan.cc/sh/v3/expand"

	"github.com/nodeagent/nodeagent/internal/node"
)

// A table is a map that is copied only when a state that shares it writes. Its values never change.
type table[T comparable] struct {
	entries *map[string]T
	owned   bool
}

func (t *table[T]) all() map[string]T {
	if t.entries == nil {
		return nil
	}
	return *t.entries
}

func (t *table[T]) get(name string) T { return t.all()[name] }

func (t *table[T]) share() table[T] {
	t.owned = false
	return *t
}

// put sets an entry; the zero value removes it.
func (t *table[T]) put(name string, value T) {
	if !t.owned {
		entries := make(map[string]T, len(t.all())+1)
		maps.Copy(entries, t.all())
		t.entries, t.owned = &entries, true
	}
	if value == *new(T) {
		delete(*t.entries, name)
	} else {
		(*t.entries)[name] = value
	}
}

// join replaces each entry that other disagrees on. Either argument of blend may be nil.
func (t *table[T]) join(other table[T], blend func(a, b T) T) {
	if t.entries == other.entries {
		return
	}
	var none T
	for name, mine := range t.all() {
		if other.get(name) == none {
			t.put(name, blend(mine, none))
		}
	}
	for name, theirs := range other.all() {
		if mine := t.get(name); mine != theirs {
			t.put(name, blend(mine, theirs))
		}
	}
}

// An exit status is 0 to 255, or one of these.
const (
	unsure = -1
	failed = -2 // anything but 0
)

func isFailure(status int) bool { return status > 0 || status == failed }

// A flow says what a state is skipping ahead to. A larger one goes further.
type flow int

const (
	onward    flow = 0
	returning flow = 4 * maxDepth
	exiting   flow = returning + 1
)

// The flows of continue and break, for the loop at a depth that counts from the outermost.
func continuing(depth int) flow { return returning - flow(2*depth) }
func breaking(depth int) flow   { return continuing(depth) + 1 }

type options struct{ errexit, nounset, pipefail, allexport bool }

// A state is everything that the two ways of an unknown condition can disagree on.
type state struct {
	vars   table[*expand.Variable]
	funcs  table[*function]
	files  table[*file]
	params []string
	// endless is set when the number of params is unknown; the last one then stands for all the rest.
	endless bool
	dir     string
	options
	// open is set once unknown code has run in this shell, and so may have set any variable.
	open   bool
	status int
	flow   flow
}

func (s *state) died() bool { return s.flow == exiting && isFailure(s.status) }

func (r *runner) snapshot() *state {
	r.m.spend(1 + (len(r.vars.all())+len(r.funcs.all())+len(r.files.all()))/8)
	copied := *r.state
	copied.vars, copied.funcs, copied.files = r.vars.share(), r.funcs.share(), r.files.share()
	return &copied
}

// merge returns a state that stands for both, which have the same flow. It uses them up.
func (r *runner) merge(a, b *state) *state {
	if a.died() != b.died() {
		// The preview is of the boot that gets through.
		if a.died() {
			a = b
		}
		a.status = unsure
		return a
	}
	a.vars.join(b.vars, r.blendVariables)
	a.files.join(b.files, r.blendFiles)
	a.funcs.join(b.funcs, blendFunctions)
	a.endless = a.endless || b.endless || len(a.params) != len(b.params)
	a.params, a.dir, a.open = blendLists(a.params, b.params), Blend(a.dir, b.dir), a.open || b.open
	a.options = options{a.errexit && b.errexit, a.nounset && b.nounset, a.pipefail && b.pipefail, a.allexport || b.allexport}
	switch {
	case a.status == b.status:
	case isFailure(a.status) && isFailure(b.status):
		a.status = failed
	default:
		a.status = unsure
	}
	return a
}

// fork follows two ways from the present state. One that skips further ahead is parked until it lands.
func (r *runner) fork(one, other func()) {
	start, input := r.snapshot(), *r.stdin
	r.doubts++
	one()
	first := r.state
	r.state, *r.stdin = start, input
	other()
	r.doubts--
	switch second := r.state; {
	case first.flow == second.flow:
		r.state = r.merge(first, second)
	case first.flow > second.flow:
		r.park(first)
	default:
		r.park(second)
		r.state = first
	}
}

// forkEach follows one way for each of n choices.
func (r *runner) forkEach(n int, way func(i int)) {
	if n == 1 {
		way(0)
		return
	}
	r.fork(func() { r.forkEach(n-1, way) }, func() { way(n - 1) })
}

// branch goes by the last status, and both ways if that is unknown.
func (r *runner) branch(onSuccess, onFailure func()) {
	switch {
	case r.flow != onward:
	case r.status == 0:
		onSuccess()
	case r.status != unsure:
		onFailure()
	default:
		r.fork(func() { r.status = 0; onSuccess() }, func() { r.status = failed; onFailure() })
	}
}

func (r *runner) park(s *state) {
	r.parked = append(r.parked, s)
	if !s.died() {
		r.doubts++
	}
}

// land ends a flow: the states parked since the mark that were heading here join the present one.
func (r *runner) land(mark int, arriving flow) {
	if r.flow == onward && len(r.parked) > mark {
		r.flow = arriving
	}
	r.m.spend((len(r.parked) - mark) / 8)
	waiting := slices.Clone(r.parked[mark:])
	r.parked = r.parked[:mark]
	for _, s := range waiting {
		if s.flow != arriving {
			r.parked = append(r.parked, s)
			continue
		}
		if !s.died() {
			r.doubts--
		}
		if r.flow == arriving {
			r.state = r.merge(r.state, s)
		} else {
			r.park(r.state)
			r.state = s
		}
	}
	if r.flow == arriving {
		r.flow = onward
	}
}

// certain reports whether every boot that gets through comes this way.
func (r *runner) certain() bool { return r.doubts == 0 }

func (r *runner) blendVariables(a, b *expand.Variable) *expand.Variable {
	if a == nil {
		a, b = b, a
	}
	if b == nil {
		b = &expand.Variable{}
	}
	r.m.handle(max(sizeOf(a), sizeOf(b)))
	blended := &expand.Variable{Set: a.Set || b.Set, Exported: a.Exported || b.Exported, Kind: max(a.Kind, b.Kind)}
	switch {
	case blended.Kind == expand.Associative:
		blended.Map = map[string]string{}
		for _, side := range []*expand.Variable{a, b} {
			for key := range side.Map {
				blended.Map[key] = Blend(a.Map[key], b.Map[key])
			}
		}
	case blended.Kind == expand.Indexed:
		blended.List = blendLists(elements(a), elements(b))
	case blended.Set && (a.Set != b.Set || a.Kind != b.Kind):
		blended.Kind, blended.Str = expand.String, node.Unknown
	default:
		blended.Str = Blend(a.Str, b.Str)
	}
	return blended
}
