package karpenter

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/nodeagent/nodeagent/internal/dialect/manifest"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// The versions of NodePool.
const (
	V1      = poolGroup + "/v1"
	V1Beta1 = poolGroup + "/v1beta1"
)

const (
	kubeletAnnotation  = "compatibility.karpenter.sh/v1beta1-kubelet-conversion"
	classRefAnnotation = "compatibility.karpenter.sh/v1beta1-nodeclass-reference"

	whenEmpty                = "WhenEmpty"
	whenUnderutilized        = "WhenUnderutilized"
	whenEmptyOrUnderutilized = "WhenEmptyOrUnderutilized"
)

// convertPool returns a NodePool in version V1 or V1Beta1, and warns of what that version cannot hold.
// Fields that both versions spell alike, known to us or not, are kept.
func convertPool(pool *tree.Value, to string, f *finding.List) *tree.Value {
	pool = pool.Clone()
	if !manifest.HasVersion(pool, f, versions...) || pool.Get("apiVersion").AsText() == to {
		return pool
	}
	pool.Set(tree.NewString(to, pool.Get("apiVersion").At), "apiVersion")
	if to == V1 {
		upgrade(pool, f)
	} else {
		downgrade(pool, f)
	}
	return pool
}

func upgrade(pool *tree.Value, f *finding.List) {
	template := pool.Get("spec", "template", "spec")
	if kubelet := template.Take("kubelet"); !kubelet.Is(tree.Null) {
		annotate(pool, kubeletAnnotation, kubelet)
	}
	if old := template.Get("nodeClassRef"); old.Is(tree.Map) {
		ref := upgradeRef(old)
		template.Set(ref, "nodeClassRef")
		// A reference that can be worked out again needs no annotation, so v1 too comes back as it was.
		if !tree.Equal(downgradeRef(ref), old) {
			annotate(pool, classRefAnnotation, old)
		}
	}
	if resources := template.Take("resources"); !resources.IsEmpty() {
		f.Warnf(resources.KeyAt, "spec.template.spec.resources is left out: v1 has no such field")
	}
	if expiry := takeAndPrune(pool, "spec", "disruption", "expireAfter"); expiry != nil {
		pool.Set(expiry, "spec", "template", "spec", "expireAfter")
	}
	upgradeConsolidation(pool.Get("spec", "disruption"))
}

func downgrade(pool *tree.Value, f *finding.List) {
	if kubelet := takeAnnotation(pool, kubeletAnnotation, f); kubelet != nil {
		pool.Set(kubelet, "spec", "template", "spec", "kubelet")
	}
	template := pool.Get("spec", "template", "spec")
	old := takeAnnotation(pool, classRefAnnotation, f)
	if ref := template.Get("nodeClassRef"); ref.Is(tree.Map) {
		// The annotation is stale once someone has pointed the pool at another class.
		if old == nil || !tree.Equal(upgradeRef(old), ref) {
			old = downgradeRef(ref)
		}
		template.Set(old, "nodeClassRef")
	}
	downgradeConsolidation(pool, f)
	if expiry := template.Take("expireAfter"); expiry != nil {
		pool.Set(expiry, "spec", "disruption", "expireAfter")
	}
	dropV1Fields(pool, f)
}

func upgradeRef(old *tree.Value) *tree.Value {
	ref := old.Clone()
	group, _, _ := strings.Cut(ref.Take("apiVersion").AsText(), "/")
	ref.Set(tree.NewString(cmp.Or(group, classGroup), old.At), "group")
	ref.Set(tree.NewString(cmp.Or(old.Get("kind").AsText(), classKind), old.At), "kind")
	return ref
}

func downgradeRef(ref *tree.Value) *tree.Value {
	old := ref.Clone()
	if group := old.Take("group").AsText(); group != "" && group != classGroup {
		old.Set(tree.NewString(group+"/v1beta1", ref.At), "apiVersion")
	}
	return old
}

func upgradeConsolidation(disruption *tree.Value) {
	if disruption.IsEmpty() || !disruption.Is(tree.Map) {
		return
	}
	policy := disruption.Get("consolidationPolicy")
	if policy.AsText() == whenUnderutilized {
		disruption.Set(tree.NewString(whenEmptyOrUnderutilized, policy.At), "consolidationPolicy")
	}
	// v1 requires the field even where the policy is left to its default.
	if policy.AsText() != whenEmpty && disruption.Get("consolidateAfter").Is(tree.Null) {
		disruption.Set(tree.NewString("0s", disruption.At), "consolidateAfter")
	}
}

func downgradeConsolidation(pool *tree.Value, f *finding.List) {
	disruption := pool.Get("spec", "disruption")
	policy := disruption.Get("consolidationPolicy")
	if policy.AsText() == whenEmpty {
		return
	}
	if policy.IsScalar() {
		if policy.AsText() != whenEmptyOrUnderutilized {
			f.Warnf(policy.At, "consolidationPolicy %s becomes %s: v1beta1 has no such policy", policy.AsText(), whenUnderutilized)
		}
		disruption.Set(tree.NewString(whenUnderutilized, policy.At), "consolidationPolicy")
	}
	// Never is the one value that v1beta1 allows beside this policy, and dropping it would turn consolidation on.
	after := disruption.Get("consolidateAfter")
	if after == nil || after.AsText() == "Never" {
		return
	}
	takeAndPrune(pool, "spec", "disruption", "consolidateAfter")
	if wait, err := time.ParseDuration(after.AsText()); err != nil || wait != 0 {
		f.Warnf(after.At, "consolidateAfter %s is left out: under %s, v1beta1 consolidates at once", after.AsText(), whenUnderutilized)
	}
}

func dropV1Fields(pool *tree.Value, f *finding.List) {
	template := pool.Get("spec", "template", "spec")
	drop := func(from *tree.Value, key, result string) {
		if v := from.Take(key); v != nil {
			f.Warnf(v.KeyAt, "%s is left out: it exists only in v1, so %s", key, result)
		}
	}
	drop(template, "terminationGracePeriod", "draining has no deadline")
	drop(pool.Get("spec"), "replicas", "the pool scales with pending pods")
	for _, budget := range pool.Get("spec", "disruption", "budgets").Elements() {
		drop(budget, "reasons", "this budget applies to every reason")
	}
	for _, requirement := range template.Get("requirements").Elements() {
		if operator := requirement.Get("operator"); slices.Contains([]string{"Gte", "Lte"}, operator.AsText()) {
			f.Errorf(operator.At, "operator %s exists only in v1; write the bound with %s", operator.AsText(), operator.AsText()[:2])
		}
	}
}

func annotate(pool *tree.Value, key string, v *tree.Value) {
	pool.Set(tree.NewString(v.String(), v.At), "metadata", "annotations", key)
}

// takeAnnotation removes an annotation and returns the JSON object in it, or nil.
func takeAnnotation(pool *tree.Value, key string, f *finding.List) *tree.Value {
	annotation := takeAndPrune(pool, "metadata", "annotations", key)
	if annotation.Is(tree.Null) || annotation.Is(tree.String) && slices.Contains([]string{"", "null"}, annotation.Text) {
		return nil
	}
	if json.Valid([]byte(annotation.Text)) {
		if docs, _ := tree.ParseYAML(annotation.Text, annotation.At, f); len(docs) == 1 && docs[0].Is(tree.Map) {
			return docs[0]
		}
	}
	f.Errorf(annotation.At, "annotation %s does not hold a JSON object; correct it or remove it", key)
	return nil
}

// takeAndPrune is Take that also removes the map which it empties.
func takeAndPrune(v *tree.Value, path ...string) *tree.Value {
	taken, parent := v.Take(path...), path[:len(path)-1]
	if taken != nil && v.Get(parent...).IsEmpty() {
		v.Take(parent...)
	}
	return taken
}
