package catalog

import (
	_ "embed"
	"slices"
	"strings"
	"sync"

	"github.com/nodeagent/nodeagent/internal/tree"
)

//go:embed gates.tsv
var gateTable string

// A Gate is a feature gate as it is during some releases.
type Gate struct {
	Span
	Stage   string // alpha, beta, ga or deprecated
	Default bool
	Locked  bool     // to its default
	Needs   []string // gates that must be on when this one is
}

// A History is a gate's states, oldest first.
type History []Gate

// At returns the gate as a release has it.
func (h History) At(minor int) (Gate, bool) {
	for _, gate := range h {
		if gate.Has(minor) {
			return gate, true
		}
	}
	return Gate{}, false
}

// Gates returns the feature gates of all releases, by name. Callers must not change it.
var Gates = sync.OnceValue(func() map[string]History {
	size := strings.Count(gateTable, "\n")
	gates, all := make(map[string]History, size/2), make(History, 0, size)
	for span, row := range rows(gateTable) { // sorted, so a gate's states lie together
		gate := Gate{Span: span, Stage: row[1], Default: row[2] == "true", Locked: row[3] == "true"}
		if row[4] != "-" {
			gate.Needs = strings.Split(row[4], ",")
		}
		all = append(all, gate)
		history := all[len(all)-len(gates[row[0]])-1:]
		slices.SortFunc(history, func(a, b Gate) int { return a.First - b.First })
		gates[row[0]] = history
	}
	return gates
})

// StageSwitches names the two gates that set every other gate of their stage.
func StageSwitches() map[string]string {
	return map[string]string{"alpha": "AllAlpha", "beta": "AllBeta"}
}

// GateOn reports whether a feature is on in a release, given the config's featureGates.
// It is on once its gate is gone, and off before its gate exists.
func GateOn(name string, minor int, featureGates *tree.Value) bool {
	history := Gates()[name]
	gate, exists := history.At(minor)
	if !exists {
		return len(history) > 0 && minor > history[0].First
	}
	for _, key := range []string{name, StageSwitches()[gate.Stage]} {
		if on, set := featureGates.Get(key).AsBool(); set && !gate.Locked {
			return on
		}
	}
	return gate.Default
}
