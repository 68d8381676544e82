package main

import (
	"cmp"
	"go/ast"
	"go/types"
	"log"
	"regexp"
	"strings"

	"github.com/nodeagent/nodeagent/internal/kubelet/catalog"
)

// flagTypes gives a flag's type by the first of these words that its declaration holds.
var flagTypes = []struct {
	word string
	is   catalog.Type
}{
	{"BoolVar", catalog.Bool}, {"StringVar", catalog.String}, {"StringSliceVar", catalog.Strings},
	{"Int32Var", catalog.Int32}, {"Int64Var", catalog.Int64}, {"DurationVar", catalog.Duration},
	{"LangleSeparated", catalog.Thresholds}, {"Multimap", catalog.Headers}, {"MapStringBool", catalog.Switches},
	{"MapStringString", catalog.Pairs}, {"NodeLabels", catalog.Pairs}, {"IPVar", catalog.String},
	{"ReservedMemoryVar", catalog.ReservedMemory}, {"RegisterWithTaintsVar", catalog.Taints},
	{"VerbosityLevel", catalog.Uint32}, {"VModule", catalog.Modules}, {"InfoBufferSize", catalog.Quantity},
}

// boundField finds MaxPods in &c.MaxPods, and SyncFrequency in &c.SyncFrequency.Duration.
var boundField = regexp.MustCompile(`&\w\.([\w.]+?)(?:\.Duration)*(?:[^\w.]|$)`)

func readFlags(r release, paths map[string]string) [][]string {
	own := r.parse("kubernetes/cmd/kubelet/app/options/*.go", "kubernetes/pkg/kubelet/config/flags.go")
	logging := r.parse("component-base/logs/api/v1/options.go")
	rows := append(declaredFlags(own, "", paths), declaredFlags(logging, "Logging.", paths)...)
	return append(rows, cadvisorFlags(own)...)
}

// declaredFlags reads calls such as fs.Int32Var(&c.MaxPods, "max-pods", ...).
func declaredFlags(files []*ast.File, prefix string, paths map[string]string) [][]string {
	var rows [][]string
	values := constantsOf(files)
	for _, call := range find[*ast.CallExpr](files) {
		method, isFlagSet := strings.CutPrefix(types.ExprString(call.Fun), "fs.")
		if !isFlagSet || strings.Contains(method, ".") || !strings.HasSuffix(strings.TrimSuffix(method, "P"), "Var") {
			continue
		}
		name, declaration, path := values.text(call.Args[1]), method+" "+source(call.Args[0]), ""
		if match := boundField.FindStringSubmatch(declaration); match != nil {
			path = paths[prefix+match[1]]
		}
		rows = append(rows, []string{name, string(flagType(name, declaration)), cmp.Or(path, "-")})
	}
	return rows
}

// source spells an expression with the members of its literals, which ExprString leaves out.
func source(e ast.Expr) string {
	parts := []string{types.ExprString(e)}
	for n := range ast.Preorder(e) {
		if member, ok := n.(*ast.KeyValueExpr); ok {
			parts = append(parts, types.ExprString(member.Value))
		}
	}
	return strings.Join(parts, " ")
}

func flagType(name, declaration string) catalog.Type {
	for _, t := range flagTypes {
		if strings.Contains(declaration, t.word) {
			return t.is
		}
	}
	log.Fatalf("--%s is declared as %s, which this program does not know", name, declaration)
	return ""
}

// cadvisorFlags reads the flags that kubelet borrows by name. Their types are in cAdvisor's source.
func cadvisorFlags(files []*ast.File) [][]string {
	var rows [][]string
	for _, call := range find[*ast.CallExpr](files) {
		if !strings.HasPrefix(baseName(call.Fun), "register") || baseName(call.Args[2]) == "globalName" {
			continue
		}
		name := constants{}.text(call.Args[2])
		name = strings.ToLower(regexp.MustCompile(`([a-z])_?([A-Z])`).ReplaceAllString(name, "$1-$2"))
		name, t := strings.ReplaceAll(name, "_", "-"), catalog.String
		switch {
		case name == "enable-load-reader", name == "log-cadvisor-usage", name == "storage-driver-secure":
			t = catalog.Bool
		case strings.HasSuffix(name, "-interval"), strings.HasSuffix(name, "-duration"):
			t = catalog.Duration
		case strings.HasSuffix(name, "-count-limit"):
			t = catalog.Int64
		}
		rows = append(rows, []string{name, string(t), "-"})
	}
	return rows
}
