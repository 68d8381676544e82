package check

import (
	"crypto/tls"
	"fmt"
	"math"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/kubelet/reserve"
	"github.com/nodeagent/nodeagent/internal/tree"
)

const (
	unbounded        = math.MaxInt64
	forever          = time.Duration(math.MaxInt64)
	defaultCFSPeriod = 100 * time.Millisecond
	userNamespaceIDs = 65536
)

func (v view) number(path string, fallback int64) int64 {
	if n, ok := v.get(path).AsInt(); ok {
		return n
	}
	return fallback
}

func (v view) duration(path string, fallback time.Duration) time.Duration {
	if d, err := time.ParseDuration(v.text(path)); err == nil {
		return d
	}
	return fallback
}

// leftToDefault reports whether a setting is a zero in the file, which kubelet cannot tell from an absent one.
func (v view) leftToDefault(path string, isZero bool) bool { return isZero && v.flags[path] == "" }

func (v view) ranges() {
	for _, r := range []struct {
		path     string
		min, max int64
	}{
		{"containerLogMaxFiles", 2, unbounded}, {"containerLogMaxWorkers", 1, unbounded},
		{"eventBurst", 0, unbounded}, {"eventRecordQPS", 0, unbounded}, {"healthzPort", 0, 65535},
		{"imageGCHighThresholdPercent", 0, 100}, {"imageGCLowThresholdPercent", 0, 100},
		{"iptablesDropBit", 0, 31}, {"iptablesMasqueradeBit", 0, 31},
		{"kubeAPIBurst", 0, unbounded}, {"kubeAPIQPS", 0, unbounded}, {"maxOpenFiles", 0, unbounded},
		{"maxParallelImagePulls", 1, unbounded}, {"maxPods", 0, unbounded}, {"nodeLeaseDurationSeconds", 0, unbounded},
		{"nodeStatusMaxImages", -1, unbounded}, {"oomScoreAdj", -1000, 1000}, {"podsPerCore", 0, unbounded},
		{"port", lo.Ternary[int64](v.leftToDefault("port", true), 0, 1), 65535}, {"readOnlyPort", 0, 65535},
		{"registryBurst", 0, unbounded}, {"registryPullQPS", 0, unbounded},
		{"tracing.samplingRatePerMillion", 0, 1_000_000}, {"userNamespaces.idsPerPod", userNamespaceIDs, math.MaxUint32},
	} {
		if n := v.number(r.path, r.min); n < r.min || n > r.max {
			v.errorf(r.path, "want %s, not %d", between(r.min, r.max), n)
		}
	}
	for _, r := range []struct {
		path     string
		min, max time.Duration
	}{
		{"containerLogMonitorInterval", 3 * time.Second, forever}, {"cpuCFSQuotaPeriod", time.Millisecond, time.Second},
		{"crashLoopBackOff.maxContainerRestartPeriod", time.Second, 5 * time.Minute},
		{"imageMaximumGCAge", 0, forever}, {"imageMinimumGCAge", 0, forever},
		{"syncFrequency", lo.Ternary[time.Duration](v.leftToDefault("syncFrequency", true), 0, 1), forever},
	} {
		if d := v.duration(r.path, r.min); d < r.min || d > r.max {
			v.errorf(r.path, "want %s, not %s", between(r.min, r.max), v.text(r.path))
		}
	}
	if v.number("userNamespaces.idsPerPod", 0)%userNamespaceIDs != 0 {
		v.errorf("userNamespaces.idsPerPod", "want a multiple of %d", userNamespaceIDs)
	}
	if factor, err := strconv.ParseFloat(v.text("memoryThrottlingFactor"), 64); err == nil && (factor <= 0 || factor > 1) {
		v.errorf("memoryThrottlingFactor", "want more than 0 and at most 1, not %v", factor)
	}
	if v.number("maxPods", 1) == 0 {
		v.warnf("maxPods", "0 means %s; give a number of pods, or remove it", lo.Ternary(v.flags["maxPods"] == "", "kubelet's default of 110", "that no pod can run"))
	}
}

func between[T ~int64](least, most T) string {
	if most == unbounded {
		return fmt.Sprintf("%v or more", least)
	}
	return fmt.Sprintf("%v to %v", least, most)
}

func (v view) enumerations() {
	for _, e := range []struct{ path, allowed string }{
		{"apiVersion", "kubelet.config.k8s.io/v1beta1"},
		{"authorization.mode", "AlwaysAllow Webhook"},
		{"cgroupDriver", "systemd cgroupfs"},
		{"configMapAndSecretChangeDetectionStrategy", "Get Cache Watch"},
		{"contentType", "application/vnd.kubernetes.protobuf application/json application/yaml application/cbor"},
		{"cpuManagerPolicy", "none static"},
		{"hairpinMode", "hairpin-veth promiscuous-bridge none"},
		{"imagePullCredentialsVerificationPolicy", "NeverVerify NeverVerifyPreloadedImages NeverVerifyAllowlistedImages AlwaysVerify"},
		{"kind", "KubeletConfiguration"},
		{"logging.format", "text json"},
		{"memoryManagerPolicy", "None Static"},
		{"memoryReservationPolicy", "None TieredReservation"},
		{"memorySwap.swapBehavior", "NoSwap LimitedSwap"},
		{"showHiddenMetricsForVersion", fmt.Sprintf("1.%d", v.Version.Minor-1)},
		{"tlsMinVersion", "VersionTLS10 VersionTLS11 VersionTLS12 VersionTLS13"},
		{"topologyManagerPolicy", "none best-effort restricted single-numa-node"},
		{"topologyManagerScope", "container pod"},
	} {
		mayBeEmpty := e.path == "tlsMinVersion" || v.leftToDefault(e.path, e.path != "apiVersion" && e.path != "kind")
		if value := v.get(e.path); value != nil && (value.Text != "" || !mayBeEmpty) {
			v.oneOf(value.At, v.name(e.path), value.Text, strings.Fields(e.allowed))
		}
	}
}

func (v view) addresses() {
	for _, path := range []string{"address", "healthzBindAddress", "clusterDNS"} {
		for _, item := range v.items(path) {
			if _, err := netip.ParseAddr(item.Text); err != nil && (item.Text != "" || path == "clusterDNS") {
				v.Findings.Errorf(item.At, "%s: %.60q is not an IP address; give each address by itself, with no port or spaces", v.name(path), item.Text)
			}
		}
	}
	if dns := v.get("clusterDNS"); dns != nil && dns.IsEmpty() {
		v.warnf("clusterDNS", "it is empty, so pods cannot look up services; give an address, or remove it")
	}
	for _, path := range []string{"containerRuntimeEndpoint", "imageServiceEndpoint"} {
		switch scheme, _, hasScheme := strings.Cut(v.text(path), "://"); {
		case hasScheme && scheme != "unix":
			v.errorf(path, "want a socket such as unix:///run/containerd/containerd.sock, not %.60q", v.text(path))
		case path == "containerRuntimeEndpoint" && v.get(path) != nil && scheme == "" && v.flags[path] != "":
			v.errorf(path, "it is empty; remove it")
		}
	}
}

func (v view) formats() {
	if size := v.text("containerLogMaxSize"); size != "" {
		if _, ok := reserve.Quantity(size); !ok {
			v.errorf("containerLogMaxSize", "%s", notQuantity(size))
		}
	}
	dir := v.text("podLogsDir")
	if dir != "" && (!path.IsAbs(dir) || path.Clean(dir) != dir || strings.ContainsFunc(dir, func(c rune) bool { return c > unicode.MaxASCII })) {
		v.errorf("podLogsDir", "want an absolute ASCII path with no . or .. and no slash at its end, not %.60q", dir)
	}
}

func (v view) ciphers() {
	// Kubernetes keeps these two older names beside Go's.
	names := []string{"TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305", "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305"}
	for _, suite := range append(tls.CipherSuites(), tls.InsecureCipherSuites()...) {
		names = append(names, suite.Name)
	}
	for _, item := range v.items("tlsCipherSuites") {
		if !slices.Contains(names, item.Text) {
			v.unknown(item.At, "%s: unknown cipher suite %.60q; use the names of Go's crypto/tls%s", v.name("tlsCipherSuites"), item.Text, finding.DidYouMean(item.Text, names))
		}
	}
}

func (v view) curves() {
	seen := map[int64]bool{}
	for _, item := range v.items("tlsCurvePreferences") {
		id, _ := item.AsInt()
		if id < 1 || id > math.MaxUint16 || seen[id] {
			v.errorf("tlsCurvePreferences", "want each curve's number once, such as 29 for X25519, not %d", id)
		}
		seen[id] = true
	}
}

// sysctls holds pods' sysctls to those that the kernel keeps for each namespace.
func (v view) sysctls() {
	judge := func(path, name string, at finding.Pos) {
		if !v.isNamespaced(name) {
			v.unknown(at, "%s: %.60q is not a sysctl that a pod may have; use net.*, fs.mqueue.*, kernel.shm*, kernel.msg* or kernel.sem, and set others on the host", v.name(path), name)
		}
	}
	for _, item := range v.items("allowedUnsafeSysctls") {
		judge("allowedUnsafeSysctls", item.Text, item.At)
	}
	v.each("defaultPodSysctls", func(name string, value *tree.Value) { judge("defaultPodSysctls", name, value.KeyAt) })
}

var sysctlPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^([a-z0-9]([-_a-z0-9]*[a-z0-9])?[./])*([a-z0-9]([-_a-z0-9]*[a-z0-9])?|([a-z0-9][-_a-z0-9]*)?\*)$`)
})

func (v view) isNamespaced(pattern string) bool {
	names := strings.Fields("sem shm shmall shmmax shmmni shm_rmid_forced msg msgmax msgmnb msgmni")
	prefixes := []string{"net.", "fs.mqueue."}
	if v.Version.AtLeast(1, 37) {
		names, prefixes = append(names, "domainname"), append(prefixes, "user.")
	}
	name := strings.TrimSuffix(strings.ReplaceAll(pattern, "/", "."), "*")
	short, inKernel := strings.CutPrefix(name, "kernel.")
	return sysctlPattern().MatchString(pattern) &&
		(inKernel && slices.Contains(names, short) || slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }))
}
