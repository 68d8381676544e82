package shell

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeagent/nodeagent/internal/node"
)

// doubtfulRounds is how often a loop goes round once it is unknown when it ends.
const doubtfulRounds = 2

// loop runs rounds until one breaks out. When that depends on the machine, a last round
// stands for all later ones: it starts with whatever the round before it changed made unknown.
func (r *runner) loop(round func(last bool), mayCutShort func() bool) {
	r.loops++
	mark, doubtful := len(r.parked), 0
	for r.flow == onward {
		r.m.spend(1)
		last := doubtful >= doubtfulRounds && mayCutShort()
		var before *state
		if doubtful > 0 {
			before = r.snapshot()
		}
		doubts := r.doubts
		round(last)
		if r.doubts > doubts || r.background {
			doubtful++
		}
		switch {
		case r.flow != onward:
		case last:
			r.flow = breaking(r.loops)
		case doubtful >= doubtfulRounds && before != nil && mayCutShort():
			r.state = r.merge(r.state, before)
		}
	}
	r.land(mark, breaking(r.loops))
	r.loops--
}

func always() bool { return true }

func (r *runner) body(stmts []*syntax.Stmt) {
	mark := len(r.parked)
	r.stmts(stmts)
	r.land(mark, continuing(r.loops))
}

func (r *runner) leaveLoop(status int) { r.flow, r.status = breaking(r.loops), status }

// proceed leaves the loop unless its condition came out as wanted. It parks the leaving way at once,
// so that the body does not run inside a fork.
func (r *runner) proceed(onSuccess bool, status int) {
	stay, leave := func() {}, func() { r.leaveLoop(status) }
	if onSuccess {
		r.branch(stay, leave)
	} else {
		r.branch(leave, stay)
	}
}

func (r *runner) whileClause(clause *syntax.WhileClause) {
	status := 0
	r.loop(func(bool) {
		r.condition(func() { r.body(clause.Cond) })
		r.proceed(!clause.Until, status)
		r.body(clause.Do)
		status = r.status
	}, always)
}

func (r *runner) forClause(clause *syntax.ForClause) {
	switch header := clause.Loop.(type) {
	case *syntax.CStyleLoop:
		r.countingLoop(header, clause.Do)
	case *syntax.WordIter:
		items := r.params
		if header.InPos.IsValid() {
			items = texts(r.fields(header.Items))
		}
		r.listLoop(header.Name.Value, items, clause.Do)
	}
}

func (r *runner) countingLoop(header *syntax.CStyleLoop, body []*syntax.Stmt) {
	r.arithmetic(header.Init)
	r.loop(func(bool) {
		if header.Cond != nil {
			r.finish(r.arithmeticStatus(header.Cond))
			r.proceed(true, 0)
		}
		if r.body(body); r.flow == onward {
			r.arithmetic(header.Post)
		}
	}, always)
}

func (r *runner) listLoop(name string, items []string, body []*syntax.Stmt) {
	// A short list is gone through whatever happens. A long one that may be left early counts retries.
	const shortList = 16
	items = slices.Clip(items)
	r.finish(0)
	r.loop(func(last bool) {
		if len(items) == 0 {
			r.leaveLoop(r.status)
			return
		}
		item := items[0]
		if items = items[1:]; last {
			item = node.Unknown
		}
		round := func() {
			r.set(name, item)
			r.body(body)
		}
		if mayBeEmpty(item) {
			r.fork(round, func() {})
		} else {
			round()
		}
	}, func() bool { return len(items) > shortList })
}
