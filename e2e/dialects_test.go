//go:build e2e

package e2e

import (
	"testing"

	"github.com/nodeagent/nodeagent/e2e/vm"
)

const bottlerocket = `[settings.kubernetes]
api-server = '@ENDPOINT@'
cluster-certificate = '@CA@'
cluster-name = '@NAME@'
cluster-dns-ip = '172.20.0.10'
max-pods = 20
image-gc-high-threshold-percent = '90'

[settings.kubernetes.node-labels]
'example.com/team' = 'web'

[settings.kubernetes.node-taints]
'karpenter.sh/unregistered' = [':NoExecute']

[settings.kernel.sysctl]
'vm.max_map_count' = '262145'

[settings.bootstrap-commands.000-mount-instance-storage]
commands = [['apiclient', 'ephemeral-storage', 'init'], ['apiclient', 'ephemeral-storage', 'bind']]
essential = true
mode = 'always'
`

func TestBottlerocket(t *testing.T) {
	m := vm.Boot(t, vm.Options{UserData: bottlerocket, Store: 2})
	node := m.WaitReady()
	expectNode(t, node, map[string]string{"example.com/team": "web"}, "karpenter.sh/unregistered:NoExecute")
	expectPreview(t, m, node)
	expectSettings(t, "configz", m.Configz(node), map[string]any{
		"maxPods": 20, "imageGCHighThresholdPercent": 90, "kubeReserved": map[string]any{"memory": "475Mi"},
	})
	m.Expect("sysctl -n vm.max_map_count", "262145")
	expectArray(m)
	expectCleanBoot(m)
}

// The hook records whether kubelet was already up, and reads the file asset.
var instanceGroup = `apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: search}
spec:
  role: Node
  nodeLabels: {team: search}
  taints: ["dedicated=search:NoSchedule"]
  kubelet: {maxPods: 40}
  sysctlParameters: [vm.max_map_count=262146]
  fileAssets:
  - {name: tuning, path: /etc/search/tuning.conf, content: "heap=4g\n"}
  hooks:
  - name: warm-cache
    before: [kubelet.service]
    manifest: |
      Type=oneshot
      ExecStart=/bin/sh -c '(systemctl is-active kubelet; cat /etc/search/tuning.conf) >> /run/hook'
  volumeMounts:
  - {device: ` + vm.EBSDevice(1) + `, filesystem: ext4, path: /srv/index, mountOptions: [noexec]}
  additionalUserData:
  - name: setup.sh
    type: text/x-shellscript
    content: |
      #!/bin/sh
      echo indexed >> /srv/index/data
`

// The user-data names only the cluster, so the rest comes from DescribeCluster.
func TestAssembledInstanceGroup(t *testing.T) {
	userData := laptop(t, instanceGroup, "assemble", "--to=nodeagent", "--cluster-name="+vm.ClusterName, "-")
	m := vm.Boot(t, vm.Options{UserData: userData, EBS: 2})
	verify := func() {
		node := m.WaitReady()
		expectNode(t, node, map[string]string{"team": "search"}, "dedicated=search:NoSchedule")
		expectSettings(t, "configz", m.Configz(node), map[string]any{"maxPods": 40})
		m.Expect("stat -c %a /etc/search/tuning.conf; sysctl -n vm.max_map_count; cat /run/hook", "440\n262146\ninactive\nheap=4g")
		m.Expect("findmnt -no FSTYPE -O noexec -S "+vm.EBSDevice(1)+" -M /srv/index; cat /srv/index/data", "ext4\nindexed")
		expectCleanBoot(m)
		if !m.Blank(m.EBSFile(2)) {
			t.Error("the volume that the group does not name was written to")
		}
	}

	verify()
	m.Reboot()
	verify()
}
