//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/nodeagent/nodeagent/e2e/vm"
)

// Karpenter's AL2 family, with every kubelet option that it can pass.
const karpenterScript = `#!/bin/bash -xe
exec > >(tee /var/log/user-data.log|logger -t user-data -s 2>/dev/console) 2>&1
/etc/eks/bootstrap.sh '@NAME@' --apiserver-endpoint '@ENDPOINT@' --b64-cluster-ca '@CA@' \
--dns-cluster-ip '172.20.0.10' \
--use-max-pods false \
--kubelet-extra-args '--node-labels="karpenter.sh/nodepool=batch,team=data" ` +
	`--register-with-taints="dedicated=batch:NoSchedule,karpenter.sh/unregistered:NoExecute" --max-pods=42 --pods-per-core=8 ` +
	`--system-reserved="memory=100Mi,cpu=100m" --kube-reserved="cpu=200m" --eviction-hard="memory.available<5%" ` +
	`--eviction-soft="memory.available<10%" --eviction-soft-grace-period="memory.available=1m0s" --eviction-max-pod-grace-period=60 ` +
	`--image-gc-high-threshold=85 --image-gc-low-threshold=70 --cpu-cfs-quota=false' \
--local-disks raid0`

// Karpenter's AL2023 family: the user's NodeConfig comes before the generated one.
const (
	usersNodeConfig = `apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  kubelet:
    config: {maxPods: 17}
    flags: [--node-labels=team=data, --registry-qps=0]
`
	karpenterNodeConfig = `# Karpenter Generated NodeConfig
apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
metadata:
  creationTimestamp: null
spec:
  cluster:
    apiServerEndpoint: @ENDPOINT@
    certificateAuthority: @CA@
    cidr: @CIDR@
    name: @NAME@
  containerd: {}
  instance:
    localStorage:
      strategy: RAID0
  kubelet:
    config:
      clusterDNS: [172.20.0.10]
      maxPods: 42
      registerWithTaints:
      - {effect: NoSchedule, key: dedicated, value: batch}
      - {effect: NoExecute, key: karpenter.sh/unregistered}
    flags:
    - --node-labels="karpenter.sh/nodepool=batch"
`
)

func TestKarpenterScript(t *testing.T) {
	testKarpenter(t, vm.Plain, "containerd://1.", vm.MIME(counted("user"), karpenterScript))
}

func TestKarpenterNodeConfigOnContainerd2(t *testing.T) {
	testKarpenter(t, vm.Containerd2(t), "containerd://2.", vm.MIME(usersNodeConfig, counted("user"), karpenterNodeConfig))
}

func testKarpenter(t *testing.T, image *vm.Layer, runtime, userData string) {
	m := vm.Boot(t, vm.Options{Layer: vm.Installed(t, image), UserData: userData, Store: 2, EBS: 1})
	verify := func() {
		node := m.WaitReady()
		expectNode(t, node, map[string]string{"karpenter.sh/nodepool": "batch", "team": "data"},
			"dedicated=batch:NoSchedule", "karpenter.sh/unregistered:NoExecute")
		if got := node.Status.NodeInfo.ContainerRuntimeVersion; !strings.HasPrefix(got, runtime) {
			t.Errorf("the runtime is %s, want %sx", got, runtime)
		}
		expectPreview(t, m, node)
		expectSettings(t, "configz", m.Configz(node), map[string]any{"maxPods": 42, "kubeReserved": map[string]any{"memory": "893Mi"}})
		m.RunPod(node)
		expectArray(m)
		expectCleanBoot(m)
		m.Expect("cat /var/tmp/ran", "user")
		if !m.Blank(m.EBSFile(1)) {
			t.Error("the EBS volume was written to")
		}
	}

	verify()
	m.Run("echo kept > /var/lib/kubelet/mark")
	m.Reboot()
	verify()
	m.Expect("cat /var/lib/kubelet/mark", "kept")
}
