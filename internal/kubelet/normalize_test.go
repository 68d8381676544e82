package kubelet

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// items gives each text a line of its own.
func items(texts ...string) []node.Text {
	return lo.Map(texts, func(text string, i int) node.Text { return tree.Of(text, finding.Pos{Line: i + 1}) })
}

func TestFlagsAreSplit(t *testing.T) {
	for _, c := range []struct {
		items []string
		want  string
		says  string
	}{
		{[]string{"--max-pods=5  --v 2", "", "--cpu-cfs-quota"}, "1 max-pods=5; 1 v=2; 3 cpu-cfs-quota=true", ""},
		{[]string{"--max_pods", "5", "-v", "2", "-v3", "-v=4"}, "1 max-pods=5; 3 v=2; 5 v=3; 6 v=4", ""},
		{[]string{`--root-dir="/a`, `b"`, `'--lock-file=/c d'`}, "1 root-dir=/a b; 3 lock-file=/c d", ""},
		{[]string{"--oom-score-adj -5 \\\n --cluster-domain ''"}, "1 oom-score-adj=-5; 1 cluster-domain=", ""},
		{[]string{"--new 1 --newer -v 2"}, "1 new=1; 1 newer=true; 1 v=2", ""},
		{[]string{"--max-pods --v=2"}, "1 v=2", "--max-pods has no value"},
		{[]string{`--root-dir="/a`}, "1 root-dir=/a", "warning: kubelet flag \"--root-dir\": a quote is not closed"},
		{[]string{`--root-dir="/a`, "--v=2"}, "", "swallows the flags after it"},
		{[]string{"--root-dir='/a\nB=c'"}, "", "holds a line break"},
		{[]string{"--tls-cipher-suites='a\x00'"}, "", "not text"},
		{[]string{`"--max-pods 5"`}, "", "joins a flag to what follows it"},
		{[]string{"--max-pods\u00a05"}, "", "no-break space"},
		{[]string{"--v=2 -- ---v=3 --_"}, "1 v=2", `stray word "--"`},
		{[]string{node.Unknown + " --v=2"}, "1 v=2", "note: some kubelet flags are known only at boot"},
	} {
		var f finding.List
		spec := node.Spec{Kubelet: node.Kubelet{Flags: items(c.items...)}}
		Normalize(&spec, &f)
		got := lo.Map(spec.Kubelet.Args, func(a node.Arg, _ int) string { return fmt.Sprintf("%d %s=%s", a.At.Line, a.Name, a.Value) })
		same(t, fmt.Sprint(c.items), strings.Join(got, "; "), c.want)
		if !strings.Contains(fmt.Sprint(f), c.says) || c.says == "" && len(f) > 0 || spec.Kubelet.Flags != nil {
			t.Errorf("%q: want %q, got %v", c.items, c.says, f)
		}
	}
}

func TestLabelsAndTaintsAreUnions(t *testing.T) {
	r := clean(t, m5large(34),
		`{labels: {a: one, b: one}, kubelet: {flags: ['--register-with-taints=gpu=old:NoSchedule,gpu=:NoExecute']}}`,
		`kubelet: {flags: ['--node-labels="b=two,,c" --node-labels d=two'], config: {registerWithTaints: [{key: gpu, value: true, effect: NoSchedule}]}}`,
		`kubelet: {flags: [--node-labels=, --register-with-taints=], config: {registerWithTaints: []}}`)
	same(t, "taints", fmt.Sprint(r.Taints), "[gpu:NoExecute gpu=true:NoSchedule]")
	same(t, "config", r.Config.Get("registerWithTaints").String(), `[{"effect":"NoExecute","key":"gpu"},{"effect":"NoSchedule","key":"gpu","value":"true"}]`)
	same(t, "flag", node.Kubelet{Args: r.Flags}.Arg("node-labels").Value, "a=one,b=two,c=,d=two")
	same(t, "origins of b", fmt.Sprint(r.Labels["b"].At, r.Labels["b"].Overrode.At), "2:1 1:1")
}

func TestFactsSurviveInTaints(t *testing.T) {
	same(t, "taint", parseTaint("team=${tag:Team}:NoSchedule", finding.Pos{}), node.Taint{Key: "team", Value: "${tag:Team}", Effect: "NoSchedule"})
}

func TestNormalizeChangesNothingThatIsShared(t *testing.T) {
	var f finding.List
	documents, _ := tree.ParseYAML("{registerWithTaints: [{key: a, effect: NoSchedule}]}", finding.Pos{}, &f)
	original := node.Spec{Labels: map[string]node.Text{}, Kubelet: node.Kubelet{Config: documents[0], Flags: items("--node-labels=a=b")}}
	for range 2 {
		spec := original
		Normalize(&spec, &f)
		Normalize(&spec, &f)
		same(t, "taints, labels, and the original's labels", fmt.Sprint(spec.Taints, len(spec.Labels), len(original.Labels)), "[a:NoSchedule] 1 0")
	}
}

func TestSettings(t *testing.T) {
	var f finding.List
	spec := read(t, &f, `kubelet:
  config: {maxPods: 10, kubeReserved: {memory: 1Gi}, clusterDNS: [10.0.0.1]}
  flags: [--max-pods=20, --kube-reserved=cpu=1, --cluster-dns=10.0.0.2, --node-ip=10.0.0.9, -v=4, --reserved-memory=0:memory=1Gi, --other]`)
	config, rest := Settings(spec.Kubelet, &f)
	same(t, "config", config.String(), `{"clusterDNS":["10.0.0.2"],"kubeReserved":{"cpu":"1","memory":"1Gi"},"logging":{"verbosity":4},`+
		`"maxPods":20,"reservedMemory":[{"limits":{"memory":"1Gi"},"numaNode":0}]}`)
	same(t, "rest", fmt.Sprint(FlagText(rest), f), "[--node-ip=10.0.0.9 --other=true] []")
}

func FuzzFlagText(f *testing.F) {
	f.Add(`--root-dir="/a 'b' \"c\" \\" --cluster-domain= -v 2 --eviction-hard=memory.available<5% --x_y`)
	f.Fuzz(func(t *testing.T, text string) {
		var ignored, again finding.List
		args := splitArgs(items(text), &ignored)
		back := splitArgs(items(FlagText(args)...), &again)
		if len(again) > 0 || !slices.EqualFunc(args, back, func(a, b node.Arg) bool { return a.Name == b.Name && a.Value == b.Value }) {
			t.Errorf("%v came back as %v, with %v", args, back, again)
		}
	})
}
