// Package reserve adds up what a kubelet config keeps back from pods.
package reserve

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodeagent/nodeagent/internal/tree"
)

// MiB is the bytes in a mebibyte.
const MiB = 1 << 20

// maxCPUs is the most that Linux can be built for.
const maxCPUs = 8192

// Quantity reads an amount such as 500Mi or 100m.
func Quantity(text string) (float64, bool) {
	// The parser's time grows with the number's size, not with its length.
	if i := strings.IndexAny(text, "eE"); len(text) > 64 || i >= 0 && len(text)-i > len("e+99") {
		return 0, false
	}
	q, err := resource.ParseQuantity(text)
	return q.AsApproximateFloat64(), err == nil
}

// Percent reads a share such as 7.5%.
func Percent(text string) (float64, bool) {
	n, err := strconv.ParseFloat(strings.TrimRight(text, "%"), 64)
	return n, err == nil && strings.HasSuffix(text, "%")
}

// CPUSet reads a list such as 0-3,8, and returns how many CPUs it names and the highest of them.
func CPUSet(text string) (count, highest int, ok bool) {
	var opened [maxCPUs + 1]int // how many more ranges hold each CPU than the one before it
	for entry := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(entry, "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.Atoi(from)
		last, errLast := strconv.Atoi(to)
		if errFirst != nil || errLast != nil || first > last || last >= maxCPUs {
			return 0, 0, false
		}
		opened[first]++
		opened[last+1]--
		highest = max(highest, last)
	}
	ranges := 0
	for _, change := range opened[:highest+1] {
		ranges += change
		count += min(ranges, 1)
	}
	return count, highest, true
}

// A Sum is an amount and the settings that make it up.
type Sum struct {
	Amount float64
	Parts  []*tree.Value
	// Unknown is set when a part is invalid, or known only at boot.
	Unknown bool
}

func (s *Sum) add(part *tree.Value, amount float64, ok bool) {
	if part != nil {
		s.Amount, s.Parts, s.Unknown = s.Amount+amount, append(s.Parts, part), s.Unknown || !ok
	}
}

func (s *Sum) addQuantity(part *tree.Value) {
	amount, ok := Quantity(part.AsText())
	s.add(part, amount, ok)
}

func reserved(config *tree.Value, name string) (sum Sum) {
	sum.addQuantity(config.Get("kubeReserved", name))
	sum.addQuantity(config.Get("systemReserved", name))
	return sum
}

// CPU returns the CPUs that are kept back. A list of CPUs replaces the two amounts.
func CPU(config *tree.Value) (sum Sum) {
	list := config.Get("reservedSystemCPUs")
	if list.AsText() == "" {
		return reserved(config, "cpu")
	}
	count, _, ok := CPUSet(list.AsText())
	sum.add(list, float64(count), ok)
	return sum
}

// Memory returns the bytes that are kept back, the hard eviction threshold included.
// A capacity of zero is unknown, and so is a share of it.
func Memory(config *tree.Value, capacity float64) Sum {
	sum := reserved(config, "memory")
	threshold := config.Get("evictionHard", "memory.available")
	switch percent, isPercent := Percent(threshold.AsText()); {
	case threshold.AsText() == "100%" || threshold.AsText() == "0%": // both turn the threshold off
	case isPercent:
		sum.add(threshold, capacity*percent/100, capacity > 0)
	default:
		sum.addQuantity(threshold)
	}
	return sum
}

// NUMAMemory returns the bytes that reservedMemory keeps back, over all NUMA nodes.
func NUMAMemory(config *tree.Value) (sum Sum) {
	sum.Unknown = config.Get("reservedMemory").IsScalar()
	for _, entry := range config.Get("reservedMemory").Elements() {
		sum.addQuantity(entry.Get("limits", "memory"))
	}
	return sum
}
