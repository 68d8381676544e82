package kops

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/mimeparts"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

func parse(text string, f *finding.List) []*tree.Value {
	docs, _ := tree.ParseYAML(text, finding.Start("in", text), f)
	return docs
}

// read puts the group on line 1 and the cluster, if any, after it.
func read(group, cluster string) (node.Spec, []mimeparts.Part, finding.List) {
	text := "{apiVersion: kops.k8s.io/v1alpha2, kind: InstanceGroup, metadata: {name: g}, spec: {" + group + "}}\n"
	if cluster != "" {
		text += "--- {apiVersion: kops.k8s.io/v1alpha2, kind: Cluster, metadata: {name: shop}, spec: {" + cluster + "}}\n"
	}
	var f finding.List
	spec, parts := Read(parse(text, &f), "g", &f)
	return spec, parts, f.Sorted()
}

func TestRead(t *testing.T) {
	for name, test := range map[string]struct {
		group, cluster, want string
		findings             []string
	}{
		"labels and taints": {
			group:    "manager: Karpenter, nodeLabels: {a: group, kops.k8s.io/instancegroup: g}, taints: ['k=v:NoSchedule', 'e=:NoExecute']",
			cluster:  "kubelet: {nodeLabels: {a: cluster, b: ''}, taints: ['c:NoSchedule']}",
			findings: []string{"in:1: note: label kops.k8s.io/instancegroup is left out"},
			want: `{cluster: {name: shop}, labels: {a: group, b: ""}, taints: [{key: karpenter.sh/unregistered, effect: NoExecute},
				{key: c, effect: NoSchedule}, {key: k, value: v, effect: NoSchedule}, {key: e, effect: NoExecute}]}`,
		},
		"kubelet": {
			group: `kubelet: {maxPods: 40, evictionHard: "a<1, b<2", featureGates: {A: "true"}, eventQPS: 0, eventRecordQPS: 9, logLevel: 4,
				clusterDNS: "10.0.0.2,10.0.0.3", anonymousAuth: false, hostnameOverride: "@aws"}`,
			cluster: `clusterDNSDomain: corp, serviceClusterIPRange: 10.0.0.0/16, kubelet: {maxPods: 9, featureGates: {B: "false"}}, masterKubelet: {podPidsLimit: 1}`,
			want: `{cluster: {name: shop, serviceCIDR: 10.0.0.0/16}, nameFrom: privateDnsName, kubelet: {flags: ['"--eviction-hard=a<1, b<2"', --v=4],
				config: {maxPods: 40, featureGates: {A: true, B: false}, eventRecordQPS: 0, clusterDNS: [10.0.0.2, 10.0.0.3], clusterDomain: corp,
				authentication: {anonymous: {enabled: false}}}}}`,
		},
		"the cluster's sysctl wins": {
			group: "sysctlParameters: [a.b=1, 'c.d = 2 3'], updatePolicy: external", cluster: "sysctlParameters: [a.b=2], updatePolicy: automatic",
			want: `{cluster: {name: shop}, host: {sysctls: {a.b: "2", c.d: 2 3}, updates: external}}`,
		},
		"the group's asset wins": {
			group:    "fileAssets: [{name: n, content: aGk=, isBase64: true, mode: 0600}, {path: /m, roles: [Master]}]",
			cluster:  "fileAssets: [{name: n, content: other}, {path: /c, content: aGk, isBase64: true, roles: [Node]}]",
			want:     `{cluster: {name: shop}, host: {files: [{path: /srv/kubernetes/assets/n, content: hi, mode: "0600"}, {path: /c, content: hi, mode: "0440"}]}}`,
			findings: []string{"in:2: note: fileAssets: this entry is not used"},
		},
		"hooks": {
			group: `hooks: [{roles: [Master], manifest: x}, {manifest: ExecStart=/a, before: [kubelet], requires: [a.mount b.service]},
				{name: c.timer, useRawManifest: true, manifest: "[Timer]"}, {name: off, disabled: true}]`,
			cluster: "hooks: [{name: off.service, manifest: x}]",
			want: `{cluster: {name: shop}, host: {units: [{name: kops-hook-0-ig.service, content:
				"[Unit]\nDescription=kOps hook kops-hook-0-ig.service\nRequires=a.mount\nRequires=b.service\nBefore=kubelet.service\n\n[Service]\nExecStart=/a\n"},
				{name: c.timer, content: "[Timer]"}, {name: off.service, disabled: true}]}}`,
			findings: []string{"in:3: note: hook off.service is not used"},
		},
		"volumes": {
			group: "volumeMounts: [{device: /dev/xvdd, path: /d, filesystem: btfs, formatOptions: [-f], mountOptions: [noatime]}]",
			want:  "{disks: {volumes: [{device: /dev/xvdd, path: /d, filesystem: btrfs, formatOptions: [-f], mountOptions: [noatime]}]}}",
		},
		"warm pool":     {group: "warmPool: {}", want: "{warmPool: true}"},
		"warm pool off": {group: "warmPool: {maxSize: 0}", cluster: "warmPool: {maxSize: 2}", want: "{cluster: {name: shop}}"},
		"bastion": {
			group: "role: Bastion", cluster: "warmPool: {}", want: `{cluster: {name: shop}, kubelet: {mode: "off"}}`,
			findings: []string{"in:1: note: role Bastion"},
		},
		"control plane": {
			group: "role: Master, fileAssets: [{path: /a, content: x, roles: [ControlPlane]}]", cluster: "masterKubelet: {maxPods: 5}",
			want: `{cluster: {name: shop}, taints: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}], kubelet: {config: {maxPods: 5}},
				host: {files: [{path: /a, content: x, mode: "0440"}]}}`,
			findings: []string{"in:1: warning: role Master: nodeagent installs no control plane"},
		},
		"cloud side": {
			group: "minSize: 1, image: x", cluster: "etcdClusters: [], kubeProxy: {}, kubeDNS: {}", want: "{cluster: {name: shop}}",
			findings: []string{"in:1: note: only the cloud side uses image, minSize, etcdClusters, kubeDNS, kubeProxy;"},
		},
		"not carried out": {
			group: "packages: [a], kubelet: {allowPrivileged: true}, hooks: [{name: h}], warmPool: {enableLifecycleHook: true}", want: "{warmPool: true}",
			findings: []string{
				"in:1: warning: hook h.service has neither", "in:1: warning: spec.kubelet.allowPrivileged is not carried out",
				"in:1: warning: spec.packages is not carried out", "in:1: warning: warmPool.enableLifecycleHook is not carried out",
			},
		},
		"misspelt": {
			group: "nodelabels: {}, machinetype: x, pakages: [], kubelet: {maxPod: 1}", cluster: "fileAsset: []", want: "{cluster: {name: shop}}",
			findings: []string{
				"in:1: error: spec.kubelet.maxPod: unknown key; did you mean maxPods?", "in:1: error: spec.machinetype",
				"in:1: error: spec.nodelabels", "in:1: error: spec.pakages", "in:2: error: spec.fileAsset",
			},
		},
		"bad values": {
			group: "sysctlParameters: [a], volumeMounts: [{path: /a}], hooks: [{name: ../x}], additionalUserData: [{name: a}], kubelet: 1", want: "{}",
			findings: []string{
				"in:1: error: additionalUserData", `in:1: error: hooks: "../x"`, "in:1: error: spec.kubelet: want a map",
				"in:1: error: sysctlParameters", "in:1: error: volumeMounts",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			spaced := strings.NewReplacer("\t", " ").Replace
			spec, _, f := read(spaced(test.group), test.cluster)
			if diff := cmp.Diff(parse(spaced(test.want), &f)[0].YAML(), tree.Encode(spec, finding.Pos{}).YAML()); diff != "" {
				t.Error(diff)
			}
			if !slices.EqualFunc(f, test.findings, func(got finding.Finding, want string) bool { return strings.HasPrefix(got.String(), want) }) {
				t.Errorf("findings:\n got %q\nwant %q", f, test.findings)
			}
		})
	}
}

func TestExecContainerKeepsTextAsText(t *testing.T) {
	spec, _, f := read(`hooks: [{name: a@b, execContainer: {image: busybox, command: [sh, -c, "echo \"$HOME\" 5%\nExecStop=/x \\", ";", ""],
  environment: {TOKEN: "s3 $cret"}}}]`, "")
	unit := spec.Host.Units[0].Content.Value
	const end = ` --env-file /etc/kubernetes/hooks/a@b.service.env docker.io/library/busybox:latest a-b-service ` +
		`sh -c "echo \"$$HOME\" 5%%\x0aExecStop=/x \\" ";" ""` + "\n"
	if !strings.HasSuffix(unit, end) || !strings.Contains(unit, "\nAfter=containerd.service\n") || strings.Contains(unit, "cret") || len(f) > 0 {
		t.Errorf("%s%q", unit, f)
	}
	if file := spec.Host.Files[0]; file.Mode != "0600" || file.Content.Value != "TOKEN=s3 $cret\n" {
		t.Errorf("environment file = %+v", file)
	}
}

func TestQualified(t *testing.T) {
	for image, want := range map[string]string{
		"busybox:1":         "docker.io/library/busybox:1",
		"me/tool":           "docker.io/me/tool:latest",
		"docker.io/busybox": "docker.io/library/busybox:latest",
		"localhost/a":       "localhost/a:latest",
		"host:5000/a":       "host:5000/a:latest",
		"a.io/b@sha256:0":   "a.io/b@sha256:0",
	} {
		if got := qualified(image); got != want {
			t.Errorf("qualified(%q) = %q, want %q", image, got, want)
		}
	}
}

func TestAdditionalUserData(t *testing.T) {
	_, parts, f := read(`additionalUserData: [{name: a.sh, type: text/x-shellscript, content: "#!/bin/sh\n--BOUNDARY\necho é\n"},
  {name: b, type: text/cloud-config, content: "runcmd: [x]\n"}]`, "")
	if len(parts) != 2 || len(f) > 0 {
		t.Fatal(parts, f)
	}
	if p := parts[0]; p.Kind != mimeparts.Script || p.Filename != "a.sh" || p.Body != "#!/bin/sh\n--BOUNDARY\necho é\n" || p.SeenByCloudInit {
		t.Errorf("first part = %+v", p)
	}
	if p := parts[1]; p.Kind != mimeparts.CloudConfig || p.At.String() != "in:2" {
		t.Errorf("second part = %+v", p)
	}
}

func FuzzRead(f *testing.F) {
	f.Add("role: Master, hooks: [{execContainer: {image: a}}], kubelet: {taints: [a]}, fileAssets: [{name: a}]", "warmPool: {}, kubelet: {nodeLabels: {}}")
	f.Fuzz(func(t *testing.T, group, cluster string) {
		spec, _, _ := read(group, cluster)
		for _, unit := range spec.Host.Units {
			if strings.ContainsAny(unit.Name, "/ \n") {
				t.Errorf("unit name %q", unit.Name)
			}
		}
	})
}
