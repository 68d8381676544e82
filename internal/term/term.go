// Package term styles text for a terminal, and leaves it plain for anything else.
package term

import (
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// A Style paints text. The zero Style does not.
type Style struct{ colour bool }

// Colour is a terminal's style.
var Colour = Style{colour: true}

// StyleFor returns colour for a terminal, unless NO_COLOR is set.
func StyleFor(w io.Writer) Style {
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" {
		return Colour
	}
	return Style{}
}

func (s Style) paint(code, text string) string {
	if !s.colour || text == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// Bold is for headings.
func (s Style) Bold(text string) string { return s.paint("1", text) }

// Faint is for what may be skipped.
func (s Style) Faint(text string) string { return s.paint("2", text) }

// Red is for errors.
func (s Style) Red(text string) string { return s.paint("1;31", text) }

// Green is for what is added or well.
func (s Style) Green(text string) string { return s.paint("32", text) }

// Yellow is for warnings.
func (s Style) Yellow(text string) string { return s.paint("1;33", text) }

// Cyan is for notes.
func (s Style) Cyan(text string) string { return s.paint("36", text) }

// Printable keeps an input's control characters from reaching the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
