package bootstrapsh

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

const (
	curlyQuotes = "‘’‚“”„"
	oddDashes   = "‐‑‒–—―−"

	noEquals = "it does not take --option=value; put a space in place of the ="
)

// likelyKubeletFlags start the kubelet flags that people pass. They only choose the wording of a warning.
var likelyKubeletFlags = []string{
	"--node-", "--register-", "--max-pods", "--pod", "--kube-", "--system-", "--eviction-", "--image-", "--cpu-",
	"--feature-gates", "--cluster-d", "--container-log-", "--allowed-unsafe-", "--topology-", "--reserved-", "--registry-",
	"--hostname-override", "--cloud-provider", "--read-only-port", "--protect-kernel-", "--event-", "--root-dir", "--resolv-conf",
}

// A stray is a word that is neither an option nor an option's value.
type stray struct {
	word
	index int
	after string // the last option before it
}

func hasCurlyQuotes(text string) bool { return strings.Trim(text, curlyQuotes) != text }

// bare returns the word without what a broken continuation or a pasted space leaves around it.
func (s stray) bare() string {
	return strings.TrimFunc(s.text, func(r rune) bool { return r == '\\' || unicode.IsSpace(r) })
}

func (s stray) isFlag() bool { return strings.IndexAny(s.bare(), "-"+oddDashes) == 0 }

// isValue reports whether strays[i] seems to be the value of the unknown option before it.
func isValue(strays []stray, i int) bool {
	if i == 0 || strays[i].isFlag() {
		return false
	}
	before := strays[i-1]
	return before.index+1 == strays[i].index && before.isFlag() && !strings.Contains(before.text, "=")
}

// clusterName takes the cluster from the strays, and warns about the rest.
func (c *call) clusterName(at finding.Pos) node.Text {
	chosen := c.likeliestName()
	for i, s := range c.strays {
		switch {
		case i == chosen || s.text == "" || isValue(c.strays, i):
		case strings.HasPrefix(s.text, node.Unknown):
			c.f.Notef(s.at, "an argument of bootstrap.sh is known only at boot; any options in it are missing from the preview")
		default:
			c.f.Warnf(s.at, "bootstrap.sh ignores %s: %s", s.name(), s.cause())
		}
	}
	if chosen < 0 {
		c.f.Warnf(at, "bootstrap.sh is given no cluster name; pass it as the first argument, and if that is a variable, check that it is set")
		return node.Text{}
	}
	name := c.strays[chosen]
	if hasCurlyQuotes(name.text) {
		c.f.Errorf(name.at, "bootstrap.sh: the cluster name has typographic quotes, which the shell takes for letters; retype them as ' or \"")
	}
	return tree.Of(strings.Trim(name.bare(), curlyQuotes), name.at)
}

// likeliestName returns the first plain word, or failing that the first that may yet be a name, or -1.
func (c *call) likeliestName() int {
	fallback := -1
	for i, s := range c.strays {
		switch {
		case s.bare() == "" || s.isFlag():
		case !isValue(c.strays, i) && s.text != node.Unknown && !strings.Contains(s.text, "="):
			return i
		case fallback < 0:
			fallback = i
		}
	}
	return fallback
}

// name spells a stray for a message, without the value, which may be a secret.
func (s stray) name() string {
	if s.bare() == "" {
		return "a blank argument"
	}
	name, _, _ := strings.Cut(s.bare(), "=")
	return excerpt(name)
}

func excerpt(text string) string {
	if text = node.Display(text); len(text) > 48 {
		text = strings.ToValidUTF8(text[:40], "") + "..."
	}
	return fmt.Sprintf("%q", text)
}

// typingCause names a character that an editor or a web page slipped in, or returns "".
func (s stray) typingCause() string {
	name, _, _ := strings.Cut(s.text, "=")
	switch {
	case strings.ContainsRune(s.text, '\u00a0'):
		return "it has a no-break space, which does not separate words; retype the space"
	case s.bare() != s.text:
		return "a line continuation is broken; the backslash must be the last character of its line"
	case strings.ContainsAny(s.text, curlyQuotes):
		return "typographic quotes do not hold words together; retype them as ' or \""
	case strings.ContainsAny(name, oddDashes):
		return "it has a typographic dash; retype the option with two plain hyphens"
	}
	return ""
}

// cause says how the word most likely came to be in a call of bootstrap.sh, and what to do.
func (s stray) cause() string {
	if cause := s.typingCause(); cause != "" {
		return cause
	}
	name, _, hasValue := strings.Cut(s.text, "=")
	first, _, hasSpace := strings.Cut(name, " ")
	switch {
	case hasSpace && isOption(first):
		return "quotes have made one word of an option and its value; quote only the value"
	case hasValue && isOption(name):
		return noEquals
	case !s.isFlag() && s.after != optKubeletArgs:
		return "only one word can be the cluster's name; remove it, or quote the value that it belongs to"
	}
	kubelets := slices.ContainsFunc(likelyKubeletFlags, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	if hint := finding.DidYouMean(name, optionNames()); hint != "" && !kubelets {
		return "it has no such option" + hint
	}
	switch {
	case s.after == optKubeletArgs:
		return optKubeletArgs + " takes one word; put all of kubelet's flags inside one pair of quotes"
	case kubelets:
		return "that is a kubelet flag; move it into " + optKubeletArgs + " '...'"
	}
	return "it has no such option; if it is a kubelet flag, move it into " + optKubeletArgs + " '...'"
}
