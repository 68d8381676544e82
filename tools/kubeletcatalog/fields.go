package main

import (
	"go/ast"
	"go/types"
	"log"
	"reflect"
	"strings"

	"github.com/nodeagent/nodeagent/internal/kubelet/catalog"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// leaves are the Go types that JSON spells as one value.
var leaves = map[string]catalog.Type{
	"bool": catalog.Bool, "string": catalog.String, "float64": catalog.Float,
	"int32": catalog.Int32, "int64": catalog.Int64, "uint32": catalog.Uint32,
	"Duration": catalog.Duration, "TimeOrMetaDuration": catalog.DurationOrNanos, "QuantityValue": catalog.Quantity,
}

type config struct {
	declared map[string]ast.Expr
	rows     [][]string
	paths    map[string]string // from Go's field names to JSON's
}

func readConfig(r release) config {
	c := config{declared: map[string]ast.Expr{}, paths: map[string]string{}}
	files := r.parse("kubelet/config/v1beta1/types.go", "component-base/logs/api/v1/types.go", "component-base/tracing/api/v1/types.go")
	for _, spec := range find[*ast.TypeSpec](files) {
		c.declared[spec.Name.Name] = spec.Type
	}
	c.members(ast.NewIdent("KubeletConfiguration"), "", "")
	return c
}

func (c *config) add(path string, t catalog.Type) { c.rows = append(c.rows, []string{path, string(t)}) }

// walk records a field and those within it. The element of a list or a map is named *.
func (c *config) walk(t ast.Expr, path, goPath string) {
	switch t := t.(type) {
	case *ast.StarExpr:
		c.walk(t.X, path, goPath)
	case *ast.ArrayType:
		c.add(path, catalog.List)
		c.walk(t.Elt, path+".*", goPath+".*")
	case *ast.MapType:
		c.add(path, catalog.Map)
		c.walk(t.Value, path+".*", goPath+".*")
	case *ast.StructType:
		c.add(path, catalog.Object)
		c.members(t, path, goPath)
	default:
		c.named(t, path, goPath)
	}
}

func (c *config) named(t ast.Expr, path, goPath string) {
	switch name := baseName(t); {
	case leaves[name] != "":
		c.add(path, leaves[name])
	case c.declared[name] != nil:
		c.walk(c.declared[name], path, goPath)
	case name == "ResourceList":
		c.add(path, catalog.Map)
		c.add(path+".*", catalog.Quantity)
	case name == "Taint":
		c.add(path, catalog.Object)
		for _, key := range []string{"key", "value", "effect"} {
			c.add(path+"."+key, catalog.String)
		}
	default:
		log.Fatalf("%s has the type %s, which this program does not know", path, types.ExprString(t))
	}
}

func (c *config) members(t ast.Expr, path, goPath string) {
	if baseName(t) == "TypeMeta" {
		c.add("apiVersion", catalog.String)
		c.add("kind", catalog.String)
		return
	}
	object, ok := t.(*ast.StructType)
	if !ok {
		c.members(c.declared[baseName(t)], path, goPath)
		return
	}
	for _, field := range object.Fields.List {
		if len(field.Names) == 0 {
			c.members(field.Type, path, goPath)
			continue
		}
		key, _, _ := strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json"), ",")
		inner, goInner := tree.Join(path, key), tree.Join(goPath, field.Names[0].Name)
		c.paths[goInner] = inner
		c.walk(field.Type, inner, goInner)
	}
}
