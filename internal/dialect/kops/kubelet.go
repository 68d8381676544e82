package kops

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/dialect/manifest"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
	"github.com/nodeagent/nodeagent/internal/words"
)

// kOps' kubelet block is not a KubeletConfiguration. These tables say where each of its keys goes.
var (
	sameName = []string{
		"allowedUnsafeSysctls", "cgroupDriver", "cgroupRoot", "clusterDomain", "containerLogMaxFiles", "containerLogMaxSize",
		"cpuCFSQuota", "cpuCFSQuotaPeriod", "cpuManagerPolicy", "enableDebuggingHandlers", "eventBurst", "eventRecordQPS",
		"evictionMaxPodGracePeriod", "evictionPressureTransitionPeriod", "failSwapOn", "hairpinMode", "imageGCHighThresholdPercent",
		"imageGCLowThresholdPercent", "imageMaximumGCAge", "imageMinimumGCAge", "kernelMemcgNotification", "kubeAPIBurst", "kubeAPIQPS",
		"kubeReserved", "kubeReservedCgroup", "kubeletCgroups", "maxParallelImagePulls", "maxPods", "nodeStatusUpdateFrequency",
		"podCIDR", "podPidsLimit", "protectKernelDefaults", "readOnlyPort", "registerNode", "registryBurst", "registryPullQPS",
		"resolvConf", "rotateCertificates", "runtimeRequestTimeout", "seccompDefault", "serializeImagePulls", "shutdownGracePeriod",
		"shutdownGracePeriodCriticalPods", "streamingConnectionIdleTimeout", "systemCgroups", "systemReserved", "systemReservedCgroup",
		"tlsCertFile", "tlsCipherSuites", "tlsMinVersion", "tlsPrivateKeyFile", "topologyManagerPolicy", "volumeStatsAggPeriod",
	}
	renamed = map[string]string{
		"anonymousAuth":                             "authentication.anonymous.enabled",
		"authenticationTokenWebhook":                "authentication.webhook.enabled",
		"authenticationTokenWebhookCacheTtl":        "authentication.webhook.cacheTTL",
		"authorizationMode":                         "authorization.mode",
		"clientCaFile":                              "authentication.x509.clientCAFile",
		"crashLoopBackOffMaxContainerRestartPeriod": "crashLoopBackOff.maxContainerRestartPeriod",
		"eventQPS":                                  "eventRecordQPS",
		"logFormat":                                 "logging.format",
		"memorySwapBehavior":                        "memorySwap.swapBehavior",
		"podManifestPath":                           "staticPodPath",
		"volumePluginDirectory":                     "volumePluginDir",
	}
	commaLists = []string{"clusterDNS", "enforceNodeAllocatable"}
	// The eviction settings are written as their flags' values, so they are read as those.
	asFlag = map[string]string{
		"bootstrapKubeconfig":                   "bootstrap-kubeconfig",
		"cloudProvider":                         "cloud-provider",
		"evictionHard":                          "eviction-hard",
		"evictionMinimumReclaim":                "eviction-minimum-reclaim",
		"evictionSoft":                          "eviction-soft",
		"evictionSoftGracePeriod":               "eviction-soft-grace-period",
		"experimentalAllocatableIgnoreEviction": "experimental-allocatable-ignore-eviction",
		"hostnameOverride":                      "hostname-override",
		"housekeepingInterval":                  "housekeeping-interval",
		"kubeconfigPath":                        "kubeconfig",
		"logLevel":                              "v",
		"rootDir":                               "root-dir",
		"runtimeCgroups":                        "runtime-cgroups",
	}
	removed = []string{
		"allowPrivileged", "apiServers", "babysitDaemons", "configureCbr0", "dockerDisableSharedPID", "enableCadvisorJsonEndpoints",
		"enableCustomMetrics", "experimentalAllowedUnsafeSysctls", "imagePullProgressDeadline", "networkPluginMTU", "networkPluginName",
		"nonMasqueradeCIDR", "nvidiaGPUs", "reconcileCIDR", "registerSchedulable", "requireKubeconfig", "seccompProfileRoot",
	}
)

func (r *reader) kubelet() {
	blocks := []*tree.Value{r.cluster.Kubelet, r.group.Kubelet}
	if r.has(roleMaster) {
		blocks = slices.Insert(blocks, 1, r.cluster.MasterKubelet)
	}
	var merged *tree.Value
	for _, block := range blocks {
		if !block.Is(tree.Null) && !block.Is(tree.Map) {
			r.f.Errorf(block.KeyAt, "spec.kubelet: want a map, not %s", block.Kind)
			continue
		}
		r.taints(tree.Decode[[]node.Text](block.Take("taints"), "spec.kubelet.taints", r.f))
		merged = tree.Merge(merged, block)
	}
	r.taints(r.group.Taints)
	labels := tree.Decode[map[string]node.Text](merged.Take("nodeLabels"), "spec.kubelet.nodeLabels", r.f)
	r.spec.Labels = manifest.OwnLabels(lo.Assign(labels, r.group.NodeLabels), "kops-controller", r.f)

	if domain := r.cluster.DNSDomain; domain.Set {
		r.spec.Kubelet.SetConfig(tree.NewString(domain.Value, domain.At), "clusterDomain")
	}
	if merged.Get("eventQPS") != nil {
		merged.Take("eventRecordQPS")
	}
	for _, key := range merged.Keys() {
		if v := merged.Get(key); !v.Is(tree.Null) {
			r.setting(key, v)
		}
	}
}

func (r *reader) taints(texts []node.Text) {
	for _, text := range texts {
		pair, effect, _ := strings.Cut(strings.TrimSpace(text.Value), ":")
		key, value, _ := strings.Cut(pair, "=")
		r.spec.Taints = append(r.spec.Taints, node.Taint{Key: key, Value: value, Effect: effect, At: text.At})
	}
}

func (r *reader) setting(key string, v *tree.Value) {
	kubelet, path := &r.spec.Kubelet, "spec.kubelet."+key
	switch {
	case slices.Contains(sameName, key):
		kubelet.SetConfig(v, key)
	case renamed[key] != "":
		kubelet.SetConfig(v, strings.Split(renamed[key], ".")...)
	case slices.Contains(commaLists, key):
		joined := strings.Join(tree.Decode[[]string](v, path, r.f), ",")
		kubelet.SetConfig(tree.NewStrings(strings.FieldsFunc(joined, func(c rune) bool { return c == ',' || c == ' ' }), v.At), key)
	case key == "featureGates":
		kubelet.SetConfig(tree.Encode(tree.Decode[map[string]node.Switch](v, path, r.f), v.At), key)
	case key == "podInfraContainerImage":
		r.spec.Containerd.PauseImage = tree.Decode[node.Text](v, path, r.f)
	case key == "hostnameOverride" && v.AsText() == "@aws":
		r.spec.NameFrom = tree.Of(node.NameFromPrivateDNS, v.At)
	case asFlag[key] != "":
		if text := tree.Decode[node.Text](v, path, r.f); text.Set {
			kubelet.Flags = append(kubelet.Flags, tree.Of(words.Quote("--"+asFlag[key]+"="+strings.TrimSpace(text.Value)), v.At))
		}
	case slices.Contains(removed, key):
		r.f.Warnf(v.KeyAt, "%s is not carried out: kubelet no longer has this setting; remove it", path)
	default:
		known := slices.Concat(sameName, commaLists, removed, slices.Collect(maps.Keys(renamed)), slices.Collect(maps.Keys(asFlag)),
			[]string{"featureGates", "nodeLabels", "podInfraContainerImage", "taints"})
		tree.Unknown("spec.kubelet", key, v, known, r.f)
	}
}
