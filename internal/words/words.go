// Package words splits and quotes command-line text for systemd and for a shell.
package words

import "strings"

const spaces = " \t\n\r"

// A Word is one argument, unquoted.
type Word struct {
	Text   string
	Offset int // of its first byte in the text that was split
}

// Split returns the words of a text, as systemd does for an unbraced $VARIABLE in ExecStart. Either kind
// of quote may open anywhere in a word, and a backslash makes the next byte plain, inside quotes too. One
// before a line break continues the line, as in a unit file. An open quote runs to the end, and closed is then false.
func Split(text string) (words []Word, closed bool) {
	var word strings.Builder
	var quote byte
	start := -1
	finish := func() {
		if start >= 0 {
			words = append(words, Word{word.String(), start})
		}
		word.Reset()
		start = -1
	}
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '\\' && (i+1 == len(text) || text[i+1] == '\n' || text[i+1] == '\r') {
			continue
		}
		if quote == 0 && strings.IndexByte(spaces, c) >= 0 {
			finish()
			continue
		}
		if start < 0 {
			start = i
		}
		switch {
		case c == '\\':
			i++
			word.WriteByte(text[i])
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote != 0 && c == quote:
			quote = 0
		default:
			word.WriteByte(c)
		}
	}
	finish()
	return words, quote == 0
}

// Quote returns text that Split reads back as the one word.
func Quote(word string) string {
	if word != "" && !strings.ContainsAny(word, spaces+`"'\`) {
		return word
	}
	return `"` + escape(word, `"\`) + `"`
}

// ShellQuote returns text that a shell reads as the one word, with nothing expanded.
func ShellQuote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// Assignment returns the line of an EnvironmentFile that gives a variable exactly this value.
func Assignment(name, value string) string {
	return name + `="` + escape(value, "\"\\$`") + "\"\n"
}

func escape(text, special string) string {
	var out strings.Builder
	for _, c := range []byte(text) {
		if strings.IndexByte(special, c) >= 0 {
			out.WriteByte('\\')
		}
		out.WriteByte(c)
	}
	return out.String()
}
