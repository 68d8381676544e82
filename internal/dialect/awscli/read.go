// Package awscli reads the JSON that the AWS CLI prints about clusters, launch templates and instances.
package awscli

import (
	"cmp"
	"slices"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// Cluster reads the output of `aws eks describe-cluster`, and reports whether doc is that.
func Cluster(doc *tree.Value) (node.Spec, bool) {
	if doc.Get("cluster") != nil {
		doc = doc.Get("cluster")
	}
	if doc.Get("arn") == nil && doc.Get("certificateAuthority", "data") == nil {
		return node.Spec{}, false
	}
	network := doc.Get("kubernetesNetworkConfig")
	cluster := node.Cluster{
		Name:                 text(doc.Get("name")),
		Endpoint:             text(doc.Get("endpoint")),
		CertificateAuthority: text(doc.Get("certificateAuthority", "data")),
		ServiceCIDR:          cmp.Or(text(network.Get("serviceIpv6Cidr")), text(network.Get("serviceIpv4Cidr"))),
	}
	if outpost := doc.Get("outpostConfig"); !outpost.IsEmpty() {
		cluster.Outpost, cluster.ID = tree.Of(true, outpost.At), text(doc.Get("id"))
	}
	return node.Spec{Cluster: cluster, Joins: tree.Of(true, doc.At)}, true
}

// UserData returns the base64 user-data in the output of `aws ec2 describe-launch-template-versions`,
// `get-launch-template-data` or `describe-instance-attribute`, and reports whether doc is one of those.
func UserData(doc *tree.Value, f *finding.List) (string, bool) {
	var data *tree.Value
	switch {
	case doc.Get("LaunchTemplateVersions") != nil:
		data = newest(doc.Get("LaunchTemplateVersions"), f).Get("LaunchTemplateData", "UserData")
	case doc.Get("LaunchTemplateData") != nil:
		data = doc.Get("LaunchTemplateData", "UserData")
	case doc.Get("InstanceId") != nil || doc.Get("UserData") != nil:
		data = cmp.Or(doc.Get("UserData", "Value"), doc.Get("UserData"))
	default:
		return "", false
	}
	if data.AsText() == "" {
		f.Warnf(doc.At, "this AWS CLI output holds no user-data; for an instance, pass --attribute userData")
	}
	return data.AsText(), true
}

func newest(versions *tree.Value, f *finding.List) *tree.Value {
	if len(versions.Items) == 0 {
		return nil
	}
	number := func(version *tree.Value) int64 {
		n, _ := version.Get("VersionNumber").AsInt()
		return n
	}
	chosen := slices.MaxFunc(versions.Items, func(a, b *tree.Value) int { return cmp.Compare(number(a), number(b)) })
	if len(versions.Items) > 1 {
		f.Notef(chosen.At, "this is version %d, the newest of the %d listed; pass --versions to the AWS CLI for another", number(chosen), len(versions.Items))
	}
	return chosen
}

func text(v *tree.Value) node.Text {
	if v.AsText() == "" {
		return node.Text{}
	}
	return tree.Of(v.AsText(), v.At)
}
