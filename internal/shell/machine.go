// Package shell works out what bash scripts would do, without doing any of it.
//
// It starts no program and touches no real file. Whatever only the real machine can say is node.Unknown.
// A condition on such a value is followed both ways, and what the two ways disagree on is unknown in turn.
package shell

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
)

// The limits. They count work and not time, so that the same input always gives the same result.
const (
	maxSteps     = 400_000 // over all scripts; a statement is one step
	bytesPerStep = 64
	maxDepth     = 500
	maxText      = 1 << 20 // of one value or file
)

// A Word is an argument, and where it was written.
type Word struct {
	Text string
	At   finding.Pos
}

// A Command is a program that would be started, and that is not modelled here.
type Command struct {
	Args []Word
	// Maybe is set when it depends on the real machine whether the command is reached.
	Maybe bool
	// Caller is the command line of the script that holds the command.
	Caller []Word
	// Env is the exported variables, for Config.Watched only.
	Env map[string]string
}

// An Edit is a change to a file.
type Edit struct {
	Path string
	At   finding.Pos
	Kind EditKind
}

// An EditKind says how much is known of an edit.
type EditKind int

// The kinds of edit.
const (
	Followed EditKind = iota
	Opaque            // its result is unknown
	NoEffect          // a sed that changed nothing
)

// A Remark is a place in a script, and a phrase about it.
type Remark struct {
	At  finding.Pos
	Why string
}

// Config describes the machine before any script has run.
type Config struct {
	// Installed is our own scripts, by path. They keep their last known text through an opaque edit.
	Installed map[string]string
	// Watched is the path of a program that is taken to succeed, and whose environment is recorded.
	Watched string
}

// A Trace is what the scripts did, in order.
type Trace struct {
	Commands []Command
	Edits    []Edit
	// Hidden lists the code that would run but could not be followed. Why is "" where a finding has said so.
	Hidden []Remark
	// Stops lists where a script is certain to end early.
	Stops []Remark
	// Sites lists the calls of each installed script in the texts that were read, reached or not.
	Sites map[string][]finding.Pos
	// AssumedUnset is whether a variable was read as unset that the image could yet supply.
	AssumedUnset bool
}

// A Machine runs scripts one after another, over files that it keeps in memory.
type Machine struct {
	Trace
	config   Config
	f        *finding.List
	files    table[*file]
	lastGood map[string]string
	programs map[string]*program
	steps    int
	floor    int // the steps kept back for later scripts
	depth    int
	pipes    int
	at       finding.Pos // of the statement in hand
}

// New returns a machine that has only the installed scripts. Mistakes in scripts are reported to f.
func New(config Config, f *finding.List) *Machine {
	m := &Machine{config: config, f: f, steps: maxSteps, lastGood: map[string]string{}, programs: map[string]*program{}}
	m.Sites = map[string][]finding.Pos{}
	for name, text := range config.Installed {
		m.files.put(name, &file{versions: []string{text}})
		m.lastGood[name] = text
	}
	return m
}

// AddFile puts a file on the machine.
func (m *Machine) AddFile(f node.File) {
	name := path.Clean(f.Path)
	added := &file{versions: []string{f.Content}, origin: origin{at: f.At}, given: true, noExec: f.Mode&0o111 == 0}
	if f.Policy == node.AppendOnce {
		old := m.files.get(name)
		added.partial = old == nil || old.partial
		if old != nil {
			added.versions, added.origin = []string{old.text() + f.Content}, old.origin
		}
	}
	m.files.put(name, added)
}

// Written returns the files that scripts wrote. One whose text or existence is in doubt holds node.Unknown.
// Of a file that was only appended to, it has what was appended.
func (m *Machine) Written() map[string]node.Text {
	written := map[string]node.Text{}
	for name, f := range m.files.all() {
		if f.written && !strings.HasPrefix(name, pipePrefix) {
			text := node.Text{Value: f.text(), Set: true, At: f.origin.at}
			if f.maybe {
				text.Value = node.Unknown
			}
			written[name] = text
		}
	}
	return written
}

// Unread returns where the files come from that contain the text and were never run or sourced.
func (m *Machine) Unread(text string) []finding.Pos {
	var found []finding.Pos
	for _, name := range slices.Sorted(maps.Keys(m.files.all())) {
		f := m.files.get(name)
		if slices.ContainsFunc(f.versions, func(version string) bool {
			return m.programs[version] == nil && strings.Contains(version, text)
		}) {
			found = append(found, f.origin.at)
		}
	}
	return found
}

// Run evaluates a script as root in /, with the NAME=value pairs as its environment.
// It returns the place where the script is certain to fail, if there is one.
func (m *Machine) Run(name string, script node.Text, env []string) (failure *Remark) {
	r := &runner{m: m, state: &state{files: m.files.share(), dir: "/"}, stdin: new(""), origin: origin{at: script.At}}
	for _, pair := range env {
		key, value, _ := strings.Cut(pair, "=")
		r.vars.put(key, exported(value))
	}
	// Half of what is left, so that an endless script does not hide the ones after it.
	m.floor, m.depth, m.at = m.steps/2, 0, script.At
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case limit:
			m.steps = max(m.steps, m.floor)
			m.f.Warnf(m.at, "the preview gave up on script %s here: %s; check that it ends, since the rest of it is not shown", name, cause)
			m.hide(m.at, "")
		default:
			panic(cause)
		}
	}()
	r.spawn([]Word{{name, script.At}}, r.environ(), func(child *runner) { child.interpret(script.Value, r.origin) })
	m.files = r.files
	if r.status > 0 {
		return &Remark{m.at, fmt.Sprintf("status %d", r.status)}
	}
	return nil
}

// A limit is the panic that unwinds a script, through the callbacks of the expand package.
type limit string

func (m *Machine) spend(steps int) {
	if m.steps -= steps; m.steps < m.floor {
		panic(limit("it takes too many steps"))
	}
}

// handle pays for making or reading a text of the size.
func (m *Machine) handle(size int) {
	if size > maxText {
		panic(limit("a value or file grows past 1 MiB"))
	}
	m.spend(size / bytesPerStep)
}

// search pays for compiling a pattern and running it over a text.
func (m *Machine) search(pattern, text string) {
	m.spend(4 + len(pattern)/2 + (len(pattern)+8)*len(text)/(4*bytesPerStep))
}

func (m *Machine) enter() {
	m.spend(1)
	if m.depth++; m.depth > maxDepth {
		panic(limit("it nests too deeply"))
	}
}

func (m *Machine) leave() { m.depth-- }

func (m *Machine) hide(at finding.Pos, why string) { m.Hidden = append(m.Hidden, Remark{at, why}) }
