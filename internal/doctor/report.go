package doctor

import (
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/term"
)

// A Report holds every check, in the order in which a node comes up.
type Report struct {
	// Healthy means that no check failed.
	Healthy bool     `json:"healthy"`
	Checks  []Result `json:"checks"`
}

// Text lists the checks, then the faults with their cures, so that those stay on the screen.
func (r Report) Text(style term.Style) string {
	paint := map[Outcome]func(string) string{OK: style.Green, Warning: style.Yellow, Failed: style.Red, Skipped: style.Faint}
	var list, faults strings.Builder
	for _, c := range r.Checks {
		detail := c.Detail
		switch c.Outcome {
		case Skipped:
			detail = style.Faint(detail)
		case Warning, Failed:
			detail = "see below"
			fmt.Fprintf(&faults, "\n%s %s\n  %s %s\n", paint[c.Outcome](c.Name+":"), indent(c.Detail, "  "), style.Bold("cure:"), indent(c.Cure, "    "))
		}
		fmt.Fprintf(&list, "%s  %-11s  %s\n", paint[c.Outcome](fmt.Sprintf("%-7s", c.Outcome)), c.Name, detail)
	}
	return list.String() + faults.String() + "\n" + style.Bold(r.verdict()) + "\n"
}

func indent(text, margin string) string { return strings.ReplaceAll(text, "\n", "\n"+margin) }

func (r Report) verdict() string {
	if r.Healthy {
		return lo.Ternary(lo.LastOrEmpty(r.Checks).passed(), "This node is in its cluster.", "No check failed.")
	}
	failed := lo.FilterMap(r.Checks, func(c Result, _ int) (string, bool) { return c.Name, c.Outcome == Failed })
	return "Failed: " + strings.Join(failed, ", ") + "."
}
