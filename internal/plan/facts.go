package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/cluster"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
)

const tagPrefix = "tag:"

// withFacts fills in ${zone} and the like in the values of labels and taints.
func withFacts(spec node.Spec, instance node.Instance, f *finding.List) node.Spec {
	facts := map[string]string{
		"instanceId": instance.ID, "instanceType": instance.Type, "lifeCycle": instance.LifeCycle,
		"region": instance.Region, "zone": instance.Zone, "zoneId": instance.ZoneID,
	}
	fill := func(text string, at finding.Pos) string {
		return expand(text, func(name string) string {
			value, known := facts[name]
			key, isTag := strings.CutPrefix(name, tagPrefix)
			if isTag {
				value, known = instance.Tags[key]
			}
			switch {
			case known:
				return value
			case isTag && instance.Tags != nil:
				f.Errorf(at, "${%s}: the instance has no tag %s", name, key)
			case !isTag:
				names := slices.Sorted(maps.Keys(facts))
				f.Errorf(at, "${%s} is an unfilled template variable, or not one of the facts %s and tag:KEY%s", name, strings.Join(names, ", "), finding.DidYouMean(name, names))
			}
			return node.Unknown
		})
	}
	spec.Labels, spec.Taints = maps.Clone(spec.Labels), slices.Clone(spec.Taints)
	for key, label := range spec.Labels {
		label.Value = fill(label.Value, label.At)
		spec.Labels[key] = label
	}
	for i, taint := range spec.Taints {
		spec.Taints[i].Value = fill(taint.Value, taint.At)
	}
	return spec
}

// NeedsDetails reports whether the plan may depend on the instance's Details.
func NeedsDetails(spec node.Spec, instance node.Instance) bool {
	return instance.IPv4 == "" || !cluster.IsSurelyIPv4(spec) || len(factNames(spec)) > 0
}

// TagKeys returns the instance tags that labels and taints name.
func TagKeys(spec node.Spec) []string {
	return lo.FilterMap(factNames(spec), func(name string, _ int) (string, bool) { return strings.CutPrefix(name, tagPrefix) })
}

func factNames(spec node.Spec) (names []string) {
	collect := func(name string) string {
		names = append(names, name)
		return ""
	}
	for _, label := range spec.Labels {
		expand(label.Value, collect)
	}
	for _, taint := range spec.Taints {
		expand(taint.Value, collect)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// expand replaces each ${name}. Unlike os.Expand it leaves $name, which is then refused as the mistake that it is.
func expand(text string, value func(name string) string) string {
	var out strings.Builder
	for {
		before, rest, _ := strings.Cut(text, "${")
		name, after, closed := strings.Cut(rest, "}")
		if !closed {
			return out.String() + text
		}
		out.WriteString(before + value(name))
		text = after
	}
}
