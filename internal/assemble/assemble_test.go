package assemble

import (
	"slices"
	"strings"
	"testing"

	"github.com/nodeagent/nodeagent/internal/finding"
)

func nodeWith(spec string) string {
	return "apiVersion: nodeagent/v1\nkind: Node\nspec: {" + spec + "}\n"
}

// TestStockImagesRules holds the output to what images that repair nothing need.
func TestStockImagesRules(t *testing.T) {
	const bottlerocketOnly = `[settings]
motd = "hi"
host-containers.admin.enabled = true
bootstrap-containers.a = {source = "a.io/b", mode = "once"}
kernel = {lockdown = "integrity", sysctl = {"vm.swappiness" = "1"}}
ntp.time-servers = ["a", "b"]
`
	const bottlerocketPods = "[settings.kubernetes]\nmax-pods = 100\n"
	for name, test := range map[string]struct {
		to, in      string
		has, hasNot []string
	}{
		"a map flag becomes config, which merges": {
			NodeConfig, nodeWith("kubelet: {flags: [--kube-reserved=cpu=1, --event-qps=0]}"),
			[]string{"kubeReserved:\n        cpu: \"1\"\n", "- --event-qps=0\n"}, []string{"--kube-reserved", "memory", "maxPods"},
		},
		"only a flag clears a map": {NodeConfig, nodeWith("kubelet: {flags: [--eviction-hard=]}"), []string{"- --eviction-hard=\n"}, []string{"evictionHard"}},
		"repairs are written out": {
			NodeConfig, nodeWith("kubelet: {flags: [--container-runtime=remote], config: {maxPods: 7}}"),
			[]string{"maxPods: 7"}, []string{"container-runtime"},
		},
		"kubelet's own pod limit":         {NodeConfig, "#!/bin/sh\n/etc/eks/bootstrap.sh shop --use-max-pods false", []string{"maxPods: 110"}, []string{"#!", "memory"}},
		"memory reserved for max-pods":    {NodeConfig, bottlerocketPods, []string{"memory: 1355Mi"}, []string{"cpu"}},
		"an expression is not worked out": {NodeConfig, nodeWith("kubelet: {maxPodsExpression: max_pods - 1}"), []string{"max_pods - 1"}, []string{"maxPods:"}},
		"the instance ID is not baked in": {NodeConfig, nodeWith("nameFrom: instanceId, labels: {z: '${zone}'}"), []string{"InstanceIdNodeName: true", "z=${zone}"}, []string{"i-0123", "=us-east"}},
		"mirrors are files beside config_path": {
			NodeConfig, nodeWith(`containerd: {pauseImage: a.io/pause:1, config: ['plugins."io.containerd.grpc.v1.cri".registry.mirrors."docker.io".endpoint = ["https://m"]']}`),
			[]string{"/etc/containerd/certs.d/docker.io/hosts.toml", "sandbox_image = 'a.io/pause:1'"}, []string{"mirrors", "cri.v1"},
		},
		"Amazon Linux 2's drop-in folder": {
			NodeConfig, "#!/bin/sh\necho 'oom_score = -9' > /etc/containerd/config.d/a.toml", []string{"config: |\n      oom_score = -9"}, nil,
		},
		"a script gets its #! line": {
			NodeConfig, "Content-Type: multipart/mixed; boundary=B\n\n--B\nContent-Type: text/x-shellscript\nX-Team: a\n\nmkdir /a\n--B--\n",
			[]string{"X-Team: a\n\n#!/bin/bash\nmkdir /a"}, nil,
		},
		"files add to the user's": {
			NodeConfig, nodeWith("host: {files: [{path: /a}]}"), []string{"merge_how: list(append)"}, nil,
		},
		"eviction is spelt whole": {
			BootstrapSh, nodeWith("kubelet: {config: {evictionHard: {memory.available: 5%}}}"),
			[]string{"--eviction-hard=memory.available<5%,nodefs.available<10%,nodefs.inodesFree<5%"}, []string{"jq", "multipart"},
		},
		"reservations are completed on the node": {
			BootstrapSh, nodeWith("kubelet: {config: {kubeReserved: {cpu: '1'}}}"), []string{"--kube-reserved=cpu=1", "&$reserved,"}, []string{"Mi"},
		},
		"a field with no flag": {BootstrapSh, nodeWith("kubelet: {config: {shutdownGracePeriod: 1m}}"), []string{`jq '. * {"shutdownGracePeriod":"1m"}'`}, nil},
		"the call runs last": {
			BootstrapSh, nodeWith("scripts: {run: [{name: zzz.sh, content: 'mkdir /a'}]}"), []string{`filename="zzzz-bootstrap.sh"`}, nil,
		},
		"Bottlerocket keeps what only it carries out": {
			Bottlerocket, bottlerocketOnly,
			[]string{
				"[settings.host-containers.admin]\nenabled = true\n", "[settings.kernel]\nlockdown = 'integrity'\n", "'vm.swappiness' = '1'",
				"[settings.bootstrap-containers.a]\nmode = 'once'\nsource = 'a.io/b'\n", "time-servers = ['a', 'b']", "motd = 'hi'",
			}, nil,
		},
		"also from a node class": {
			Bottlerocket, "{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: a}, spec: {amiFamily: Bottlerocket, userData: \"[settings.updates]\\nseed = 7\"}}",
			[]string{"[settings.updates]\nseed = 7\n"}, nil,
		},
		"a proxy": {Bottlerocket, "[settings.network]\nhttps-proxy = 'p:1'", []string{"https-proxy = 'p:1'"}, nil},
		"Bottlerocket's default reservation stays its own": {Bottlerocket, bottlerocketPods, []string{"max-pods = 100"}, []string{"kube-reserved"}},
	} {
		t.Run(name, func(t *testing.T) {
			out, f := assemble(test.to, describedCluster(t), test.in)
			if f.HasErrors() {
				t.Fatal(f)
			}
			for _, text := range slices.Concat(test.has, test.hasNot) {
				if want := slices.Contains(test.has, text); strings.Contains(out, text) != want {
					t.Errorf("has %q: want %t, in\n%s", text, want, out)
				}
			}
		})
	}
}

func TestWhatCannotBeSaidIsRefused(t *testing.T) {
	const al2Class = "{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: a}, spec: {amiFamily: AL2, userData: "
	const volume = "disks: {volumes: [{device: /dev/xvdb, path: /a}]}"
	for _, test := range []struct{ to, in, want string }{
		{NodeConfig, nodeWith(volume), "the volume /dev/xvdb"},
		{NodeConfig, nodeWith("warmPool: true"), "warmPool"},
		{NodeConfig, nodeWith("kubelet: {prefixDelegation: true}"), "kubelet.prefixDelegation"},
		{NodeConfig, nodeWith("kubelet: {mode: 'off'}"), "starts no kubelet"},
		{NodeConfig, nodeWith("labels: {a: '${tag:Team}'}"), "the instance fact in label a"},
		{NodeConfig, nodeWith("disks: {strategy: raid0, filesystem: ext4}"), "disks.filesystem"},
		{NodeConfig, nodeWith("scripts: {run: [{name: a, stage: afterKubelet, content: x}]}"), "the script a at stage afterKubelet"},
		{NodeConfig, nodeWith(`kubelet: {flags: ['--root-dir=/a\\b']}`), "a backslash"},
		{NodeConfig, "#!/bin/sh\n/etc/eks/bootstrap.sh shop\nkubectl get nodes", "uses kubectl"},
		{NodeConfig, "#!/bin/sh\n/etc/eks/bootstrap.sh other", "the cluster is other here, but the endpoint is that of shop"},
		{BootstrapSh, nodeWith(volume), "the volume /dev/xvdb"},
		{BootstrapSh, nodeWith("nameFrom: instanceId"), "nameFrom"},
		{BootstrapSh, nodeWith("kubelet: {maxPodsExpression: '1'}"), "kubelet.maxPodsExpression"},
		{BootstrapSh, nodeWith(`kubelet: {flags: ['--root-dir=/100%h']}`), "--root-dir"},
		{BootstrapSh, "#!/bin/sh\necho '{apiVersion: node.eks.aws/v1alpha1, kind: NodeConfig}' > /etc/eks/nodeadm.d/a.yaml", "/etc/eks/nodeadm.d"},
		{Bottlerocket, "#!/bin/sh\nmkdir /a", "the script part-002"},
		{Bottlerocket, nodeWith("kubelet: {flags: [--eviction-hard=]}"), "eviction"},
		{Native, al2Class + "'#!/bin/sh\n\nsed -i s/a/b/ /etc/kubernetes/kubelet/kubelet-config.json'}}", "only after a call of bootstrap.sh"},
		{Native, nodeWith("kubelet: {config: {maxPod: 1}}"), "did you mean maxPods"},
		{Native, nodeWith("host: {files: [{path: /a, content: " + strings.Repeat("a", 17000) + "}]}"), "16 KiB; pass --gzip"},
	} {
		out, f := assemble(test.to, describedCluster(t), test.in)
		if out != "" || !slices.ContainsFunc(f, func(each finding.Finding) bool {
			return each.Severity == finding.Error && strings.Contains(each.Message, test.want)
		}) {
			t.Errorf("--to %s %.100q: output %q, findings %q; want an error with %q", test.to, test.in, out, f, test.want)
		}
	}
}

func TestTheGuardRefusesOutputThatDiffers(t *testing.T) {
	write := targets[Native]
	t.Cleanup(func() { targets[Native] = write })
	targets[Native] = func(a *assembly) []byte { return []byte(strings.Replace(string(write(a)), "kept", "lost", 1)) }
	if out, f := assemble(Native, describedCluster(t), nodeWith("labels: {a: kept}")); out != "" || !strings.Contains(f[0].Message, "cannot express node.labels.a") {
		t.Errorf("output %q, findings %q", out, f)
	}
}
