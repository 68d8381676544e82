package main

import (
	"cmp"
	"go/ast"
	"go/types"
	"log"
	"strings"

	"github.com/nodeagent/nodeagent/internal/node"
)

// readGates reads the maps of feature gates in every package that registers its own with kubelet.
func readGates(r release) [][]string {
	files := r.parse("kubernetes/pkg/features/*.go", "apiserver/pkg/features/*.go", "client-go/features/known_features.go",
		"component-base/logs/api/v1/kube_features.go", "component-base/*/features/kube_features.go")
	values := constantsOf(files)
	specs, needs := map[string]map[string]string{}, map[string][]string{}
	for _, literal := range find[*ast.CompositeLit](files) {
		mapType, ok := literal.Type.(*ast.MapType)
		if !ok || baseName(mapType.Key) != "Feature" {
			continue
		}
		for name, value := range values.members(literal) {
			items := value.(*ast.CompositeLit)
			switch baseName(mapType.Value) {
			case "FeatureSpec":
				specs[name] = values.spec(items)
			case "VersionedSpecs":
				specs[name] = values.current(items, r.Version)
			case "":
				for _, need := range items.Elts {
					needs[name] = append(needs[name], values.text(need))
				}
			default:
				log.Fatalf("a map of feature gates holds %s, which this program does not know", types.ExprString(mapType.Value))
			}
		}
	}
	var rows [][]string
	for name, spec := range specs {
		if spec != nil {
			rows = append(rows, []string{name, strings.ToLower(spec["PreRelease"]), cmp.Or(spec["Default"], "false"),
				cmp.Or(spec["LockToDefault"], "false"), cmp.Or(strings.Join(needs[name], ","), "-")})
		}
	}
	return rows
}

func (c constants) members(literal *ast.CompositeLit) map[string]ast.Expr {
	members := map[string]ast.Expr{}
	for _, element := range literal.Elts {
		pair := element.(*ast.KeyValueExpr)
		members[c.text(pair.Key)] = pair.Value
	}
	return members
}

func (c constants) spec(literal *ast.CompositeLit) map[string]string {
	spec := map[string]string{}
	for key, value := range c.members(literal) {
		spec[key] = c.text(value)
	}
	return spec
}

// current returns the last of a gate's specs that the release has reached, or nil.
func (c constants) current(list *ast.CompositeLit, version node.Version) map[string]string {
	var latest map[string]string
	for _, element := range list.Elts {
		spec := c.spec(element.(*ast.CompositeLit))
		from, err := node.ParseVersion(spec["Version"])
		if err != nil {
			log.Fatal(err)
		}
		// By default a program stays compatible with the release before its own.
		compatible, _ := node.ParseVersion(spec["MinCompatibilityVersion"])
		if version.AtLeast(from.Major, from.Minor) && version.Minor > compatible.Minor {
			latest = spec
		}
	}
	return latest
}
