package tree

import (
	"errors"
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
	table := map[string]any{}
	if err := toml.Unmarshal([]byte(text), &table); err != nil {
		reportTOMLError(err, text, at, f)
		return nil
	}
	root := Encode(table, at)
	if root.deeperThan(maxDepth) {
		f.Errorf(at, "TOML is past the limit: nested deeper than %d levels", maxDepth)
		return nil
	}
	locate(root, text, at)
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

func reportTOMLError(err error, text string, at finding.Pos, f *finding.List) {
	cure := ""
	if decodeErr, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := decodeErr.Position()
		at = at.Within(line, column)
		if lines := strings.Split(text, "\n"); line >= 1 && line <= len(lines) {
			key, _, isPair := strings.Cut(lines[line-1], "=")
			if isPair && strings.ContainsAny(key, "/:") && !strings.ContainsAny(key, `"'`) {
				cure = "; put the key in quotes"
			}
		}
	}
	f.Errorf(at, "invalid TOML: %s%s", strings.TrimPrefix(err.Error(), "toml: "), cure)
}

// A locator reads a valid text again for its positions, which the decoder does not keep.
type locator struct {
	start    finding.Pos
	newlines []int
	entered  map[*Value]int // how many tables of each array have been opened
	located  map[*Value]bool
}

func locate(root *Value, text string, at finding.Pos) {
	l := locator{start: at, entered: map[*Value]int{}, located: map[*Value]bool{}}
	for i := range len(text) {
		if text[i] == '\n' {
			l.newlines = append(l.newlines, i)
		}
	}
	var parser unstable.Parser
	parser.Reset([]byte(text))
	for table := root; parser.NextExpression(); {
		if n := parser.Expression(); n.Kind == unstable.KeyValue {
			l.value(l.follow(table, n), n.Value())
		} else {
			table = l.follow(root, n)
		}
	}
}

func (l *locator) mark(v *Value, at finding.Pos) {
	if !l.located[v] {
		l.located[v], v.At, v.KeyAt = true, at, at
	}
}

func (l *locator) pos(n *unstable.Node) finding.Pos {
	line, _ := slices.BinarySearch(l.newlines, int(n.Raw.Offset))
	return l.start.Within(line+1, 0)
}

func (l *locator) follow(v *Value, n *unstable.Node) *Value {
	for keys := n.Key(); keys.Next(); {
		if v = v.Get(string(keys.Node().Data)); v == nil {
			return nil
		}
		l.mark(v, l.pos(keys.Node()))
		if n.Kind == unstable.ArrayTable && keys.IsLast() {
			l.entered[v]++
		}
		if count := l.entered[v]; count > 0 && count <= len(v.Items) {
			v = v.Items[count-1]
			l.mark(v, l.pos(keys.Node()))
		}
	}
	return v
}

func (l *locator) value(v *Value, n *unstable.Node) {
	if v == nil || v.IsScalar() {
		return
	}
	for i, children := 0, n.Children(); children.Next(); i++ {
		switch child := children.Node(); {
		case child.Kind == unstable.KeyValue:
			l.value(l.follow(v, child), child.Value())
		case i < len(v.Items):
			at := v.At
			if child.Raw.Length > 0 {
				at = l.pos(child)
			}
			l.mark(v.Items[i], at)
			l.value(v.Items[i], child)
		}
	}
}

// TOML returns a map as TOML with sorted keys.
func (v *Value) TOML() string {
	text, err := toml.Marshal(v.plain(true))
	must(err)
	return string(text)
}
