package translate

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/input"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// facts are those that a label can name, with their paths in IMDS's meta-data.
var facts = []struct{ name, path string }{
	{"instanceId", "instance-id"},
	{"instanceType", "instance-type"},
	{"lifeCycle", "instance-life-cycle"},
	{"region", "placement/region"},
	{"zone", "placement/availability-zone"},
	{"zoneId", "placement/availability-zone-id"},
}

// marker stands for a fact while scripts are previewed. It is unknown at both ends and holds the
// separators of real values, so that a script which cuts or rewrites it leaves no marker behind.
func marker(name string) string { return node.Unknown + "." + name + "-" + node.Unknown }

// markFacts replaces each $(...) that only fetches a fact by that fact's marker.
func markFacts(text string) string {
	src, ok := parse(text)
	if !ok {
		return text
	}
	for _, stmt := range src.statements {
		syntax.Walk(stmt, func(n syntax.Node) bool {
			substitution, ok := n.(*syntax.CmdSubst)
			if !ok || len(substitution.Stmts) != 1 {
				return true
			}
			if name := fetchedFact(src.words(substitution.Stmts[0])); name != "" {
				lines := strings.Repeat("\n", int(n.End().Line()-n.Pos().Line()))
				src.replace(n, "$(echo "+marker(name)+lines+")")
			}
			return false
		})
	}
	return src.edited()
}

// fetchedFact knows curl and wget, the EKS images' imds, and the function in eksctl's helper.
func fetchedFact(args []string) string {
	for _, fact := range facts {
		switch lo.FirstOrEmpty(args) {
		case "curl", "wget", "imds":
			if slices.ContainsFunc(args, func(arg string) bool { return strings.HasSuffix(strings.TrimSuffix(arg, "/"), "/meta-data/"+fact.path) }) {
				return fact.name
			}
		case "get_metadata":
			if slices.Equal(args[1:], []string{fact.path}) {
				return fact.name
			}
		}
	}
	return ""
}

func nameFacts(text string) string {
	for _, fact := range facts {
		text = strings.ReplaceAll(text, marker(fact.name), "${"+fact.name+"}")
	}
	return text
}

// labelScript returns a script that gives nodeadm the labels which hold facts. A fact is spelt as a shell variable is.
func labelScript(labels map[string]node.Text) string {
	const curl = "curl --fail --silent --show-error --noproxy '*' --retry 5 --max-time 10"
	pairs := strings.Join(lo.Map(slices.Sorted(maps.Keys(labels)), func(key string, _ int) string { return key + "=" + labels[key].Value }), ",")
	var out strings.Builder
	out.WriteString("#!/bin/bash\nset -euo pipefail\nimds=http://169.254.169.254/latest\n")
	fmt.Fprintf(&out, "token=$(%s -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60' \"$imds/api/token\")\n", curl)
	for _, fact := range facts {
		if strings.Contains(pairs, "${"+fact.name+"}") {
			fmt.Fprintf(&out, "%s=$(%s -H \"X-aws-ec2-metadata-token: $token\" \"$imds/meta-data/%s\")\n", fact.name, curl, fact.path)
		}
	}
	fmt.Fprintf(&out, `mkdir -p %[1]s
cat > %[1]s/instance-labels.yaml <<EOF
apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  kubelet:
    flags:
      - --node-labels=%s
EOF
`, input.DropInDir, pairs)
	return out.String()
}

// LowerFacts moves the labels that hold facts into a script for nodeadm. Those with a tag stay: IMDS may not serve tags.
func (n Node) LowerFacts() Node {
	labels := lo.PickBy(n.Settings.Labels, func(_ string, label node.Text) bool {
		return strings.Contains(label.Value, "${") && !strings.Contains(label.Value, "${tag:")
	})
	if len(labels) > 0 {
		n.Settings.Labels = lo.OmitByKeys(n.Settings.Labels, lo.Keys(labels))
		n.Settings.Scripts.Run = append(slices.Clip(n.Settings.Scripts.Run),
			node.Script{Name: "instance-labels", Content: tree.Of(labelScript(labels), finding.Pos{})})
	}
	return n
}

// raiseFacts undoes LowerFacts.
func raiseFacts(spec *node.Spec) {
	flag := regexp.MustCompile(`(?m)^      - --node-labels=(.*)$`)
	spec.Scripts.Run = lo.Reject(spec.Scripts.Run, func(script node.Script, _ int) bool {
		labels := map[string]node.Text{}
		for pair := range strings.SplitSeq(lo.LastOrEmpty(flag.FindStringSubmatch(script.Content.Value)), ",") {
			key, value, _ := strings.Cut(pair, "=")
			labels[key] = tree.Of(value, script.Content.At)
		}
		ours := labelScript(labels) == script.Content.Value
		if ours {
			spec.Labels = lo.Assign(spec.Labels, labels)
		}
		return ours
	})
}
