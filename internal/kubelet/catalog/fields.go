package catalog

import (
	_ "embed"
	"strings"
	"sync"
)

//go:embed fields.tsv
var fieldTable string

// Element is the key under which a list or a map describes what it holds.
const Element = "*"

// A Field is one setting of KubeletConfiguration.
type Field struct {
	Span
	Type   Type
	Fields map[string]*Field
}

// Config returns the fields of all releases, as one object. Callers must not change it.
var Config = sync.OnceValue(func() *Field {
	root := &Field{Span{Oldest, Newest}, Object, nil}
	for span, row := range rows(fieldTable) { // sorted, so a field follows the one that holds it
		parent, path := root, strings.Split(row[0], ".")
		for _, key := range path[:len(path)-1] {
			parent = parent.Fields[key]
		}
		if parent.Fields == nil {
			parent.Fields = map[string]*Field{}
		}
		parent.Fields[path[len(path)-1]] = &Field{Span: span, Type: Type(row[1])}
	}
	return root
})
