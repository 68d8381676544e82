package node

import "strings"

// KubeletMaySet reports whether kubelet may put a label on its own Node. It refuses to start with
// any other label under kubernetes.io or k8s.io. The key's syntax is not judged here.
func KubeletMaySet(key string) bool {
	switch key {
	case "kubernetes.io/hostname", "kubernetes.io/os", "kubernetes.io/arch",
		"topology.kubernetes.io/zone", "topology.kubernetes.io/region",
		"failure-domain.beta.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/region",
		"beta.kubernetes.io/instance-type", "beta.kubernetes.io/os", "beta.kubernetes.io/arch":
		return true
	}
	prefix, _, hasPrefix := strings.Cut(key, "/")
	under := func(domain string) bool { return prefix == domain || strings.HasSuffix(prefix, "."+domain) }
	reserved := hasPrefix && (under("kubernetes.io") || under("k8s.io"))
	return !reserved || under("node.kubernetes.io") || under("kubelet.kubernetes.io")
}
