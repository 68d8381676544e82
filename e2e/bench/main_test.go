//go:build bench

// Package bench measures the agent beside the stock EKS programs and the floor. Run it with make bench.
package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/nodeagent/nodeagent/e2e/vm"
)

func TestMain(m *testing.M) { vm.Main(m) }

// The peers are obtained outside this repository. Each is optional.
var (
	nodeadm         = os.Getenv("NODEADM")
	setupLocalDisks = os.Getenv("SETUP_LOCAL_DISKS") // in its checkout, where nodeadm's units are ../rootfs
	bootstrapSh     = os.Getenv("BOOTSTRAP_SH")      // in its checkout, beside its helpers
	awsCLI          = os.Getenv("AWS_CLI")
)

func TestBench(t *testing.T) {
	var results table
	for _, row := range []struct {
		name    string
		measure func(*testing.T, *table)
	}{
		{"config", configOnly}, {"size", size}, {"bootstrap", bootstrap}, {"token", token}, {"dry-run", dryRun},
		{"scaling", scaling}, {"others", others}, {"floor", floor}, {"boot", boot}, {"reads", reads}, {"disks", disks},
		{"node", onNode},
	} {
		t.Run(row.name, func(t *testing.T) {
			row.measure(t, &results)
			t.Logf("load average: %s", read(t, "/proc/loadavg"))
		})
	}
	fmt.Print(results)
}

// pairs returns how often each side runs.
func pairs(t *testing.T, variable string, usual int) int {
	t.Helper()
	text := os.Getenv(variable)
	if text == "" {
		return usual
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		t.Fatalf("%s is %q, and must be a number from 1", variable, text)
	}
	return n
}

func agentProgram(t *testing.T) string {
	t.Helper()
	return vm.Dist(t, "linux-amd64/nodeagent")
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

// write makes a file that can also be run, and its folders.
func write(t *testing.T, path, content string) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(content), 0o755))
	return path
}

// host runs one of this machine's own tools.
func host(t *testing.T, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}
