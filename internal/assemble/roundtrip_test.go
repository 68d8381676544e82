package assemble

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/compare"
	"github.com/nodeagent/nodeagent/internal/dialect/native"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/input"
	"github.com/nodeagent/nodeagent/internal/kubelet"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/plan"
	"github.com/nodeagent/nodeagent/internal/translate"
	"github.com/nodeagent/nodeagent/internal/tree"
)

var image = node.Image{Kubelet: kubelet.Newest, Containerd: node.Version{Major: 2, Minor: 1}, CloudInit: true}

func read(f *finding.List, texts ...string) input.Input {
	return input.Read(lo.Map(texts, func(text string, _ int) input.File { return input.File{Name: "in", Data: []byte(text)} }), input.Options{}, f)
}

func describedCluster(t *testing.T) string {
	t.Helper()
	data, err := os.ReadFile("../../examples/migrating/cluster.json")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func assemble(to string, texts ...string) (string, finding.List) {
	var f finding.List
	data := UserData(read(&f, texts...), Options{To: to, Image: image}, &f)
	return string(data), f.Sorted()
}

type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) maybe(add func()) {
	if g.IntN(2) == 0 {
		add()
	}
}

func given(text string) node.Text { return tree.Of(text, finding.Pos{}) }

func (g generator) line() string {
	var out strings.Builder
	for range 1 + g.IntN(4) {
		out.WriteString(g.pick("a", "'", `"`, `\`, "$HOME", "$(id)", "`id`", "%h", " # ", ": ", "é😀", "--BOUNDARY", "yes", "0644", "{", "*", ";", "EOF", " x"))
	}
	return strings.TrimSpace(out.String())
}

func (g generator) text() string {
	return g.pick("", " ", "\n", "--BOUNDARY--\n", "--//\n", "---\n", "\t") + g.line() + g.pick("", "\n", "\n\n", " \n", "\r\nx", "\n"+g.line())
}

// node returns a valid node that has only what the target can say.
func (g generator) node(to string) node.Spec {
	spec := node.Spec{Labels: map[string]node.Text{}}
	set := func(value *tree.Value, path ...string) { g.maybe(func() { spec.Kubelet.SetConfig(value, path...) }) }
	text := func(s string) *tree.Value { return tree.NewString(s, finding.Pos{}) }
	word := func() string { return g.pick("", "yes", "0644", "1.10", "null", "1e3", "a-b_c.d", "true") }
	for range g.IntN(4) {
		spec.Labels[g.pick("a", "no", "1.5", "example.com/b.c")] = given(word())
		spec.Taints = append(spec.Taints, node.Taint{Key: g.pick("a", "example.com/b"), Value: word(), Effect: g.pick("NoSchedule", "NoExecute")})
	}
	set(text(g.pick("5%", "200Mi")), "evictionHard", g.pick("memory.available", "imagefs.available"))
	set(text(g.pick("100m", "1")), g.pick("kubeReserved", "systemReserved"), "cpu")
	set(tree.NewStrings([]string{"10.0.0.2", "10.0.0.3"}[:1+g.IntN(2)], finding.Pos{}), "clusterDNS")
	set(tree.NewInt(int64(g.IntN(3)), finding.Pos{}), "registryPullQPS")
	set(text("90s"), "shutdownGracePeriod")
	g.maybe(func() {
		spec.Kubelet.Flags = append(spec.Kubelet.Flags, given("--max-pods 20 --kube-reserved='memory=1Gi'"), given("-v=4"))
	})
	g.maybe(func() { spec.Disks.Strategy = given(node.StrategyRAID0) })
	g.maybe(func() { spec.Host.Sysctls = map[string]node.Text{"kernel.core_pattern": given(g.line())} })
	g.maybe(func() { spec.Host.Modules = map[string]node.Module{"ip_vs": {Load: tree.Of(true, finding.Pos{})}} })
	if to != BootstrapSh {
		g.maybe(func() {
			spec.Containerd.Credentials = map[string]node.RegistryCredential{"docker.io": {Username: given("me"), Password: given(g.line())}}
			spec.Containerd.Mirrors = map[string]node.Texts{"*": tree.Of([]string{"https://mirror.example.com"}, finding.Pos{})}
		})
	}
	if to != Bottlerocket {
		set(text("/"+g.line()), "volumePluginDir")
		g.hostWork(&spec)
	}
	if to == NodeConfig || to == Native {
		g.maybe(func() { spec.Labels["zone"] = given("in-${zone}") })
		g.maybe(func() { spec.Host.Environment = map[string]map[string]node.Text{"kubelet": {"A": given(g.line())}} })
	}
	return spec
}

func (g generator) hostWork(spec *node.Spec) {
	for i := range g.IntN(3) {
		spec.Host.Files = append(spec.Host.Files, node.UserFile{
			Path: fmt.Sprintf("/etc/a b/%d", i), Content: given(g.pick(g.text(), "", "\xff\x00")), Mode: g.pick("", "0440", "4755"),
		})
		spec.Scripts.Run = append(spec.Scripts.Run, node.Script{
			Name:    g.pick("a", "part-", "setup", "zz") + fmt.Sprint(i),
			Content: given("#!/bin/sh\ncat <<'END'\n" + strings.ReplaceAll(g.text(), "\r", "") + "\nEND\n"),
		})
		spec.Host.Units = append(spec.Host.Units, node.Unit{
			Name: fmt.Sprintf("u%d.service", i), Content: given("[Service]\nExecStart=/" + g.line() + "\n"), Disabled: g.IntN(4) == 0,
		})
	}
}

// TestEveryDialectReadsBackAsTheSameNode uses an instance type that the guard inside UserData does not.
func TestEveryDialectReadsBackAsTheSameNode(t *testing.T) {
	cluster := describedCluster(t)
	machine := plan.Sample("i4i.8xlarge", image, new(finding.List))
	machine.Instance.Zone = "eu-west-1c"
	for _, to := range Targets() {
		t.Run(to, func(t *testing.T) {
			g := generator{rand.New(rand.NewPCG(7, 4))}
			for range 25 {
				var f finding.List
				original := native.Write(g.node(to), &f)
				out, found := assemble(to, cluster, original)
				if found.HasErrors() {
					t.Fatalf("%s\n%q", original, found)
				}
				if again, _ := assemble(to, cluster, original); out != again {
					t.Fatalf("two runs differ:\n%s\n%s", out, again)
				}
				before := plan.Preview{UserData: read(&f, cluster, original).Spec}
				after := plan.Preview{UserData: compare.Settled(translate.Split(read(&f, out)))}
				if differences := compare.Nodes(before, after, []node.Facts{machine}, &f); len(differences) > 0 || f.HasErrors() {
					t.Fatalf("%s\n%s\n%+v\n%q", original, out, differences, f)
				}
				if diff := cmp.Diff(essentials(before.Plan(machine)), essentials(after.Plan(machine))); diff != "" {
					t.Fatalf("%s\n%s\n%s", original, out, diff)
				}
			}
		})
	}
}

// essentials checks a round trip without the help of package compare.
func essentials(p plan.Plan) []string {
	whole := p.Tree()
	texts := []string{whole.Get("node").String(), whole.Get("kubelet", "config").String(), whole.Get("containerd").String(), fmt.Sprint(p.Host.Sysctls)}
	for _, task := range p.Scripts.Tasks {
		texts = append(texts, task.Content.Value)
	}
	for _, file := range p.Host.UserFiles {
		if strings.HasPrefix(file.Path, "/etc/a b/") {
			texts = append(texts, file.Path, file.Octal(), file.Content)
		}
	}
	return texts
}
