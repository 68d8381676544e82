package karpenter

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/tree"
)

func TestConvert(t *testing.T) {
	const ref = "nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: c}"
	for name, test := range map[string]struct {
		to, in, want string
		findings     []string
	}{
		"annotations": {
			to: V1,
			in: "spec: {template: {spec: {nodeClassRef: {name: c}, kubelet: {maxPods: 20}}}}",
			want: "metadata: {annotations: {" + kubeletAnnotation + `: '{"maxPods":20}', ` + classRefAnnotation + `: '{"name":"c"}'}}` +
				"\nspec: {template: {spec: {" + ref + "}}}",
		},
		"disruption": {
			to:   V1,
			in:   "spec: {disruption: {consolidationPolicy: WhenUnderutilized, expireAfter: 720h}}",
			want: "spec: {disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 0s}, template: {spec: {expireAfter: 720h}}}",
		},
		"default policy": {
			to:   V1,
			in:   "spec: {disruption: {budgets: [{nodes: 10%}]}}",
			want: "spec: {disruption: {budgets: [{nodes: 10%}], consolidateAfter: 0s}}",
		},
		"only in v1": {
			to: V1Beta1,
			in: "spec:\n  replicas: 2\n  template: {spec: {terminationGracePeriod: 1h}}\n" +
				"  disruption: {consolidateAfter: 1m,\n    budgets: [{nodes: '1', reasons: [Empty]}]}",
			want:     "spec: {template: {spec: {}}, disruption: {budgets: [{nodes: '1'}]}}",
			findings: []string{"in:2: warning: replicas", "in:3: warning: terminationGracePeriod", "in:4: warning: consolidateAfter 1m", "in:5: warning: reasons"},
		},
		"stale reference": {
			to:   V1Beta1,
			in:   "metadata: {annotations: {" + classRefAnnotation + `: '{"name":"old"}'}}` + "\nspec: {template: {spec: {" + ref + "}}}",
			want: "metadata: {}\nspec: {template: {spec: {nodeClassRef: {kind: EC2NodeClass, name: c}}}}",
		},
		"newer operator": {
			to:       V1Beta1,
			in:       "spec: {template: {spec: {requirements: [{operator: Gte}]}}}",
			want:     "spec: {template: {spec: {requirements: [{operator: Gte}]}}}",
			findings: []string{"in:1: error: operator Gte exists only in v1; write the bound with Gt"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			from := map[string]string{V1: V1Beta1, V1Beta1: V1}[test.to]
			var f finding.List
			got := convertPool(parse(t, test.in+"\napiVersion: "+from)[0], test.to, &f)
			if diff := cmp.Diff(parse(t, test.want+"\napiVersion: "+test.to)[0].YAML(), got.YAML()); diff != "" {
				t.Error(diff)
			}
			expect(t, f, test.findings)
		})
	}
}

// randomPool returns a valid NodePool that holds only what both versions can.
func randomPool(r *rand.Rand, version string) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	text := func() string {
		return pick(`plain`, `"yes"`, `"0644"`, `"1.10"`, `""`, `"a: b # c"`, `"two\nlines\n"`, `" lead\n"`, `"<&>'\""`, `"é\u2028😀"`, `"---"`, `"\t"`, `"null"`)
	}
	expiry := pick("", "expireAfter: 720h,", "expireAfter: Never,")
	policy := pick("WhenEmpty, consolidateAfter: 30s", "WhenUnderutilized", "WhenUnderutilized, consolidateAfter: Never")
	disruption, template := expiry, pick(
		"nodeClassRef: {name: c},", "nodeClassRef: {kind: EC2NodeClass, name: c},",
		"nodeClassRef: {apiVersion: karpenter.k8s.aws/v1beta1, kind: EC2NodeClass, name: c},",
		"nodeClassRef: {apiVersion: example.com/v1alpha2, kind: Other, name: c},",
	)+pick("", "kubelet: {},", "kubelet: {maxPods: 20, cpuCFSQuota: false, evictionHard: {memory.available: "+text()+"}, clusterDNS: ['::a']},")
	if version == V1 {
		policy = pick("WhenEmpty, consolidateAfter: 30s", "WhenEmptyOrUnderutilized, consolidateAfter: 0s", "WhenEmptyOrUnderutilized, consolidateAfter: Never")
		disruption, template = "", expiry+pick(
			"nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: c},", "nodeClassRef: {group: example.com, kind: Other, name: c},")
	}
	disruption += pick("", "consolidationPolicy: "+policy+", "+pick("", `budgets: [{nodes: "0", schedule: "@daily", duration: 1h}]`))
	if disruption != "" {
		disruption = "  disruption: {" + disruption + "}\n"
	}
	return fmt.Sprintf(`apiVersion: %s
kind: NodePool
metadata:
  name: p
%sspec:
%s%s  template:
    metadata:
      labels: {a: %s}
    spec: {%s requirements: [{key: k, operator: In, values: [%s], minValues: 1}]}
%s`, version, pick("", "  annotations:\n    note: "+text()+"\n"), pick("", "  weight: 10\n  limits: {cpu: 1000, memory: 1Gi}\n"),
		disruption, text(), template, text(), pick("", "status: {resources: {cpu: '8'}}\n"))
}

func TestThereAndBack(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 2))
	for i := range 400 {
		from, to := V1, V1Beta1
		if i%2 == 0 {
			from, to = to, from
		}
		var f finding.List
		original := randomPool(r, from)
		there, _ := ConvertFile(original, finding.Start("in", original), to, &f)
		back, _ := ConvertFile(there, finding.Start("there", there), from, &f)
		if parse(t, there)[0].Get("apiVersion").AsText() != to || !tree.Equal(parse(t, original)[0], parse(t, back)[0]) || len(f) > f.Count(finding.Note) {
			t.Fatalf("%s\nthere:\n%s\nback:\n%s\n%q", original, there, back, f)
		}
	}
}

func TestConvertFileKeepsTheRest(t *testing.T) {
	const before, after = "# ours\nkind:   ConfigMap\ndata:\n    a: |\n        ---\n--- # next\n", "---\n{kind: Secret}"
	in := before + `# the pool
kind: NodePool
apiVersion: karpenter.sh/v1 # new
spec:
  weight: &w 10
  # money
  limits: {cpu: *w, memory: '1Gi'}
` + after
	want := before + `# the pool
kind: NodePool
apiVersion: karpenter.sh/v1beta1 # new
spec:
  weight: 10
  # money
  limits: {cpu: 10, memory: '1Gi'}
` + after
	var f finding.List
	got, pools := ConvertFile(in, finding.Start("in", in), V1Beta1, &f)
	if diff := cmp.Diff(want, got); diff != "" || pools != 1 || len(f) > 0 {
		t.Error(diff, pools, f)
	}
}

func FuzzConvertFile(f *testing.F) {
	f.Add(randomPool(rand.New(rand.NewPCG(1, 1)), V1Beta1))
	f.Add("--- " + pool("v1", "annotations: {"+kubeletAnnotation+": '{}'}", "expireAfter: 1h") + class("c", "kubelet: {maxPods: a}"))
	f.Fuzz(func(t *testing.T, text string) {
		for _, to := range []string{V1, V1Beta1} {
			var found finding.List
			out, _ := ConvertFile(text, finding.Start("in", text), to, &found)
			if found.HasErrors() {
				continue
			}
			docs, ok := tree.ParseYAML(out, finding.Start("out", out), &found)
			if !ok && !strings.Contains(text, "*") { // an alias may reach into another document
				t.Fatalf("the output is not YAML: %s\n%s", found, out)
			}
			for _, doc := range docs {
				if Owns(doc) {
					Read([]*tree.Value{doc}, Pools([]*tree.Value{doc})[0], &found)
				}
			}
		}
	})
}
