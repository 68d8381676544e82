package translate

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"
	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// configEdit returns what a statement sets in kubelet's config file, or nil if it is neither of
//
//	echo "$(jq FILTER FILE)" > FILE
//	jq FILTER FILE > TEMPORARY && mv TEMPORARY FILE
//
// with or without || exit after it.
func (s *source) configEdit(stmt *syntax.Stmt, at finding.Pos) *tree.Value {
	var jq *syntax.Stmt
	steps := chain(stmt)
	if last := len(steps) - 1; last > 0 && len(afterSuccess(stmt)) < last && lo.FirstOrEmpty(s.words(steps[last])) == "exit" {
		steps = steps[:last]
	}
	switch {
	case len(steps) == 1 && s.output(steps[0]) == al2KubeletConfig:
		jq = s.echoed(steps[0])
	case len(steps) == 2 && len(afterSuccess(stmt)) == 1 &&
		slices.Equal(lo.Without(s.words(steps[1]), "sudo", "-f"), []string{"mv", s.output(steps[0]), al2KubeletConfig}):
		jq = steps[0]
	}
	if jq == nil {
		return nil
	}
	args := lo.Without(s.words(jq), "sudo", "-c", "-M", "-S")
	if len(args) != 3 || args[0] != "jq" || args[2] != al2KubeletConfig || node.IsUnknown(args[1]) {
		return nil
	}
	return readFilter(args[1], at)
}

// output returns the file that a statement's one redirection writes, or "".
func (s *source) output(stmt *syntax.Stmt) string {
	if len(stmt.Redirs) != 1 || stmt.Redirs[0].Op != syntax.RdrOut {
		return ""
	}
	return s.value(stmt.Redirs[0].Word.Parts, false)
}

// echoed returns the command of echo "$(COMMAND)", or nil.
func (s *source) echoed(stmt *syntax.Stmt) *syntax.Stmt {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok || !slices.Equal(s.words(stmt), []string{"echo", node.Unknown}) {
		return nil
	}
	parts := call.Args[1].Parts
	if quoted, ok := parts[0].(*syntax.DblQuoted); ok {
		parts = quoted.Parts
	}
	if substitution, ok := lo.FirstOrEmpty(parts).(*syntax.CmdSubst); ok && len(substitution.Stmts) == 1 {
		return substitution.Stmts[0]
	}
	return nil
}

var (
	jqStep = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\s*((?:\.\w+|\."[^"\\]+"|\.?\["[^"\\]+"\])+|\.)\s*(=|\|=|\+=|\*=|\+|\*)`)
	})
	jqKey = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"[^"]+"|\w+`) })
)

// readFilter reads steps such as .a.b = JSON and . * JSON, joined by |. It returns nil for any other filter,
// and for one that replaces a map which has defaults, as settings can only merge into those.
func readFilter(filter string, at finding.Pos) *tree.Value {
	config := tree.NewMap(at)
	for more := true; more; {
		step := jqStep().FindStringSubmatch(filter)
		if step == nil {
			return nil
		}
		decoder := json.NewDecoder(strings.NewReader(filter[len(step[0]):]))
		var raw json.RawMessage
		if decoder.Decode(&raw) != nil {
			return nil
		}
		docs, _ := tree.ParseYAML(string(raw), finding.Named(at.String()), new(finding.List))
		keys := lo.Map(jqKey().FindAllString(step[1], -1), func(key string, _ int) string { return strings.Trim(key, `"`) })
		if len(docs) != 1 || !merges(keys, step[2], docs[0]) {
			return nil
		}
		edit := tree.NewMap(at)
		edit.Set(docs[0], append([]string{"config"}, keys...)...)
		config = tree.Merge(config, edit.Get("config"))
		if filter, more = strings.CutPrefix(strings.TrimSpace(filter[len(step[0])+int(decoder.InputOffset()):]), "|"); !more && filter != "" {
			return nil
		}
	}
	return config
}

func merges(keys []string, operator string, value *tree.Value) bool {
	hasDefaults := func(key string) bool {
		return slices.Contains([]string{"authentication", "authorization", "evictionHard", "featureGates", "kubeReserved", "logging"}, key)
	}
	switch {
	case operator == "=" || operator == "|=":
		return len(keys) > 0 && (!value.Is(tree.Map) || !hasDefaults(keys[0]))
	case !value.Is(tree.Map), len(keys) > 0 && !strings.HasSuffix(operator, "="):
		return false
	}
	return operator[0] == '*' || !lo.SomeBy(value.Keys(), func(key string) bool {
		return value.Get(key).Is(tree.Map) && hasDefaults(lo.FirstOr(keys, key))
	})
}
