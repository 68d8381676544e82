package catalog

import (
	"slices"
	"testing"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// The readers keep one row for each field and flag, so a release that changes a type must be noticed.
func TestTablesAreAsTheReadersAssume(t *testing.T) {
	for _, table := range []string{fieldTable, flagTable} {
		seen := map[string]bool{}
		for span, row := range rows(table) {
			if seen[row[0]] || span.First < Oldest || span.Last > Newest || span.First > span.Last {
				t.Errorf("%v %v is repeated, or outside the releases", row, span)
			}
			seen[row[0]] = true
		}
	}
	var names []string
	for _, row := range rows(gateTable) {
		names = append(names, row[0])
	}
	if len(slices.Compact(names)) != len(Gates()) {
		t.Error("a gate's rows do not lie together")
	}
	for i, release := range Releases {
		if release.Minor != Oldest+i {
			t.Errorf("release %d is %s", i, release)
		}
	}
}

func TestFlagsFitTheirFields(t *testing.T) {
	holds := map[Type]Type{Strings: List, Modules: List, Taints: List, ReservedMemory: List, Pairs: Map, Switches: Map, Thresholds: Map, Headers: Map}
	for name, flag := range Flags() {
		field := Config()
		for _, key := range flag.Path {
			field = field.Fields[key]
		}
		if flag.Path != nil && field.Type != flag.Type && field.Type != holds[flag.Type] && field.Type != DurationOrNanos {
			t.Errorf("--%s is %s, and its field is %s", name, flag.Type, field.Type)
		}
	}
}

func TestGateOn(t *testing.T) {
	for _, c := range []struct {
		name  string
		minor int
		gates map[string]bool
		want  bool
	}{
		{"NodeLogQuery", 35, nil, false},
		{"NodeLogQuery", 36, nil, true},
		{"NodeLogQuery", 35, map[string]bool{"AllBeta": true}, true},
		{"NodeLogQuery", 35, map[string]bool{"AllBeta": true, "NodeLogQuery": false}, false},
		{"NodeLogQuery", 35, map[string]bool{"AllAlpha": true}, false},
		{"CPUManager", 32, map[string]bool{"CPUManager": false}, true},
		{"CPUManager", 40, nil, true},
		{"KubeletCrashLoopBackOffMax", 31, map[string]bool{"KubeletCrashLoopBackOffMax": true}, false},
	} {
		if got := GateOn(c.name, c.minor, tree.Encode(c.gates, finding.Pos{})); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}
