package tree_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/tree"
)

func parse(t interface{ Fatalf(string, ...any) }, text string) *tree.Value {
	var f finding.List
	docs, _ := tree.ParseYAML(text, finding.Start("in", text), &f)
	if len(f) > 0 || len(docs) != 1 {
		t.Fatalf("parse %q: %d documents, %v", text, len(docs), f)
	}
	return docs[0]
}

func TestYAMLValues(t *testing.T) {
	doc := parse(t, "base: &b {x: 1, y: 2}\nmore: {<<: *b, y: 3}\nmode: 0644\nversion: 1.10\ntext: |\n  a\n  b\n")
	if got, want := doc.String(), `{"base":{"x":1,"y":2},"mode":420,"more":{"x":1,"y":3},"text":"a\nb\n","version":1.1}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := doc.Get("mode").AsText() + " " + doc.Get("version").AsText(); got != "0644 1.10" {
		t.Errorf("as typed: %s", got)
	}
	if line := doc.Get("text").At.Line; line != 6 {
		t.Errorf("the block starts on line %d, want 6", line)
	}
}

func TestJSONEscapes(t *testing.T) {
	if got := parse(t, `{"a": "\ud83d\ude00 \/ \\ud83d\\ude00"}`).Get("a").Text; got != `😀 / \ud83d\ude00` {
		t.Errorf("got %q", got)
	}
}

func TestYAMLMistakes(t *testing.T) {
	var bomb strings.Builder
	bomb.WriteString("a0: &a0 [x, x, x, x, x, x, x, x]\n")
	for i := 1; i < 12; i++ {
		fmt.Fprintf(&bomb, "a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 8))
	}
	for text, want := range map[string]string{
		"a:\n\tb: 1\n":           "in:2: error: invalid YAML: this line is indented with a tab",
		"a:\n\u00a0\u00a0b: 1\n": "in:2: error: invalid YAML: this line is indented with a tab or a no-break space",
		"a: 1\nb: 2\na: 3\n":     "in:3: error: a is given twice, here and on line 1",
		"a:\u00a01\nb: 2\n":      "no-break space",
		"a: {{ name }}\n":        "template",
		bomb.String():            "aliases",
		strings.Repeat("[", 200) + strings.Repeat("]", 200): "deeper",
		strings.Repeat("#", 1<<20+1):                        "1 MiB",
	} {
		var f finding.List
		tree.ParseYAML(text, finding.Start("in", text), &f)
		if len(f) == 0 || !strings.Contains(f[0].String(), want) {
			t.Errorf("%.30q: got %v, want %q", text, f, want)
		}
	}
}

func TestTOMLPositions(t *testing.T) {
	text := "[a.b]\nx = 1\n\n[[m]]\nk = 'one'\n[[m]]\nk = [\n 'two',\n 'three']\nt = {u = 1}\n"
	doc := tree.ParseTOML(text, finding.Start("in", text), new(finding.List))
	second := doc.Get("m").Items[1]
	got := []int{doc.Get("a", "b", "x").At.Line, doc.Get("m").Items[0].Get("k").At.Line, second.At.Line, second.Get("k").Items[1].At.Line, second.Get("t", "u").At.Line}
	if diff := cmp.Diff([]int{2, 5, 6, 9, 10}, got); diff != "" {
		t.Error(diff)
	}
}

type settings struct {
	Name  tree.Field[string]            `json:"name"`
	Mode  tree.Field[string]            `json:"mode" enum:"raid0,mount"`
	List  tree.Field[[]string]          `json:"list"`
	Flags []string                      `json:"flags"`
	Map   map[string]tree.Field[string] `json:"map"`
	Inner struct {
		Count tree.Field[int] `json:"count"`
	} `json:"inner"`
}

func TestDecodeReportsEveryMistake(t *testing.T) {
	var f finding.List
	got := tree.Decode[settings](parse(t, "naem: a\nmode: RAID0\ncount: 1\nlist: {a: b}\ninner: {count: lots}\nzebra: 1\n"), "", &f)
	want := "[in:1: error: naem: unknown key; did you mean name? " +
		"in:3: error: count: unknown key here; check the indentation: did you mean inner.count? " +
		"in:4: error: list: want a list, not a map in:5: error: inner.count: want a whole number, not text " +
		"in:6: warning: zebra: unknown key, which has no effect; remove it]"
	if diff := cmp.Diff(want, fmt.Sprint(f.Sorted())); diff != "" || got.Mode.Value != "raid0" {
		t.Errorf("mode %q\n%s", got.Mode.Value, diff)
	}
}

func TestMergeInto(t *testing.T) {
	var merged settings
	for _, text := range []string{"{name: a, list: [x, y], flags: [f], map: {k: '1', l: '2'}, inner: {count: 5}}", "{name: b, list: z, flags: [g], map: {l: '3'}, inner: {}}"} {
		tree.MergeInto(&merged, tree.Decode[settings](parse(t, text), "", new(finding.List)))
	}
	encoded := tree.Encode(merged, finding.Pos{})
	if got, want := encoded.String(), `{"flags":["f","g"],"inner":{"count":5},"list":["z"],"map":{"k":"1","l":"3"},"name":"b"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := encoded.Get("name").Overrode.Text; got != "a" {
		t.Errorf("name overrode %q", got)
	}
}

func TestRebaseKeepsEdits(t *testing.T) {
	old := parse(t, "{same: 1, changed: 1, dropped: 1, droppedButEdited: 1, deleted: 1, m: {a: 1}}")
	edited := parse(t, "{same: 9, changed: 9, dropped: 1, droppedButEdited: 9, added: 9, m: {a: 9}}")
	updated := parse(t, "{same: 1, changed: 2, deleted: 1, new: 2, m: {a: 1, b: 2}}")
	if got, want := tree.Rebase(edited, old, updated).String(), `{"added":9,"changed":2,"droppedButEdited":9,"m":{"a":9,"b":2},"new":2,"same":9}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func values(depth int) *rapid.Generator[*tree.Value] {
	var at finding.Pos
	text := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune(" \n\t:#-'\"\\a1."))), rapid.SampledFrom([]string{"yes", "null", "1e3", "0644", "~", "<<", "2001-01-01"}))
	return rapid.Custom(func(t *rapid.T) *tree.Value {
		out := tree.NewMap(at)
		for _, key := range rapid.SliceOfN(text, 1, 3).Draw(t, "keys") {
			switch rapid.IntRange(0, 3+min(depth, 1)).Draw(t, "kind") {
			case 0:
				out.Set(tree.NewInt(rapid.Int64().Draw(t, "n"), at), key)
			case 1:
				out.Set(tree.NewBool(rapid.Bool().Draw(t, "b"), at), key)
			case 2:
				out.Set(tree.NewString(text.Draw(t, "s"), at), key)
			case 3:
				out.Set(tree.NewStrings(rapid.SliceOfN(text, 0, 2).Draw(t, "list"), at), key)
			default:
				out.Set(values(depth-1).Draw(t, "map"), key)
			}
		}
		return out
	})
}

func TestEveryFormatReadsBack(t *testing.T) {
	for seed := range 2000 {
		v := values(2).Example(seed)
		if back := parse(t, v.YAML()); !tree.Equal(v, back) {
			t.Fatalf("YAML %q reads back as %s", v.YAML(), back)
		}
		if back := tree.ParseTOML(v.TOML(), finding.Pos{}, new(finding.List)); !tree.Equal(v, back) {
			t.Fatalf("TOML %q reads back as %s", v.TOML(), back)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("a: &x [1, {b: c}]\nd: *x\n---\ne: |\n  f\n")
	f.Add("[a.b]\nc = [1, {d = 2024-01-01}]\n[[e]]\n")
	f.Fuzz(func(t *testing.T, text string) {
		var findings finding.List
		docs, _ := tree.ParseYAML(text, finding.Start("in", text), &findings)
		table := tree.ParseTOML(text, finding.Start("in", text), &findings)
		if table == nil && !findings.HasErrors() {
			t.Error("TOML was refused without a finding")
		}
		for _, doc := range append(docs, table) {
			tree.Decode[settings](doc, "", &findings)
			if !tree.Equal(doc, doc.Clone()) || doc.JSON() == "" || doc.YAML() == "" {
				t.Errorf("%s cannot be copied or written", doc)
			}
		}
	})
}
