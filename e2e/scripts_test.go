//go:build e2e && e2efull

package e2e

import (
	"testing"

	"github.com/nodeagent/nodeagent/e2e/vm"
)

func TestUnrulyScripts(t *testing.T) {
	m := vm.Boot(t, vm.Options{UserData: vm.MIME(counted("loud")+"head -c 1000000000 /dev/zero\n", vm.NodeConfig())})
	m.WaitReady()
	m.Expect("stat -c '%s %a' /var/log/nodeagent/part-001.log; rm /var/log/nodeagent/part-001.log", "1000000000 600")
	m.Expect("journalctl -qb -u nodeagent | wc -c | awk '{print ($1 < 20000)}'", "1")

	t.Log("one that hangs is ended with its children at the time-out")
	hangs := counted("hangs") + "sleep 4242 & wait\n"
	relaunch(m, vm.MIME(hangs, counted("next"), vm.NodeConfig(), native("scripts: {timeout: 2s}")))
	expectFailure(t, rerun(m), "script part-001 failed: timed out after 2s")
	m.Expect("cat /var/tmp/ran; pgrep -cxf 'sleep 4242'; :", "hangs\n0")
	m.Expect("systemctl is-active kubelet", "inactive")

	t.Log("onFailure: continue goes on past it")
	relaunch(m, vm.MIME(hangs, counted("next"), vm.NodeConfig(), native("scripts: {timeout: 2s, onFailure: continue}")))
	expectSuccess(t, rerun(m))
	m.Expect("cat /var/tmp/ran; systemctl is-active kubelet", "hangs\nnext\nactive")

	t.Log("one that is cut off runs three times at most")
	relaunch(m, vm.MIME(counted("cut")+"kill -9 $PPID; sleep 60\n", vm.NodeConfig()))
	for range 3 {
		expectFailure(t, rerun(m), "cut off")
	}
	expectFailure(t, rerun(m), "script part-001 was cut off 3 times")
	m.Expect("cat /var/tmp/ran; systemctl is-active kubelet", "cut\ncut\ncut\ninactive")

	t.Log("two calls of bootstrap.sh add up, and the same call again restarts nothing")
	const invocation = "systemctl show -p InvocationID kubelet >> /var/tmp/ran\n"
	second := vm.Bootstrap + " --kubelet-extra-args '--node-labels=b=2 --max-pods=22'\n" + invocation
	relaunch(m, "#!/bin/bash -e\n"+vm.Bootstrap+" --kubelet-extra-args '--node-labels=a=1 --max-pods=11'\n"+invocation+second+second)
	expectSuccess(t, rerun(m))
	m.Expect("uniq -c /var/tmp/ran | awk '{print $1}'", "1\n2")
	m.Expect(`tr '\0' '\n' < /proc/$(pidof kubelet)/cmdline | grep -e ^--node-labels -e ^--max-pods`, "--max-pods=22\n--node-labels=a=1,b=2")

	t.Log("containerd starts after a script's edit of its config, and a pause image that was removed comes back")
	relaunch(m, vm.MIME("#!/bin/bash\nsed -i '1i oom_score = -77' /etc/containerd/config.toml\n", vm.NodeConfig()))
	expectSuccess(t, rerun(m))
	m.Expect("cat /proc/$(pidof containerd)/oom_score_adj", "-77")
	m.Run("ctr -n k8s.io images rm localhost/kubernetes/pause:latest")
	expectSuccess(t, rerun(m))
	m.Expect("ctr -n k8s.io images ls -q | grep -c localhost/kubernetes/pause:latest", "1")

	t.Log("a containerd that cannot start is quoted, and keeps kubelet down")
	m.Run(`printf '[Service]\nExecStart=\nExecStart=containerd --config /dev/null/none\n' > /etc/systemd/system/containerd.service.d/30-bad.conf
		systemctl daemon-reload; systemctl stop kubelet containerd`)
	expectFailure(t, rerun(m), "start containerd", "/dev/null/none")
	m.Expect("systemctl stop containerd; systemctl start kubelet; systemctl is-active kubelet", "inactive")
	m.Run("rm /etc/systemd/system/containerd.service.d/30-bad.conf; systemctl daemon-reload")
	expectSuccess(t, rerun(m))

	t.Log("a drop-in that a script writes is read, and a mistake in one is named")
	dropIn := func(config string) string {
		return "#!/bin/bash\necho '{apiVersion: node.eks.aws/v1alpha1, kind: NodeConfig, spec: {kubelet: {config: " + config + "}}}' > /etc/eks/nodeadm.d/1.yaml\n"
	}
	relaunch(m, vm.MIME(dropIn("{maxPod: 33}"), vm.NodeConfig()))
	expectFailure(t, rerun(m), "/etc/eks/nodeadm.d/1.yaml:1")
	relaunch(m, vm.MIME(dropIn("{maxPods: 33}"), vm.NodeConfig()))
	expectSuccess(t, rerun(m))
	m.Expect("jq .maxPods /etc/kubernetes/kubelet/config.json", "33")
}

func TestScriptsAcrossReboots(t *testing.T) {
	m := vm.Boot(t, vm.Options{UserData: vm.MIME(
		counted("reboots")+"while [ ! -e /var/tmp/go ]; do sleep 1; done; reboot; sleep 600\n",
		counted("interrupted")+"[ -e /var/tmp/cut ] || { touch /var/tmp/cut; sleep 600; }\n",
		"#cloud-config\nwrite_files:\n- {path: /var/lib/cloud/scripts/per-boot/hang, permissions: '0755', content: '[ ! -e /var/tmp/hang ] || sleep 600'}\n"+
			"bootcmd: ['[ ! -e /var/tmp/hang ] || sleep 600']\n",
		vm.NodeConfig(),
	)})
	first := m.BootID()
	m.Run("touch /var/tmp/go")
	m.WaitReboot(first)

	// Somebody else's reboot cuts the second script off.
	m.Run("until [ -e /var/tmp/cut ]; do sleep 1; done")
	m.Reboot()
	m.WaitReady()
	m.Expect("cat /var/tmp/ran", "reboots\ninterrupted\ninterrupted")

	// Once it has joined, no script holds the node back.
	m.Run("touch /var/tmp/hang")
	m.Reboot()
	m.WaitNode()
	m.Expect("pgrep -cxf 'sleep 600'", "1")
}
