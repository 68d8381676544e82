package karpenter

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/tree"
)

func parse(t *testing.T, text string) []*tree.Value {
	t.Helper()
	var f finding.List
	docs, _ := tree.ParseYAML(text, finding.Start("in", text), &f)
	if len(f) > 0 {
		t.Fatal(f)
	}
	return docs
}

// expect checks that the findings start with the texts, in order.
func expect(t *testing.T, f finding.List, want []string) {
	t.Helper()
	if !slices.EqualFunc(f.Sorted(), want, func(got finding.Finding, want string) bool { return strings.HasPrefix(got.String(), want) }) {
		t.Errorf("findings:\n got %q\nwant %q", f.Sorted(), want)
	}
}

// pool and class return one-line documents, so that a finding's line says which it is about.
func pool(version, metadata, template string) string {
	return "{apiVersion: karpenter.sh/" + version + ", kind: NodePool, metadata: {name: p, " + metadata +
		"}, spec: {template: {spec: {nodeClassRef: {name: c}, " + template + "}}}}\n---\n"
}

func class(name, spec string) string {
	return "{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: " + name + "}, spec: {" + spec + "}}\n---\n"
}

func TestReadWholeNode(t *testing.T) {
	docs := parse(t, `apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: batch}
spec:
  weight: 5
  template:
    metadata:
      labels: {team: data, node-restriction.kubernetes.io/pci: "true"}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: fast}
      requirements:
      - {key: tier, operator: In, values: [gold, tin]}
      - {key: tier, operator: NotIn, values: [tin]}
      - {key: shard, operator: Exists}
      - {key: absent, operator: DoesNotExist}
      - {key: kubernetes.io/arch, operator: In, values: [arm64]}
      - {key: karpenter.sh/capacity-type, operator: In, values: [spot]}
      taints: [{key: a, value: b, effect: NoSchedule}]
      startupTaints: [{key: c, effect: NoExecute}]
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: fast}
spec:
  role: nodes
  instanceStorePolicy: RAID0
  kubelet: {maxPods: 60}
  userData: |
    #!/bin/sh
`)
	var f finding.List
	spec, userData := Read(docs, "batch", &f)
	want := parse(t, `
labels: {team: data, tier: gold, karpenter.sh/nodepool: batch, karpenter.sh/capacity-type: spot, karpenter.k8s.aws/ec2nodeclass: fast}
taints: [{key: a, value: b, effect: NoSchedule}, {key: c, effect: NoExecute}, {key: karpenter.sh/unregistered, effect: NoExecute}]
kubelet: {config: {maxPods: 60}}
disks: {strategy: raid0}`)[0]
	if diff := cmp.Diff(want.YAML(), tree.Encode(spec, finding.Pos{}).YAML()); diff != "" {
		t.Error(diff)
	}
	if userData.Value != "#!/bin/sh\n" || userData.At.Line != 29 {
		t.Errorf("userData = %q at %s", userData.Value, userData.At)
	}
	expect(t, f, []string{
		"in:5: note: only the cloud side uses weight, role;",
		"in:8: note: label node-restriction.kubernetes.io/pci is left out",
		"in:14: note: label shard is left out",
	})
}

func TestReadKubeletAndFindings(t *testing.T) {
	const annotation = "annotations: {" + kubeletAnnotation + ": "
	for name, test := range map[string]struct {
		input, kubelet string
		findings       []string
	}{
		"v1beta1 replaces the class's block": {
			pool("v1beta1", "", "kubelet: {maxPods: 20}") + class("c", "kubelet: {podsPerCore: 4}"),
			`{"config":{"maxPods":20}}`, []string{"in:3: note: spec.kubelet is not used"},
		},
		"annotation":       {pool("v1", annotation+`'{"maxPods":7}'}`, "") + class("c", ""), `{"config":{"maxPods":7}}`, nil},
		"empty annotation": {pool("v1", annotation+`''}`, "") + class("c", "kubelet: {maxPods: 9}"), `{"config":{"maxPods":9}}`, nil},
		"bad annotation":   {pool("v1", annotation+`'maxPods: 7'}`, "") + class("c", ""), "{}", []string{"in:1: error: annotation"}},
		"expression": {
			pool("v1", "", "") + class("c", "kubelet: {maxPods: max_pods - 2}"),
			`{"maxPodsExpression":"max_pods - 2","reserveMemoryFor":"eniLimit"}`, nil,
		},
		"Bottlerocket": {
			pool("v1", "", "") + class("c", "amiSelectorTerms: [{alias: bottlerocket@latest}], kubelet: {podsPerCore: 2}"),
			`{"reserveMemoryFor":"maxPods"}`, []string{"in:3: note: only the cloud", "in:3: note: podsPerCore is left out"},
		},
		"Windows":            {pool("v1", "", "") + class("c", "amiFamily: Windows2022"), "{}", []string{"in:3: error: Windows2022 is a Windows image"}},
		"Custom":             {pool("v1", "", "") + class("c", "amiFamily: Custom"), "{}", []string{"in:3: note: with amiFamily Custom"}},
		"no class":           {pool("v1", "", ""), "{}", []string{"in:1: note: EC2NodeClass c is not in the input"}},
		"another class":      {pool("v1", "", "") + class("d", ""), "{}", []string{"in:1: warning: EC2NodeClass c is not in the input, which has d"}},
		"class alone":        {class("p", "kubelet: {maxPods: 3}"), `{"config":{"maxPods":3}}`, nil},
		"class twice":        {class("p", "") + class("p", "userData: x"), "{}", []string{"in:3: error: EC2NodeClass p is given twice"}},
		"kubelet in v1 pool": {pool("v1", "", "kubelet: {maxPods: 1}") + class("c", ""), "{}", []string{"in:1: error: spec.template.spec.kubelet: a v1 NodePool"}},
		"misspelt": {
			pool("v1beta1", "", "kublet: {}, startuptaints: []") + class("c", "userdata: x, subnetSelectorTerm: []"), "{}",
			[]string{
				"in:1: error: spec.template.spec.kublet", "in:1: error: spec.template.spec.startuptaints",
				"in:3: error: spec.subnetSelectorTerm: unknown key; did you mean subnetSelectorTerms?", "in:3: error: spec.userdata",
			},
		},
		"misplaced":       {pool("v1", "", "labels: {a: b}") + class("c", ""), "{}", []string{"in:1: error: spec.template.spec.labels: unknown key here"}},
		"unknown version": {pool("v2", "", ""), "{}", []string{"in:1: error: apiVersion: a NodePool in karpenter.sh/v2"}},
		"no value left": {
			pool("v1", "", "requirements: [{key: a, operator: In, values: []}]") + class("c", ""), "{}",
			[]string{"in:1: error: the requirements on a allow no value"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var f finding.List
			spec, _ := Read(parse(t, test.input), "p", &f)
			if got := tree.Encode(spec.Kubelet, finding.Pos{}).String(); got != test.kubelet {
				t.Errorf("kubelet = %s, want %s", got, test.kubelet)
			}
			expect(t, f, test.findings)
		})
	}
}

func TestClassesAreCandidatesOnlyWithoutPools(t *testing.T) {
	classes := class("c", "") + class("b", "")
	if got := Pools(parse(t, pool("v1", "", "")+classes)); !slices.Equal(got, []string{"p"}) {
		t.Errorf("with a pool: %q", got)
	}
	if got := Pools(parse(t, classes)); !slices.Equal(got, []string{"b", "c"}) {
		t.Errorf("without: %q", got)
	}
}
