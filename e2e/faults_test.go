//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nodeagent/nodeagent/e2e/vm"
	"github.com/nodeagent/nodeagent/internal/awsmock"
)

// native returns a Node document with the given lines of YAML under spec.
func native(spec ...string) string {
	return "apiVersion: nodeagent/v1\nkind: Node\nspec:\n  " + strings.Join(spec, "\n  ") + "\n"
}

// rerun runs the agent again, as an operator would, and returns its status.
func rerun(m *vm.Machine) vm.Result {
	return m.Try("systemctl restart nodeagent || true; nodeagent status --wait")
}

var instances atomic.Int64

// relaunch is a first boot without the cost of one: the running machine becomes a new instance with other user-data.
func relaunch(m *vm.Machine, userData string) {
	m.Run("rm -f /var/tmp/ran /run/nodeagent/kubelet-may-start; systemctl stop nodeagent kubelet")
	m.AWS.Update(func(s *awsmock.Settings) { s.Instance.ID = fmt.Sprintf("i-%017x", instances.Add(1)) })
	m.SetUserData(userData)
}

func expectFailure(t *testing.T, got vm.Result, reasons ...string) {
	t.Helper()
	said := strings.Join(strings.Fields(got.Stdout+" "+got.Stderr), " ")
	for _, reason := range reasons {
		if got.Status != 1 || !strings.Contains(said, reason) {
			t.Errorf("want a failure that says %q, got status %d:\n%s\n%s", reason, got.Status, got.Stdout, got.Stderr)
		}
	}
}

func expectSuccess(t *testing.T, got vm.Result) {
	t.Helper()
	if got.Status != 0 {
		t.Fatalf("status %d:\n%s\n%s", got.Status, got.Stdout, got.Stderr)
	}
}

// The guest agent logs each command, so commands spell the secret as a pattern that does not match itself.
const secret, secretPattern = "planted-s3cret", "planted-s[3]cret"

// snapshot lists what a second run must leave alone.
const snapshot = `systemctl show -p InvocationID kubelet containerd
	find /etc /var/lib/nodeagent /var/lib/kubelet/kubeconfig /var/log/nodeagent -xdev -printf '%p %i %C@\n' | sort | md5sum`

func TestFailedScriptSecretsAndSecondRun(t *testing.T) {
	m := vm.Boot(t, vm.Options{Store: 2, UserData: vm.MIME(
		counted("first")+"systemctl start kubelet\n(while sleep 1; do echo "+secret+"; done) &\necho $! > /run/daemon.pid\n",
		counted("second")+"set -x; PASSWORD="+secret+"\ntest -e /var/tmp/mended\n",
		vm.NodeConfig(`instance: {localStorage: {strategy: RAID0}, environment: {
    default: {API_TOKEN: `+secret+`}, containerd: {HTTPS_PROXY: "http://ops:`+secret+`@10.99.0.1:3128", NOTE: 'a "$b" \ %n ;'}}}`),
		native(`containerd: {credentials: {registry.example.com: {username: ops, password: `+secret+`}}}`,
			`scripts: {run: [{name: late, stage: afterKubelet, content: "systemctl is-active kubelet >> /var/tmp/ran"}]}`),
	)})

	// A script that fails keeps kubelet down, even though another tried to start it.
	expectFailure(t, m.WaitAgent(), "script part-002 failed: exit status 1")
	m.Expect("systemctl is-active nodeagent kubelet", "failed\ninactive")
	m.Expect("journalctl -qb -u nodeagent -p err -o cat | grep -c part-002", "1")
	if !strings.Contains(m.Console(), "nodeagent: script part-002 failed") || len(m.Nodes()) > 0 {
		t.Errorf("want the reason on the console and no node, got %d nodes and:\n%s", len(m.Nodes()), m.Console())
	}

	// Two runs at once try it again, once, and leave the first script's daemon alone.
	m.Run("touch /var/tmp/mended; nodeagent run & other=$!; systemctl restart nodeagent; nodeagent run; wait $other")
	m.WaitReady()
	m.Expect("cat /var/tmp/ran; kill $(cat /run/daemon.pid) && echo alive", "first\nsecond\nsecond\nactive\nalive")
	expectArray(m)
	m.Expect(`tr '\0' '\n' < /proc/$(systemctl show --value -p MainPID containerd)/environ | grep -c -e '^API_TOKEN=`+secretPattern+`$' -e '^NOTE=a "$b" \\ %n ;$'`, "2")

	before := m.Run(snapshot)
	expectSuccess(t, rerun(m))
	m.Expect(snapshot, before)

	m.Expect(`{ journalctl -o verbose; nodeagent status; nodeagent status --output json; nodeagent doctor; nodeagent dry-run --imds --output json
		systemctl show kubelet containerd nodeagent; systemctl show-environment; cat /proc/[0-9]*/cmdline; } 2>&1 | grep -a '`+secretPattern+`' | head -c 2000
		setpriv --reuid=65534 --regid=65534 --clear-groups grep -rlsD skip '`+secretPattern+`' /etc /run /tmp /var/log /var/tmp /var/lib/{nodeagent,kubelet} || true`, "")
	if strings.Contains(m.Console(), secret) {
		t.Error("the secret is on the console")
	}
}

func TestKubeletThatDiesIsQuoted(t *testing.T) {
	// The checks cannot see into a drop-in, and this reservation kills kubelet only after /healthz has answered.
	const tooMuch = `#!/bin/bash
printf '[Service]\nEnvironment=KUBELET_EXTRA_ARGS=--system-reserved=memory=900Gi\n' > /etc/systemd/system/kubelet.service.d/30-extra.conf
systemctl daemon-reload
` + vm.Bootstrap + `
echo "bootstrap.sh said $?" >> /var/tmp/ran
`
	m := vm.Boot(t, vm.Options{UserData: tooMuch})
	expectFailure(t, m.WaitAgent(), "kubelet died", "invalid Node Allocatable configuration")
	m.Expect("cat /var/tmp/ran; systemctl is-active nodeagent", "bootstrap.sh said 1\nfailed")

	// systemd keeps restarting kubelet, so the run after the cure may meet one from before it. This holds one until then.
	m.Run(`systemctl restart kubelet; doomed=$(systemctl show --value -p MainPID kubelet); kill -STOP $doomed
		rm /etc/systemd/system/kubelet.service.d/30-extra.conf; systemctl daemon-reload; systemctl restart nodeagent
		until [[ $(systemctl show --value -p StatusText nodeagent) = 'wait for kubelet' ]]; do sleep 0.2; done; kill -CONT $doomed`)
	m.WaitReady()
	// The script hid the failure and so is done, but its call was kept.
	m.Expect("cat /var/tmp/ran", "bootstrap.sh said 1")

	// The same for containerd, whose start the agent joins. This one fails once the agent has had time to.
	m.Run(`dropIn=/etc/systemd/system/containerd.service.d/30-extra.conf
		printf '[Service]\nExecStart=\nExecStart=/bin/sh -c "until test -e /run/fail; do sleep 0.2; done; exit 1"\n' > $dropIn
		systemctl daemon-reload; systemctl stop containerd; systemctl start --no-block containerd
		until [[ $(systemctl show --value -p SubState containerd) = start ]]; do sleep 0.2; done
		rm $dropIn; systemctl daemon-reload; systemctl restart nodeagent
		until [[ $(systemctl show --value -p StatusText nodeagent) = 'start containerd' ]]; do sleep 0.2; done; sleep 1; touch /run/fail`)
	m.WaitReady()

	// A new failure is not put down to the cause that was cured.
	m.Run(`printf '[Service]\nExecStart=\nExecStart=/bin/sh -c "sleep 1; echo something new; exit 1"\n' > /etc/systemd/system/kubelet.service.d/30-extra.conf
		systemctl daemon-reload; systemctl stop kubelet`)
	expectFailure(t, rerun(m), "something new")
}
