package report

import (
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/term"
)

// FindingsText returns each finding, with its source line underlined.
func (v View) FindingsText() string {
	var out strings.Builder
	paint := map[finding.Severity]func(string) string{finding.Error: v.Style.Red, finding.Warning: v.Style.Yellow, finding.Note: v.Style.Cyan}
	for i, f := range v.Findings() {
		if where := f.At.String(); where != "" {
			out.WriteString(v.Style.Bold(term.Printable(where)+":") + " ")
		}
		fmt.Fprintf(&out, "%s %s\n", paint[f.Severity](string(f.Severity)+":"), term.Printable(f.Message))
		if i < maxExcerpts && f.Severity != finding.Note {
			out.WriteString(v.excerpt(f.At, f.Message, paint[f.Severity]))
		}
	}
	return out.String()
}

// Verdict returns the last line of a report.
func (v View) Verdict() string {
	errors, warnings := v.Plan.Findings.Count(finding.Error), v.Plan.Findings.Count(finding.Warning)
	switch {
	case errors > 0:
		return v.Style.Red(fmt.Sprintf("%s and %s: this would not boot as written.", plural(errors, "error"), plural(warnings, "warning"))) + "\n"
	case warnings > 0:
		return v.Style.Yellow(fmt.Sprintf("No errors, %s.", plural(warnings, "warning"))) + "\n"
	}
	return v.Style.Green("No errors or warnings.") + "\n"
}

func plural(n int, noun string) string {
	return fmt.Sprintf("%d %s%s", n, noun, lo.Ternary(n == 1, "", "s"))
}
