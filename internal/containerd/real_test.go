//go:build e2e

package containerd

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nodeagent/nodeagent/internal/command"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// TestRealContainerd holds the table to the programs that NODEAGENT_CONTAINERDS lists, with colons between. No daemon starts.
func TestRealContainerd(t *testing.T) {
	programs := filepath.SplitList(os.Getenv("NODEAGENT_CONTAINERDS"))
	if len(programs) == 0 {
		t.Skip("NODEAGENT_CONTAINERDS is not set")
	}
	for _, program := range programs {
		run := func(args ...string) string {
			out, err := command.Run(t.Context(), program, args...)
			if err != nil {
				t.Fatal(err)
			}
			return out
		}
		version, err := node.ParseVersion(strings.Fields(run("--version"))[2])
		if err != nil {
			t.Fatal(err)
		}
		r, defaults := releaseOf(version), run("config", "default")

		// We know every key that it has, and can write them for any release.
		for _, target := range []release{r, oldest, newest} {
			var f finding.List
			Plan(node.Containerd{Config: []node.Text{tree.Of(defaults, finding.Pos{})}}, machine(target), &f)
			if f.HasErrors() || target == r && f.Count(finding.Warning) > 0 {
				t.Errorf("the defaults of %s on %s:\n%s", r, target, lines(f))
			}
		}

		// It reads every key that we write.
		for _, text := range []string{"", sameInV2, sameInV3, registries} {
			result, _ := plan(configs(text), machine(r))
			file := filepath.Join(t.TempDir(), "config.toml")
			if err := os.WriteFile(file, []byte(result.Files[0].Content), 0o600); err != nil {
				t.Fatal(err)
			}
			if dump := parse(t, run("--config", file, "config", "dump")); !tree.Equal(dump, tree.Merge(dump.Clone(), result.Config)) {
				t.Errorf("containerd %s reads\n%s\nas\n%s", r, result.Files[0].Content, dump.TOML())
			}
		}
	}
}
