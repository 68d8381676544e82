package bottlerocket

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/dialect/leftover"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// withArgs splits the flags that Read gives, as Write expects.
func withArgs(spec node.Spec) node.Spec {
	for _, flag := range leftover.Move(&spec.Kubelet.Flags) {
		name, value, _ := strings.Cut(strings.TrimPrefix(flag.Value, "--"), "=")
		spec.Kubelet.Args = append(spec.Kubelet.Args, node.Arg{Name: name, Value: value, At: flag.At})
	}
	return spec
}

func native(text string) node.Spec {
	var f finding.List
	documents, _ := tree.ParseYAML(text, finding.Start("in", text), &f)
	spec := tree.Decode[node.Spec](documents[0], "", &f)
	lo.Must0(len(f) == 0, "%v", f)
	return withArgs(spec)
}

func TestWrite(t *testing.T) {
	spec := native(`
cluster: {name: a, endpoint: b, certificateAuthority: "-----BEGIN CERTIFICATE-----", serviceCIDR: 172.20.0.0/16}
taints: [{key: c, value: old, effect: NoSchedule}, {key: c, effect: NoExecute}, {key: c, value: new, effect: NoSchedule}]
kubelet:
  flags: [--v=3]
  config: {evictionHard: {memory.available: 5%}, cgroupDriver: systemd, topologyManagerPolicyOptions: {d: "true"}}
containerd:
  config: ["version = 3\nplugins.'io.containerd.cri.v1.images'.max_concurrent_downloads = 4"]
disks: {strategy: raid0, unbound: [/var/log/pods, /var/lib/containerd]}
host: {environment: {default: {https_proxy: p, NO_PROXY: "localhost, e"}}}`)
	want := `[settings]
[settings.bootstrap-commands]
[settings.bootstrap-commands.000-mount-instance-storage]
commands = [['apiclient', 'ephemeral-storage', 'init'], ['apiclient', 'ephemeral-storage', 'bind', '--dirs', '/var/lib/kubelet', '/var/lib/soci-snapshotter']]
essential = true
mode = 'always'

[settings.container-runtime]
max-concurrent-downloads = 4

[settings.kubernetes]
api-server = 'https://b'
cluster-certificate = '` + pem + `'
cluster-dns-ip = '172.20.0.10'
cluster-name = 'a'
log-level = 3

[settings.kubernetes.eviction-hard]
'memory.available' = '5%'
'nodefs.available' = '10%'
'nodefs.inodesFree' = '5%'

[settings.kubernetes.node-taints]
c = [':NoExecute', 'new:NoSchedule']

[settings.kubernetes.topology-manager-policy-options]
d = true

[settings.network]
https-proxy = 'p'
no-proxy = ['e']
`
	var f finding.List
	before := describe(spec)
	if diff := cmp.Diff(want, Write(spec, &f)); diff != "" {
		t.Error(diff)
	}
	checkFindings(t, f, nil)
	if diff := cmp.Diff(before, describe(spec)); diff != "" {
		t.Errorf("Write changed its input: %s", diff)
	}
}

func TestWriteDropsNothing(t *testing.T) {
	const cannot = "in:1: error: Bottlerocket's settings cannot express "
	for input, want := range map[string]string{
		"scripts: {run: [{name: tune.sh, content: a}]}":    cannot + "the script tune.sh",
		"host: {files: [{path: /a}]}":                      cannot + "the file /a",
		"host: {units: [{name: a.service}]}":               cannot + "the unit a.service",
		"host: {updates: external}":                        cannot + "host.updates",
		"host: {environment: {kubelet: {A: b}}}":           cannot + "host.environment.kubelet.A",
		"host: {environment: {kubelet: {HTTPS_PROXY: b}}}": cannot + "a HTTPS_PROXY that differs",
		"host: {environment: {default: {HTTP_PROXY: b}}}":  cannot + "an HTTP_PROXY",
		"kubelet: {config: {featureGates: {A: true}}}":     cannot + "kubelet config featureGates.A",
		"kubelet: {config: {readOnlyPort: 10255}}":         cannot + "kubelet config readOnlyPort",
		"kubelet: {flags: [--root-dir=/a]}":                cannot + "the kubelet flag --root-dir",
		"kubelet: {maxPodsExpression: '1'}":                cannot + "kubelet.maxPodsExpression",
		"kubelet: {prefixDelegation: true}":                cannot + "kubelet.prefixDelegation",
		"kubelet: {mode: 'off'}":                           cannot + "kubelet.mode",
		"containerd: {config: ['root = \"/a\"']}":          cannot + "containerd config root",
		"containerd: {baseRuntimeSpec: {a: 1}}":            cannot + "containerd.baseRuntimeSpec.a",
		"disks: {strategy: raid10}":                        cannot + "the disk strategy raid10",
		"disks: {strategy: raid0, binds: [/a]}":            cannot + "a bind of /a",
		"disks: {volumes: [{device: /dev/a}]}":             cannot + "the volume /dev/a",
		"cluster: {outpost: true}":                         cannot + "cluster.outpost",
		"labels: {a: '${zone}'}":                           cannot + "the instance fact in label a",
		"labels: {a: " + node.Unknown + "}":                cannot + "the value of settings.kubernetes.node-labels.a, which is known only at boot",
		"cluster: {name: a}":                               "in:1: error: Bottlerocket does not look up a cluster",
		"kubelet: {config: {maxPods: 20}}":                 "in:1: warning: Bottlerocket reserves memory for max-pods",
	} {
		t.Run(input, func(t *testing.T) {
			var f finding.List
			Write(native(input), &f)
			checkFindings(t, f, []string{want})
		})
	}
}

func checkRoundTrip(t *testing.T, spec node.Spec) {
	t.Helper()
	var f finding.List
	text := Write(withArgs(spec), &f)
	again, more := read(text)
	f = append(f, more...)
	if diff := cmp.Diff(describe(spec), describe(again)); diff != "" || f.Count(finding.Note) < len(f) {
		t.Fatalf("%s\n%q\n%s", diff, f, text)
	}
}

func TestWhatIsReadIsWrittenBack(t *testing.T) {
	for _, c := range readCases {
		if spec, f := read(c.input); !f.HasErrors() {
			t.Run(c.name, func(t *testing.T) { checkRoundTrip(t, spec) })
		}
	}
}

type generator struct{ *rand.Rand }

func (g generator) word() string {
	pieces := []string{"a", "b.c", "/", " ", "'", `"`, "'''", `\`, "\n", "\r", "\t", "\x00", "\x7f", "#", "=", "[x]", "é", "\u2028", "1", "true"}
	return strings.Join(lo.Times(1+g.IntN(4), func(int) string { return pieces[g.IntN(len(pieces))] }), "")
}

func (g generator) text() node.Text { return tree.Of(g.word(), finding.Pos{}) }

func (g generator) texts() node.Texts { return tree.Of([]string{g.word(), g.word()}, finding.Pos{}) }

func (g generator) textMap() map[string]node.Text {
	return map[string]node.Text{g.word(): g.text(), g.word(): tree.Of("", finding.Pos{})}
}

func (g generator) value(m form) *tree.Value {
	var at finding.Pos
	switch m {
	case number:
		return tree.NewInt(g.Int64N(3), at)
	case boolean:
		return tree.NewBool(g.IntN(2) == 0, at)
	case texts:
		return tree.Encode(g.texts(), at)
	case switchSet:
		return tree.Encode(map[string]string{g.word(): "true"}, at)
	case textMap, typedMap:
		return tree.Encode(g.textMap(), at)
	}
	return tree.Encode(g.text(), at)
}

func (g generator) spec() node.Spec {
	var at finding.Pos
	spec := node.Spec{
		Labels: g.textMap(),
		Taints: []node.Taint{{Key: g.word(), Value: g.word(), Effect: "NoSchedule"}},
		Containerd: node.Containerd{
			Mirrors:     map[string]node.Texts{g.word(): g.texts(), g.word(): g.texts()},
			Credentials: map[string]node.RegistryCredential{g.word(): {Username: g.text(), Password: g.text()}},
		},
		Host: node.Host{Sysctls: g.textMap(), Hostname: g.text(), Domains: g.texts(), Hosts: map[string]node.Texts{g.word(): g.texts()}},
	}
	spec.Kubelet.ReserveMemoryFor = tree.Of(node.ReserveForMaxPods, at)
	spec.Kubelet.CredentialProviders = map[string]node.CredentialProvider{g.word(): {Enabled: tree.Of(true, at), MatchImages: g.texts(), Environment: g.textMap()}}
	for _, field := range kubeletFields {
		if g.IntN(3) == 0 {
			spec.Kubelet.SetConfig(g.value(field.form), field.path()...)
		}
	}
	// What Write and Read spell out.
	if hard := spec.Kubelet.Config.Get("evictionHard"); hard != nil {
		tree.Merge(hard, tree.Encode(node.DefaultEvictionHard(), at))
	}
	if spec.Kubelet.Config.Get("memorySwap") != nil {
		spec.Kubelet.SetConfig(tree.NewBool(false, at), "failSwapOn")
	}
	return spec
}

func TestRoundTripWithAwkwardText(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(1, 2))}
	for range 300 {
		checkRoundTrip(t, g.spec())
	}
}
