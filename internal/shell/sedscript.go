package shell

import (
	"strconv"
	"strings"
)

// A sedAddress picks lines by pattern or by number.
type sedAddress struct {
	re   *matcher
	line int
}

const lastLine = -1

// A sedCommand is one of s, a, i, c, d and p.
type sedCommand struct {
	from, to *sedAddress
	negated  bool
	name     byte
	text     string // to add, or the replacement
	re       *matcher
	nth      int
	global   bool
	print    bool
	inRange  bool
}

// A sedParser reads a script as GNU sed does. Anything beyond the common commands makes it fail.
type sedParser struct {
	r        *runner
	rest     string
	extended bool
	failed   bool
}

func (r *runner) parseSed(script string, extended bool) ([]sedCommand, bool) {
	p := &sedParser{r: r, rest: script, extended: extended}
	var commands []sedCommand
	for p.skip(" \t\n;"); p.rest != "" && !p.failed; p.skip(" \t\n;") {
		r.m.spend(1)
		commands = append(commands, p.command())
	}
	return commands, !p.failed
}

func (p *sedParser) skip(characters string) string {
	before := p.rest
	p.rest = strings.TrimLeft(p.rest, characters)
	return before[:len(before)-len(p.rest)]
}

func (p *sedParser) take(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *sedParser) next() byte {
	if p.rest == "" {
		p.failed = true
		return 0
	}
	c := p.rest[0]
	p.rest = p.rest[1:]
	return c
}

func (p *sedParser) command() sedCommand {
	c := sedCommand{from: p.address()}
	if c.from != nil && p.take(",") {
		c.to = p.address()
		p.failed = p.failed || c.to == nil
	}
	p.skip(" \t")
	c.negated = p.take("!")
	p.skip(" \t")
	switch c.name = p.next(); c.name {
	case 'a', 'i', 'c':
		c.text = p.text()
		p.failed = p.failed || c.name == 'c' && c.to != nil
		return c
	case 's':
		p.substitution(&c)
	case 'd', 'p':
	default:
		p.failed = true
	}
	p.skip(" \t")
	p.failed = p.failed || p.rest != "" && p.rest[0] != ';' && p.rest[0] != '\n'
	return c
}

func (p *sedParser) address() *sedAddress {
	switch {
	case p.take("$"):
		return &sedAddress{line: lastLine}
	case strings.HasPrefix(p.rest, "/") || p.take(`\`):
		expr := p.delimited(p.next(), true)
		return &sedAddress{re: p.compile(expr, p.take("I"))}
	}
	digits := p.skip("0123456789")
	if digits == "" {
		return nil
	}
	line, err := strconv.Atoi(digits)
	p.failed = p.failed || err != nil || line == 0
	return &sedAddress{line: line}
}

func (p *sedParser) compile(expr string, ignoreCase bool) *matcher {
	re := p.r.compile(expr, p.extended, ignoreCase)
	p.failed = p.failed || re == nil || expr == ""
	return re
}

// delimited reads up to the delimiter, which a backslash makes an ordinary character.
func (p *sedParser) delimited(delimiter byte, isPattern bool) string {
	var text []byte
	for c := p.next(); c != delimiter && !p.failed; c = p.next() {
		p.failed = c == '\n'
		if c == '\\' {
			if c = p.next(); c != delimiter || !isPattern && c == '&' {
				text = append(text, '\\')
			}
		}
		text = append(text, c)
	}
	return string(text)
}

func (p *sedParser) substitution(c *sedCommand) {
	delimiter := p.next()
	expr := p.delimited(delimiter, true)
	c.text = p.delimited(delimiter, false)
	flags := p.skip("gpiI0123456789")
	c.global, c.print, c.nth = strings.Contains(flags, "g"), strings.Contains(flags, "p"), 1
	if digits := strings.Trim(flags, "gpiI"); digits != "" {
		c.nth, _ = strconv.Atoi(digits)
	}
	c.re = p.compile(expr, strings.ContainsAny(flags, "iI"))
	p.failed = p.failed || c.nth < 1 || hasOddEscape(c.text)
}

// hasOddEscape reports whether a text changes case or spells a character by its number.
func hasOddEscape(text string) bool {
	for i := 0; i+1 < len(text); i++ {
		if text[i] == '\\' {
			if i++; strings.IndexByte("ULulEacdfovx", text[i]) >= 0 {
				return true
			}
		}
	}
	return false
}

// text reads what a, i or c adds, in the one-line form or after a backslash and a line break.
func (p *sedParser) text() string {
	p.skip(" \t")
	if p.take(`\`) {
		p.take("\n")
	}
	p.failed = p.failed || p.rest == ""
	var text []byte
	for p.rest != "" && p.rest[0] != '\n' {
		c := p.next()
		if c == '\\' && p.rest != "" {
			p.failed = p.failed || strings.IndexByte("acdfovx", p.rest[0]) >= 0
			c = unescape(p.next())
		}
		text = append(text, c)
	}
	return string(text) + "\n"
}

func unescape(c byte) byte {
	if i := strings.IndexByte("ntr", c); i >= 0 {
		return "\n\t\r"[i]
	}
	return c
}
