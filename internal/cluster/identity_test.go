package cluster_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/nodeagent/nodeagent/internal/cluster"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

func given(text string) node.Text { return tree.Of(text, finding.Named("in")) }

func TestNameComesFromIMDSOnlyWhenItIsSurelyEC2s(t *testing.T) {
	for _, c := range []struct {
		region, hostname string
		trusted          bool
	}{
		{"us-east-1", "ip-10-0-0-1.ec2.internal", true},
		{"eu-west-1", "ip-10-0-0-1.eu-west-1.compute.internal", true},
		{"eu-west-1", "i-1.eu-west-1.compute.internal", true},
		{"us-east-1", "ip-10-0-0-1.us-east-1.compute.internal", false},
		{"eu-west-1", "ip-10-0-0-1.ec2.internal", false},
		{"eu-west-1", "ip-10-0-0-1.corp.example.com", false},
		{"eu-west-1", "ip-10-0-0-1.eu-west-1.compute.internal corp.example.com", false},
		{"eu-west-1", "ip-10-0-0-2.eu-west-1.compute.internal", false},
		{"eu-west-1", "ip-10-0-0-1", false},
	} {
		facts := node.Facts{Instance: node.Instance{ID: "i-1", IPv4: "10.0.0.1", Region: c.region, LocalHostname: c.hostname}}
		id, needs := cluster.Resolve(node.Spec{}, facts, new(finding.List))
		if (id.NodeName.Value == c.hostname) != c.trusted || needs.NodeName == c.trusted {
			t.Errorf("%s in %s: name %q, needs %+v", c.hostname, c.region, id.NodeName.Value, needs)
		}
	}
}

func TestClusterDNS(t *testing.T) {
	for _, c := range []struct{ cidr, vpc, want string }{
		{"172.20.0.0/16", "", "172.20.0.10"},
		{"10.1.2.128/25", "", "10.1.2.138"},
		{"fd00:1::/108", "", "fd00:1::a"},
		{"", "10.0.0.0/16", "172.20.0.10"},
		{"", "100.64.0.0/16", "10.100.0.10"},
	} {
		facts := node.Facts{AWS: node.Answers{Final: true, Cluster: node.ClusterInfo{ServiceCIDR: c.cidr}}}
		facts.Instance = node.Instance{IPv4: "10.0.0.1", Details: node.Details{IPv6: "2001:db8::1", VPCBlocks: []string{c.vpc}}}
		var f finding.List
		if id, _ := cluster.Resolve(node.Spec{}, facts, &f); id.DNS.Value != c.want || (len(f) > 0) != (c.cidr == "") {
			t.Errorf("%+v: got %s, %v", c, id.DNS.Value, f)
		}
	}
}

func TestMistakes(t *testing.T) {
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for want, c := range map[string]node.Cluster{
		"is an ARN":           {Name: given("arn:aws:eks:us-east-1:1:cluster/a")},
		"placeholder":         {Name: given("${cluster_name}")},
		"not an https URL":    {Endpoint: given("http://a.example.com")},
		"not base64":          {CertificateAuthority: given("!!")},
		"encoded twice":       {CertificateAuthority: given(encode(encode("-----BEGIN CERTIFICATE-----")))},
		"holds a private key": {CertificateAuthority: given("-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----")},
		"not a range":         {ServiceCIDR: given("10.100.0.0")},
		"too small":           {ServiceCIDR: given("10.100.0.0/30")},
		"change one of them":  {ServiceCIDR: given("10.100.0.0/16"), IPFamily: given("ipv6")},
		"no IPv6 address":     {ServiceCIDR: given("fd00::/108")},
	} {
		var f finding.List
		cluster.Resolve(node.Spec{Cluster: c}, node.Facts{Instance: node.Instance{IPv4: "10.0.0.1"}}, &f)
		if len(f) != 1 || !strings.Contains(f[0].Message, want) {
			t.Errorf("want %q, got %v", want, f)
		}
	}
}
