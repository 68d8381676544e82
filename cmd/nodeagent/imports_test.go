package main

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
)

// TestImportsPointOneWay holds the packages to the table of layers in docs/architecture.md.
func TestImportsPointOneWay(t *testing.T) {
	page, err := os.ReadFile("../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	layers := map[string]int{}
	for layer, row := range regexp.MustCompile("(?m)^\\| \\w+ \\| (`[^|]+) \\|").FindAllStringSubmatch(string(page), -1) {
		for name := range strings.SplitSeq(row[1], ", ") {
			layers[strings.Trim(name, "`/*")] = layer + 1
		}
	}
	layerOf := func(path string) int {
		top, _, _ := strings.Cut(path, "/")
		if layers[top] == 0 {
			t.Fatalf("package %s is in no layer", top)
		}
		return layers[top]
	}

	err = fs.WalkDir(os.DirFS("../../internal"), ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), "../../internal/"+path, nil, parser.ImportsOnly)
		for _, imported := range file.Imports {
			if _, name, ours := strings.Cut(strings.Trim(imported.Path.Value, `"`), "nodeagent/internal/"); ours && layerOf(name) > layerOf(path) {
				t.Errorf("%s imports %s, of a later layer", path, name)
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
