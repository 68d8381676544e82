package node

import "testing"

func TestKubeletMaySet(t *testing.T) {
	for key, want := range map[string]bool{
		"team": true, "kubernetes.io": true, "karpenter.sh/nodepool": true, "notk8s.io/a": true,
		"topology.kubernetes.io/zone": true, "node.kubernetes.io/lifecycle": true, "a.kubelet.kubernetes.io/b": true,
		"kubernetes.io/role": false, "node-role.kubernetes.io/worker": false, "kops.k8s.io/instancegroup": false,
		"node-restriction.kubernetes.io/a": false, "topology.kubernetes.io/rack": false,
	} {
		if got := KubeletMaySet(key); got != want {
			t.Errorf("%s: got %t", key, got)
		}
	}
}
