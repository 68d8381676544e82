// Package finding says what is wrong with an input, and where.
package finding

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/samber/lo"
)

// Severity says what a finding means for the node.
type Severity string

// An Error means that the node would not join as written. A Warning was repaired or passed on.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Note    Severity = "note"
)

// A Finding gives the cause, then the cure. Its message never quotes a secret or a script's body.
type Finding struct {
	Severity Severity
	At       Pos
	Message  string
}

func (f Finding) String() string {
	if where := f.At.String(); where != "" {
		return fmt.Sprintf("%s: %s: %s", where, f.Severity, f.Message)
	}
	return fmt.Sprintf("%s: %s", f.Severity, f.Message)
}

// A List collects findings, so that all mistakes are reported together.
type List []Finding

// Addf records a finding.
func (l *List) Addf(severity Severity, at Pos, format string, args ...any) {
	*l = append(*l, Finding{severity, at, fmt.Sprintf(format, args...)})
}

// Errorf records an error.
func (l *List) Errorf(at Pos, format string, args ...any) { l.Addf(Error, at, format, args...) }

// Warnf records a warning.
func (l *List) Warnf(at Pos, format string, args ...any) { l.Addf(Warning, at, format, args...) }

// Notef records a note.
func (l *List) Notef(at Pos, format string, args ...any) { l.Addf(Note, at, format, args...) }

// Count returns how many findings have the severity.
func (l List) Count(severity Severity) int {
	return lo.CountBy(l, func(f Finding) bool { return f.Severity == severity })
}

// HasErrors reports whether any finding is an error.
func (l List) HasErrors() bool { return l.Count(Error) > 0 }

// Sorted returns the findings in reading order, each once, with those about no line last.
func (l List) Sorted() List {
	sorted := lo.Uniq(l)
	slices.SortStableFunc(sorted, func(a, b Finding) int {
		return cmp.Or(
			cmp.Compare(min(b.At.Line, 1), min(a.At.Line, 1)),
			cmp.Compare(a.At.SourceName(), b.At.SourceName()),
			cmp.Compare(a.At.Line, b.At.Line),
			cmp.Compare(a.Message, b.Message))
	})
	return sorted
}
