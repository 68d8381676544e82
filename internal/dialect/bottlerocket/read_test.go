package bottlerocket

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

const (
	k8s         = "[settings.kubernetes]\n"
	storageHead = "[settings.bootstrap-commands.a]\nmode = 'always'\ncommands = [['apiclient', 'ephemeral-storage', "
	pem         = "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0t" // -----BEGIN CERTIFICATE-----
)

func read(text string) (node.Spec, finding.List) {
	var f finding.List
	return Read(text, finding.Start("in", text), &f), f
}

// describe gives a line for each setting, in the native spelling.
func describe(spec node.Spec) []string {
	var lines []string
	spec.Kubelet.ReserveMemoryFor = node.Text{}
	eachLeaf(tree.Encode(spec, finding.Pos{}), "", func(path string, v *tree.Value) { lines = append(lines, fmt.Sprint(path, " ", v)) })
	return lines
}

func checkFindings(t *testing.T, got finding.List, starts []string) {
	t.Helper()
	ok := len(got) == len(starts)
	for i := 0; ok && i < len(got); i++ {
		ok = strings.HasPrefix(got[i].String(), starts[i])
	}
	if !ok {
		t.Errorf("findings:\n got %q\nwant %q", got, starts)
	}
}

var readCases = []struct {
	name, input    string
	want, findings []string
}{
	{name: "nothing", input: k8s},
	{
		"cluster", k8s + "cluster-name = 'a'\napi-server = 'https://b'\ncluster-certificate = 'Yw=='\ncluster-dns-ip = '10.0.0.10'\nhostname-override-source = 'Instance-ID'",
		[]string{`cluster.certificateAuthority "Yw=="`, `cluster.endpoint "https://b"`, `cluster.name "a"`, `kubelet.config.clusterDNS ["10.0.0.10"]`, `nameFrom "instanceId"`}, nil,
	},
	{
		"labels and taints", k8s + "node-labels = {'a/b' = '', c = true}\nnode-taints = {a = 'x:NoSchedule', b = ['y:NoSchedule', ':NoExecute']}",
		[]string{`labels.a/b ""`, `labels.c "true"`, `taints [{"effect":"NoSchedule","key":"a","value":"x"},{"effect":"NoSchedule","key":"b","value":"y"},{"effect":"NoExecute","key":"b"}]`}, nil,
	},
	{
		"forms of value", k8s + `registry-qps = 0
image-gc-high-threshold-percent = '80'
pod-pids-limit = 1_500
cpu-cfs-quota-enforced = false
kube-reserved = {cpu = 1}
cpu-manager-policy-options = ['full-pcpus-only']
topology-manager-policy-options = {max-allowable-numa-nodes = 9}
memory-swap-behavior = 'LimitedSwap'
log-level = 4`,
		[]string{
			"kubelet.config.cpuCFSQuota false", `kubelet.config.cpuManagerPolicyOptions.full-pcpus-only "true"`, "kubelet.config.failSwapOn false",
			"kubelet.config.imageGCHighThresholdPercent 80", `kubelet.config.kubeReserved.cpu "1"`, "kubelet.config.logging.verbosity 4",
			`kubelet.config.memorySwap.swapBehavior "LimitedSwap"`, "kubelet.config.podPidsLimit 1500", "kubelet.config.registryPullQPS 0",
			`kubelet.config.topologyManagerPolicyOptions.max-allowable-numa-nodes "9"`,
		}, nil,
	},
	{
		"flags", k8s + "node-ip = '10.0.0.1'\ncloud-provider = 'aws'\nhostname-override = 'a --b'", []string{`kubelet.flags ["--node-ip=10.0.0.1"]`},
		[]string{"in:3: note: settings.kubernetes.cloud-provider: aws", "in:4: error: settings.kubernetes.hostname-override:"},
	},
	{
		"memory manager", k8s + "memory-manager-policy = 'Static'\nmemory-manager-reserved-memory.1 = {enabled = true, memory = '1Gi', hugepages-2Mi = '2Mi'}",
		[]string{`kubelet.config.memoryManagerPolicy "Static"`, `kubelet.config.reservedMemory [{"limits":{"hugepages-2Mi":"2Mi","memory":"1Gi"},"numaNode":1}]`}, nil,
	},
	{"memory manager with no memory", k8s + "memory-manager-policy = 'Static'", nil, []string{"in:2: warning: settings.kubernetes.memory-manager-policy has no effect"}},
	{"TLS bootstrap", k8s + "authentication-mode = 'tls'\nbootstrap-token = 'a.b'", []string{`kubelet.bootstrapToken "a.b"`}, nil},
	{"TLS bootstrap with no token", k8s + "authentication-mode = 'tls'", nil, []string{"in:2: error: settings.kubernetes.authentication-mode is tls"}},
	{
		"static pods", k8s + "standalone-mode = true\nstatic-pods.a = {enabled = true, manifest = 'eA=='}\nstatic-pods.b.enabled = false",
		[]string{`host.files [{"content":"x","mode":"0600","path":"/etc/kubernetes/static-pods/a.yaml"}]`, `kubelet.config.staticPodPath "/etc/kubernetes/static-pods"`, `kubelet.mode "standalone"`},
		[]string{"in:4: note: settings.kubernetes.static-pods.b is not enabled"},
	},
	{"a static pod's name is no path", k8s + "static-pods.'../a' = {enabled = true, manifest = 'eA=='}", nil, []string{"in:2: error: settings.kubernetes.static-pods.../a: the name"}},
	{
		"serving certificate", k8s + "server-certificate = 'eA=='\nserver-key = 'eQ=='",
		[]string{
			`host.files [{"content":"x","mode":"0644","path":"/etc/kubernetes/pki/kubelet-server.crt"},{"content":"y","mode":"0600","path":"/etc/kubernetes/pki/kubelet-server.key"}]`,
			"kubelet.config.serverTLSBootstrap false", `kubelet.config.tlsCertFile "/etc/kubernetes/pki/kubelet-server.crt"`, `kubelet.config.tlsPrivateKeyFile "/etc/kubernetes/pki/kubelet-server.key"`,
		}, nil,
	},
	{
		"trusted bundle", "[settings.pki.a]\ntrusted = true\ndata = '" + pem + "'",
		[]string{`host.files [{"content":"-----BEGIN CERTIFICATE-----","mode":"0644","path":"/etc/ssl/certs/nodeagent-a.pem"}]`}, []string{"in:1: note: settings.pki.a is trusted by"},
	},
	{
		"credential providers", k8s + "credential-providers.a = {enabled = true, image-patterns = ['b'], cache-duration = '1h', environment = {C = 'd'}}",
		[]string{`kubelet.credentialProviders.a.cacheDuration "1h"`, "kubelet.credentialProviders.a.enabled true", `kubelet.credentialProviders.a.environment.C "d"`, `kubelet.credentialProviders.a.matchImages ["b"]`}, nil,
	},
	{
		"container runtime", "[settings.container-runtime]\nmax-concurrent-downloads = 5\nconcurrent-download-chunk-size = '8mb'\nsnapshotter = 'soci'",
		[]string{
			`containerd.config ["version = 2\n\n[plugins]\n[plugins.'io.containerd.grpc.v1.cri']\nmax_concurrent_downloads = 5\n\n[plugins.'io.containerd.transfer.v1.local']\nconcurrent_layer_fetch_buffer = 8388608\n"]`,
			"containerd.fastImagePull true",
		}, nil,
	},
	{
		"registries", "[settings.container-registry]\nmirrors = [{registry = '*', endpoint = ['a']}, {registry = '*', endpoint = ['b']}]\ncredentials = [{registry = 'c', username = 'd', identitytoken = 'e'}]",
		[]string{`containerd.credentials.c.identityToken "e"`, `containerd.credentials.c.username "d"`, `containerd.mirrors.* ["a","b"]`}, nil,
	},
	{"the older mirrors", "[settings.container-registry.mirrors]\n'docker.io' = ['a']", []string{`containerd.mirrors.docker.io ["a"]`}, nil},
	{
		"host", `[settings]
autoscaling.should-wait = true
kernel = {sysctl = {'a.b' = '1'}, modules = {c = {allowed = true, autoload = true}}}
network = {hostname = 'd', hosts = [['10.0.0.1', ['e']], ['10.0.0.1', ['f']]]}
dns = {name-servers = ['10.0.0.2'], search-list = ['g']}`,
		[]string{
			`host.domains ["g"]`, `host.hostname "d"`, `host.hosts.10.0.0.1 ["e","f"]`, "host.modules.c.allowed true", "host.modules.c.load true",
			`host.nameservers ["10.0.0.2"]`, `host.sysctls.a.b "1"`, "warmPool true",
		}, nil,
	},
	{
		"proxy", "[settings]\nkubernetes.api-server = 'https://api:443'\nnetwork = {https-proxy = 'p:1', no-proxy = ['a', 'localhost']}",
		[]string{
			`cluster.endpoint "https://api:443"`,
			`host.environment.containerd.HTTPS_PROXY "p:1"`, `host.environment.containerd.NO_PROXY "a,localhost,127.0.0.1,api,.cluster.local"`,
			`host.environment.containerd.https_proxy "p:1"`, `host.environment.containerd.no_proxy "a,localhost,127.0.0.1,api,.cluster.local"`,
			`host.environment.kubelet.HTTPS_PROXY "p:1"`, `host.environment.kubelet.NO_PROXY "a,localhost,127.0.0.1,api,.cluster.local"`,
			`host.environment.kubelet.https_proxy "p:1"`, `host.environment.kubelet.no_proxy "a,localhost,127.0.0.1,api,.cluster.local"`,
		}, nil,
	},
	{
		"init alone binds nothing", storageHead + "'init', '-t', 'ext4', '--disks', '/dev/a', '/dev/b']]",
		[]string{"disks.binds []", `disks.devices ["/dev/a","/dev/b"]`, `disks.filesystem "ext4"`, `disks.strategy "raid0"`}, nil,
	},
	{"bare bind", storageHead + "'init'], ['apiclient', 'ephemeral-storage', 'bind']]", []string{`disks.strategy "raid0"`}, nil},
	{
		"bind with folders", storageHead + "'init'], ['apiclient', 'ephemeral-storage', 'bind', '--dirs', '/var/log/pods/', '/var/lib/host-containerd']]",
		[]string{`disks.binds ["/var/log/pods"]`, `disks.strategy "raid0"`}, []string{"in:3: note: settings.bootstrap-commands.a: /var/lib/host-containerd"},
	},
	{"bind alone", storageHead + "'bind']]", nil, []string{"in:3: error: settings.bootstrap-commands.a: ephemeral-storage bind has no disks"}},
	{
		"steps that run only on Bottlerocket", `[settings]
bootstrap-commands.a = {mode = 'once', essential = true, commands = [['apiclient', 'set', 'secret']]}
bootstrap-containers.b = {mode = 'once', essential = true}
bootstrap-containers.c = {mode = 'always'}
bootstrap-containers.d = {mode = 'off', essential = true}`, nil,
		[]string{
			"in:2: error: settings.bootstrap-commands.a: apiclient set is essential", "in:3: error: settings.bootstrap-containers.b is essential",
			"in:4: warning: settings.bootstrap-containers.c runs only", "in:5: note: settings.bootstrap-containers.d has mode off",
		},
	},
	{
		"foreign settings", "[settings]\naws.config = 'a'\naws.region = 'b'\nhost-containers.admin.enabled = true\nhost-containers.mine.enabled = true\nhost-containers.off.enabled = false\nmotd = 'c'", nil,
		[]string{
			"in:2: error: settings.aws.config has no effect", "in:3: note: settings.aws.region", "in:4: note: settings.host-containers.admin",
			"in:5: warning: settings.host-containers.mine", "in:6: note: settings.host-containers.off", "in:7: note: settings.motd",
		},
	},
	{
		"mistakes", "max-pods = 1\n[settings]\nkubernets.a = 1\ncluster-name = 'a'\n" + k8s + "maxPods = 1\ncluster-names = 'a'\nzebra = 1\nevent-qps = 'many'\nnode-taints.a = 'NoSchedule'", nil,
		[]string{
			"in:1: error: max-pods: Bottlerocket's keys are all under [settings], such as [settings.kubernetes]; did you mean settings.kubernetes.max-pods?",
			"in:7: error: settings.kubernetes.cluster-names: unknown key; did you mean cluster-name?", "in:6: error: settings.kubernetes.maxPods: unknown key; did you mean max-pods?",
			"in:8: warning: settings.kubernetes.zebra: unknown key", "in:10: error: settings.kubernetes.node-taints.a:", "in:9: error: settings.kubernetes.event-qps: want a whole number",
			"in:4: error: settings.cluster-name: unknown key here", "in:3: error: settings.kubernets: unknown key; did you mean kubernetes?",
		},
	},
	{"labels without node-", k8s + "labels.a = 'b'", nil, []string{"in:2: error: settings.kubernetes.labels: unknown key; did you mean node-labels?"}},
	{"dots without quotes", "[settings.kernel.sysctl]\nvm.swappiness = 1", []string{`host.sysctls.vm.swappiness "1"`}, []string{"in:2: warning: settings.kernel.sysctl: vm.swappiness is read as one key"}},
	{"a slash without quotes", "[settings.kubernetes.node-labels]\na/b = 'c'", nil, []string{"in:2: error: invalid TOML"}},
}

func TestRead(t *testing.T) {
	for _, c := range readCases {
		t.Run(c.name, func(t *testing.T) {
			spec, f := read(c.input)
			if got := describe(spec); !cmp.Equal(got, c.want) {
				t.Errorf("\n got %q\nwant %q", got, c.want)
			}
			checkFindings(t, f, c.findings)
		})
	}
}

func TestOnlyKubernetesSettingsMakeANode(t *testing.T) {
	if spec, _ := read(k8s + "max-pods = 1"); !spec.Joins.Value || spec.Kubelet.ReserveMemoryFor.Value != node.ReserveForMaxPods {
		t.Errorf("got Joins %v and ReserveMemoryFor %v", spec.Joins, spec.Kubelet.ReserveMemoryFor)
	}
	if spec, _ := read("[settings.dns]\nsearch-list = ['a']"); spec.Joins.Set || spec.Kubelet.ReserveMemoryFor.Set {
		t.Errorf("got Joins %v and ReserveMemoryFor %v", spec.Joins, spec.Kubelet.ReserveMemoryFor)
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range readCases {
		f.Add(c.input)
	}
	f.Fuzz(func(t *testing.T, input string) {
		spec, findings := read(input)
		if findings.HasErrors() {
			return
		}
		if text := Write(withArgs(spec), &findings); !findings.HasErrors() {
			if _, again := read(text); again.HasErrors() {
				t.Errorf("Write made\n%s\nwhich reads as %q", text, again)
			}
		}
	})
}
