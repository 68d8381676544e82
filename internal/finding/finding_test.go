package finding_test

import (
	"fmt"
	"testing"

	"github.com/nodeagent/nodeagent/internal/finding"
)

func TestClosest(t *testing.T) {
	known := []string{"maxPods", "name", "cidr", "id", "apiServerEndpoint"}
	for word, want := range map[string]string{
		"maxPod": "maxPods", "max-pods": "maxPods", "MAXPODS": "maxPods", "naem": "name", "apiServerEndpiont": "apiServerEndpoint",
		"colour": "", "": "", "game-server": "",
	} {
		if got := finding.Closest(word, known); got != want {
			t.Errorf("Closest(%q) = %q, want %q", word, got, want)
		}
	}
}

func TestSortedIsReadingOrderWithoutRepeats(t *testing.T) {
	start := finding.Start("in", "")
	var f finding.List
	f.Notef(finding.Pos{}, "last")
	f.Errorf(start.Within(9, 0), "second")
	f.Warnf(start.Within(2, 0), "first")
	f.Errorf(start.Within(9, 0), "second")
	if got, want := fmt.Sprint(f.Sorted()), "[in:2: warning: first in:9: error: second note: last]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
