package kubelet

import (
	"cmp"
	"strings"
	"time"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/kubelet/catalog"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

const (
	runtimeEndpoint = "unix://" + node.ContainerdSocket

	// Of a graceful shutdown, ordinary pods get the first part and critical pods the rest.
	ordinaryGrace = 2 * time.Minute
	criticalGrace = 30 * time.Second
)

func eksDefault() finding.Pos { return finding.Rule("the EKS default") }

// put sets a default at a dotted path.
func put[T any](config *tree.Value, path string, value T, at finding.Pos) {
	config.Set(tree.Encode(value, at), strings.Split(path, ".")...)
}

// defaults returns what an EKS node has, less whatever would contradict what is asked for.
func (p planner) defaults(asked *tree.Value) *tree.Value {
	at := eksDefault()
	config := tree.NewMap(at)
	put(config, "apiVersion", "kubelet.config.k8s.io/v1beta1", at)
	put(config, "kind", "KubeletConfiguration", at)
	put(config, "cgroupDriver", "systemd", at)
	put(config, "cgroupRoot", "/", at)
	put(config, "clusterDomain", "cluster.local", at)
	put(config, "containerRuntimeEndpoint", runtimeEndpoint, at)
	put(config, "evictionHard", node.DefaultEvictionHard(), at)
	put(config, "hairpinMode", "hairpin-veth", at)
	put(config, "logging.verbosity", 2, at)
	put(config, "protectKernelDefaults", true, at)
	put(config, "readOnlyPort", 0, at)
	put(config, "serializeImagePulls", false, at)
	if asked.Get("reservedSystemCPUs").AsText() == "" {
		put(config, "kubeReservedCgroup", "/runtime", at)
		put(config, "systemReservedCgroup", "/system", at)
	}
	if asked.Get("tlsMinVersion").AsText() != "VersionTLS13" { // whose ciphers cannot be chosen
		put(config, "tlsCipherSuites", []string{
			"TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384", "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305",
			"TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384", "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305",
			"TLS_RSA_WITH_AES_128_GCM_SHA256", "TLS_RSA_WITH_AES_256_GCM_SHA384",
		}, at)
	}
	p.gateDefaults(config)
	if p.standalone() {
		standaloneAccess(config, asked)
	} else {
		p.clusterAccess(config, asked)
	}
	p.instanceDefaults(config)
	p.capacityDefaults(config, asked)
	p.shutdownDefaults(config, asked)
	return config
}

func (p planner) clusterAccess(config, asked *tree.Value) {
	at := eksDefault()
	put(config, "address", "0.0.0.0", at)
	put(config, "authentication.anonymous.enabled", false, at)
	put(config, "authentication.webhook.enabled", true, at)
	put(config, "authentication.webhook.cacheTTL", "2m0s", at)
	put(config, "authentication.x509.clientCAFile", CAPath, at)
	put(config, "authorization.mode", "Webhook", at)
	put(config, "authorization.webhook.cacheAuthorizedTTL", "5m0s", at)
	put(config, "authorization.webhook.cacheUnauthorizedTTL", "30s", at)
	if asked.Get("tlsCertFile").AsText() == "" && p.gateOn(config, asked, "RotateKubeletServerCertificate") {
		put(config, "serverTLSBootstrap", true, at)
	}
	if p.spec.Kubelet.BootstrapToken.Value != "" {
		put(config, "rotateCertificates", true, finding.Rule("a certificate from TLS bootstrap expires unless it is renewed"))
	}
}

// standaloneAccess has no API server to ask who may call, so it lets in callers on the machine and no others.
func standaloneAccess(config, asked *tree.Value) {
	at := finding.Rule("standalone mode has no API server")
	put(config, "address", "127.0.0.1", at)
	put(config, "authentication.anonymous.enabled", asked.Get("address") == nil, at)
	put(config, "authentication.webhook.enabled", false, at)
	put(config, "authorization.mode", "AlwaysAllow", at)
}

func (p planner) instanceDefaults(config *tree.Value) {
	instance := p.facts.Instance
	put(config, "providerID", "aws:///"+instance.Zone+"/"+instance.ID, finding.Rule("aws:///ZONE/INSTANCE-ID"))
	if p.id.DNS.Value != "" {
		put(config, "clusterDNS", []string{p.id.DNS.Value}, p.id.DNS.At)
	}
	if p.facts.Image.ResolvedStub {
		put(config, "resolvConf", "/run/systemd/resolve/resolv.conf", finding.Rule("/etc/resolv.conf names systemd-resolved's stub, which pods cannot reach"))
	}
	if p.options.ImageServiceEndpoint != "" {
		put(config, "imageServiceEndpoint", p.options.ImageServiceEndpoint, finding.Rule("the snapshotter serves images"))
	}
}

func (p planner) gateDefaults(config *tree.Value) {
	for name, from := range map[string]int{"RotateKubeletServerCertificate": 0, "DynamicResourceAllocation": 33, "MutableCSINodeAllocatableCount": 34} {
		// A newer kubelet would refuse a gate that it has dropped, and these are all on by default there.
		if _, exists := catalog.Gates()[name].At(p.facts.Image.Kubelet.Minor); exists && p.atLeast(from) && !p.atLeast(catalog.Newest+1) {
			put(config, "featureGates."+name, true, eksDefault())
		}
	}
}

func (p planner) gateOn(config, asked *tree.Value, name string) bool {
	return catalog.GateOn(name, p.facts.Image.Kubelet.Minor, tree.Merge(config.Get("featureGates").Clone(), asked.Get("featureGates")))
}

func (p planner) shutdownDefaults(config, asked *tree.Value) {
	const total, critical = "shutdownGracePeriod", "shutdownGracePeriodCriticalPods"
	if !p.atLeast(34) || !asked.Get("shutdownGracePeriodByPodPriority").IsEmpty() || !p.gateOn(config, asked, "GracefulNodeShutdown") {
		return
	}
	at, period := eksDefault(), ordinaryGrace+criticalGrace
	if long, err := time.ParseDuration(asked.Get(critical).AsText()); err == nil && long > period {
		at, period = finding.Rule("%s + %s", critical, ordinaryGrace), long+ordinaryGrace
	}
	put(config, total, period.String(), at)
	if short, err := time.ParseDuration(asked.Get(total).AsText()); err != nil || short >= criticalGrace {
		put(config, critical, criticalGrace.String(), eksDefault())
	}
}

func (p planner) defaultFlags(labels map[string]node.Text, providers bool) []node.Arg {
	var args []node.Arg
	add := func(name, value string, at finding.Pos) {
		if value != "" {
			args = append(args, node.Arg{Name: name, Value: value, At: at})
		}
	}
	at := eksDefault()
	add("config", ConfigPath(p.options.Bootstrapped), at)
	if p.atLeast(30) {
		add("config-dir", ConfigDir, at)
	}
	add("runtime-cgroups", "/runtime.slice/containerd.service", at)
	add("hostname-override", p.id.NodeName.Value, cmp.Or(p.id.NodeName.At, at))
	add("node-ip", p.id.NodeIP, finding.Rule("the primary interface's address in the cluster's IP family"))
	if providers {
		add("image-credential-provider-bin-dir", providerDir, at)
		add("image-credential-provider-config", providerConfigPath, at)
	}
	if !p.standalone() {
		add("cloud-provider", "external", at)
		add("kubeconfig", KubeconfigPath, at)
		if p.bootstrapsTLS() {
			add("bootstrap-kubeconfig", bootstrapKubeconfigPath, finding.Rule("kubelet joins by TLS bootstrap"))
		}
	}
	if len(labels) > 0 {
		args = append(args, labelsArg(labels))
	}
	return args
}
