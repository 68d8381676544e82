package bootstrapsh

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
)

const (
	sourceProfile = `sed -i '/^set -o errexit/a\\nsource /etc/profile.d/env.sh' /etc/eks/bootstrap.sh` + "\n"
	managedCall   = `/etc/eks/bootstrap.sh shop --kubelet-extra-args '--max-pods=17'` + "\n"
)

// recipes are the ways in which user-data edits bootstrap.sh.
var recipes = []struct{ name, script, want string }{
	{"no edit", managedCall, "name=shop flags=[--max-pods=17]"},
	{"a variable that is not exported", "LOCAL_DISKS=raid0\n" + managedCall, "name=shop flags=[--max-pods=17]"},
	{"sourced, exported or not", "printf 'export USE_MAX_PODS=false\\nLOCAL_DISKS=raid0\\nKUBELET_EXTRA_ARGS=--v=4\\n' >/etc/profile.d/env.sh\n" +
		sourceProfile + "/etc/eks/bootstrap.sh shop\n", "name=shop strategy=raid0 flags=[--v=4] useENILimit=false"},
	{"an option beats what is sourced", "echo KUBELET_EXTRA_ARGS=--v=4 >/etc/profile.d/env.sh\n" + sourceProfile + managedCall, "name=shop flags=[--max-pods=17]"},
	{"additional arguments", "echo ADDITIONAL_KUBELET_EXTRA_ARGS=--v=4 >/etc/profile.d/env.sh\n" + sourceProfile +
		`sed -i 's/^KUBELET_EXTRA_ARGS="${KUBELET_EXTRA_ARGS:-}/& ${ADDITIONAL_KUBELET_EXTRA_ARGS}/' /etc/eks/bootstrap.sh` + "\n" + managedCall,
		"name=shop flags=[--max-pods=17 --v=4]"},
	{"a second max pods", `sed -i 's/KUBELET_EXTRA_ARGS=$2/KUBELET_EXTRA_ARGS="$2 --max-pods=50"/' /etc/eks/bootstrap.sh` + "\n" + managedCall,
		"name=shop flags=[--max-pods=17 --max-pods=50]"},
	{"an appended assignment", `sed -i '/^KUBELET_EXTRA_ARGS=/a KUBELET_EXTRA_ARGS+=" --v=4"' /etc/eks/bootstrap.sh` + "\n" + managedCall,
		"name=shop flags=[--max-pods=17 --v=4]"},
	{"the default of use-max-pods", `sed -i -E "s/^USE_MAX_PODS=\"\\$\{USE_MAX_PODS:-true}\"/USE_MAX_PODS=false/" /etc/eks/bootstrap.sh` + "\n" + managedCall,
		"name=shop flags=[--max-pods=17] useENILimit=false"},
	{"a line replaced by its number", `n=$(grep -n 'KUBELET_EXTRA_ARGS=\$2' /etc/eks/bootstrap.sh | cut -f1 -d:)
sed -i "${n}d" /etc/eks/bootstrap.sh
sed -i "${n}i \ \ KUBELET_EXTRA_ARGS=\$(echo \$2 | sed -s -E 's/pods=[0-9]+/pods=99/g')" /etc/eks/bootstrap.sh
` + managedCall, "name=shop flags=[--max-pods=99]"},
}

func TestRecipesInThePreview(t *testing.T) {
	for _, recipe := range recipes {
		t.Run(recipe.name, func(t *testing.T) {
			outcome, f := preview(recipe.script)
			if got := show(outcome.Specs...); got != recipe.want {
				t.Errorf("got  %s\nwant %s", got, recipe.want)
			}
			expect(t, f)
		})
	}
}

// runInFolder runs a script with real bash, with every path moved into a temporary folder.
// The stand-in for the agent prints its arguments and its environment, and fails with status 7.
func runInFolder(t *testing.T, text string) (args []string, env map[string]string) {
	t.Helper()
	if version, err := exec.Command("/bin/bash", "-c", "sed --version").Output(); err != nil || !strings.Contains(string(version), "GNU") {
		t.Skip("needs bash and GNU sed")
	}
	t.Chdir(t.TempDir())
	moved := strings.NewReplacer("/etc/eks/", "./", "/etc/profile.d/", "./", node.AgentPath, "./agent", DisksScriptPath, "./disks")
	standIn := "#!/bin/bash\nprintf '%s\\0' \"$@\" '=='; env -0; exit 7\n"
	for name, content := range map[string]string{filepath.Base(ScriptPath): script, "disks": disksScript, "agent": standIn} {
		if err := os.WriteFile(name, []byte(moved.Replace(content)), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.Command("/bin/bash", "-c", moved.Replace(text))
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	output, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != 7 {
		t.Fatalf("the agent's status was not passed on: %v", err)
	}
	words, pairs, _ := strings.Cut(string(output), "\x00==\x00")
	env = map[string]string{}
	for pair := range strings.SplitSeq(pairs, "\x00") {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return strings.Split(words, "\x00"), env
}

func TestRecipesWithRealBashAndSed(t *testing.T) {
	for _, recipe := range recipes {
		t.Run(recipe.name, func(t *testing.T) {
			args, env := runInFolder(t, recipe.script)
			var f finding.List
			spec := Read(WithDefaults(args[1:], func(name string) string { return env[name] }), finding.Pos{}, &f)
			if got := show(spec); args[0] != "bootstrap" || got != recipe.want {
				t.Errorf("got  %s %s\nwant bootstrap %s", args[0], got, recipe.want)
			}
			expect(t, f)
		})
	}
}

func TestEverySourcedVariableReachesTheAgent(t *testing.T) {
	lines := []string{sourceProfile}
	for _, o := range options {
		lines = append(lines, "echo "+o.variable+"=given >>/etc/profile.d/env.sh")
	}
	_, env := runInFolder(t, strings.Join(append(lines, ScriptPath), "\n"))
	for _, o := range options {
		if env[o.variable] != "given" {
			t.Errorf("%s is %q", o.variable, env[o.variable])
		}
	}
}

func TestDisksScriptPassesItsWordsOn(t *testing.T) {
	if args, _ := runInFolder(t, DisksScriptPath+" raid0 -d '/a b'"); strings.Join(args, "|") != "disks|raid0|-d|/a b" {
		t.Errorf("got %q", args)
	}
}
