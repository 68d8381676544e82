package bottlerocket

import (
	"math"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// A form is how a setting's value relates to its config field's.
type form int

const (
	text form = iota
	number
	boolean
	texts
	textMap
	byteSize  // a number, or text such as 8mb
	switchSet // a list of names here, a map of name to "true" there
	typedMap  // numbers and booleans here, text there
)

// A kubeletField is a key of settings.kubernetes that is one field of kubelet's config.
type kubeletField struct {
	key, field string
	form       form
}

func (k kubeletField) path() []string { return strings.Split(k.field, ".") }

var kubeletFields = []kubeletField{
	{"allowed-unsafe-sysctls", "allowedUnsafeSysctls", texts},
	{"cluster-dns-ip", "clusterDNS", texts},
	{"cluster-domain", "clusterDomain", text},
	{"container-log-max-files", "containerLogMaxFiles", number},
	{"container-log-max-size", "containerLogMaxSize", text},
	{"container-log-max-workers", "containerLogMaxWorkers", number},
	{"container-log-monitor-interval", "containerLogMonitorInterval", text},
	{"cpu-cfs-quota-enforced", "cpuCFSQuota", boolean},
	{"cpu-manager-policy", "cpuManagerPolicy", text},
	{"cpu-manager-policy-options", "cpuManagerPolicyOptions", switchSet},
	{"cpu-manager-reconcile-period", "cpuManagerReconcilePeriod", text},
	{"event-burst", "eventBurst", number},
	{"event-qps", "eventRecordQPS", number},
	{"eviction-hard", "evictionHard", textMap},
	{"eviction-max-pod-grace-period", "evictionMaxPodGracePeriod", number},
	{"eviction-soft", "evictionSoft", textMap},
	{"eviction-soft-grace-period", "evictionSoftGracePeriod", textMap},
	{"ids-per-pod", "userNamespaces.idsPerPod", number},
	{"image-gc-high-threshold-percent", "imageGCHighThresholdPercent", number},
	{"image-gc-low-threshold-percent", "imageGCLowThresholdPercent", number},
	{"image-maximum-gc-age", "imageMaximumGCAge", text},
	{"image-minimum-gc-age", "imageMinimumGCAge", text},
	{"kube-api-burst", "kubeAPIBurst", number},
	{"kube-api-qps", "kubeAPIQPS", number},
	{"kube-reserved", "kubeReserved", textMap},
	{"log-level", "logging.verbosity", number},
	{"max-parallel-image-pulls", "maxParallelImagePulls", number},
	{"max-pods", "maxPods", number},
	{"memory-manager-policy", "memoryManagerPolicy", text},
	{"memory-swap-behavior", "memorySwap.swapBehavior", text},
	{"pod-pids-limit", "podPidsLimit", number},
	{"provider-id", "providerID", text},
	{"registry-burst", "registryBurst", number},
	{"registry-qps", "registryPullQPS", number},
	{"reserved-cpus", "reservedSystemCPUs", text},
	{"seccomp-default", "seccompDefault", boolean},
	{"server-tls-bootstrap", "serverTLSBootstrap", boolean},
	{"shutdown-grace-period", "shutdownGracePeriod", text},
	{"shutdown-grace-period-for-critical-pods", "shutdownGracePeriodCriticalPods", text},
	{"single-process-oom-kill", "singleProcessOOMKill", boolean},
	{"system-reserved", "systemReserved", textMap},
	{"topology-manager-policy", "topologyManagerPolicy", text},
	{"topology-manager-policy-options", "topologyManagerPolicyOptions", typedMap},
	{"topology-manager-scope", "topologyManagerScope", text},
}

// A containerdField is a key that is one option of a containerd plugin, whose name depends on the config's version.
type containerdField struct {
	table, key       string
	plugin2, plugin3 string
	option           string
	form             form
}

const (
	kubernetesTable = "kubernetes"
	runtimeTable    = "container-runtime"

	criPlugin      = "io.containerd.grpc.v1.cri"
	runtimePlugin  = "io.containerd.cri.v1.runtime"
	imagesPlugin   = "io.containerd.cri.v1.images"
	transferPlugin = "io.containerd.transfer.v1.local"
)

// Of two keys for one option, the later is an alias.
var containerdFields = []containerdField{
	{kubernetesTable, "device-ownership-from-security-context", criPlugin, runtimePlugin, "device_ownership_from_security_context", boolean},
	{runtimeTable, "enable-unprivileged-icmp", criPlugin, runtimePlugin, "enable_unprivileged_icmp", boolean},
	{runtimeTable, "enable-unprivileged-ports", criPlugin, runtimePlugin, "enable_unprivileged_ports", boolean},
	{runtimeTable, "max-concurrent-downloads", criPlugin, imagesPlugin, "max_concurrent_downloads", number},
	{runtimeTable, "max-container-log-line-size", criPlugin, runtimePlugin, "max_container_log_line_size", number},
	{runtimeTable, "concurrent-download-chunk-size", transferPlugin, transferPlugin, "concurrent_layer_fetch_buffer", byteSize},
	{runtimeTable, "concurrent-layer-fetch-buffer", transferPlugin, transferPlugin, "concurrent_layer_fetch_buffer", byteSize},
}

// fieldKeys returns the keys that the two lists give a table.
func fieldKeys(table string) []string {
	keys := lo.FilterMap(containerdFields, func(c containerdField, _ int) (string, bool) { return c.key, c.table == table })
	if table == kubernetesTable {
		keys = append(keys, lo.Map(kubeletFields, func(k kubeletField, _ int) string { return k.key })...)
	}
	return keys
}

// toField returns a setting's value as its config field's, or nil after an error.
func (m form) toField(v *tree.Value, path string, f *finding.List) *tree.Value {
	switch m {
	case byteSize:
		if size, ok := parseSize(v.AsText()); ok {
			return tree.NewInt(size, v.At)
		}
		f.Errorf(v.At, "%s: want a size such as 1024 or \"8mb\"", path)
		return nil
	case switchSet:
		set := tree.NewMap(v.At)
		for _, name := range tree.Decode[[]node.Text](v, path, f) {
			set.Set(tree.NewString("true", name.At), name.Value)
		}
		return set
	}
	return m.retype(v, path, f)
}

// toSetting is the reverse of toField.
func (m form) toSetting(v *tree.Value, path string, f *finding.List) *tree.Value {
	switch m {
	case switchSet:
		options := tree.Decode[map[string]bool](v, path, f)
		return tree.NewStrings(lo.Filter(v.Keys(), func(name string, _ int) bool { return options[name] }), v.At)
	case typedMap:
		options := m.retype(v, path, f)
		for key, option := range options.Fields {
			if n, ok := option.AsInt(); ok {
				options.Fields[key] = tree.NewInt(n, option.At)
			} else if on, ok := option.AsBool(); ok {
				options.Fields[key] = tree.NewBool(on, option.At)
			}
		}
		return options
	}
	return m.retype(v, path, f)
}

// retype returns a value in the type that both sides want: Karpenter writes numbers as text, and people the reverse.
func (m form) retype(v *tree.Value, path string, f *finding.List) *tree.Value {
	switch m {
	case number, byteSize:
		return as[tree.Field[int64]](v, path, f)
	case boolean:
		return as[node.Switch](v, path, f)
	case texts:
		return as[[]node.Text](v, path, f)
	case textMap, typedMap:
		return as[map[string]node.Text](v, path, f)
	}
	return as[node.Text](v, path, f)
}

func as[T any](v *tree.Value, path string, f *finding.List) *tree.Value {
	return tree.Encode(tree.Decode[T](v, path, f), v.At)
}

// parseSize reads bytes as Bottlerocket does, for which mb and mib are the same.
func parseSize(size string) (int64, bool) {
	size = strings.ToLower(strings.TrimSpace(size))
	digits := strings.TrimRight(size, "kmgib ")
	unit := strings.TrimSuffix(strings.TrimSuffix(strings.TrimSpace(size[len(digits):]), "b"), "i")
	shift := 10 * lo.IndexOf([]string{"", "k", "m", "g"}, unit)
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || shift < 0 || n < 0 || n > math.MaxInt64>>shift {
		return 0, false
	}
	return n << shift, true
}
