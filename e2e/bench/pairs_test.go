//go:build bench

package bench

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// A series is one quantity, with a value for each round. It is empty for a peer that was not given.
type series []float64

func (s series) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// over divides round by round, so that a slow minute counts against both sides.
func (s series) over(other series) series {
	return lo.Map(s, func(value float64, i int) float64 { return value / other[i] })
}

func of[T any](samples []T, quantity func(T) float64) series {
	return lo.Map(samples, func(sample T, _ int) float64 { return quantity(sample) })
}

// alternate runs each side once a round, in the opposite order every other round. It passes over a nil side.
func alternate[T any](rounds int, sides ...func() T) [][]T {
	samples := make([][]T, len(sides))
	order := lo.Range(len(sides))
	for range rounds {
		for _, i := range order {
			if sides[i] != nil {
				samples[i] = append(samples[i], sides[i]())
			}
		}
		slices.Reverse(order)
	}
	return samples
}

// A goal judges the ratio of the peer's figure to ours, or our figure itself.
type goal struct {
	text  string
	holds func(ratio, ours float64) bool
}

var noGoal goal

func times(least float64) goal {
	return goal{fmt.Sprintf("%gx", least), func(ratio, _ float64) bool { return ratio >= least }}
}

func atMost(most float64) goal {
	return goal{fmt.Sprintf("at most %g", most), func(_, ours float64) bool { return ours <= most }}
}

// A table is printed as Markdown.
type table struct{ comparisons, growth []string }

func (t *table) compare(work, unit string, peer, ours series, g goal) {
	if len(ours) == 0 {
		return // go test's -run has left this side out
	}
	theirs, ratios, met := "", "", ""
	if len(peer) > 0 {
		each := peer.over(ours)
		theirs = figure(peer.median(), unit)
		ratios = fmt.Sprintf("%.3gx (%.3g to %.3g)", each.median(), slices.Min(each), slices.Max(each))
		if g.holds != nil {
			met = g.text + lo.Ternary(g.holds(each.median(), ours.median()), ": met", ": missed")
		}
	}
	t.comparisons = append(t.comparisons, line(work, theirs, figure(ours.median(), unit), ratios, fmt.Sprint(len(ours)), met))
}

func (t table) String() string {
	return section(t.comparisons, "Work", "Peer", "nodeagent", "Ratio (range)", "Pairs", "Goal") +
		section(t.growth, "Command", "Input", "16 KiB", "160 KiB", "1 MiB", "Cost per byte, 1 MiB over 160 KiB")
}

func section(lines []string, headings ...string) string {
	if len(lines) == 0 {
		return ""
	}
	return "\n" + line(headings...) + strings.Repeat("|---", len(headings)) + "|\n" + strings.Join(lines, "") + "\n"
}

func line(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func figure(value float64, unit string) string {
	return fmt.Sprintf("%.*f %s", lo.If(value < 1, 2).ElseIf(value < 100, 1).Else(0), value, unit)
}
