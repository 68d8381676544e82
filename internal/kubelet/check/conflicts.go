package check

import (
	"time"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/kubelet/catalog"
)

// The rules here are about settings that are each valid, and together are not.

func (v view) imagePulls() {
	const high, low = "imageGCHighThresholdPercent", "imageGCLowThresholdPercent"
	if h, l := v.number(high, 85), v.number(low, 80); l >= h && !v.unknownAny(high, low) {
		v.errorf(v.blame(low, high), "%s (%d) must be below %s (%d), and their defaults are 80 and 85; set both", low, l, high, h)
	}
	const oldest, youngest = "imageMaximumGCAge", "imageMinimumGCAge"
	least := v.duration(youngest, 2*time.Minute)
	if v.leftToDefault(youngest, least == 0) {
		least = 2 * time.Minute
	}
	if most := v.duration(oldest, 0); most > 0 && most <= least && !v.unknownAny(youngest) {
		v.errorf(oldest, "%s must be longer than %s, which is %s", most, youngest, least)
	}
	if v.is("serializeImagePulls", true) && v.number("maxParallelImagePulls", 1) > 1 {
		v.errorf("maxParallelImagePulls", "serializeImagePulls allows one pull at a time; remove one of the two")
	}
	const allowlist, policy = "preloadedImagesVerificationAllowlist", "imagePullCredentialsVerificationPolicy"
	if !v.get(allowlist).IsEmpty() && v.text(policy) != "NeverVerifyAllowlistedImages" && !v.unknownAny(policy) {
		v.errorf(allowlist, "it is used by one policy alone; set %s to NeverVerifyAllowlistedImages", policy)
	}
}

func (v view) shutdown() {
	const total, critical, byPriority = "shutdownGracePeriod", "shutdownGracePeriodCriticalPods", "shutdownGracePeriodByPodPriority"
	for _, path := range []string{total, critical} {
		if d := v.duration(path, 0); d != 0 && d < time.Second {
			v.errorf(path, "want 0s, or 1s or more, not %s", d)
		}
	}
	if v.unknownAny(total, critical) {
		return
	}
	switch whole, part := v.duration(total, 0), v.duration(critical, 0); {
	case max(whole, part) > 0 && !v.get(byPriority).IsEmpty():
		v.errorf(byPriority, "it excludes %s and %s; keep it or them", total, critical)
	case part > whole && whole >= 0:
		v.errorf(v.blame(critical, total), "%s (%s) is a part of %s (%s), so it cannot be longer; raise the whole", critical, part, total, whole)
	}
}

func (v view) logging() {
	if !v.get("logging.vmodule").IsEmpty() && v.text("logging.format") == "json" {
		v.errorf("logging.vmodule", "it works with the text format alone; remove it, or the format json")
	}
	for _, module := range v.items("logging.vmodule") {
		if module.Get("filePattern").AsText() == "" {
			v.errorf("logging.vmodule", "an entry has no filePattern; give it one")
		}
	}
	if v.is("enableSystemLogQuery", true) && v.is("enableSystemLogHandler", false) {
		v.errorf("enableSystemLogQuery", "it needs enableSystemLogHandler, which is false; turn that on")
	}
}

func (v view) access() {
	const cert, key = "tlsCertFile", "tlsPrivateKeyFile"
	if (v.raw(cert).AsText() == "") != (v.raw(key).AsText() == "") {
		v.errorf(v.blame(cert, key), "%s and %s work only as a pair; set both", cert, key)
	}
	if v.is("runOnce", true) {
		v.errorf("runOnce", "it makes kubelet exit; remove it")
	}
	ports := map[int64]string{}
	for _, p := range []struct {
		path     string
		fallback int64
	}{{"port", 10250}, {"healthzPort", catalog.HealthzPort}, {"readOnlyPort", 0}} {
		port := v.number(p.path, p.fallback)
		if other := ports[port]; other != "" && port != 0 && !v.unknownAny(p.path, other) {
			v.errorf(v.blame(p.path, other), "%s and %s are both %d; give each its own port", other, p.path, port)
		}
		ports[port] = p.path
	}
}

func (v view) cgroups() {
	for _, path := range []string{"kubeReservedCgroup", "systemReservedCgroup"} {
		if v.text("reservedSystemCPUs") != "" && v.text(path) != "" {
			v.errorf(path, "kubelet refuses it beside reservedSystemCPUs (--reserved-cpus); remove one of the two")
		}
	}
	if v.text("systemCgroups") != "" && v.raw("cgroupRoot").AsText() == "" {
		v.errorf("systemCgroups", "it needs cgroupRoot, which is empty; set that to /")
	}
	if !v.Machine.CgroupV1 {
		return
	}
	if v.is("failCgroupV1", true) || v.Version.AtLeast(1, 35) && v.raw("failCgroupV1") == nil {
		var at finding.Pos
		if fail := v.raw("failCgroupV1"); fail != nil {
			at = fail.At
		}
		v.Findings.Errorf(at, "this machine uses cgroup v1, which kubelet %s refuses; boot with systemd.unified_cgroup_hierarchy=1, or set failCgroupV1 to false", v.Version)
	}
	if v.text("memorySwap.swapBehavior") == "LimitedSwap" {
		v.errorf("memorySwap.swapBehavior", "LimitedSwap needs cgroup v2, and this machine uses v1; remove it")
	}
	if v.is("singleProcessOOMKill", false) {
		v.errorf("singleProcessOOMKill", "false needs cgroup v2, and this machine uses v1; remove it")
	}
}
