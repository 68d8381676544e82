//go:build e2e

package e2e

import (
	"testing"

	"github.com/nodeagent/nodeagent/e2e/vm"
)

// systemd re-executes while the agent waits for cloud-init, as it does when packages are upgraded.
const cloudConfig = `#cloud-config
bootcmd: ["echo bootcmd >> /var/tmp/booted", "systemctl daemon-reexec"]
write_files: [{path: /var/tmp/written, content: "once\n", append: true}]
runcmd: ["echo runcmd >> /var/tmp/ran"]
`

// The recipes that circulate for AL2: Terraform's sed, a jq edit before the call, and a drop-in.
const editsBefore = `set -e
cat > /etc/profile.d/bootstrap.sh <<'END'
export USE_MAX_PODS=false
export KUBELET_EXTRA_ARGS="--max-pods=33 --node-labels=recipe=sed"
END
sed -i '/^set -o errexit/a\\nsource /etc/profile.d/bootstrap.sh' /etc/eks/bootstrap.sh

config=/etc/kubernetes/kubelet/kubelet-config.json
echo "$(jq '.registryBurst=21' $config)" > $config

cat > /etc/systemd/system/kubelet.service.d/90-user.conf <<'END'
[Service]
Environment="KUBELET_EXTRA_ARGS=--event-burst=23"
END
systemctl daemon-reexec
`

// eksctl's way: edit the live file once bootstrap.sh has returned, then restart kubelet.
const editsAfter = `set -e
` + vm.Bootstrap + `
config=/etc/kubernetes/kubelet/kubelet-config.json
jq '.kubeAPIBurst=22 | .serializeImagePulls=true' $config > /tmp/kubelet-conf.json
mv /tmp/kubelet-conf.json $config
systemctl daemon-reload
systemctl restart kubelet
`

func TestEditsBesideCloudInit(t *testing.T) {
	m := vm.Boot(t, vm.Options{CloudInit: true, UserData: vm.MIME(cloudConfig, counted("before")+editsBefore, counted("after")+editsAfter)})
	verify := func(bootcmds string) {
		node := m.WaitReady()
		expectNode(t, node, map[string]string{"recipe": "sed"})
		expectSettings(t, "configz", m.Configz(node), map[string]any{
			"maxPods": 33, "registryBurst": 21, "kubeAPIBurst": 22, "serializeImagePulls": true, "eventBurst": 23,
		})
		m.Expect("cat /var/tmp/ran /var/tmp/written /var/tmp/booted", "before\nafter\nruncmd\nonce\n"+bootcmds)
		expectCleanBoot(m)
	}

	verify("bootcmd")
	m.Reboot()
	verify("bootcmd\nbootcmd")
}
