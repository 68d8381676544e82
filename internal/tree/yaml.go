package tree

import (
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nodeagent/nodeagent/internal/finding"
)

const (
	// maxText bounds one YAML or TOML text: the parsers need a few hundred bytes for each value.
	maxText  = 1 << 20
	maxDepth = 100
	// maxExpanded bounds what aliases may grow to, with each value costing valueCost beside its text.
	maxExpanded = 16 << 20
	valueCost   = 100
)

const badIndent = "invalid YAML: this line is indented with a tab or a no-break space; use plain spaces"

// ParseYAML returns every document of a YAML or JSON text that starts at the position, less the empty
// ones. After a syntax error it returns the documents before it, and false.
func ParseYAML(text string, at finding.Pos, f *finding.List) (documents []*Value, ok bool) {
	if tooLarge(text, "YAML", at, f) {
		return nil, false
	}
	r := yamlReader{start: at, findings: f, budget: maxExpanded}
	for decoder := yaml.NewDecoder(strings.NewReader(respellJSON(text))); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, true
		} else if err != nil {
			reportYAMLError(err, text, at, f)
			return documents, false
		}
		value := r.value(document.Content[0], 0)
		if r.budget < 0 {
			f.Errorf(at, "YAML is past the limit: nested deeper than %d levels, or too large once its aliases are expanded", maxDepth)
			return documents, false
		}
		if !value.Is(Null) {
			documents = append(documents, value)
		}
	}
}

func tooLarge(text, format string, at finding.Pos, f *finding.List) bool {
	if len(text) > maxText {
		f.Errorf(at, "this %s text is too large: the limit is 1 MiB; have a script download large content", format)
	}
	return len(text) > maxText
}

// reportYAMLError names the usual causes, which the parser reports by their symptoms and often a line off.
func reportYAMLError(err error, text string, at finding.Pos, f *finding.List) {
	message, line := strings.TrimPrefix(err.Error(), "yaml: "), 1
	if rest, ok := strings.CutPrefix(message, "line "); ok {
		number, reason, _ := strings.Cut(rest, ": ")
		line, _ = strconv.Atoi(number)
		message = reason
	}
	lines := strings.Split(text, "\n")
	for i := max(line-2, 0); i < min(line+1, len(lines)); i++ {
		indent := lines[i][:len(lines[i])-len(strings.TrimLeft(lines[i], " \t\u00a0"))]
		if strings.ContainsAny(indent, "\t\u00a0") {
			f.Errorf(at.Within(i+1, 0), badIndent)
			return
		}
		if pasted := pastedCure(lines[i]); pasted != "" {
			f.Errorf(at.Within(i+1, 0), "invalid YAML: %s%s", message, pasted)
			return
		}
	}
	f.Errorf(at.Within(line, 0), "invalid YAML: %s; check the indentation and quotes from this line on", message)
}

// pastedCure names the look-alike characters that text picks up in a browser or a word processor.
func pastedCure(line string) string {
	switch {
	case strings.Contains(line, "\u00a0"):
		return "; this line has a no-break space, so retype its spaces"
	case strings.ContainsAny(line, "“”‘’"):
		return "; this line has typographic quotes, so retype them"
	}
	return ""
}

// respellJSON undoes the two JSON escapes that the YAML parser lacks: \/, and a pair for a character such as an emoji.
func respellJSON(text string) string {
	if !strings.Contains(text, `\`) || !json.Valid([]byte(text)) {
		return text
	}
	return regexp.MustCompile(`\\[\\/]|(?i:\\ud[89ab]..\\ud[c-f]..)`).ReplaceAllStringFunc(text, func(escape string) string {
		var character string
		if escape == `\\` || json.Unmarshal([]byte(`"`+escape+`"`), &character) != nil {
			return escape
		}
		return character
	})
}

type yamlReader struct {
	start    finding.Pos
	findings *finding.List
	budget   int
}

func (r *yamlReader) value(n *yaml.Node, depth int) *Value {
	at := r.start.Within(n.Line, n.Column)
	if r.budget -= len(n.Value) + valueCost; depth > maxDepth {
		r.budget = -1
	}
	if r.budget < 0 {
		return scalar(Null, "", at)
	}
	switch n.Kind {
	case yaml.AliasNode:
		return r.value(n.Alias, depth+1)
	case yaml.MappingNode:
		return r.mapping(n, at, depth)
	case yaml.SequenceNode:
		list := NewList(at)
		for _, item := range n.Content {
			list.Items = append(list.Items, r.value(item, depth+1))
		}
		return list
	}
	if n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 && at.Line > 0 {
		at.Line, at.Column = at.Line+1, 1
	}
	return yamlScalar(n, at)
}

func yamlScalar(n *yaml.Node, at finding.Pos) *Value {
	v := NewString(n.Value, at)
	switch n.ShortTag() {
	case "!!null":
		return scalar(Null, "", at)
	case "!!bool", "!!int", "!!float", "!!binary":
		var decoded any
		if n.Decode(&decoded) == nil {
			v = Encode(decoded, at)
		}
	}
	if n.Style == 0 {
		v.Raw = n.Value
	}
	return v
}

func (r *yamlReader) mapping(n *yaml.Node, at finding.Pos, depth int) *Value {
	out := NewMap(at)
	var inherited []*Value
	for i := 0; i+1 < len(n.Content); i += 2 {
		key, value := r.value(n.Content[i], depth+1), r.value(n.Content[i+1], depth+1)
		value.KeyAt = key.At
		if !value.IsScalar() {
			value.At = key.At
		}
		switch earlier := out.Fields[key.AsText()]; {
		case r.budget < 0:
		case n.Content[i].ShortTag() == "!!merge":
			inherited = append(append(inherited, value), value.Items...)
		case !key.IsScalar():
			r.findings.Errorf(key.At, "invalid YAML: a key must be text; is this a template that was not filled in?")
		case strings.HasPrefix(key.Raw, "\u00a0"):
			r.findings.Errorf(key.At, badIndent)
		case earlier != nil && !Equal(earlier, value):
			r.findings.Errorf(key.At, "%s is given twice, here and on line %d, and one would be lost; merge them", key.AsText(), earlier.KeyAt.Line)
		default:
			out.Fields[key.AsText()] = value
		}
	}
	for _, source := range inherited {
		for key, value := range source.Fields {
			if out.Fields[key] == nil {
				out.Fields[key] = value
			}
		}
	}
	return out
}

// YAML returns the value as a YAML document with sorted keys.
func (v *Value) YAML() string {
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	must(errors.Join(encoder.Encode(v.yamlNode()), encoder.Close()))
	return out.String()
}

func (v *Value) yamlNode() *yaml.Node {
	switch {
	case v.Is(Null):
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
	case v.Is(String):
		return yamlText(v.Text)
	case v.IsScalar():
		return &yaml.Node{Kind: yaml.ScalarNode, Value: v.Text}
	case v.Is(List):
		list := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range v.Items {
			list.Content = append(list.Content, item.yamlNode())
		}
		return list
	}
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	for _, key := range v.Keys() {
		mapping.Content = append(mapping.Content, yamlText(key), v.Fields[key].yamlNode())
	}
	return mapping
}

// yamlText quotes what YAML 1.1 would take for a boolean, and blocks whose first line the emitter misindents.
func yamlText(text string) *yaml.Node {
	n := &yaml.Node{}
	n.SetString(text)
	_, isBool := NewString(text, finding.Pos{}).AsBool()
	isBool = isBool || strings.EqualFold(text, "y") || strings.EqualFold(text, "n")
	if n.Tag == "!!str" && (isBool || text == "<<" || strings.TrimLeft(text, " \t\n\u00a0") != text || strings.ContainsAny(text, "\u0085\u2028\u2029")) {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}
