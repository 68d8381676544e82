//go:build e2e && e2efull

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nodeagent/nodeagent/e2e/vm"
	"github.com/nodeagent/nodeagent/internal/progress"
)

// Each script tells the console that it has begun, which also says that the one before it had finished.
func announced(name, body string) string {
	return "#!/bin/bash -e\necho 'began " + name + "' > /dev/console\n" + body + "\n"
}

func powerCutUserData(trap string) string {
	return vm.MIME(
		"#cloud-config\nwrite_files:\n- {path: /etc/motd, content: \"appended\\n\", append: true}\n",
		announced("seed", `mkdir -p /var/lib/kubelet/seed; cd /var/lib/kubelet/seed
			head -c 8M /dev/urandom | split -b 16K; md5sum x* > /var/tmp/seed.md5`),
		announced("edit", `config=/etc/kubernetes/kubelet/config.json
			jq '.podPidsLimit = 4242' $config > /tmp/edited; mv /tmp/edited $config`),
		announced("last", trap),
		vm.NodeConfig(vm.RAID0))
}

// cutPower cuts a first boot when wait returns, and holds the next boot to all that an uncut one gives.
func cutPower(t *testing.T, trap string, wait func(*vm.Machine)) {
	m := vm.Boot(t, vm.Options{UserData: powerCutUserData(trap), Store: 2})
	wait(m)
	m.PowerCut()
	before := m.Console()

	m.Start()
	m.WaitReady()
	for finished, next := range map[string]string{"seed": "edit", "edit": "last"} {
		if strings.Contains(before, "began "+next) && strings.Contains(m.Console(), "began "+finished) {
			t.Errorf("script %s had finished, and ran again", finished)
		}
	}
	expectArray(m)
	m.Expect(`(cd /var/lib/kubelet/seed && md5sum --quiet -c /var/tmp/seed.md5)
		grep -c appended /etc/motd; jq .podPidsLimit /etc/kubernetes/kubelet/config.json
		find /etc/{eks,kubernetes,containerd} /var/lib/nodeagent -type f \( -empty -o -name '*.nodeagent-new' \)
		ls -A /mnt/k8s-disks/0 | grep -vxE 'kubelet|containerd|pods|soci-snapshotter-grpc' || true
		ctr -n k8s.io images check --quiet | grep -c localhost/kubernetes/pause`, "1\n4242\n1")
}

// await polls faster than vm.Eventually, since the steps that it times are short.
func await(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(vm.Patience); !happened(); time.Sleep(5 * time.Millisecond) {
		vm.SkipIfLockedUp(t)
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func awaitConsole(t *testing.T, text string) func(*vm.Machine) {
	return func(m *vm.Machine) { await(t, text, func() bool { return strings.Contains(m.Console(), text) }) }
}

func TestPowerCutAtChosenPoints(t *testing.T) {
	const once = "[ -e /var/tmp/trapped ] && exit; touch /var/tmp/trapped\n"
	// These stand before the real program for one call.
	wrap := func(program, body string) string {
		return once + "printf '%s\\n' '#!/bin/bash' '" + body + "' 'rm $0; sync /usr/local/sbin; echo cut now > /dev/console; sleep 600' > /usr/local/sbin/" + program +
			"; chmod +x /usr/local/sbin/" + program
	}
	for name, trap := range map[string]string{
		"between the array and its filesystem": wrap("mkfs.xfs", ":"),
		"between the filesystem and its mount": wrap("mkfs.xfs", `/sbin/mkfs.xfs "$@"`),
		"in the middle of a copy": once + `mkdir /var/lib/kubelet/zz; (cd /var/lib/kubelet/zz; head -c 100M /dev/zero | split -a 4 -b 32K)
			(until [ -e /mnt/k8s-disks/0/.nodeagent-copy/var/lib/kubelet/zz/xaaaz ]; do sleep 0.1; done; sync /mnt/k8s-disks/0/.nodeagent-copy; echo cut now > /dev/console) &`,
	} {
		t.Run(name, func(t *testing.T) { cutPower(t, trap, awaitConsole(t, "cut now")) })
	}
}

// TestPowerCutThroughout times an uncut boot, and then cuts one at points spread over each of its steps.
func TestPowerCutThroughout(t *testing.T) {
	var timeline progress.Timeline
	t.Run("uncut", func(t *testing.T) {
		m := vm.Boot(t, vm.Options{UserData: powerCutUserData(":"), Store: 2})
		m.WaitReady()
		if err := json.Unmarshal([]byte(m.Run("nodeagent status --output json")), &timeline); err != nil {
			t.Fatal(err)
		}
	})
	shares := map[string][]float64{
		"prepare the host": {0.1, 0.5, 0.9}, "script part-002": {0.5}, "script part-003": {0.5}, "script part-004": {0.9},
		"set up disks": {0.05, 0.15, 0.25, 0.35, 0.5, 0.65, 0.8, 0.95}, "write files": {0.5}, "start containerd": {0.5},
		"wait for kubelet": {0.1, 0.95},
	}
	// Each cut is timed from the last thing before it that the host can see.
	var since float64
	anchor := func(*testing.T) func(*vm.Machine) { return nil }
	cuts := 0
	for _, step := range timeline.Steps {
		if step.Name == "fetch user-data" {
			since, anchor = step.End, func(t *testing.T) func(*vm.Machine) {
				return func(m *vm.Machine) { await(t, "IMDS", func() bool { return m.AWS.Count("user-data") > 0 }) }
			}
		} else if name := map[string]string{"script part-002": "seed", "script part-003": "edit", "script part-004": "last"}[step.Name]; name != "" {
			since, anchor = step.Start, func(t *testing.T) func(*vm.Machine) { return awaitConsole(t, "began "+name) }
		}
		for _, share := range shares[step.Name] {
			cuts++
			t.Run(fmt.Sprintf("%s at %.0f%%", step.Name, 100*share), func(t *testing.T) {
				cutPower(t, ":", func(m *vm.Machine) {
					anchor(t)(m)
					time.Sleep(time.Duration((step.Start + share*(step.End-step.Start) - since) * float64(time.Second)))
				})
			})
		}
	}
	if cuts < 18 {
		t.Errorf("only %d cuts: the timeline has changed its names: %+v", cuts, timeline)
	}
}
