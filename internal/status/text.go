package status

import (
	"fmt"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/progress"
	"github.com/nodeagent/nodeagent/internal/term"
)

const (
	barWidth    = 24
	longestName = 40
	// A run that starts later than this, in seconds, would be a sliver beside the time before it.
	lateStart = 300
)

// Text returns the boot for people: its outcome, a row and a bar for each step, the warnings and the reason.
func (b Boot) Text(style term.Style) string {
	blocks := []string{b.headline(style), b.table(style), b.remarks(style)}
	return strings.Join(lo.Compact(blocks), "\n\n") + "\n"
}

func paint(style term.Style, outcome progress.Outcome, text string) string {
	switch outcome {
	case progress.Done:
		return style.Green(text)
	case progress.Running, progress.NotStarted:
		return style.Yellow(text)
	case progress.Failed, progress.CutOff:
		return style.Red(text)
	}
	return style.Faint(text)
}

func (b Boot) headline(style term.Style) string {
	outcome := paint(style, b.Outcome, string(b.Outcome)) + ": "
	if b.Outcome == progress.NotStarted {
		return outcome + "nodeagent has not run since this machine started; see `systemctl status nodeagent`"
	}
	what := term.Printable(b.Stage())
	switch b.Outcome {
	case progress.Done:
		what = term.Printable(strings.TrimPrefix(b.Detail, "done; "))
	case progress.Failed:
		// A script may have failed without ending the run, and a run may fail outside any step.
		cause, _, found := lo.FindLastIndexOf(b.Steps, func(s Step) bool { return s.Outcome == progress.Failed && strings.Contains(b.Detail, s.Detail) })
		what = lo.Ternary(found, strings.TrimSpace(cause.label()), "the reason is below")
	}
	times := fmt.Sprintf("%s in nodeagent, %s since the kernel started", seconds(b.End-b.Start), seconds(b.End))
	if b.Runs > 1 {
		times += fmt.Sprintf("; run %d of this boot", b.Runs)
	}
	return outcome + what + "\n" + style.Faint(times)
}

func (b Boot) table(style term.Style) string {
	if len(b.Steps) == 0 {
		return ""
	}
	// Times count from the kernel's start, or for a later run from its own.
	rows, from := b.Steps, b.Start
	if b.Runs == 1 && b.Start < lateStart {
		rows, from = append([]Step{{Step: progress.Step{Name: "kernel and systemd", End: b.Start}}}, rows...), 0
	}
	to := lo.Max(lo.Map(rows, func(s Step, _ int) float64 { return s.End }))
	width := lo.Max(lo.Map(rows, func(s Step, _ int) int { return utf8.RuneCountInString(s.label()) }))
	lines := []string{style.Bold(fmt.Sprintf("%-*s  %-7s %8s %8s", width, "STEP", "OUTCOME", "START", "TOOK"))}
	for _, s := range rows {
		before, length := span(s.Start-from, s.End-from, to-from)
		lines = append(lines, fmt.Sprintf("%-*s  %s %8s %8s  %s%s%s", width, s.label(),
			paint(style, s.Outcome, fmt.Sprintf("%-7s", s.Outcome)), seconds(s.Start-from), seconds(s.End-s.Start),
			style.Faint(strings.Repeat("·", before)), paint(style, s.Outcome, strings.Repeat("█", length)),
			style.Faint(strings.Repeat("·", barWidth-before-length))))
	}
	return strings.Join(lines, "\n")
}

func (s Step) label() string {
	name := lo.Ellipsis(strings.Join(strings.Fields(term.Printable(s.Name)), " "), longestName)
	return lo.Ternary(s.Called, "  ", "") + name
}

// span places a bar. The shortest step still gets one cell.
func span(start, end, whole float64) (before, length int) {
	cell := func(at float64) int { return int(math.Round(at / max(whole, 1e-9) * barWidth)) }
	before = lo.Clamp(cell(start), 0, barWidth-1)
	return before, lo.Clamp(cell(end)-before, 1, barWidth-before)
}

func seconds(s float64) string {
	if s < 100 {
		return fmt.Sprintf("%.2fs", s)
	}
	return time.Duration(s * float64(time.Second)).Round(time.Second).String()
}

func (b Boot) remarks(style term.Style) string {
	var lines []string
	for _, warning := range b.Warnings {
		lines = append(lines, strings.Replace(term.Printable(warning), "warning:", style.Yellow("warning:"), 1))
	}
	told := strings.Join(b.Warnings, "\n") + b.Detail
	for _, s := range b.Steps {
		if s.Outcome == progress.Failed && !strings.Contains(told, s.Detail) {
			lines = append(lines, style.Red(strings.TrimSpace(s.label())+":")+" "+term.Printable(s.Detail))
		}
	}
	if reason := b.Reason(); reason != "" {
		lines = append(lines, term.Printable(reason), "",
			style.Faint("More: `journalctl -b -u nodeagent`, `nodeagent doctor`. To try again: `systemctl restart nodeagent`."))
	}
	return strings.Join(lines, "\n")
}

// Reason returns why the run ended badly, or "".
func (b Boot) Reason() string {
	switch b.Outcome {
	case progress.Failed:
		return b.Detail
	case progress.CutOff:
		return fmt.Sprintf("nodeagent's process ended without a word (%s); something killed it, or it crashed", b.Stage())
	}
	return ""
}
