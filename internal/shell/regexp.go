package shell

import (
	"regexp"
	resyntax "regexp/syntax"
	"strings"

	"github.com/nodeagent/nodeagent/internal/node"
)

// A matcher is a POSIX regular expression whose every use is paid for.
type matcher struct {
	*regexp.Regexp
	m    *Machine
	size int
}

func (re *matcher) pay(text string) { re.m.spend(1 + re.size*len(text)/(4*bytesPerStep)) }

func (re *matcher) find(text string) []string {
	re.pay(text)
	return re.FindStringSubmatch(text)
}

// compile reads a basic or extended expression as GNU's tools do. It returns nil for one that it cannot follow.
func (r *runner) compile(expr string, extended, ignoreCase bool) *matcher {
	r.m.search(expr, "")
	translated, ok := translateRegexp(expr, extended)
	if !ok || node.IsUnknown(expr) {
		return nil
	}
	if translated = "(?s)" + translated; ignoreCase {
		translated = "(?i)" + translated
	}
	// Counted repeats make a program far larger than its text.
	parsed, err := resyntax.Parse(translated, resyntax.Perl)
	if err != nil {
		return nil
	}
	size := programSize(parsed)
	r.m.spend(size)
	re, err := regexp.Compile(translated)
	if err != nil {
		return nil
	}
	re.Longest()
	return &matcher{re, r.m, size}
}

func programSize(re *resyntax.Regexp) int {
	size := 1 + len(re.Rune)
	for _, sub := range re.Sub {
		size += programSize(sub)
	}
	return size * max(re.Min, re.Max, 1)
}

func translateRegexp(expr string, extended bool) (string, bool) {
	const operators = "(){}|+?"
	var out strings.Builder
	atStart := true
	for i := 0; i < len(expr); i++ {
		c, escaped := expr[i], expr[i] == '\\'
		if escaped {
			if i++; i == len(expr) {
				return "", false
			}
			c = expr[i]
		}
		piece, opens := expr[i:i+1], false
		switch rest := expr[i+1:]; {
		case strings.IndexByte(operators, c) >= 0:
			if escaped == extended {
				piece = `\` + piece
			} else {
				opens = c == '(' || c == '|'
			}
		case escaped && strings.IndexByte("ntsSwWb", c) >= 0:
			piece = `\` + piece
		case escaped && (c >= '0' && c <= '9' || c >= 'A' && c <= 'Z' || c >= 'a' && c <= 'z' || strings.IndexByte("<>`'", c) >= 0):
			return "", false
		case escaped:
			piece = regexp.QuoteMeta(piece)
		case c == '[':
			n := bracketLength(expr[i:])
			if n == 0 {
				return "", false
			}
			piece, i = strings.NewReplacer(`\n`, `\n`, `\t`, `\t`, `\`, `\\`).Replace(expr[i:i+n]), i+n-1
		case extended:
		case c == '^' && atStart:
			opens = true
		case c == '^', c == '*' && atStart, c == '$' && rest != "" && !strings.HasPrefix(rest, `\)`) && !strings.HasPrefix(rest, `\|`):
			piece = `\` + piece
		}
		out.WriteString(piece)
		atStart = opens
	}
	return out.String(), true
}

// bracketLength returns the length of the [...] that starts the text, or 0.
func bracketLength(text string) int {
	i := 1
	if strings.HasPrefix(text[i:], "^") {
		i++
	}
	for first := i; i < len(text); i++ {
		if strings.HasPrefix(text[i:], "[:") {
			end := strings.Index(text[i:], ":]")
			if end < 0 {
				return 0
			}
			i += end + 1
		} else if text[i] == ']' && i > first {
			return i + 1
		}
	}
	return 0
}
