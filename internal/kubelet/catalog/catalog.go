// Package catalog knows the config fields, flags and feature gates of each kubelet release.
// The tables come from Kubernetes' source, by way of tools/kubeletcatalog.
package catalog

//go:generate go run ../../../tools/kubeletcatalog .

import (
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeagent/nodeagent/internal/node"
)

// The minor releases of Kubernetes 1 that the tables cover.
const (
	Oldest = 30
	Newest = 37
)

// HealthzPort is kubelet's own default for healthzPort.
const HealthzPort = 10248

// Releases are those whose source was read, one for each minor release.
var Releases = [Newest - Oldest + 1]node.Version{
	{Major: 1, Minor: 30, Patch: 14},
	{Major: 1, Minor: 31, Patch: 14},
	{Major: 1, Minor: 32, Patch: 13},
	{Major: 1, Minor: 33, Patch: 13},
	{Major: 1, Minor: 34, Patch: 4},
	{Major: 1, Minor: 35, Patch: 12},
	{Major: 1, Minor: 36, Patch: 8},
	{Major: 1, Minor: 37, Patch: 3},
}

// A Span is the minor releases from First to Last.
type Span struct{ First, Last int }

// Has reports whether the release is in the span. One outside the tables counts as the nearest in them.
func (s Span) Has(minor int) bool {
	minor = min(max(minor, Oldest), Newest)
	return s.First <= minor && minor <= s.Last
}

// A Type is the form of a field's or a flag's value.
type Type string

// The types of both fields and flags.
const (
	Bool     Type = "bool"
	Int32    Type = "int32"
	Int64    Type = "int64"
	Uint32   Type = "uint32"
	Float    Type = "float"
	String   Type = "string"
	Duration Type = "duration"
	Quantity Type = "quantity"
)

// The types of fields alone.
const (
	Object          Type = "object"
	Map             Type = "map"
	List            Type = "list"
	DurationOrNanos Type = "duration-or-nanos"
)

// The types of flags alone.
const (
	Strings        Type = "strings"    // a,b
	Pairs          Type = "pairs"      // a=1,b=2
	Switches       Type = "switches"   // a=true,b=false
	Thresholds     Type = "thresholds" // a<1,b<2
	Headers        Type = "headers"    // a:1,a:2
	Modules        Type = "modules"    // pattern=2,other=4
	Taints         Type = "taints"
	ReservedMemory Type = "reserved-memory" // 0:memory=1Gi;1:memory=2Gi
)

// Load reads the tables, which their first user would otherwise wait for.
func Load() { Config(); Flags(); Gates() }

// rows yields each line of a table: its span, which is in the last two columns, and the columns before,
// in a slice that the next line overwrites.
func rows(table string) iter.Seq2[Span, []string] {
	return func(yield func(Span, []string) bool) {
		var columns []string
		for line := range strings.Lines(table) {
			if strings.HasPrefix(line, "#") {
				continue
			}
			columns = slices.AppendSeq(columns[:0], strings.SplitSeq(strings.TrimSpace(line), "\t"))
			n := len(columns) - 2
			first, _ := strconv.Atoi(columns[n])
			last, _ := strconv.Atoi(columns[n+1])
			if !yield(Span{first, last}, columns[:n]) {
				return
			}
		}
	}
}

// Holds reports whether a whole number fits the type.
func (t Type) Holds(n int64) bool {
	switch t {
	case Int32:
		return n >= math.MinInt32 && n <= math.MaxInt32
	case Uint32:
		return n >= 0 && n <= math.MaxInt32 // a verbosity, which klog keeps in an int32
	}
	return true
}

// Describe names a field's type as a message would: "want a list".
func (t Type) Describe() string {
	switch t {
	case Bool:
		return "true or false"
	case Int32:
		return "a whole number of at most 2147483647"
	case Uint32:
		return "a whole number from 0 to 2147483647"
	case Int64:
		return "a whole number"
	case Float:
		return "a number"
	case Duration, DurationOrNanos:
		return "a duration such as 90s or 1h30m"
	case Quantity:
		return "a quantity such as 500Mi"
	case Object, Map:
		return "a map"
	case List:
		return "a list"
	}
	return "text"
}
