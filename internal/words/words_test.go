package words

import (
	"fmt"
	"testing"
)

func TestSplit(t *testing.T) {
	for text, want := range map[string]string{
		"":                        "[] true",
		"  a \t b\r\n":            "[{a 2} {b 6}] true",
		`--a="b c",'d' ""`:        "[{--a=b c,d 0} { 14}] true",
		`"it's" 'a "b"'`:          `[{it's 0} {a "b" 7}] true`,
		`a\ b \"c 'd\'e' \n`:      `[{a b 0} {"c 5} {d'e 9} {n 16}] true`,
		"a \\\n  b\\\r\nc \\":     "[{a 0} {b 6} {c 10}] true",
		"$(id) `id` ; # $HOME %n": "[{$(id) 0} {`id` 6} {; 11} {# 13} {$HOME 15} {%n 21}] true",
		`a="b c`:                  "[{a=b c 0}] false",
	} {
		if got := fmt.Sprint(Split(text)); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestShellQuote(t *testing.T) {
	for word, want := range map[string]string{"": `''`, `$a "b" \c`: `'$a "b" \c'`, "it's": `'it'\''s'`} {
		if got := ShellQuote(word); got != want {
			t.Errorf("%q: got %s, want %s", word, got, want)
		}
	}
}

func TestAssignment(t *testing.T) {
	got := Assignment("A", "--x="+Quote(`a "b" \ $c `+"`d`")+" --y=<5%")
	if want := `A="--x=\"a \\\"b\\\" \\\\ \$c \` + "`d\\`" + `\" --y=<5%"` + "\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzQuote(f *testing.F) {
	for _, seed := range []string{"", "a b", `"'\`, "a\\\nb", "\\"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		Split(text)
		if words, closed := Split(Quote(text) + " next"); !closed || len(words) != 2 || words[0].Text != text {
			t.Errorf("%q came back as %v", text, words)
		}
	})
}
