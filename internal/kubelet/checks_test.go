package kubelet

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/kubelet/catalog"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

func verdict(f finding.List) string {
	for _, severity := range []finding.Severity{finding.Error, finding.Warning} {
		if f.Count(severity) > 0 {
			return string(severity)
		}
	}
	return "ok"
}

func TestSettingsAreJudged(t *testing.T) {
	for _, s := range samples(t) {
		_, f := s.plan(t, m5large(s.minor), shop())
		says := slices.ContainsFunc(f, func(one finding.Finding) bool {
			return strings.Contains(one.Message, s.says) && (one.At.Line == 1 || s.minor < catalog.Oldest)
		})
		if verdict(f) != s.verdict || s.verdict != "ok" && !says {
			t.Errorf("1.%d %s%s: want %s %q at its line, got %v", s.minor, s.config, s.flags, s.verdict, s.says, f)
		}
	}
}

func TestDefaultsAreCleanOnEveryRelease(t *testing.T) {
	for minor := catalog.Oldest; minor <= catalog.Newest+2; minor++ {
		config := clean(t, m5large(minor), "{}").Config
		// The defaults, given back as the user's own, must pass the checks of keys and types too.
		clean(t, m5large(minor), "kubelet: {config: "+config.String()+"}")
	}
}

func TestUnknownIsNeverJudged(t *testing.T) {
	var sources []string
	for name, flag := range catalog.Flags() {
		if flag.Has(34) && name != "tls-cert-file" && name != "tls-private-key-file" { // which need each other
			sources = append(sources, fmt.Sprintf("kubelet: {flags: [--%s=%s]}", name, node.Unknown))
		}
	}
	for name, field := range catalog.Config().Fields {
		if field.Has(34) && !strings.HasPrefix(name, "tls") {
			sources = append(sources, fmt.Sprintf("kubelet: {config: {%s: %s}}", name, node.Unknown))
		}
	}
	for _, flags := range []string{"?", "--?=1", "--node-labels=a=?,?=b,?/c=d", "--register-with-taints=a=?:NoSchedule,b:?,c=?",
		"--kube-reserved=cpu=?,?=1", "--feature-gates=NodeSwap=?,?=true", "--eviction-soft=memory.available<1Gi --eviction-soft-grace-period=?",
		"--image-gc-high-threshold=50 --image-gc-low-threshold=?", "--memory-manager-policy=Static --reserved-memory=?"} {
		sources = append(sources, "kubelet: {flags: ["+strconv.Quote(strings.ReplaceAll(flags, "?", node.Unknown))+"]}")
	}
	for _, source := range sources {
		var f finding.List
		Plan(read(t, &f, source), m5large(34), shop(), Options{}, &f)
		if verdict(f) != "ok" {
			t.Errorf("%s: %v", source, f)
		}
	}
}

func TestChecksOfTheMachine(t *testing.T) {
	v1 := func(facts *node.Facts) { facts.Image.CgroupV1 = true }
	for _, c := range []struct {
		minor         int
		change        func(*node.Facts)
		source        string
		verdict, says string
	}{
		{34, v1, "{}", "ok", ""},
		{35, v1, "{}", "error", "uses cgroup v1"},
		{35, v1, "kubelet: {config: {failCgroupV1: false}}", "ok", ""},
		{34, v1, "kubelet: {flags: [--fail-cgroupv1]}", "error", "uses cgroup v1"},
		{34, v1, "kubelet: {config: {singleProcessOOMKill: false}}", "error", "needs cgroup v2"},
		{34, func(facts *node.Facts) { facts.Image.MemoryMiB = 600 }, "{}", "error", "keep back 674Mi of memory, and m5.large has 600Mi"},
		{35, func(facts *node.Facts) { facts.Image.Kubelet.Patch = 99 }, "kubelet: {flags: [--feature-gates=Frobnicate=true]}", "warning", "may have it"},
		{34, nil, "{disks: {strategy: raid0}, kubelet: {flags: [--root-dir=/data]}}", "warning", "local disks"},
		{34, nil, "kubelet: {flags: [--config=/etc/mine.json]}", "warning", "would not read"},
		{34, nil, "kubelet: {flags: [--kubeconfig=/etc/mine]}", "warning", "unless something else writes /etc/mine"},
		{34, nil, "kubelet: {mode: standalone, config: {authorization: {mode: Webhook}}}", "error", "standalone mode has none"},
		{34, v1, "kubelet: {config: {memorySwap: {swapBehavior: LimitedSwap}}}", "error", "needs cgroup v2"},
		{34, nil, "kubelet: {flags: [" + strings.Repeat("--a ", 30_000) + "]}", "error", "past the limit of 100 KiB"},
		{34, nil, "kubelet: {config: {clusterDNS: [" + strings.Repeat("a,", 30_000) + "]}}", "error", "past the limit of 100 KiB"},
		{34, nil, "kubelet: {config: [maxPods]}", "error", "kubelet config: want a map, not a list"},
		{34, nil, "kubelet: {credentialProviders: {a/b: {matchImages: [x]}}}", "error", "no / or spaces"},
		{34, nil, "kubelet: {credentialProviders: {a: {enabled: true}}}", "error", "serves no images"},
		{34, nil, "kubelet: {credentialProviders: {a: {matchImages: ['https://x']}}}", "error", "with no scheme"},
		{34, nil, "kubelet: {credentialProviders: {ecr-credential-provider: {cacheDuration: 1d}}}", "error", "cache duration"},
		{34, nil, "kubelet: {maxPodsExpression: 'max_pod + 1'}", "error", "did you mean max_pods?"},
		{34, nil, "kubelet: {maxPodsExpression: 'max_pods - 29'}", "error", "the result is 0"},
		{34, func(facts *node.Facts) { facts.Capacity, facts.AWS.Final = node.Capacity{}, true }, "kubelet: {maxPodsExpression: max_pods}", "warning", "is not used"},
	} {
		facts := m5large(c.minor)
		if c.change != nil {
			c.change(&facts)
		}
		var f finding.List
		Plan(read(t, &f, c.source), facts, shop(), Options{}, &f)
		if verdict(f) != c.verdict || !strings.Contains(fmt.Sprint(f), c.says) {
			t.Errorf("%.200s: want %s %q, got %v", c.source, c.verdict, c.says, f)
		}
	}
}

func TestMistakesComeTogetherAndTheRestIsPlanned(t *testing.T) {
	var f finding.List
	r := Plan(read(t, &f, `kubelet:
  config:
    maxPod: 58
    podsPerCore: lots
    registryBurst: 20
  flags:
  - --node-labels=node-role.kubernetes.io/worker=true
  - --max-podz=10 --v=4
  - --register-with-taints=a=b:NoShedule`), m5large(34), shop(), Options{}, &f)
	var lines []int
	for _, one := range f.Sorted() {
		lines = append(lines, one.At.Line)
	}
	same(t, "lines", fmt.Sprint(lines), "[3 4 7 8 9]")
	same(t, "config", fmt.Sprint(r.Config.Get("maxPods"), r.Config.Get("registryBurst"), r.Config.Get("logging")), `29 20 {"verbosity":4}`)
}

func FuzzPlan(f *testing.F) {
	for _, s := range samples(f) {
		f.Add(s.config, s.flags, uint8(s.minor))
	}
	f.Fuzz(func(t *testing.T, config, flags string, minor uint8) {
		var list finding.List
		at := finding.Start("input", config)
		spec := node.Spec{Kubelet: node.Kubelet{Flags: []node.Text{tree.Of(flags, at)}}}
		if documents, _ := tree.ParseYAML(config, at, &list); len(documents) > 0 {
			spec.Kubelet.Config = documents[0]
		}
		Normalize(&spec, &list)
		Settings(spec.Kubelet, &list)
		r := Plan(spec, m5large(int(minor)), shop(), Options{}, &list)
		if environment := fileAt(t, r, EnvironmentPath).Content; !list.HasErrors() && strings.Count(environment, "\n") != 1 {
			t.Errorf("the environment file is not one line: %q", environment)
		}
	})
}
