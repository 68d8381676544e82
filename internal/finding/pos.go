package finding

import "fmt"

// A Source is a decoded text that positions count lines in, or a rule of ours that yields a default.
type Source struct {
	Name   string
	Text   string
	IsRule bool
}

// Pos is where a value came from. Part, Line and Column count from 1; zero means unknown.
type Pos struct {
	Source *Source
	Part   int
	Line   int
	Column int
}

// Start returns the first line of a text.
func Start(name, text string) Pos {
	return Pos{Source: &Source{Name: name, Text: text}, Line: 1}
}

// Named returns the origin of a value that has no line, such as a command-line flag.
func Named(name string) Pos { return Pos{Source: &Source{Name: name}} }

// Rule returns the origin of a default; the text is the formula that dry-run explains it with.
func Rule(format string, args ...any) Pos {
	return Pos{Source: &Source{Name: fmt.Sprintf(format, args...), IsRule: true}}
}

// IsRule reports whether the value is our default rather than the user's choice.
func (p Pos) IsRule() bool { return p.Source != nil && p.Source.IsRule }

// Within returns the position of a line and column of a text that starts at p.
// The column holds only if that text starts its line; an embedded text is indented by an unknown amount.
func (p Pos) Within(line, column int) Pos {
	if p.Line == 0 {
		return p
	}
	if p.Column != 0 {
		column = 0
	}
	return Pos{Source: p.Source, Part: p.Part, Line: p.Line + max(line, 1) - 1, Column: column}
}

// SourceName returns the name of the file or rule, or "".
func (p Pos) SourceName() string {
	if p.Source == nil {
		return ""
	}
	return p.Source.Name
}

func (p Pos) String() string {
	if p.Line == 0 {
		return p.SourceName()
	}
	return fmt.Sprintf("%s:%d", p.SourceName(), p.Line)
}
