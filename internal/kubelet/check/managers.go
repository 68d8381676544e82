package check

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeagent/nodeagent/internal/kubelet/reserve"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// An option of a manager's policy has the minor releases in which it reached each stage; 0 is not yet.
type option struct{ alpha, beta, stable int }

const (
	fullCores   = "full-pcpus-only"
	acrossNUMA  = "distribute-cpus-across-numa"
	acrossCores = "distribute-cpus-across-cores"
	uncoreCache = "prefer-align-cpus-by-uncorecache"
	maxNUMA     = "max-allowable-numa-nodes"
)

// policyOptions judges the options of the manager whose gates' names start with prefix.
func (v view) policyOptions(path, prefix string, options map[string]option) {
	maps.DeleteFunc(options, func(_ string, o option) bool { return !v.Version.AtLeast(1, o.alpha) })
	reached := func(minor int) bool { return minor > 0 && v.Version.AtLeast(1, minor) }
	v.entries(path, slices.Sorted(maps.Keys(options)), func(name, text string) string {
		gate := prefix + "AlphaOptions"
		if reached(options[name].beta) {
			gate = prefix + "BetaOptions"
		}
		_, notBool := strconv.ParseBool(text)
		switch count, _ := strconv.Atoi(text); {
		case !reached(options[name].stable) && !v.gateOn(gate):
			return fmt.Sprintf("needs the feature gate %s, which is off in kubelet %s; turn it on in featureGates", gate, v.Version)
		case name == maxNUMA && count < 8:
			return "want a whole number of 8 or more"
		case name != maxNUMA && notBool != nil:
			return `want "true" or "false"`
		}
		return ""
	})
}

func (v view) cpuManager() {
	const policy, path = "cpuManagerPolicy", "cpuManagerPolicyOptions"
	if cpu := reserve.CPU(v.config); v.text(policy) == "static" && !cpu.Unknown && cpu.Amount == 0 {
		v.errorf(policy, "static needs some cpu kept back; set it in kubeReserved or systemReserved, or set reservedSystemCPUs")
	}
	if v.get(path).IsEmpty() || v.unknownAny(policy, path) {
		return
	}
	if v.text(policy) == "" || v.text(policy) == "none" {
		v.errorf(path, "the policy none takes no options; set %s to static", policy)
	}
	v.policyOptions(path, "CPUManagerPolicy", map[string]option{
		fullCores: {22, 23, 33}, acrossNUMA: {23, 33, 0}, "align-by-socket": {25, 0, 0}, acrossCores: {31, 0, 0},
		"strict-cpu-reservation": {32, 33, 35}, uncoreCache: {32, 34, 36},
	})
	on := func(name string) bool {
		b, _ := strconv.ParseBool(v.get(path).Get(name).AsText())
		return b
	}
	for _, pair := range [][2]string{{fullCores, acrossCores}, {acrossNUMA, acrossCores}, {uncoreCache, acrossCores}, {uncoreCache, acrossNUMA}} {
		if on(pair[0]) && on(pair[1]) {
			v.errorf(path, "%s and %s exclude each other; keep one", pair[0], pair[1])
		}
	}
	if on("align-by-socket") && v.text("topologyManagerPolicy") == "single-numa-node" {
		v.errorf(path, "align-by-socket and the topologyManagerPolicy single-numa-node exclude each other; keep one")
	}
}

func (v view) topologyManager() {
	const policy, path = "topologyManagerPolicy", "topologyManagerPolicyOptions"
	switch {
	case v.get(path).IsEmpty() || v.unknownAny(policy, path):
	case v.text(policy) == "" || v.text(policy) == "none":
		v.warnf(path, "the policy none ignores its options; set %s, or remove them", policy)
	default:
		v.policyOptions(path, "TopologyManagerPolicy", map[string]option{"prefer-closest-numa-nodes": {26, 28, 32}, maxNUMA: {31, 31, 35}})
	}
}

func (v view) memoryManager() {
	const policy, path = "memoryManagerPolicy", "reservedMemory"
	if v.unknownAny(path) {
		return
	}
	seen := map[string]bool{}
	for _, entry := range v.items(path) {
		limits := entry.Get("limits")
		for _, name := range limits.Keys() {
			numaNode, _ := entry.Get("numaNode").AsInt()
			key := fmt.Sprintf("%s of NUMA node %d", name, numaNode)
			if message := limitFault(name, limits.Fields[name], seen[key]); message != "" {
				v.Findings.Errorf(limits.Fields[name].At, "%s: %s: %s", v.name(path), key, message)
			}
			seen[key] = true
		}
	}
	if v.text(policy) != "Static" {
		return
	}
	// Only the machine itself knows its memory to the byte, so a share of it cannot be compared.
	switch numa, total := reserve.NUMAMemory(v.config), reserve.Memory(v.config, 0); {
	case numa.Unknown:
	case numa.Amount == 0:
		v.errorf(policy, "Static needs %s (--reserved-memory); give it the sum of kubeReserved, systemReserved and evictionHard's memory", path)
	case !total.Unknown && numa.Amount != total.Amount:
		v.errorf(path, "its memory adds up to %gMi, and kubeReserved, systemReserved and evictionHard keep back %gMi; make the two equal", numa.Amount/reserve.MiB, total.Amount/reserve.MiB)
	}
}

func limitFault(name string, limit *tree.Value, repeated bool) string {
	switch amount, _ := reserve.Quantity(limit.Text); {
	case name != "memory" && !strings.HasPrefix(name, "hugepages-"):
		return "only memory and hugepages-SIZE can be reserved"
	case amount <= 0:
		return fmt.Sprintf("want a quantity above zero such as 1Gi, not %.40q", limit.Text)
	case repeated:
		return "it is given twice; keep one"
	}
	return ""
}
