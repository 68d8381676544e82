package check

import (
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/kubelet/catalog"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// Gates reports and removes the entries of featureGates that this kubelet would refuse.
func (c Checker) Gates(featureGates *tree.Value) {
	for _, name := range featureGates.Keys() {
		if !c.gate(name, featureGates.Fields[name]) {
			featureGates.Take(name)
		}
	}
}

func (c Checker) gate(name string, value *tree.Value) (keep bool) {
	on, known := value.AsBool()
	if !known || node.IsUnknown(name) || slices.Contains(lo.Values(catalog.StageSwitches()), name) {
		return true
	}
	history := catalog.Gates()[name]
	gate, exists := history.At(c.Version.Minor)
	switch f, last := c.Findings, lo.LastOrEmpty(history); {
	case exists && gate.Locked && on != gate.Default:
		f.Errorf(value.KeyAt, "feature gate %s is locked to %t in kubelet %s; remove it", name, gate.Default, c.Version)
	case exists:
		return true
	case len(history) == 0:
		return c.unknownGate(name, value.KeyAt)
	case c.Version.Minor < last.First && on:
		f.Errorf(value.KeyAt, "feature gate %s needs kubelet 1.%d or later, and this is %s; remove it", name, history[0].First, c.Version)
	case c.Version.Minor < last.First:
		f.Warnf(value.KeyAt, "feature gate %s is left out, since kubelet %s does not have the feature yet; remove it", name, c.Version)
	case on == last.Default:
		f.Warnf(value.KeyAt, "feature gate %s was removed in 1.%d, when it was %t by default, and is left out; remove it", name, last.Last+1, on)
	default:
		f.Errorf(value.KeyAt, "feature gate %s was removed in 1.%d, and can no longer be %t; remove it", name, last.Last+1, on)
	}
	return false
}

func (c Checker) unknownGate(name string, at finding.Pos) (keep bool) {
	cure := finding.DidYouMean(name, slices.Collect(maps.Keys(catalog.Gates())))
	// A fix may bring a gate with it.
	laterPatch := slices.ContainsFunc(catalog.Releases[:], func(r node.Version) bool { return r.Minor == c.Version.Minor && r.Patch < c.Version.Patch })
	switch {
	case cure != "":
	case laterPatch:
		c.Findings.Warnf(at, "unknown feature gate %.80s, which is passed on since this patch release of kubelet may have it; if it does not start, remove the gate", name)
		return true
	default:
		cure = "; remove it: a gate goes once its feature is settled"
	}
	return c.unknown(at, "unknown feature gate %.80s in kubelet %s%s", name, c.Version, cure)
}

// gateOn gives the benefit of the doubt when the gates are known only at boot.
func (v view) gateOn(name string) bool {
	return v.gatesUnknown || catalog.GateOn(name, v.Version.Minor, v.raw("featureGates"))
}

func (v view) gateDependencies() {
	if v.gatesUnknown || v.newer() {
		return
	}
	needs := map[string][]string{}
	for name, history := range catalog.Gates() {
		if gate, _ := history.At(v.Version.Minor); gate.Needs != nil {
			needs[name] = gate.Needs
		}
	}
	for _, name := range slices.Sorted(maps.Keys(needs)) {
		for _, need := range needs[name] {
			if v.gateOn(name) && !v.gateOn(need) {
				at := v.raw(v.blame("featureGates."+need, "featureGates."+name, "featureGates.AllAlpha", "featureGates.AllBeta", "kind")).At
				v.Findings.Errorf(at, "feature gate %s is on but needs %s, which is off; turn both on or both off", name, need)
			}
		}
	}
}

// gatedFields reports settings that kubelet refuses while their feature is off.
func (v view) gatedFields() {
	set := func(path string) bool {
		return !v.get(path).IsEmpty() && (!v.get(path).IsScalar() || v.text(path) != "")
	}
	nonZero := func(path string) bool { return v.duration(path, 0) != 0 }
	on := func(path string) bool { return v.is(path, true) }
	for _, rule := range []struct {
		path, gate string
		inUse      func(path string) bool
	}{
		{"cpuCFSQuotaPeriod", "CustomCPUCFSQuotaPeriod", func(path string) bool { return v.duration(path, defaultCFSPeriod) != defaultCFSPeriod }},
		{"crashLoopBackOff.maxContainerRestartPeriod", "KubeletCrashLoopBackOffMax", set},
		{"defaultPodSysctls", "DefaultPodSysctls", set},
		{"enableSystemLogQuery", "NodeLogQuery", on},
		{"imageMaximumGCAge", "ImageMaximumGCAge", nonZero},
		{"imagePullCredentialsVerificationPolicy", "KubeletEnsureSecretPulledImages", set},
		{"logging.format", "LoggingBetaOptions", func(path string) bool { return v.text(path) == "json" }},
		{"logging.options.json.splitStream", "LoggingAlphaOptions", on},
		{"logging.options.text.splitStream", "LoggingAlphaOptions", on},
		{"logging.options.json.infoBufferSize", "LoggingAlphaOptions", func(path string) bool { return set(path) && v.text(path) != "0" }},
		{"logging.options.text.infoBufferSize", "LoggingAlphaOptions", func(path string) bool { return set(path) && v.text(path) != "0" }},
		{"memoryReservationPolicy", "MemoryQoS", func(path string) bool { return v.text(path) == "TieredReservation" }},
		{"memorySwap.swapBehavior", "NodeSwap", set},
		{"memoryThrottlingFactor", "MemoryQoS", func(path string) bool { return v.Version.AtLeast(1, 37) && set(path) && v.text(path) != "0.9" }},
		{"preloadedImagesVerificationAllowlist", "KubeletEnsureSecretPulledImages", set},
		{"serverTLSBootstrap", "RotateKubeletServerCertificate", on},
		{"shutdownGracePeriod", "GracefulNodeShutdown", nonZero},
		{"shutdownGracePeriodByPodPriority", "GracefulNodeShutdownBasedOnPodPriority", set},
		{"tracing", "KubeletTracing", set},
	} {
		if rule.inUse(rule.path) && !v.gateOn(rule.gate) {
			v.errorf(rule.path, "needs the feature gate %s, which is off in kubelet %s; turn it on in featureGates", rule.gate, v.Version)
		}
	}
}
