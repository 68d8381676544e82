package report

import (
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/plan"
	"github.com/nodeagent/nodeagent/internal/scripts"
	"github.com/nodeagent/nodeagent/internal/term"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// Text returns the node at a glance, then the boot's steps, then the findings.
func (v View) Text() string {
	page := page{style: v.Style}
	shown := v.outline()
	if v.Plan.IsNode {
		v.glance(&page, shown)
	}
	v.steps(&page, shown)
	if findings := v.FindingsText(); findings != "" {
		page.WriteString(findings + "\n")
	}
	return page.String() + v.Verdict()
}

type page struct {
	strings.Builder
	style term.Style
	step  int
}

// row writes a name and its values, one to a line.
func (p *page) row(name string, values ...string) {
	for _, value := range values {
		fmt.Fprintf(p, "  %s %s\n", p.style.Faint(fmt.Sprintf("%-12s", name)), term.Printable(value))
		name = ""
	}
}

// addStep writes a numbered step, unless it has nothing to do.
func (p *page) addStep(title, sign string, lines []string) {
	if len(lines) == 0 {
		return
	}
	if p.step++; p.step == 1 {
		p.WriteString(p.style.Bold("At boot") + "\n")
	}
	fmt.Fprintf(p, "  %d. %s\n", p.step, title)
	for _, line := range lines {
		fmt.Fprintf(p, "     %s %s\n", p.style.Green(sign), term.Printable(node.Display(line)))
	}
}

func (v View) glance(p *page, shown *tree.Value) {
	facts, labels := v.Plan.Facts, shown.Get("node", "labels")
	p.WriteString(p.style.Bold("Node "+term.Printable(shown.Get("node", "name").Text)) + "\n")
	p.row("cluster", shown.Get("cluster", "name").Text+" at "+shown.Get("cluster", "endpoint").Text)
	p.row("instance", fmt.Sprintf("%s, kubelet %s, containerd %s", facts.Instance.Type, facts.Image.Kubelet, facts.Image.Containerd))
	pods, cpu, memory := allocatable(v.Plan)
	p.row("allocatable", fmt.Sprintf("%s pods, %s CPU, %s memory", pods, cpu, memory))
	p.row("labels", orNone(lo.Map(labels.Keys(), func(key string, _ int) string { return key + "=" + labels.Get(key).Text }))...)
	p.row("taints", orNone(texts(shown.Get("node", "taints")))...)
	p.WriteString("\n")
}

func allocatable(p plan.Plan) (pods, cpu, memory string) {
	figure := func(n int, unit string) string { return lo.Ternary(n == 0, "?", fmt.Sprint(n, unit)) }
	a := p.Kubelet.Allocatable
	return figure(a.Pods, ""), figure(a.MilliCPU, "m"), figure(a.MemoryMiB, "Mi")
}

func (v View) steps(p *page, shown *tree.Value) {
	pl := v.Plan
	early, rest := lo.FilterReject(pl.Scripts.Tasks, func(t scripts.Task, _ int) bool { return t.Early() })
	late, ordinary := lo.FilterReject(rest, func(t scripts.Task, _ int) bool { return t.Stage == node.AfterKubelet })

	p.addStep("Set up the host", "+", fileLines(pl.Host.Files))
	p.addStep("Run boothooks", ">", scriptLines(early))
	p.addStep("Write the input's files", "+", fileLines(pl.Host.UserFiles))
	p.addStep("Run scripts", ">", scriptLines(ordinary))
	p.addStep("Ask AWS", "?", lookUps(pl))
	p.addStep("Set up disks; only blank ones are formatted", "$", texts(shown.Get("disks", "commands")))
	p.addStep("Write the node's files", "+", fileLines(pl.NodeFiles()))
	p.addStep("Start or stop units", ">", lo.Map(pl.Host.Units, func(u node.Unit, _ int) string {
		return lo.Ternary(u.Disabled, "stop ", "start ") + u.Name
	}))
	if pl.IsNode {
		p.addStep("Start containerd and kubelet, and wait until kubelet is healthy", " ", v.chosenSettings(shown))
	}
	p.addStep("Run scripts that follow kubelet", ">", scriptLines(late))
	if p.step > 0 {
		p.WriteString("\n")
	}
}

// chosenSettings lists what the input changes about kubelet, as the defaults would bury it.
func (View) chosenSettings(shown *tree.Value) []string {
	var lines []string
	walk(shown.Get("kubelet", "config"), "", func(path string, leaf *tree.Value) {
		if leaf.At.Source != nil && !leaf.At.IsRule() && path != "registerWithTaints" {
			lines = append(lines, path+": "+brief(leaf))
		}
	})
	for _, flag := range shown.Get("kubelet", "flags").Items {
		if flag.At.Source != nil && !flag.At.IsRule() && !strings.HasPrefix(flag.Text, "--node-labels=") {
			lines = append(lines, flag.Text)
		}
	}
	if len(lines) == 0 {
		return []string{"with the default settings"}
	}
	return lines
}

func fileLines(files []node.File) []string {
	return lo.Map(files, func(file node.File, _ int) string {
		switch {
		case file.LinkTo != "":
			return file.Path + " -> " + file.LinkTo
		case file.ByCloudInit:
			return file.Path + " (by cloud-init)"
		case file.Mode != 0o644:
			return file.Path + " (" + file.Octal() + ")"
		}
		return file.Path
	})
}

func scriptLines(tasks []scripts.Task) []string {
	return lo.Map(tasks, func(t scripts.Task, _ int) string {
		lines := strings.Count(strings.TrimRight(t.Content.Value, "\n"), "\n") + 1
		return fmt.Sprintf("%s (%s, %s)", t.Name, plural(lines, "line"), lo.Ternary(t.EveryBoot(), "every boot", "once"))
	})
}

func lookUps(p plan.Plan) (lines []string) {
	if p.Needs.Cluster {
		lines = append(lines, "eks:DescribeCluster, for the endpoint and the CA")
	} else if p.Needs.ServiceCIDR {
		lines = append(lines, "eks:DescribeCluster, for the service CIDR; if that fails, cluster DNS is guessed from the VPC")
	}
	if p.Needs.NodeName {
		lines = append(lines, "ec2:DescribeInstances, for the node's name")
	}
	if p.IsNode && p.Facts.Capacity.VCPUs == 0 {
		lines = append(lines, "ec2:DescribeInstanceTypes, for max pods")
	}
	return lines
}

func texts(list *tree.Value) []string {
	return lo.Map(list.Items, func(item *tree.Value, _ int) string { return item.Text })
}

func orNone(values []string) []string { return lo.Ternary(len(values) == 0, []string{"none"}, values) }
