package catalog

import (
	_ "embed"
	"strings"
	"sync"
)

//go:embed flags.tsv
var flagTable string

// A Flag is one of kubelet's command-line options.
type Flag struct {
	Span
	Type Type
	Path []string // of the config field that it sets, if there is one
}

// IsMap reports whether the flag's value is a list of keys and values.
func (f Flag) IsMap() bool { return f.Type == Pairs || f.Type == Switches || f.Type == Thresholds }

// Accumulates reports whether kubelet adds a repeat of the flag to its earlier value.
func (f Flag) Accumulates() bool {
	return f.IsMap() || f.Type == Strings || f.Type == Headers || f.Type == ReservedMemory || f.Type == Modules
}

// Flags returns the flags of all releases, by name. Callers must not change it.
var Flags = sync.OnceValue(func() map[string]Flag {
	flags := map[string]Flag{}
	for span, row := range rows(flagTable) {
		flag := Flag{Span: span, Type: Type(row[1])}
		if row[2] != "-" {
			flag.Path = strings.Split(row[2], ".")
		}
		flags[row[0]] = flag
	}
	return flags
})
