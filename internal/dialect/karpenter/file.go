package karpenter

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nodeagent/nodeagent/internal/dialect/manifest"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// ConvertFile converts the NodePools in a YAML or JSON text, those in a kind: List too, and returns
// how many there were. They keep their comments and key order; other documents keep their bytes.
func ConvertFile(text string, at finding.Pos, to string, f *finding.List) (converted string, pools int) {
	if _, ok := tree.ParseYAML(text, at, f); !ok {
		return "", 0
	}
	var out strings.Builder
	line := 1
	for _, chunk := range splitDocuments(text) {
		docs, _ := tree.ParseYAML(chunk, at.Within(line, 0), f)
		line += strings.Count(chunk, "\n")
		if len(docs) == 0 {
			out.WriteString(chunk)
			continue
		}
		doc := docs[0].Clone()
		for _, object := range append([]*tree.Value{doc}, doc.Get("items").Elements()...) {
			if isPool(object) {
				pools++
				*object = *convertPool(object, to, f)
			}
			noteWhatIsLeft(object, to, f)
		}
		if !tree.Equal(doc, docs[0]) {
			chunk = rewrite(chunk, doc)
		}
		out.WriteString(chunk)
	}
	return out.String(), pools
}

func noteWhatIsLeft(doc *tree.Value, to string, f *finding.List) {
	version := strings.TrimPrefix(to, poolGroup)
	if isClass(doc) && doc.Get("apiVersion").AsText() != classGroup+version {
		f.Notef(doc.At, "%s %s is passed through as it is: only NodePools are converted", classKind, manifest.Name(doc))
	}
	if annotation := doc.Get("metadata", "annotations", kubeletAnnotation); isPool(doc) && annotation != nil {
		f.Notef(annotation.At, "the kubelet block is in an annotation, which Karpenter 1.1 and later do not read; move it to the %s's spec.kubelet before then", classKind)
	}
}

// splitDocuments cuts a text around each marker, which YAML allows nowhere else at the start of a line.
func splitDocuments(text string) []string {
	var chunks []string
	start, offset := 0, 0
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "---") && strings.Fields(line)[0] == "---" {
			chunks, start = append(chunks, text[start:offset]), offset
			if rest := strings.TrimSpace(line[3:]); rest == "" || rest[0] == '#' {
				chunks, start = append(chunks, line), offset+len(line)
			}
		}
		offset += len(line)
	}
	return append(chunks, text[start:])
}

// rewrite spells doc as much like the text that it came from as it can.
func rewrite(text string, doc *tree.Value) string {
	if json.Valid([]byte(text)) {
		return doc.JSON()
	}
	var out strings.Builder
	if strings.HasPrefix(text, "---") {
		out.WriteString("---\n")
	}
	var old, updated yaml.Node
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := errors.Join(yaml.Unmarshal([]byte(text), &old), yaml.Unmarshal([]byte(doc.YAML()), &updated))
	if err = errors.Join(err, encoder.Encode(restyle(&old, &updated)), encoder.Close()); err != nil {
		panic(err) // both texts have been parsed before
	}
	return out.String()
}

// restyle gives updated the comments, key order, quotes and brackets that old has in the same places.
func restyle(old, updated *yaml.Node) *yaml.Node {
	updated.HeadComment, updated.LineComment, updated.FootComment = old.HeadComment, old.LineComment, old.FootComment
	if old.Kind != updated.Kind {
		return updated
	}
	if old.Value == updated.Value && old.ShortTag() == updated.ShortTag() && old.Style&yaml.FoldedStyle == 0 &&
		(old.Style != yaml.LiteralStyle || updated.Style != yaml.DoubleQuotedStyle) {
		updated.Style = old.Style
	}
	if old.Kind != yaml.MappingNode {
		for i := range min(len(old.Content), len(updated.Content)) {
			restyle(old.Content[i], updated.Content[i])
		}
		return updated
	}
	place := map[string]int{}
	for i := 0; i < len(old.Content); i += 2 {
		place[old.Content[i].Value] = i + 1
	}
	pairs := slices.Collect(slices.Chunk(updated.Content, 2))
	rank := func(pair []*yaml.Node) int { return cmp.Or(place[pair[0].Value], len(old.Content)) }
	slices.SortStableFunc(pairs, func(a, b []*yaml.Node) int { return rank(a) - rank(b) })
	for _, pair := range pairs {
		if i := place[pair[0].Value]; i > 0 {
			restyle(old.Content[i-1], pair[0])
			restyle(old.Content[i], pair[1])
		}
	}
	updated.Content = slices.Concat(pairs...)
	return updated
}
