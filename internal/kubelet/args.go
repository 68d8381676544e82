package kubelet

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/kubelet/catalog"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/words"
)

// FlagText is the reverse of Normalize's splitting: one item of Kubelet.Flags for each flag.
func FlagText(args []node.Arg) []string {
	return lo.Map(args, func(arg node.Arg, _ int) string {
		if arg.Value == "" {
			return "--" + arg.Name + "="
		}
		return "--" + arg.Name + "=" + words.Quote(arg.Value)
	})
}

type word struct {
	text string
	at   finding.Pos
}

// splitWords reads the items as one text, since some tools cut a quoted value into several.
func splitWords(items []node.Text, f *finding.List) []word {
	var text strings.Builder
	var starts []int
	for _, item := range items {
		starts = append(starts, text.Len())
		text.WriteString(item.Value + " ")
	}
	split, closed := words.Split(strings.TrimSuffix(text.String(), " "))
	out := lo.Map(split, func(w words.Word, _ int) word {
		next, _ := slices.BinarySearch(starts, w.Offset+1)
		return word{w.Text, items[next-1].At}
	})
	if !closed {
		last := out[len(out)-1]
		name, _, _ := strings.Cut(last.text, "=")
		if strings.ContainsAny(last.text, " \t\n") {
			f.Errorf(last.at, "kubelet flag %.60q: a quote is not closed, and swallows the flags after it; close it", name)
			return out[:len(out)-1]
		}
		f.Warnf(last.at, "kubelet flag %.60q: a quote is not closed; close it", name)
	}
	return out
}

// splitArgs pairs each flag with its value, as kubelet's own parser would.
func splitArgs(items []node.Text, f *finding.List) []node.Arg {
	var args []node.Arg
	for rest := splitWords(items, f); len(rest) > 0; {
		w := rest[0]
		rest = rest[1:]
		name, value, hasValue := cutFlag(w.text)
		switch {
		case w.text == "":
			continue
		case node.IsUnknown(name) || name == "" && node.IsUnknown(w.text):
			f.Notef(w.at, "some kubelet flags are known only at boot, and are not shown")
			continue
		case name == "":
			f.Errorf(w.at, "kubelet flags: stray word %.60q; %s", w.text, strayCure(w.text, args))
			continue
		}
		flag, known := catalog.Flags()[name]
		switch {
		case hasValue:
		case flag.Type != catalog.Bool && len(rest) > 0 && isValue(rest[0].text, known):
			value, rest = rest[0].text, rest[1:]
		case flag.Type == catalog.Bool || !known:
			value = "true"
		default:
			f.Errorf(w.at, "kubelet flag --%s has no value; write --%[1]s=VALUE", name)
			continue
		}
		// The entries of maps and taints are trimmed, so they may stand on lines of their own.
		if !utf8.ValidString(value) || !flag.IsMap() && flag.Type != catalog.Taints && strings.ContainsFunc(value, unicode.IsControl) {
			f.Errorf(w.at, "kubelet flag --%s holds a line break or another character that is not text; remove it", name)
			continue
		}
		args = append(args, node.Arg{Name: name, Value: value, At: w.at})
	}
	return args
}

// cutFlag returns no name for a word that is not a flag.
func cutFlag(text string) (name, value string, hasValue bool) {
	if level, ok := strings.CutPrefix(text, "-v"); ok && (strings.HasPrefix(level, "=") || strings.Trim(level, "0123456789") == "") {
		return "v", strings.TrimPrefix(level, "="), level != ""
	}
	long, ok := strings.CutPrefix(text, "--")
	name, value, hasValue = strings.Cut(long, "=")
	if ok && node.IsUnknown(name) {
		return name, value, hasValue
	}
	if name = strings.ReplaceAll(name, "_", "-"); !ok || strings.HasPrefix(name, "-") || strings.ContainsFunc(name, notInName) {
		return "", "", false
	}
	return name, value, hasValue
}

func notInName(c rune) bool {
	return c > unicode.MaxASCII || !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune("-_.", c)
}

// isValue reports whether a word belongs to the flag before it. Only a known flag takes a negative number.
func isValue(text string, knownFlag bool) bool {
	return !strings.HasPrefix(text, "--") && (knownFlag || !strings.HasPrefix(text, "-"))
}

func strayCure(text string, before []node.Arg) string {
	name, _, _ := strings.Cut(strings.TrimLeft(text, "-\u2013\u2014"), "=")
	_, isFlag := catalog.Flags()[name]
	previous := lo.LastOrEmpty(before)
	switch flag := catalog.Flags()[previous.Name]; {
	case isFlag:
		return "begin it with two plain hyphens: --" + name
	case strings.HasPrefix(text, "--") && strings.ContainsFunc(text, unicode.IsSpace):
		return "a quote or a no-break space joins a flag to what follows it; write --name=value"
	case strings.Contains(text, "$"):
		return "no shell reads these flags, so variables and commands are not expanded"
	case flag.Type == catalog.Bool && (text == "true" || text == "false"):
		return "write --" + previous.Name + "=" + text
	case flag.Accumulates() || flag.Type == catalog.Taints:
		return "separate the entries of --" + previous.Name + " with commas and no spaces"
	}
	return "write --name=value, and quote a value that holds spaces"
}
