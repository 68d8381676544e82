package check

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/kubelet/catalog"
	"github.com/nodeagent/nodeagent/internal/kubelet/reserve"
	"github.com/nodeagent/nodeagent/internal/node"
)

// retiredFlags went before the oldest release in the catalogue. They served Docker, klog's files or
// behaviour that is now fixed, so a node loses nothing with them.
var retiredFlags = []string{
	"add-dir-header", "allow-privileged", "alsologtostderr", "azure-container-registry-config", "cadvisor-port",
	"cni-bin-dir", "cni-cache-dir", "cni-conf-dir", "container-runtime", "docker-disable-shared-pid", "docker-endpoint",
	"dynamic-config-dir", "enable-cadvisor-json-endpoints", "experimental-check-node-capabilities-before-mount",
	"experimental-dockershim-root-directory", "image-pull-progress-deadline", "log-backtrace-at", "log-dir", "log-file",
	"log-file-max-size", "logtostderr", "master-service-namespace", "network-plugin", "network-plugin-mtu",
	"non-masquerade-cidr", "one-output", "redirect-container-streaming", "require-kubeconfig", "seccomp-profile-root",
	"skip-headers", "skip-log-headers", "stderrthreshold",
}

var (
	bootstrapOptions = []string{
		"apiserver-endpoint", "aws-api-retry-attempts", "b64-cluster-ca", "cluster-id", "containerd-config-file",
		"dns-cluster-ip", "docker-config-json", "enable-docker-bridge", "enable-local-outpost", "ip-family",
		"kubelet-extra-args", "local-disks", "mount-bpf-fs", "pause-container-account", "pause-container-version",
		"service-ipv4-cidr", "service-ipv6-cidr", "use-max-pods",
	}
	diskOptions = []string{"dir", "no-bind-containerd", "no-bind-kubelet", "no-bind-mounts", "no-bind-pods-logs", "no-bind-soci"}
)

// Flags returns the flags that this kubelet is to be given, and reports the others.
func (c Checker) Flags(args []node.Arg) []node.Arg {
	return slices.DeleteFunc(slices.Clone(args), func(arg node.Arg) bool { return !c.flagExists(arg) || !c.flagValue(arg) })
}

func (c Checker) flagExists(arg node.Arg) bool {
	flag, known := catalog.Flags()[arg.Name]
	switch f := c.Findings; {
	case known && flag.Has(c.Version.Minor):
		return true
	case known && c.Version.Minor < flag.First:
		f.Errorf(arg.At, "kubelet flag --%s needs kubelet 1.%d or later, and this is %s; remove it", arg.Name, flag.First, c.Version)
	case arg.Name == "register-schedulable" && arg.Value != "true":
		f.Errorf(arg.At, "kubelet flag --%s was removed in 1.%d; register with a NoSchedule taint instead", arg.Name, flag.Last+1)
	case known:
		f.Warnf(arg.At, "kubelet flag --%s was removed in 1.%d, and is left out; remove it", arg.Name, flag.Last+1)
	case slices.Contains(retiredFlags, arg.Name):
		f.Warnf(arg.At, "kubelet flag --%s was removed before 1.%d, and is left out; remove it", arg.Name, catalog.Oldest)
	case arg.Name == "help" || arg.Name == "version":
		f.Errorf(arg.At, "kubelet flag --%s makes kubelet print and exit; remove it", arg.Name)
	case slices.Contains(bootstrapOptions, arg.Name):
		f.Errorf(arg.At, "--%s is an option of bootstrap.sh, not of kubelet; move it out of kubelet's flags", arg.Name)
	case slices.Contains(diskOptions, arg.Name):
		f.Errorf(arg.At, "--%s is an option of setup-local-disks, not of kubelet; move it out of kubelet's flags", arg.Name)
	default:
		return c.unknown(arg.At, "unknown kubelet flag --%.60s; %s", arg.Name, flagCure(arg.Name))
	}
	return false
}

func flagCure(name string) string {
	names := slices.Sorted(maps.Keys(catalog.Flags()))
	if best := finding.Closest(strings.TrimPrefix(name, "experimental-"), names); best != "" {
		return "did you mean --" + best + "?"
	}
	field := finding.Closest(name, slices.Collect(maps.Keys(catalog.Config().Fields)))
	for _, other := range names {
		if slices.Equal(catalog.Flags()[other].Path, []string{field}) || strings.HasSuffix(other, "-"+strings.TrimPrefix(name, "node-")) {
			return "did you mean --" + other + "?"
		}
	}
	if field != "" {
		return "it has no flag: set " + field + " in kubelet's config"
	}
	return "remove it"
}

// flagValue judges what the config's rules cannot see, and reports whether to keep the flag.
func (c Checker) flagValue(arg node.Arg) bool {
	switch f := c.Findings; {
	case node.IsUnknown(arg.Value):
	case strings.Contains(arg.Value, "$(") || strings.Contains(arg.Value, "${"):
		f.Errorf(arg.At, "kubelet flag --%s: no shell reads these flags, so $(...) and ${...} are not expanded; write the value itself", arg.Name)
		return false
	case arg.Value == "" && (arg.Name == "hostname-override" || arg.Name == "node-ip"):
		f.Warnf(arg.At, "kubelet flag --%s is empty, so the instance's own is used; remove it", arg.Name)
		return false
	case arg.Name == "cloud-provider" && arg.Value == "aws":
		f.Warnf(arg.At, "kubelet flag --cloud-provider: aws was removed in 1.27, so external is used; remove the flag")
		return false
	case arg.Name == "cloud-provider" && arg.Value != "":
		return c.oneOf(arg.At, "kubelet flag --cloud-provider", arg.Value, []string{"external"}) || c.newer()
	case arg.Name == "hostname-override" && len(content.IsDNS1123Subdomain(strings.ToLower(strings.TrimSpace(arg.Value)))) > 0:
		f.Errorf(arg.At, "kubelet flag --hostname-override: %.60q cannot be a node's name; use letters, digits, - and .", arg.Value)
	case arg.Name == "node-ip" && !isNodeIP(arg.Value):
		f.Errorf(arg.At, "kubelet flag --node-ip: want an address, or an IPv4 and an IPv6 address, not %.60q", arg.Value)
	case arg.Name == "root-dir" && arg.Value == "":
		f.Errorf(arg.At, "kubelet flag --root-dir is empty; name a folder or remove it")
	case catalog.Flags()[arg.Name].Type == catalog.Quantity:
		_, ok := reserve.Quantity(arg.Value)
		if !ok {
			f.Errorf(arg.At, "kubelet flag --%s: want %s, not %.60q", arg.Name, catalog.Quantity.Describe(), arg.Value)
		}
		return ok
	}
	return true
}

func isNodeIP(text string) bool {
	first, second, dual := strings.Cut(text, ",")
	a, errA := netip.ParseAddr(strings.TrimSpace(first))
	b, errB := netip.ParseAddr(strings.TrimSpace(second))
	return errA == nil && (!dual || errB == nil && a.Is4() != b.Is4())
}
