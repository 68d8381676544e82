package tree

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/nodeagent/nodeagent/internal/finding"
)

var tomlLines = []string{
	"[a]", "[a.b]", "[a.b.c]", "[b]", "[[a]]", "[[a.b]]", "[[b.c]]", "a = 1", "b = 'x'", "c = 0x1f", "a.b = true", "b.c = 1.5e3", "b.c.d = []", "a.b.c = 2",
	"a = {b.c = 1, b.d = 2}", "b = {c = 1, c = 2}", "b = [{c = 1}, [2, \"\\u00e9\"]]", "c = 1979-05-27 07:32:00Z", "d = 07:32:00", "e = 1__0", "f = \"open", "[", "# note",
}

func agreesWithTheDecoder(t *testing.T, text string) {
	t.Helper()
	var f finding.List
	got := ParseTOML(text, finding.Start("t", text), &f)
	table := map[string]any{}
	err := toml.Unmarshal([]byte(text), &table)
	want := Encode(table, finding.Pos{})
	if valid := err == nil && !want.deeperThan(maxDepth); valid != (got != nil) || valid && got.TOML() != want.TOML() {
		t.Fatalf("%q\ngot %v, %v\nthe decoder has %v, %v", text, got, f, want, err)
	}
}

func TestTOMLTablesAreBuiltAsTheDecoderBuildsThem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		lines := make([]string, 1+random.IntN(5))
		for i := range lines {
			lines[i] = tomlLines[random.IntN(len(tomlLines))]
		}
		agreesWithTheDecoder(t, strings.Join(lines, "\n"))
	}
}

func FuzzTOMLAgreesWithTheDecoder(f *testing.F) {
	for _, line := range tomlLines {
		f.Add("[a.b]\nc = 1\n" + line)
	}
	f.Fuzz(agreesWithTheDecoder)
}
