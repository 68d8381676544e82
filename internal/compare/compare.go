// Package compare says how two nodes differ, whatever their inputs' dialects and spelling.
package compare

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/plan"
	"github.com/nodeagent/nodeagent/internal/translate"
)

// InstanceTypes tell a fixed value from one that follows the instance, and local disks from none.
var InstanceTypes = []string{"m5.large", "m5d.12xlarge"}

// A Difference is a setting that two nodes disagree on.
type Difference struct {
	Path string
	A, B Setting
	// InstanceType is the first on which they do.
	InstanceType string
}

// Settled returns a node's spec with all that scripts do for settings' sake as settings, as far as that is sound.
// Where bootstrap.sh has no part, an edit of its config file has no effect, so it stays a script.
func Settled(n translate.Node) node.Spec {
	if n.Settings.Bootstrapped || n.CallsBootstrap() {
		var obstacles finding.List
		if lifted := n.Lift(&obstacles); !obstacles.HasErrors() {
			n = lifted
		}
	}
	return translate.Raise(n.Whole())
}

// Nodes returns the differences on any of the machines, sorted by path.
// A side that would look its cluster up is taken to find what the other side says of the same cluster.
func Nodes(a, b plan.Preview, machines []node.Facts, f *finding.List) []Difference {
	found := map[string]Difference{}
	cluster := sharedCluster(a.Plan(machines[0]), b.Plan(machines[0]), f)
	for _, facts := range machines {
		facts.AWS.Cluster = cluster
		planA, planB := a.Plan(facts), b.Plan(facts)
		// When only one starts kubelet, that is the difference, and its defaults would bury it.
		both := planA.IsNode && planB.IsNode
		inA, inB := settingsOf(planA, both), settingsOf(planB, both)
		for path := range lo.Assign(inA, inB) {
			if inA[path].meaning != inB[path].meaning && !lo.HasKey(found, path) {
				found[path] = Difference{path, inA[path], inB[path], facts.Instance.Type}
			}
		}
	}
	return lo.Map(slices.Sorted(maps.Keys(found)), func(path string, _ int) Difference { return found[path] })
}

func sharedCluster(a, b plan.Plan, f *finding.List) node.ClusterInfo {
	if a.Identity.ClusterName != b.Identity.ClusterName {
		return node.ClusterInfo{}
	}
	var assumed []string
	either := func(what, inA, inB string) string {
		if node.IsUnknown(inA) == node.IsUnknown(inB) {
			return ""
		}
		assumed = append(assumed, what)
		return lo.Ternary(node.IsUnknown(inA), inB, inA)
	}
	shared := node.ClusterInfo{
		Endpoint:             either("endpoint", a.Identity.Endpoint, b.Identity.Endpoint),
		CertificateAuthority: base64.StdEncoding.EncodeToString([]byte(either("CA", a.Identity.CA, b.Identity.CA))),
		ServiceCIDR:          either("service CIDR", a.Identity.ServiceCIDR, b.Identity.ServiceCIDR),
	}
	if len(assumed) > 0 {
		f.Notef(finding.Pos{}, "only one side gives the cluster's %s; the other is taken to find the same at boot", strings.Join(assumed, ", "))
	}
	return shared
}
