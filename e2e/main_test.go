//go:build e2e

// Package e2e tests the built packages on a booted machine. Run it with make e2e.
package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodeagent/nodeagent/e2e/vm"
)

func TestMain(m *testing.M) { vm.Main(m) }

// counted is a script that adds its name to /var/tmp/ran each time it runs.
func counted(name string) string { return "#!/bin/bash\necho " + name + " >> /var/tmp/ran\n" }

// laptop runs a command that changes nothing on this side of the VM, with input on stdin.
func laptop(t *testing.T, input string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(vm.Dist(t, "linux-amd64/nodeagent"), args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(vm.Fill(input)), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s\n%s", cmd, err, out, &stderr)
	}
	return string(out)
}

// expectNode holds a Node to the labels that it must have among others, and to all its taints.
func expectNode(t *testing.T, node vm.Node, labels map[string]string, taints ...string) {
	t.Helper()
	const name, providerID = "ip-10-99-0-10.us-west-2.compute.internal", "aws:///us-west-2a/i-0123456789abcdef0"
	if node.Metadata.Name != name || node.Spec.ProviderID != providerID {
		t.Errorf("the node is %s (%s), want %s (%s)", node.Metadata.Name, node.Spec.ProviderID, name, providerID)
	}
	for key, want := range labels {
		if got, ok := node.Metadata.Labels[key]; !ok || got != want {
			t.Errorf("labels are %v, want %s=%s among them", node.Metadata.Labels, key, want)
		}
	}
	if got := node.Taints(); !slices.Equal(got, taints) {
		t.Errorf("taints are %q, want %q", got, taints)
	}
}

// expectPreview holds the running kubelet to every setting that dry-run shows for the machine's user-data.
func expectPreview(t *testing.T, m *vm.Machine, node vm.Node) {
	t.Helper()
	var plan struct {
		Kubelet struct{ Config map[string]any }
	}
	out := laptop(t, m.UserData, "dry-run", "-", "--output=json", "--instance-type=m5d.xlarge", "--kubelet-version=1.34.3")
	if err := json.Unmarshal([]byte(out), &plan); err != nil || len(plan.Kubelet.Config) == 0 {
		t.Fatalf("dry-run shows no kubelet config (%v):\n%s", err, out)
	}
	for _, key := range []string{"apiVersion", "kind", "providerID"} { // the sample instance is in another zone
		delete(plan.Kubelet.Config, key)
	}
	expectSettings(t, "configz", m.Configz(node), plan.Kubelet.Config)
}

// expectSettings holds got to each leaf of want. kubelet leaves out zero values and respells durations.
func expectSettings(t *testing.T, path string, got, want any) {
	t.Helper()
	if settings, ok := want.(map[string]any); ok {
		gotSettings, _ := got.(map[string]any)
		for key := range settings {
			expectSettings(t, path+"."+key, gotSettings[key], settings[key])
		}
		return
	}
	spell := func(value any) string {
		if duration, err := time.ParseDuration(fmt.Sprint(value)); err == nil {
			value = duration
		}
		return fmt.Sprint(value)
	}
	if omitted := got == nil && reflect.ValueOf(want).IsZero(); !omitted && spell(got) != spell(want) {
		t.Errorf("%s is %v, want %v", path, got, want)
	}
}

// expectArray holds the state directories to a RAID0 array of two disks.
func expectArray(m *vm.Machine) {
	m.Expect(`for dir in /var/lib/kubelet /var/lib/containerd /var/log/pods; do
		device=$(findmnt -nvo SOURCE -t xfs $dir); md=/sys/block/${device#/dev/}/md; echo $(<$md/level) $(<$md/raid_disks); done`,
		"raid0 2\nraid0 2\nraid0 2")
}

// expectCleanBoot finds no failed unit, no ordering cycle, and a kubelet that came up at its first try.
func expectCleanBoot(m *vm.Machine) {
	m.Expect(`systemctl --failed --no-legend; journalctl -qb _PID=1 --grep 'ordering cycle' || true; systemctl show -p NRestarts kubelet`, "NRestarts=0")
}
