package main

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/nodeagent/nodeagent/internal/node"
)

type release struct{ node.Version }

// parse returns the Go files that match patterns such as kubelet/config/*.go, which start with a module
// under k8s.io. Tests and other systems' files are left out.
func (r release) parse(patterns ...string) []*ast.File {
	var files []*ast.File
	for _, pattern := range patterns {
		module, rest, _ := strings.Cut(pattern, "/")
		paths, _ := filepath.Glob(filepath.Join(r.download(module), rest))
		for _, path := range paths {
			if strings.HasSuffix(path, "_test.go") || strings.HasSuffix(path, "_windows.go") {
				continue
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			if err != nil {
				log.Fatal(err)
			}
			files = append(files, file)
		}
	}
	return files
}

func (r release) download(module string) string {
	major := 0
	if module == "kubernetes" {
		major = r.Major
	}
	query := fmt.Sprintf("k8s.io/%s@v%d.%d.%d", module, major, r.Minor, r.Patch)
	command := exec.Command("go", "mod", "download", "-json", query)
	command.Dir, command.Stderr = os.TempDir(), os.Stderr // outside this module, whose go.sum must not change
	output, err := command.Output()
	var answer struct{ Dir string }
	if err != nil || json.Unmarshal(output, &answer) != nil {
		log.Fatalf("download %s: %v: %s", query, err, output)
	}
	return answer.Dir
}

// find returns every node of one type in the files.
func find[T ast.Node](files []*ast.File) []T {
	var found []T
	for _, file := range files {
		for n := range ast.Preorder(file) {
			if match, ok := n.(T); ok {
				found = append(found, match)
			}
		}
	}
	return found
}

// constants holds the files' named values. Their packages are few, so one name space serves.
type constants map[string]ast.Expr

func constantsOf(files []*ast.File) constants {
	values := constants{}
	for _, spec := range find[*ast.ValueSpec](files) {
		if len(spec.Names) == 1 && len(spec.Values) == 1 {
			values[spec.Names[0].Name] = spec.Values[0]
		}
	}
	return values
}

// text returns a literal's text, following names; a name that it cannot follow stands for itself.
func (c constants) text(e ast.Expr) string {
	if call, ok := e.(*ast.CallExpr); ok && len(call.Args) == 1 {
		return c.text(call.Args[0])
	}
	if literal, ok := e.(*ast.BasicLit); ok {
		text, _ := strconv.Unquote(literal.Value)
		return text
	}
	if value, ok := c[baseName(e)]; ok && baseName(value) != baseName(e) {
		return c.text(value)
	}
	return baseName(e)
}

// baseName returns Name for both Name and pkg.Name.
func baseName(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.Ident:
		return e.Name
	case *ast.SelectorExpr:
		return e.Sel.Name
	}
	return ""
}
