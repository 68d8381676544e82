package kubelet

import (
	"fmt"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

func at(config *tree.Value, path string) string {
	return config.Get(strings.Split(path, ".")...).String()
}

func listing(r Result) string {
	return strings.Join(lo.Map(r.Files, func(f node.File, _ int) string {
		return strings.Join(strings.Fields(fmt.Sprintf("%s %04o %s %s", f.Path, f.Mode, f.Policy, f.LinkTo)), " ")
	}), "\n")
}

func TestDefaults(t *testing.T) {
	r := clean(t, m5large(34), "{}")
	same(t, "ciphers", len(r.Config.Take("tlsCipherSuites").Items), 8)
	same(t, "config", r.Config.String(), `{"address":"0.0.0.0","apiVersion":"kubelet.config.k8s.io/v1beta1",`+
		`"authentication":{"anonymous":{"enabled":false},"webhook":{"cacheTTL":"2m0s","enabled":true},"x509":{"clientCAFile":"/etc/kubernetes/pki/ca.crt"}},`+
		`"authorization":{"mode":"Webhook","webhook":{"cacheAuthorizedTTL":"5m0s","cacheUnauthorizedTTL":"30s"}},`+
		`"cgroupDriver":"systemd","cgroupRoot":"/","clusterDNS":["10.100.0.10"],"clusterDomain":"cluster.local",`+
		`"containerRuntimeEndpoint":"unix:///run/containerd/containerd.sock",`+
		`"evictionHard":{"memory.available":"100Mi","nodefs.available":"10%","nodefs.inodesFree":"5%"},`+
		`"featureGates":{"DynamicResourceAllocation":true,"MutableCSINodeAllocatableCount":true,"RotateKubeletServerCertificate":true},`+
		`"hairpinMode":"hairpin-veth","kind":"KubeletConfiguration","kubeReserved":{"cpu":"70m","ephemeral-storage":"1Gi","memory":"574Mi"},`+
		`"kubeReservedCgroup":"/runtime","logging":{"verbosity":2},"maxPods":29,"protectKernelDefaults":true,`+
		`"providerID":"aws:///us-east-1a/i-0123456789abcdef0","readOnlyPort":0,"serializeImagePulls":false,"serverTLSBootstrap":true,`+
		`"shutdownGracePeriod":"2m30s","shutdownGracePeriodCriticalPods":"30s","systemReservedCgroup":"/system"}`)
	same(t, "environment", fileAt(t, r, EnvironmentPath).Content, `NODEADM_KUBELET_ARGS="--cloud-provider=external`+
		` --config=/etc/kubernetes/kubelet/config.json --config-dir=/etc/kubernetes/kubelet/config.json.d`+
		` --hostname-override=ip-10-0-0-10.ec2.internal --image-credential-provider-bin-dir=/etc/eks/image-credential-provider`+
		` --image-credential-provider-config=/etc/eks/image-credential-provider/config.json --kubeconfig=/var/lib/kubelet/kubeconfig`+
		` --node-ip=10.0.0.10 --runtime-cgroups=/runtime.slice/containerd.service"`+"\n")
	same(t, "files", listing(r), `/etc/kubernetes/kubelet/config.json 0644 json
/etc/eks/kubelet/environment 0644 text
/etc/kubernetes/pki/ca.crt 0644
/var/lib/kubelet/kubeconfig 0644
/etc/eks/image-credential-provider/ecr-credential-provider 0777 /usr/bin/nodeagent
/etc/eks/image-credential-provider/config.json 0644 json`)
	for _, file := range r.Files {
		same(t, file.Path, file.Service, node.KubeletService)
	}
}

func TestEffectiveConfig(t *testing.T) {
	for _, c := range []struct {
		minor              int
		source, path, want string
	}{
		{32, "{}", "featureGates", `{"RotateKubeletServerCertificate":true}`},
		{33, "{}", "featureGates", `{"DynamicResourceAllocation":true,"RotateKubeletServerCertificate":true}`},
		{38, "{}", "featureGates", "null"},
		{33, "{}", "shutdownGracePeriod", "null"},
		{34, "{flags: [--kube-reserved=cpu=200m]}", "kubeReserved", `{"cpu":"200m","ephemeral-storage":"1Gi","memory":"574Mi"}`},
		{34, "{flags: [--kube-reserved=, --kube-reserved=pid=9]}", "kubeReserved", `{"pid":"9"}`},
		{34, "{flags: [--eviction-hard=]}", "evictionHard", "{}"},
		{34, "{config: {kubeReserved: {}}}", "kubeReserved.cpu", `"70m"`},
		{34, "{flags: [--max-pods=5, --max-pods=6], config: {maxPods: 7}}", "maxPods", "6"},
		{34, "{flags: [--cluster-dns=10.0.0.1, --cluster-dns=10.0.0.2], config: {clusterDNS: [10.0.0.3]}}", "clusterDNS", `["10.0.0.1","10.0.0.2"]`},
		{34, "{config: {cpuCFSQuota: off}}", "cpuCFSQuota", "false"},
		{34, "{flags: [--reserved-cpus=0]}", "kubeReservedCgroup", "null"},
		{34, "{config: {shutdownGracePeriod: 10s}}", "shutdownGracePeriodCriticalPods", "null"},
		{34, "{config: {shutdownGracePeriodCriticalPods: 5m}}", "shutdownGracePeriod", `"7m0s"`},
		{34, "{config: {tlsCertFile: /a, tlsPrivateKeyFile: /b}}", "serverTLSBootstrap", "null"},
		{34, "{config: {featureGates: {AllBeta: false}}}", "serverTLSBootstrap", "true"},
		{34, "{config: {tlsMinVersion: VersionTLS13}}", "tlsCipherSuites", "null"},
		{34, "{flags: [--memory-manager-policy=Static, '--reserved-memory=0:memory=1Gi', --system-reserved=memory=24Mi]}", "kubeReserved.memory", `"900Mi"`},
		{34, "{config: {enforceNodeAllocatable: []}}", "enforceNodeAllocatable", `["none"]`},
		{34, "{mode: standalone}", "address", `"127.0.0.1"`},
		{34, "{mode: standalone, config: {address: 0.0.0.0}}", "authentication.anonymous.enabled", "false"},
	} {
		same(t, c.source+" "+c.path, at(clean(t, m5large(c.minor), "kubelet: "+c.source).Config, c.path), c.want)
	}
}

func TestPodsAndReservations(t *testing.T) {
	m5, m5x24 := m5large(34).Capacity, node.Capacity{VCPUs: 96, MemoryMiB: 393216, ENIs: 15, IPv4PerENI: 50}
	for _, c := range []struct {
		capacity     node.Capacity
		final        bool
		source, want string
	}{
		{m5, false, "{}", "29 574Mi 70m {29 1930 7518}"},
		{m5x24, false, "{}", "737 8362Mi 310m {737 95690 384754}"},
		{node.Capacity{VCPUs: 1, MemoryMiB: 2048, ENIs: 2, IPv4PerENI: 4}, false, "{}", "8 343Mi 60m {8 940 1605}"},
		{m5, false, "{config: {maxPods: 110}}", "110 574Mi 70m {110 1930 7518}"},
		{m5, false, "{flags: [--max-pods=110], reserveMemoryFor: maxPods}", "110 1465Mi 70m {110 1930 6627}"},
		{m5, false, "{useENILimit: false}", "110 574Mi 70m {110 1930 7518}"},
		{m5, false, "{useENILimit: false, reserveMemoryFor: maxPods}", "110 1465Mi 70m {110 1930 6627}"},
		{m5, false, "{prefixDelegation: true}", "110 1465Mi 70m {110 1930 6627}"},
		{m5, false, "{prefixDelegation: true, reserveMemoryFor: eniLimit}", "110 574Mi 70m {110 1930 7518}"},
		{m5x24, false, "{prefixDelegation: true}", "250 3005Mi 310m {250 95690 390111}"},
		{m5, false, "{customNetworking: true}", "20 574Mi 70m {20 1930 7518}"},
		{m5, false, "{maxPodsExpression: max_pods - 9}", "20 475Mi 70m {20 1930 7617}"},
		{m5, false, "{maxPodsExpression: max_pods - 9, config: {maxPods: 50}}", "50 475Mi 70m {50 1930 7617}"},
		{m5, false, "{config: {podsPerCore: 8, reservedSystemCPUs: '1', evictionHard: {memory.available: 25%}}}", "29 574Mi 70m {16 1000 5570}"},
		{node.Capacity{}, false, "{maxPodsExpression: max_pods}", "? ? ? {0 0 0}"},
		{node.Capacity{}, true, "{}", "110 1465Mi 85m {110 5915 0}"},
	} {
		facts := m5large(34)
		facts.Capacity, facts.AWS.Final = c.capacity, c.final
		if c.final {
			facts.Image.CPUs = 6
		}
		r := clean(t, facts, "kubelet: "+c.source)
		reserved := r.Config.Get("kubeReserved")
		got := fmt.Sprintf("%s %s %s %v", r.Config.Get("maxPods").Text, reserved.Get("memory").Text, reserved.Get("cpu").Text, r.Allocatable)
		same(t, c.source, strings.ReplaceAll(got, node.Unknown, "?"), c.want)
	}
}

func TestOnlyMapsAndTaintsMoveIntoTheFile(t *testing.T) {
	var f finding.List
	spec := read(t, &f, `kubelet: {useENILimit: false, flags: [--registry-qps=0 --system-reserved=cpu=10m --register-with-taints=a:NoSchedule, '--lock-file="/a b"']}`)
	r := Plan(spec, m5large(34), shop(), Options{Bootstrapped: true}, &f)
	file, _ := tree.ParseYAML(fileAt(t, r, "/etc/kubernetes/kubelet/kubelet-config.json").Content, finding.Pos{}, &f)
	same(t, "file", fmt.Sprint(at(file[0], "registryPullQPS"), at(file[0], "maxPods"), at(file[0], "systemReserved"), at(file[0], "registerWithTaints")),
		`nullnull{"cpu":"10m"}[{"effect":"NoSchedule","key":"a"}]`)
	environment := fileAt(t, r, EnvironmentPath).Content
	for text, want := range map[string]bool{"--registry-qps=0": true, `--lock-file=\"/a b\"`: true, "kubelet-config.json": true, "reserved": false, "taints": false} {
		same(t, text, strings.Contains(environment, text), want)
	}
}

func TestValuesKeepTheirOrigins(t *testing.T) {
	r := clean(t, m5large(34), "kubelet: {config: {maxPods: 40}}", "kubelet: {flags: [--max-pods=50, --node-ip=10.0.0.7, --kube-reserved=memory=1Gi]}")
	history := func(v *tree.Value) (text string) {
		for ; v != nil; v = v.Overrode {
			text += fmt.Sprintf("%s from %s; ", v.Text, v.At)
		}
		return text
	}
	same(t, "maxPods", history(r.Config.Get("maxPods")), "50 from 2:1; 40 from 1:1; 29 from 3 ENIs x (10 addresses - 1) + 2; ")
	same(t, "memory", history(r.Config.Get("kubeReserved", "memory")), "1Gi from 2:1; 574Mi from 11Mi x 29 (the ENI limit) + 255Mi; ")
	ip, _ := lo.Find(r.Flags, func(a node.Arg) bool { return a.Name == "node-ip" })
	same(t, "node-ip", fmt.Sprint(ip.At, " ", ip.Overrode.Value, " ", ip.Overrode.At.IsRule()), "2:1 10.0.0.10 true")
	var walk func(v *tree.Value)
	walk = func(v *tree.Value) {
		if v.At.Source == nil {
			t.Errorf("%s has no origin", v)
		}
		lo.ForEach(append(lo.Values(v.Fields), v.Items...), func(inner *tree.Value, _ int) { walk(inner) })
	}
	walk(r.Config)
}

func TestDefaultsThatFollowTheImage(t *testing.T) {
	facts := m5large(35)
	facts.Image.ResolvedStub, facts.Image.NVIDIAGPU, facts.Image.ECRPlugin = true, true, true
	var f finding.List
	r := Plan(node.Spec{}, facts, shop(), Options{ImageServiceEndpoint: "unix:///run/soci.sock"}, &f)
	same(t, "config", at(r.Config, "resolvConf")+at(r.Config, "imageServiceEndpoint"), `"/run/systemd/resolve/resolv.conf""unix:///run/soci.sock"`)
	same(t, "label", r.Labels["nvidia.com/gpu.present"].Value, "true")
	same(t, "our plugin", strings.Contains(listing(r), node.AgentPath) || strings.Contains(fileAt(t, r, providerConfigPath).Content, "args"), false)
	facts.Image.Kubelet.Minor = 34
	same(t, "labels before 1.35", len(clean(t, facts, "{}").Labels), 0)
}

func TestWaysToJoin(t *testing.T) {
	outpost := shop()
	outpost.Outpost, outpost.ClusterID = true, "1234"
	const exec = `{"exec":{"apiVersion":"client.authentication.k8s.io/v1beta1","args":["token","--cluster-name","%s","--region","us-east-1"],"command":"/usr/bin/nodeagent"}}`
	for _, c := range []struct {
		id                       node.Identity
		source, path, mode, user string
	}{
		{shop(), "{}", "/var/lib/kubelet/kubeconfig", "-rw-r--r--", fmt.Sprintf(exec, "shop")},
		{outpost, "{}", "/var/lib/kubelet/bootstrap-kubeconfig", "-rw-r--r--", fmt.Sprintf(exec, "1234")},
		{shop(), "kubelet: {bootstrapToken: 'a.b'}", "/var/lib/kubelet/bootstrap-kubeconfig", "-rw-------", `{"token":"a.b"}`},
	} {
		var f finding.List
		r := Plan(read(t, &f, c.source), m5large(34), c.id, Options{}, &f)
		file, flags := fileAt(t, r, c.path), node.Kubelet{Args: r.Flags}
		kubeconfig, _ := tree.ParseYAML(file.Content, finding.Pos{}, &f)
		same(t, "user", kubeconfig[0].Get("users").Items[0].Get("user").String(), c.user)
		same(t, "cluster", kubeconfig[0].Get("clusters").Items[0].Get("cluster").String(), `{"certificate-authority":"/etc/kubernetes/pki/ca.crt","server":"https://127.0.0.1:1"}`)
		same(t, "mode", file.Mode.String(), c.mode)
		same(t, "--kubeconfig", flags.Arg("kubeconfig").Value, KubeconfigPath)
		same(t, "--bootstrap-kubeconfig", flags.Arg("bootstrap-kubeconfig").Or(KubeconfigPath), c.path)
	}
	standalone := clean(t, m5large(34), "kubelet: {mode: standalone}")
	same(t, "standalone", strings.Contains(listing(standalone)+fmt.Sprint(FlagText(standalone.Flags)), "kubeconfig"), false)
	off := clean(t, m5large(34), "kubelet: {mode: off}")
	same(t, "off", fmt.Sprint(off.Config, off.Files, off.Flags, off.HealthzURL()), "{} [] []")
}

func TestSecretsAreInRootsFilesAlone(t *testing.T) {
	r := clean(t, m5large(34), `kubelet:
  bootstrapToken: SECRET
  config: {staticPodURLHeader: {Authorization: [SECRET]}}
  flags: ["--manifest-url-header=Authorization:SECRET"]
  credentialProviders: {vault: {matchImages: [example.com], environment: {TOKEN: SECRET}}}`)
	holders := lo.Filter(r.Files, func(f node.File, _ int) bool { return strings.Contains(f.Content, "SECRET") })
	same(t, "files with a secret", len(holders), 4)
	for _, file := range holders {
		same(t, file.Path, fmt.Sprint(file.Mode, file.UserText), "-rw------- true")
	}
}

func TestCredentialProviders(t *testing.T) {
	r := clean(t, m5large(34), "kubelet: {credentialProviders: {ecr-credential-provider: {matchImages: [a.example], environment: {B: c}}, other: {enabled: false}}}")
	same(t, "config", strings.Join(strings.Fields(fileAt(t, r, providerConfigPath).Content), ""),
		`{"apiVersion":"kubelet.config.k8s.io/v1","kind":"CredentialProviderConfig","providers":[{"apiVersion":"credentialprovider.kubelet.k8s.io/v1",`+
			`"args":["ecr-credentials"],"defaultCacheDuration":"12h0m0s","env":[{"name":"B","value":"c"}],"matchImages":["a.example"],"name":"ecr-credential-provider"}]}`)
	r = clean(t, m5large(34), "kubelet: {credentialProviders: {ecr-credential-provider: {enabled: false}}}")
	same(t, "turned off", strings.Contains(listing(r)+fmt.Sprint(FlagText(r.Flags)), "credential"), false)
}

func TestHealthzURL(t *testing.T) {
	for source, want := range map[string]string{
		"{}":                          "http://127.0.0.1:10248/healthz",
		"{flags: [--healthz-port=0]}": "",
		"{config: {healthzBindAddress: 0.0.0.0, healthzPort: 9}}": "http://127.0.0.1:9/healthz",
		"{config: {healthzBindAddress: '::1'}}":                   "http://[::1]:10248/healthz",
	} {
		same(t, source, clean(t, m5large(34), "kubelet: "+source).HealthzURL(), want)
	}
}

func BenchmarkPlan(b *testing.B) {
	var f finding.List
	spec := read(b, &f, "kubelet: {config: {maxPods: 58}, flags: ['--node-labels=a=b --register-with-taints=a:NoSchedule --kube-reserved=cpu=200m']}")
	for b.Loop() {
		Plan(spec, m5large(Newest.Minor), shop(), Options{}, &f)
	}
}
