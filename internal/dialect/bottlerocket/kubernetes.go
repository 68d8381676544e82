package bottlerocket

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

const (
	fromInstanceID = "instance-id"
	fromPrivateDNS = "private-dns-name"
	tlsBootstrap   = "tls"
)

func (r *reader) kubernetes(in kubernetes) {
	r.spec.Joins = tree.Of(true, in.At)
	r.spec.Cluster = node.Cluster{Name: given(in.ClusterName), Endpoint: given(in.APIServer), CertificateAuthority: given(in.Certificate)}
	r.spec.Kubelet.ReserveMemoryFor = tree.Of(node.ReserveForMaxPods, in.At)
	if source := in.HostnameSource; source.Set {
		r.spec.NameFrom = tree.Of(lo.Ternary(source.Value == fromInstanceID, node.NameFromInstanceID, node.NameFromPrivateDNS), source.At)
	}
	if in.PauseImage.Set {
		r.findings.Notef(in.PauseImage.At, "%s has no effect, as on Bottlerocket", pathOf(kubernetesTable, "pod-infra-container-image"))
	}
	for name, p := range in.Providers {
		tree.MergeInto(&r.spec.Kubelet.CredentialProviders, map[string]node.CredentialProvider{name: node.CredentialProvider(p)})
	}
	r.unknownKeys(kubernetesTable, in.Rest, kubernetesKeys())
	r.registration(in)
	r.kubeletConfig(in.Rest)
	r.kubeletFlags(in)
	r.reservedMemory(in.ReservedMemory)
	r.authentication(in)
	r.servingCertificate(in)
	r.staticPods(in.StaticPods)
}

// given takes empty text, which templates leave behind, for no value.
func given(value node.Text) node.Text { return lo.Ternary(value.Value == "", node.Text{}, value) }

func (r *reader) registration(in kubernetes) {
	r.spec.Labels = in.Labels
	// Templates append settings after the labels' heading. Only names that nobody would give a label are suspect.
	for _, key := range []string{"api-server", "cluster-certificate", "cluster-dns-ip", "max-pods"} {
		if label, ok := in.Labels[key]; ok {
			r.findings.Warnf(label.At, "%s stands under node-labels, so it is a label; if the setting is meant, move it above that heading", key)
		}
	}
	for _, key := range sortedKeys(in.Taints) {
		taints := in.Taints[key]
		if len(taints.Value) == 0 {
			r.findings.Errorf(taints.At, "%s: the list is empty; give \"value:Effect\", or remove the key", pathOf(kubernetesTable, "node-taints", key))
		}
		for _, taint := range taints.Value {
			value, effect, ok := strings.Cut(taint, ":")
			if !ok {
				r.findings.Errorf(taints.At, "%s: %q is not value:Effect; write \"true:NoSchedule\", or \":NoSchedule\" for no value", pathOf(kubernetesTable, "node-taints", key), taint)
				continue
			}
			r.spec.Taints = append(r.spec.Taints, node.Taint{Key: key, Value: value, Effect: effect, At: taints.At})
		}
	}
}

func (r *reader) kubeletConfig(in map[string]*tree.Value) {
	kubelet := &r.spec.Kubelet
	for _, field := range kubeletFields {
		setting := in[field.key]
		if setting == nil || setting.Is(tree.String) && setting.Text == "" {
			continue
		}
		if value := field.form.toField(setting, pathOf(kubernetesTable, field.key), r.findings); !value.IsEmpty() {
			kubelet.SetConfig(value, field.path()...)
		}
	}
	// Bottlerocket's kubelet always starts beside swap.
	if swap := kubelet.Config.Get("memorySwap"); swap != nil {
		kubelet.SetConfig(tree.NewBool(false, swap.At), "failSwapOn")
	}
}

func (r *reader) kubeletFlags(in kubernetes) {
	flags := in.flags()
	for _, name := range sortedKeys(flags) {
		switch value := *flags[name]; {
		case !value.Set, value.Value == "" && name != "cloud-provider":
		case name == "cloud-provider" && value.Value == "aws":
			r.findings.Notef(value.At, "%s: aws is read as external, since kubelet no longer has a provider of its own", pathOf(kubernetesTable, name))
		case strings.ContainsFunc(value.Value, func(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune(`"'\`, c) }):
			r.findings.Errorf(value.At, "%s: %q must be one word, with no spaces or quotes", pathOf(kubernetesTable, name), value.Value)
		default:
			r.spec.Kubelet.Flags = append(r.spec.Kubelet.Flags, tree.Of("--"+name+"="+value.Value, value.At))
		}
	}
}

func (r *reader) reservedMemory(in map[string]numaMemory) {
	const key = "memory-manager-reserved-memory"
	var reservations []*tree.Value
	for _, name := range sortedKeys(in) {
		memory := in[name]
		switch numaNode, err := strconv.ParseUint(name, 10, 16); {
		case err != nil:
			r.findings.Errorf(memory.At, "%s: the key must be a NUMA node's number, such as 0", pathOf(kubernetesTable, key, name))
		case !memory.Enabled:
			r.findings.Notef(memory.At, "%s is not enabled, so it has no effect", pathOf(kubernetesTable, key, name))
		default:
			memory.Enabled = false // what is left are the limits
			reservation := tree.NewMap(memory.At)
			reservation.Set(tree.NewInt(int64(numaNode), memory.At), "numaNode")
			reservation.Set(tree.Encode(memory, memory.At), "limits")
			reservations = append(reservations, reservation)
		}
	}
	if len(reservations) > 0 {
		r.spec.Kubelet.SetConfig(tree.NewList(reservations[0].At, reservations...), "reservedMemory")
	} else if policy := r.spec.Kubelet.Config.Get("memoryManagerPolicy"); strings.EqualFold(policy.AsText(), "Static") {
		r.spec.Kubelet.Config.Take("memoryManagerPolicy")
		r.findings.Warnf(policy.At, "%s has no effect, as on Bottlerocket, until an entry of %s is enabled", pathOf(kubernetesTable, "memory-manager-policy"), key)
	}
}

func (r *reader) authentication(in kubernetes) {
	if standalone := in.Standalone; standalone.Set {
		r.spec.Kubelet.Mode = tree.Of(lo.Ternary(standalone.Value, node.ModeStandalone, node.ModeCluster), standalone.At)
	}
	switch tls, token := in.Authentication.Value == tlsBootstrap, given(in.BootstrapToken); {
	case tls && token.Set:
		r.spec.Kubelet.BootstrapToken = token
	case tls && !in.Standalone.Value:
		r.findings.Errorf(in.Authentication.At, "%s is tls, but there is no bootstrap-token; add one", pathOf(kubernetesTable, "authentication-mode"))
	case token.Set:
		r.findings.Warnf(token.At, "%s has no effect; set authentication-mode = \"tls\", or remove it", pathOf(kubernetesTable, "bootstrap-token"))
	}
}

// isName reports whether a table's name is safe as part of a file's.
func isName(name string) bool {
	return name != "" && !slices.ContainsFunc([]byte(name), func(c byte) bool {
		return c != '-' && c != '_' && (c > unicode.MaxASCII || !unicode.IsLetter(rune(c)) && !unicode.IsDigit(rune(c)))
	})
}
