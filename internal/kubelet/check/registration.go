package check

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
)

// Labels judges the labels that kubelet is to put on its own Node.
func (c Checker) Labels(labels map[string]node.Text) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		label := labels[key]
		if c.pair("label", key, label.Value, label.At) && !node.IsUnknown(key) && !node.KubeletMaySet(key) {
			c.Findings.Errorf(label.At, "label %s: kubelet refuses to set it, since kubernetes.io and k8s.io are reserved; use the prefix node.kubernetes.io/ or one of your own, or label the Node through the API", key)
		}
	}
}

// Taints judges the taints that the Node is to register with.
func (c Checker) Taints(taints []node.Taint) {
	effects := []string{"NoSchedule", "PreferNoSchedule", "NoExecute"}
	for _, taint := range taints {
		c.pair("taint", taint.Key, taint.Value, taint.At)
		switch {
		case taint.Effect != "":
			c.oneOf(taint.At, "effect of taint "+clip(taint.Key), taint.Effect, effects)
		case !node.IsUnknown(taint.Key + taint.Value):
			c.Findings.Errorf(taint.At, "taint %s has no effect; write key=value:Effect, with one of %s", clip(taint.Key), strings.Join(effects, ", "))
		}
	}
}

// pair judges the key and value of a label or a taint, and reports whether the key is sound.
func (c Checker) pair(kind, key, value string, at finding.Pos) bool {
	const form = "at most 63 letters, digits, - _ and ., with a letter or digit at each end"
	sound := node.IsUnknown(key) || len(content.IsLabelKey(key)) == 0
	if !sound {
		c.Findings.Errorf(at, "%s key %q is not valid; use an optional lower-case DNS name and /, then %s%s", kind, clip(key), form, unexpanded(key))
	}
	if !node.IsUnknown(value) && len(content.IsLabelValue(value)) > 0 {
		c.Findings.Errorf(at, "%s %s: the value %q is not valid; use %s%s", kind, clip(key), clip(value), form, unexpanded(value))
	}
	return sound
}

func unexpanded(text string) string {
	if strings.ContainsAny(text, "$`") {
		return " (no shell expands variables or commands here)"
	}
	return ""
}

func clip(text string) string {
	const most = 100
	if len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "..."
	}
	return text
}
