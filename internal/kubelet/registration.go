package kubelet

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

func (p planner) labels() map[string]node.Text {
	labels := map[string]node.Text{}
	if p.facts.Image.NVIDIAGPU && p.atLeast(35) {
		labels["nvidia.com/gpu.present"] = tree.Of("true", finding.Rule("an NVIDIA device is attached"))
	}
	maps.Copy(labels, p.spec.Labels)
	return labels
}

func taintsValue(taints []node.Taint) *tree.Value {
	return tree.NewList(taints[0].At, lo.Map(taints, func(t node.Taint, _ int) *tree.Value { return tree.Encode(t, t.At) })...)
}

func labelsArg(labels map[string]node.Text) node.Arg {
	pairs := lo.Map(slices.Sorted(maps.Keys(labels)), func(key string, _ int) string { return key + "=" + labels[key].Value })
	return node.Arg{Name: labelsFlag, Value: strings.Join(pairs, ","), At: finding.Rule("the labels of all sources")}
}
