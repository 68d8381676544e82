//go:build bench

package bench

import (
	"fmt"
	"html"
	"strings"

	"github.com/nodeagent/nodeagent/internal/progress"
)

// A panel is one boot of the chart.
type panel struct {
	title string
	record
}

const width, left, right, rowHeight = 920.0, 200.0, 30.0, 17.0

var colours = map[string]string{"system": "#9aa0a6", "cloud-init": "#e69f00", "agent": "#0072b2", "node": "#009e73"}

// chart draws the boots above one another, on one time axis.
func chart(panels []panel) string {
	var longest float64
	for _, p := range panels {
		longest = max(longest, p.ready)
	}
	x := func(seconds float64) float64 { return left + seconds/longest*(width-left-right) }

	var bars, axis strings.Builder
	y := 8.0
	for _, p := range panels {
		y += 22
		text(&bars, 10, y, `font-weight="bold" font-size="13"`, p.title)
		text(&bars, x(p.started), y, `font-weight="bold" text-anchor="middle"`, fmt.Sprintf("kubelet starts: %.1f s", p.started))
		y += 6
		top := y
		for _, s := range p.spans {
			if isWork(s) {
				text(&bars, left-8, y+12, `text-anchor="end"`, s.name)
				fmt.Fprintf(&bars, `<rect x="%.1f" y="%.0f" width="%.1f" height="12" fill="%s"/>`+"\n", x(s.start), y+2, max(x(s.end)-x(s.start), 1), colours[s.owner])
				y += rowHeight
			}
		}
		fmt.Fprintf(&bars, `<path d="M%.1f %.0fV%.0f" stroke="black" stroke-dasharray="3 2"/>`+"\n", x(p.started), top, y)
		y += 8
	}
	for second := 0.0; second <= longest; second += 5 {
		fmt.Fprintf(&axis, `<path d="M%.1f 10V%.0f" stroke="#e4e4e4"/>`+"\n", x(second), y)
		text(&axis, x(second), y+14, `text-anchor="middle"`, fmt.Sprint(second))
	}
	text(&axis, x(longest/2), y+32, `text-anchor="middle"`, "emulated seconds since the kernel started; one script, and RAID0 on two disks")
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %.0f %.0f" font-family="DejaVu Sans, Verdana, sans-serif" font-size="11">
<rect width="100%%" height="100%%" fill="white"/>
%s%s</svg>
`, width, y+44, &axis, &bars)
}

// isWork leaves out the agent's steps that only wait for what has a bar of its own.
func isWork(s span) bool {
	return s.name != progress.RunStep && !strings.HasPrefix(s.name, "wait for ") && !strings.HasPrefix(s.name, "start ")
}

func text(b *strings.Builder, x, y float64, style, content string) {
	fmt.Fprintf(b, `<text x="%.1f" y="%.0f" %s>%s</text>`+"\n", x, y, style, html.EscapeString(content))
}
