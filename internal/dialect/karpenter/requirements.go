package karpenter

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

type requirement struct {
	Key       string   `json:"key"`
	Operator  string   `json:"operator" enum:"In,NotIn,Exists,DoesNotExist,Gt,Lt,Gte,Lte"`
	Values    []string `json:"values"`
	MinValues int      `json:"minValues"`
	At        finding.Pos
}

const capacityType = poolGroup + "/capacity-type"

// fromInstance reports whether the launched instance, not the requirement, gives the label its value.
func fromInstance(key string) bool {
	domain, _, _ := strings.Cut(key, "/")
	return slices.Contains([]string{
		poolGroup, classGroup, "kubernetes.io", "beta.kubernetes.io", "topology.kubernetes.io",
		"failure-domain.beta.kubernetes.io", "topology.k8s.aws", "topology.ebs.csi.aws.com",
	}, domain) || key == "node.kubernetes.io/instance-type" || key == "node.kubernetes.io/windows-build"
}

// requiredLabels returns the labels that the requirements leave one value for.
func (r *reader) requiredLabels(requirements []requirement, given map[string]node.Text) map[string]node.Text {
	labels := map[string]node.Text{}
	for _, same := range lo.PartitionBy(requirements, func(q requirement) string { return q.Key }) {
		key, at := same[0].Key, same[0].At
		values, listed := allowed(same)
		switch {
		case key == "":
			r.f.Errorf(at, "this requirement has no key; add one")
		case listed && len(values) == 0:
			r.f.Errorf(at, "the requirements on %s allow no value, so Karpenter would launch nothing; correct them", key)
		case len(values) == 1 && (key == capacityType || !fromInstance(key)):
			labels[key] = tree.Of(values[0], at)
		case fromInstance(key) || given[key].Set:
		case !slices.ContainsFunc(same, func(q requirement) bool { return q.Operator == "DoesNotExist" }):
			r.f.Notef(at, "label %s is left out: its requirement allows several values, and Karpenter picks one at launch", key)
		}
	}
	return labels
}

// allowed returns the values that pass every In and NotIn, if there is an In.
func allowed(requirements []requirement) (values []string, listed bool) {
	var lists [][]string
	var excluded []string
	for _, q := range requirements {
		switch q.Operator {
		case "In":
			lists = append(lists, q.Values)
		case "NotIn":
			excluded = append(excluded, q.Values...)
		}
	}
	return lo.Without(lo.Uniq(lo.Intersect(lists...)), excluded...), len(lists) > 0
}
