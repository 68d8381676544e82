package finding

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

var separators = strings.NewReplacer("-", "", "_", "", " ", "", "\u00a0", "")

// Closest returns the known word that word is most likely a misspelling of, or "".
// Case and separators cost nothing, so max-pods finds maxPods.
func Closest(word string, known []string) string {
	folded := separators.Replace(strings.ToLower(word))
	best, least := "", min(max(len(folded)/3, 1), 3)+1
	for _, candidate := range known {
		other := separators.Replace(strings.ToLower(candidate))
		if len(other) > len(folded)+least || len(folded) > len(other)+least {
			continue
		}
		distance := levenshtein.ComputeDistance(folded, other)
		if distance == 2 && swapped(folded, other) {
			distance = 1
		}
		if distance < least || distance == least && best != "" && candidate < best {
			best, least = candidate, distance
		}
	}
	return best
}

// DidYouMean returns "; did you mean X?" for the closest known word, or "".
func DidYouMean(word string, known []string) string {
	if best := Closest(word, known); best != "" {
		return "; did you mean " + best + "?"
	}
	return ""
}

// swapped reports whether b is a with two neighbouring letters exchanged: one slip, though two edits.
func swapped(a, b string) bool {
	for i := 0; len(a) == len(b) && i+1 < len(a); i++ {
		if a[i] != b[i] {
			return a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
		}
	}
	return false
}
