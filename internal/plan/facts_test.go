package plan

import (
	"flag"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/nodeagent/nodeagent/examples"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/input"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

func TestDetailsThatAreNotFetchedWouldChangeNothing(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "2000"} {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	var f finding.List
	example := input.Read([]input.File{{Name: "example", Data: examples.BuiltIn}}, input.Options{}, &f).Spec
	sample := Sample("m5.large", node.Image{Kubelet: node.Version{Major: 1, Minor: 34}, Containerd: node.Version{Major: 2}}, &f)
	sample.Instance.VPCBlocks = []string{"10.0.0.0/16"}
	if NeedsDetails(example, sample.Instance) {
		t.Error("a usual NodeConfig needs the details")
	}
	rapid.Check(t, func(t *rapid.T) {
		oneOf := func(values ...string) node.Text {
			value := rapid.SampledFrom(append(values, "")).Draw(t, "value")
			return node.Text{Value: value, Set: value != ""}
		}
		spec, facts := example, sample
		cluster := &spec.Cluster
		cluster.ServiceCIDR, cluster.IPFamily = oneOf("10.100.0.0/16", "fd00::/108", "bad"), oneOf("ipv4", "ipv6")
		cluster.Endpoint, cluster.Outpost.Value = oneOf(cluster.Endpoint.Value), oneOf("on").Set
		cluster.Outpost.Set = cluster.Outpost.Value
		spec.Kubelet = node.Kubelet{}
		if dns := oneOf("10.100.0.10", "fd00::a"); dns.Set {
			spec.Kubelet.Config = tree.Encode(map[string][]string{"clusterDNS": {dns.Value}}, finding.Pos{})
		}
		spec.Labels = map[string]node.Text{"where": oneOf("here", "${zoneId}")}
		facts.Instance.IPv4, facts.AWS.Final = oneOf("10.0.0.10", "10.0.0.11").Value, true
		if needs := Build(spec, facts, nil).Needs; needs.Cluster || needs.ServiceCIDR {
			facts.AWS.Cluster.ServiceCIDR = oneOf("10.100.0.0/16", "fd00::/108").Value
		}
		if NeedsDetails(spec, facts.Instance) {
			return
		}
		with := Build(spec, facts, nil)
		facts.Instance.Details = node.Details{}
		if without := Build(spec, facts, nil); !reflect.DeepEqual(with.Files(), without.Files()) || !reflect.DeepEqual(with.Findings, without.Findings) {
			t.Fatalf("the details change the plan: %+v against %+v", with.Identity, without.Identity)
		}
	})
}
