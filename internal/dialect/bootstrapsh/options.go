// Package bootstrapsh reads calls of /etc/eks/bootstrap.sh and setup-local-disks,
// and previews scripts to find those calls.
package bootstrapsh

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
)

// The options of bootstrap.sh. Each takes the next word as its value.
const (
	optEndpoint       = "--apiserver-endpoint"
	optRetries        = "--aws-api-retry-attempts"
	optCA             = "--b64-cluster-ca"
	optClusterID      = "--cluster-id"
	optRuntime        = "--container-runtime"
	optContainerdFile = "--containerd-config-file"
	optDNS            = "--dns-cluster-ip"
	optDockerConfig   = "--docker-config-json"
	optDockerBridge   = "--enable-docker-bridge"
	optOutpost        = "--enable-local-outpost"
	optIPFamily       = "--ip-family"
	optKubeletArgs    = "--kubelet-extra-args"
	optLocalDisks     = "--local-disks"
	optMountBPF       = "--mount-bpf-fs"
	optPauseAccount   = "--pause-container-account"
	optPauseImage     = "--pause-container-image" // EKS's script has only the variable
	optPauseVersion   = "--pause-container-version"
	optIPv4CIDR       = "--service-ipv4-cidr"
	optIPv6CIDR       = "--service-ipv6-cidr"
	optUseMaxPods     = "--use-max-pods"
)

type option struct{ name, value, variable, help string }

var options = []option{
	{optEndpoint, "URL", "APISERVER_ENDPOINT", "the API server; looked up when absent"},
	{optRetries, "N", "API_RETRY_ATTEMPTS", "no effect: look-ups retry until a deadline"},
	{optCA, "BASE64", "B64_CLUSTER_CA", "the cluster's CA; looked up when absent"},
	{optClusterID, "ID", "CLUSTER_ID", "the cluster's ID, on a local Outpost"},
	{optRuntime, "containerd", "CONTAINER_RUNTIME", "containerd is the only runtime"},
	{optContainerdFile, "FILE", "CONTAINERD_CONFIG_FILE", "a containerd config to use merged over the default"},
	{optDNS, "IP[,IP...]", "DNS_CLUSTER_IP", "cluster DNS; by default the tenth address of the service range"},
	{optDockerConfig, "JSON", "DOCKER_CONFIG_JSON", "no effect: the node runs containerd"},
	{optDockerBridge, "true|false", "ENABLE_DOCKER_BRIDGE", "no effect: the node runs containerd"},
	{optOutpost, "true|false", "ENABLE_LOCAL_OUTPOST", "whether the control plane is on a local Outpost"},
	{optIPFamily, "ipv4|ipv6", "IP_FAMILY", "the cluster's address family"},
	{optKubeletArgs, "'FLAGS'", "KUBELET_EXTRA_ARGS", "kubelet's flags, as one quoted word"},
	{optLocalDisks, "raid0|raid10|mount|none", "LOCAL_DISKS", "what to make of the instance-store disks"},
	{optMountBPF, "true|false", "MOUNT_BPF_FS", "make sure that /sys/fs/bpf is mounted"},
	{optPauseAccount, "ACCOUNT", "PAUSE_CONTAINER_ACCOUNT", "no effect: name the whole image instead"},
	{optPauseImage, "REPOSITORY", "PAUSE_CONTAINER_IMAGE", "the sandbox image, without its tag"},
	{optPauseVersion, "TAG", "PAUSE_CONTAINER_VERSION", "the tag of that image; " + defaultPauseVersion + " by default"},
	{optIPv4CIDR, "CIDR", "SERVICE_IPV4_CIDR", "the service range of an IPv4 cluster"},
	{optIPv6CIDR, "CIDR", "SERVICE_IPV6_CIDR", "the service range of an IPv6 cluster"},
	{optUseMaxPods, "true|false", "USE_MAX_PODS", "false leaves max pods at kubelet's 110 unless it is set"},
}

func optionNames() []string { return lo.Map(options, func(o option, _ int) string { return o.name }) }

func isOption(text string) bool {
	return slices.ContainsFunc(options, func(o option) bool { return o.name == text })
}

// Usage returns the text of bootstrap.sh --help.
func Usage() string {
	var text strings.Builder
	text.WriteString("usage: /etc/eks/bootstrap.sh [options] CLUSTER\n\n" +
		"Joins this instance to an EKS cluster, and returns once kubelet is healthy.\n" +
		"An option that is not given is taken from the variable beside it.\n\n")
	for _, o := range options {
		fmt.Fprintf(&text, "  %-41s $%s\n      %s\n", o.name+" "+o.value, o.variable, o.help)
	}
	return text.String()
}

// WantsHelp reports whether a call of either script asks for its usage.
func WantsHelp(args []string) bool {
	return slices.Contains(args, "--help") || slices.Contains(args, "-h")
}

// WithDefaults puts an option before args for each variable that is set and that args does not override.
// The result means the same in any environment, so it can be kept for later boots.
func WithDefaults(args []string, getenv func(string) string) []string {
	var defaults []string
	for _, o := range options {
		if value := getenv(o.variable); value != "" && !slices.Contains(args, o.name) {
			defaults = append(defaults, o.name, value)
		}
	}
	return append(defaults, args...)
}

// A word is an argument and where it was written.
type word struct {
	text string
	at   finding.Pos
}

func wordsAt(args []string, at finding.Pos) []word {
	return lo.Map(args, func(text string, _ int) word { return word{text, at} })
}
