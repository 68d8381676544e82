package cloudconfig

import (
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/mimeparts"
	"github.com/nodeagent/nodeagent/internal/tree"
)

const (
	appendRule = "list(append)+dict(no_replace,recurse_list)+str()"
	mergeCure  = `write it like "` + appendRule + `"`
)

// mergePart lays a cloud-config over those before it, by the rules that the later one gives.
func mergePart(earlier *tree.Value, part mimeparts.Part, f *finding.List) *tree.Value {
	documents, _ := tree.ParseYAML(part.Body, part.At, f)
	if len(documents) > 1 {
		f.Errorf(documents[1].At, "a second YAML document starts here, and cloud-init refuses a cloud-config that has two; remove the --- line, or make this a part of its own")
	}
	if len(documents) == 0 {
		return earlier
	}
	config := documents[0]
	if !config.Is(tree.Map) {
		f.Errorf(config.At, "a cloud-config must be a map of keys such as runcmd, not %s; if this is a script, start it with #! instead", config.Kind)
		return earlier
	}
	m := merger{options: map[string][]string{}, findings: f}
	m.readRules(cmp.Or(config.Take("merge_how"), config.Take("merge_type")))
	m.readText(cmp.Or(part.Headers.Get("Merge-Type"), part.Headers.Get("X-Merge-Type")), part.At)
	if len(m.options) == 0 {
		m.options["dict"] = []string{"replace"}
	}
	if earlier == nil {
		return config
	}
	return m.merge(earlier, config, "")
}

// A merger holds the options of cloud-init's dict, list and str mergers. A type that has none keeps its earlier value.
type merger struct {
	options  map[string][]string
	findings *finding.List
}

// readRules reads merge_how: text, or a list of {name, settings} or of [name, setting...].
func (m merger) readRules(rules *tree.Value) {
	switch {
	case rules.IsScalar():
		m.readText(rules.AsText(), rules.At)
	case rules.Is(tree.Map):
		m.findings.Errorf(rules.At, "merge_how: want text or a list, not a map; %s", mergeCure)
	case rules.Is(tree.List):
		for _, rule := range rules.Items {
			words := slices.Concat(rule.Elements(), rule.Get("name").Elements(), rule.Get("settings").Elements())
			m.add(lo.Map(words, func(word *tree.Value, _ int) string { return word.AsText() }), rule.At)
		}
	}
}

func (m merger) readText(text string, at finding.Pos) {
	for rule := range strings.SplitSeq(strings.ReplaceAll(strings.ToLower(text), "-", "_"), "+") {
		if rule = strings.TrimSpace(rule); strings.HasSuffix(rule, ")") {
			m.add(strings.FieldsFunc(rule, func(r rune) bool { return strings.ContainsRune("(), ", r) }), at)
		} else if rule != "" {
			m.findings.Errorf(at, "merge rule %q has no brackets; %s", rule, mergeCure)
		}
	}
}

// add takes a merger's name and options. The first mention of a merger counts.
func (m merger) add(words []string, at finding.Pos) {
	name := lo.FirstOrEmpty(words)
	if !slices.Contains([]string{"dict", "list", "str"}, name) {
		m.findings.Errorf(at, "merge rule %q is not one of dict, list, str; %s", name, mergeCure)
		return
	}
	known := []string{"append", "prepend", "replace", "no_replace", "allow_delete", "recurse_array", "recurse_dict", "recurse_list", "recurse_str"}
	for _, option := range lo.Without(words[1:], known...) {
		m.findings.Warnf(at, "merge option %q is unknown and has no effect%s", option, finding.DidYouMean(option, known))
	}
	if _, given := m.options[name]; !given {
		m.options[name] = lo.Intersect(known, words[1:])
	}
}

func (m merger) has(name string, options ...string) bool { return lo.Some(m.options[name], options) }

// merge returns the result, and may change earlier.
func (m merger) merge(earlier, later *tree.Value, path string) *tree.Value {
	given := func(name string) bool { return lo.HasKey(m.options, name) }
	switch {
	case earlier.Is(tree.Map) && later.Is(tree.Map) && given("dict"):
		return m.mergeMaps(earlier, later, path)
	case earlier.Is(tree.List) && later.Is(tree.List) && given("list"):
		return m.mergeLists(earlier, later, path)
	case earlier.Is(tree.String) && later.Is(tree.String) && m.has("str", "append"):
		joined := tree.NewString(earlier.Text+later.Text, earlier.At)
		joined.KeyAt = earlier.KeyAt
		return joined
	case earlier.Is(tree.String) && given("str"):
		return later
	}
	return m.keep(earlier, later, path)
}

// descends reports whether the named merger merges a value of this kind instead of choosing one.
func (m merger) descends(name string, later *tree.Value) bool {
	return later.Is(tree.List) && m.has(name, "recurse_array", "recurse_list") ||
		later.Is(tree.String) && m.has(name, "recurse_str") ||
		later.Is(tree.Map) && (name == "dict" || m.has(name, "recurse_dict"))
}

func (m merger) mergeMaps(earlier, later *tree.Value, path string) *tree.Value {
	for _, key := range later.Keys() {
		switch old, value, path := earlier.Fields[key], later.Fields[key], tree.Join(path, key); {
		case old == nil:
			earlier.Fields[key] = value
		case value.Is(tree.Null) && m.has("dict", "allow_delete"):
			delete(earlier.Fields, key)
		case m.has("dict", "replace"):
			earlier.Fields[key] = m.keep(value, old, path)
		case m.descends("dict", value):
			earlier.Fields[key] = m.merge(old, value, path)
		default:
			m.keep(old, value, path)
		}
	}
	return earlier
}

func (m merger) mergeLists(earlier, later *tree.Value, path string) *tree.Value {
	switch {
	case m.has("list", "append"):
		earlier.Items = append(earlier.Items, later.Items...)
	case m.has("list", "prepend"):
		earlier.Items = append(later.Items, earlier.Items...)
	case m.has("list", "no_replace") && !m.has("list", "replace"):
		return m.keep(earlier, later, path)
	case len(later.Items) > 0:
		if !tree.Equal(earlier, later) {
			m.findings.Warnf(later.KeyAt, "%s: this merge rule overwrites the earlier list item by item, and drops items past its end, as cloud-init does; to keep both lists, use list(append)", path)
		}
		for i, item := range later.Items[:min(len(later.Items), len(earlier.Items))] {
			if m.descends("list", item) {
				item = m.merge(earlier.Items[i], item, path)
			}
			earlier.Items[i] = item
		}
	}
	return earlier
}

// keep returns kept, with a warning if a list or a map is lost.
func (m merger) keep(kept, lost *tree.Value, path string) *tree.Value {
	if !lost.IsEmpty() && !lost.IsScalar() && !tree.Equal(kept, lost) {
		m.findings.Warnf(kept.KeyAt, "%s here discards the one at %s, as in cloud-init; to keep both, give the later cloud-config merge_how: %q",
			cmp.Or(path, "the cloud-config"), lost.KeyAt, appendRule)
	}
	return kept
}
