package report

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/term"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// Explain says what is at a path of the JSON, where it came from and what it overrode.
func (v View) Explain(path string) (string, error) {
	path = strings.Trim(strings.NewReplacer("[", ".", "]", "", `"`, "").Replace(path), ".")
	found, err := find(v.Tree(), "", path)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	excerpts := 0
	explain := func(path string, leaf *tree.Value) {
		fmt.Fprintf(&out, "%s = %s\n", v.Style.Bold(term.Printable(path)), term.Printable(leaf.String()))
		if origin := origin(leaf.At); origin != "" {
			fmt.Fprintf(&out, "  from %s\n", origin)
		}
		if leaf.At.Line > 0 && excerpts < maxExcerpts {
			out.WriteString(v.excerpt(leaf.At, path, v.Style.Cyan))
			excerpts++
		}
		for earlier := leaf.Overrode; earlier != nil; earlier = earlier.Overrode {
			fmt.Fprintf(&out, "  overrides %s, from %s\n", brief(earlier), origin(earlier.At))
		}
	}
	// The items of a list that is put together from several sources each have their own origin.
	if found.Is(tree.List) && found.At.Source == nil && len(found.Items) > 0 {
		for i, item := range found.Items {
			explain(fmt.Sprintf("%s[%d]", path, i), item)
		}
	} else {
		walk(found, path, explain)
	}
	return out.String(), nil
}

func origin(at finding.Pos) string {
	switch {
	case at.IsRule():
		return "the default: " + at.SourceName()
	case at.Part > 0 && at.Line > 0:
		return fmt.Sprintf("%s, part %d, line %d", at.SourceName(), at.Part, at.Line)
	case at.Line > 0:
		return fmt.Sprintf("%s, line %d", at.SourceName(), at.Line)
	}
	return at.SourceName()
}

// find follows a path whose keys may themselves hold dots, as labels' and plugins' do.
func find(v *tree.Value, done, rest string) (*tree.Value, error) {
	if rest == "" {
		return v, nil
	}
	children := childrenOf(v)
	for end := len(rest); end > 0; end = strings.LastIndex(rest[:end], ".") {
		if child := children[rest[:end]]; child != nil {
			return find(child, tree.Join(done, rest[:end]), strings.TrimPrefix(rest[end:], "."))
		}
	}
	next, _, _ := strings.Cut(rest, ".")
	cure := lo.CoalesceOrEmpty(finding.DidYouMean(rest, lo.Keys(children)), finding.DidYouMean(next, lo.Keys(children)))
	switch {
	case cure != "":
	case strings.HasSuffix(done, "config"):
		cure = "; the program's own default applies"
	case v.Is(tree.Map):
		cure = "; there are: " + strings.Join(v.Keys(), ", ")
	}
	return nil, fmt.Errorf("nothing sets %s%s", tree.Join(done, rest), cure)
}

// childrenOf lets a list's items go by index, and by the name of the flag, taint, script or file.
func childrenOf(v *tree.Value) map[string]*tree.Value {
	if !v.Is(tree.List) {
		return v.Fields
	}
	children := map[string]*tree.Value{}
	for i, item := range v.Items {
		name := item.Text
		if end := strings.IndexAny(name, "=:"); end >= 0 {
			name = name[:end]
		}
		name = lo.CoalesceOrEmpty(name, item.Get("name").AsText(), item.Get("path").AsText())
		children[strconv.Itoa(i)], children[name], children[strings.TrimPrefix(name, "--")] = item, item, item
	}
	return children
}

// walk visits everything under v that is not a map with keys, in order.
func walk(v *tree.Value, path string, visit func(path string, leaf *tree.Value)) {
	if len(v.Fields) == 0 {
		visit(path, v)
	}
	for _, key := range v.Keys() {
		walk(v.Fields[key], tree.Join(path, key), visit)
	}
}

func brief(v *tree.Value) string { return term.Printable(lo.Ellipsis(v.String(), excerptWidth)) }
