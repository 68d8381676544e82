package tree

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/nodeagent/nodeagent/internal/finding"
)

// ParseTOML returns the table in a TOML text that starts at the position, or nil after an error.
func ParseTOML(text string, at finding.Pos, f *finding.List) *Value {
	if tooLarge(text, "TOML", at, f) {
		return nil
	}
	r := tomlReader{start: at, open: map[*Value]opening{}}
	root, err := r.document(text)
	if err != nil {
		r.report(err, text, f)
		return nil
	}
	if root.deeperThan(maxDepth) {
		f.Errorf(at, "TOML is past the limit: nested deeper than %d levels", maxDepth)
		return nil
	}
	return root
}

func (v *Value) deeperThan(levels int) bool {
	for _, field := range v.Fields {
		if levels == 0 || field.deeperThan(levels-1) {
			return true
		}
	}
	return slices.ContainsFunc(v.Items, func(item *Value) bool { return levels == 0 || item.deeperThan(levels-1) })
}

// A tomlReader builds a tree from the library's parser. The library's decoder keeps no positions,
// and its time is quadratic in the number of keys.
type tomlReader struct {
	parser   unstable.Parser
	start    finding.Pos
	newlines []int
	offset   int // of the last key or value read
	open     map[*Value]opening
}

// An opening is how a table came to be, which decides what may add to it. Values in braces or brackets are closed.
type opening int

const (
	closed   opening = iota
	implied          // as a in [a.b]
	declared         // [a]
	dotted           // a.b = 1
	repeated         // [[a]]
)

func (r *tomlReader) document(text string) (*Value, error) {
	for i := range len(text) {
		if text[i] == '\n' {
			r.newlines = append(r.newlines, i)
		}
	}
	r.parser.Reset([]byte(text))
	root := NewMap(r.start)
	for table := root; r.parser.NextExpression(); {
		var err error
		if n := r.parser.Expression(); n.Kind == unstable.KeyValue {
			err = r.pair(table, n)
		} else {
			table, err = r.header(root, n)
		}
		if err != nil {
			return nil, err
		}
	}
	return root, r.parser.Error()
}

func (r *tomlReader) line() int {
	before, _ := slices.BinarySearch(r.newlines, r.offset)
	return before + 1
}

// pos moves on to a node, if the parser knows where it is.
func (r *tomlReader) pos(n *unstable.Node) finding.Pos {
	if n.Raw.Length > 0 {
		r.offset = int(n.Raw.Offset)
	}
	return r.start.Within(r.line(), 0)
}

func (r *tomlReader) report(err error, text string, f *finding.List) {
	if syntax, ok := errors.AsType[*unstable.ParserError](err); ok {
		r.offset = int(r.parser.Range(syntax.Highlight).Offset)
	}
	line := strings.Split(text, "\n")[r.line()-1]
	cure := pastedCure(line)
	if key, _, isPair := strings.Cut(line, "="); cure == "" && isPair && strings.ContainsAny(key, "/:") && !strings.ContainsAny(key, `"'`) {
		cure = "; put the key in quotes"
	}
	column := r.offset - strings.LastIndexByte(text[:r.offset], '\n')
	f.Errorf(r.start.Within(r.line(), column), "invalid TOML: %s%s", strings.TrimPrefix(err.Error(), "toml: "), cure)
}

// enter returns what a key of the table holds, making it if it is new. What is there must have an allowed opening.
func (r *tomlReader) enter(table *Value, key *unstable.Node, fresh opening, allowed ...opening) (*Value, error) {
	at := r.pos(key)
	v := table.Fields[string(key.Data)]
	switch {
	case v == nil && fresh == repeated:
		v = NewList(at)
	case v == nil:
		v = NewMap(at)
	case slices.Contains(allowed, r.open[v]):
		return v, nil
	default:
		return nil, fmt.Errorf("key %s is already defined", key.Data)
	}
	table.Fields[string(key.Data)], v.KeyAt, r.open[v] = v, at, fresh
	return v, nil
}

// header returns the table that [a.b] or [[a.b]] opens.
func (r *tomlReader) header(v *Value, n *unstable.Node) (_ *Value, err error) {
	for keys := n.Key(); keys.Next(); {
		switch key := keys.Node(); {
		case !keys.IsLast():
			v, err = r.enter(v, key, implied, implied, declared, dotted, repeated)
		case n.Kind == unstable.Table:
			if v, err = r.enter(v, key, declared, implied); err == nil {
				r.open[v] = declared
			}
		default:
			if v, err = r.enter(v, key, repeated, repeated); err == nil {
				v.Items = append(v.Items, NewMap(r.pos(key)))
			}
		}
		if err != nil {
			return nil, err
		}
		if r.open[v] == repeated {
			v = v.Items[len(v.Items)-1]
		}
	}
	return v, nil
}

func (r *tomlReader) pair(table *Value, n *unstable.Node) (err error) {
	keys := n.Key()
	for keys.Next() && !keys.IsLast() {
		if table, err = r.enter(table, keys.Node(), dotted, dotted); err != nil {
			return err
		}
	}
	slot, err := r.enter(table, keys.Node(), closed)
	if err != nil {
		return err
	}
	value, err := r.value(n.Value(), slot.At)
	if err == nil {
		*slot, slot.KeyAt = *value, value.At
	}
	return err
}

func (r *tomlReader) value(n *unstable.Node, at finding.Pos) (v *Value, err error) {
	switch n.Kind {
	case unstable.String:
		return NewString(string(n.Data), at), nil
	case unstable.InlineTable:
		v = NewMap(at)
		for pairs := n.Children(); err == nil && pairs.Next(); {
			err = r.pair(v, pairs.Node())
		}
	case unstable.Array:
		v = NewList(at)
		for items := n.Children(); err == nil && items.Next(); {
			var item *Value
			item, err = r.value(items.Node(), r.pos(items.Node()))
			v.Items = append(v.Items, item)
		}
	default: // numbers, dates and times, which the decoder checks and converts
		var decoded struct{ V any }
		err = toml.Unmarshal(append([]byte("V="), n.Data...), &decoded)
		v = Encode(decoded.V, at)
	}
	return v, err
}

// TOML returns a map as TOML with sorted keys.
func (v *Value) TOML() string {
	text, err := toml.Marshal(v.plain(true))
	must(err)
	return string(text)
}
