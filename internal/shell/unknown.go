package shell

import (
	"slices"
	"strings"

	"github.com/nodeagent/nodeagent/internal/node"
)

// Blend returns a text that stands for both: the whole words that they start and end with, around node.Unknown.
func Blend(a, b string) string {
	if a == b {
		return a
	}
	if len(a) > len(b) {
		a, b = b, a
	}
	if a != "" && strings.HasPrefix(b, a) && strings.ContainsRune(" ,", rune(b[len(a)])) {
		return balanced(b[:len(a)+1]+node.Unknown, a)
	}
	head := 0
	for head < len(a) && a[head] == b[head] {
		head++
	}
	head = strings.LastIndexAny(a[:head], " ,=\n") + 1
	same := 0
	for same < len(a)-head && a[len(a)-1-same] == b[len(b)-1-same] {
		same++
	}
	tail := a[len(a)-same:]
	if start := strings.IndexAny(tail, " ,\n\"'"); start >= 0 {
		return balanced(a[:head]+node.Unknown+tail[start:], a)
	}
	return balanced(a[:head]+node.Unknown, a)
}

// balanced gives up on a blend that cut a pair of quotes in two.
func balanced(blend, original string) string {
	for _, quote := range []string{`"`, `'`} {
		if strings.Count(blend, quote)%2 != strings.Count(original, quote)%2 {
			return node.Unknown
		}
	}
	return blend
}

func blendLists(a, b []string) []string {
	if slices.Equal(a, b) {
		return a
	}
	var blended []string
	for i := range min(len(a), len(b)) {
		if len(a) != len(b) && a[i] != b[i] {
			break
		}
		blended = append(blended, Blend(a[i], b[i]))
	}
	if len(a) != len(b) {
		blended = append(blended, node.Unknown)
	}
	return blended
}

// derived returns what an operation made of a text, unless it cut into a part that is unknown.
func derived(result, source string) string {
	if strings.Count(result, node.Unknown) < strings.Count(source, node.Unknown) {
		return node.Unknown
	}
	return result
}

// mayBeEmpty reports whether nothing is known of a text but that it is unknown.
func mayBeEmpty(text string) bool {
	return text != "" && strings.ReplaceAll(text, node.Unknown, "") == ""
}

func anyUnknown(texts []string) bool { return slices.ContainsFunc(texts, node.IsUnknown) }

func statusOf(success bool) int {
	if success {
		return 0
	}
	return 1
}

func negate(status int) int {
	if status == unsure {
		return unsure
	}
	return statusOf(status != 0)
}
