package karpenter

import (
	"strings"

	"github.com/nodeagent/nodeagent/internal/dialect/manifest"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

type classSpec struct {
	Family              node.Text   `json:"amiFamily" enum:"AL2,AL2023,Bottlerocket,Ubuntu,Custom,Windows2019,Windows2022,Windows2025"`
	InstanceStorePolicy node.Text   `json:"instanceStorePolicy" enum:"RAID0"`
	Kubelet             *tree.Value `json:"kubelet"`
	UserData            node.Text   `json:"userData"`
}

var cloudSideOfClass = []string{
	"amiSelectorTerms", "associatePublicIPAddress", "blockDeviceMappings", "capacityReservationSelectorTerms",
	"connectionTracking", "context", "cpuOptions", "detailedMonitoring", "instanceProfile", "ipPrefixCount", "metadataOptions",
	"networkInterfaces", "placementGroupSelector", "role", "securityGroupSelectorTerms", "subnetSelectorTerms", "tags",
}

// class reads an EC2NodeClass, which may be nil, and returns its userData.
func (r *reader) class(doc *tree.Value) node.Text {
	var class classSpec
	if doc != nil && manifest.HasVersion(doc, r.f, versions...) {
		doc = doc.Clone()
		r.spec.Joins = tree.Of(true, doc.At)
		alias := aliasFamily(doc)
		r.cloudSide.Take(doc, "spec", cloudSideOfClass, r.f)
		class = tree.Decode[manifest.Object[classSpec]](doc, "", r.f).Spec
		if !class.Family.Set {
			class.Family = alias
		}
	}
	if r.poolKubelet == nil {
		r.kubelet(class.Kubelet)
	} else if r.kubelet(r.poolKubelet); !class.Kubelet.IsEmpty() {
		r.f.Notef(class.Kubelet.KeyAt, "spec.kubelet is not used: the NodePool's v1beta1 kubelet block replaces it whole")
	}
	if class.InstanceStorePolicy.Set {
		r.spec.Disks.Strategy = tree.Of(node.StrategyRAID0, class.InstanceStorePolicy.At)
	}
	r.family(class.Family)
	return class.UserData
}

func aliasFamily(class *tree.Value) node.Text {
	for _, term := range class.Get("spec", "amiSelectorTerms").Elements() {
		if alias := term.Get("alias"); alias.IsScalar() {
			family, _, _ := strings.Cut(alias.AsText(), "@")
			return tree.Of(family, alias.At)
		}
	}
	return node.Text{}
}

func (r *reader) kubelet(block *tree.Value) {
	if block.Is(tree.Null) {
		return
	}
	if !block.Is(tree.Map) {
		r.f.Errorf(block.KeyAt, "kubelet: want a map, not %s", block.Kind)
		return
	}
	r.spec.Kubelet.Config = block
	maxPods := block.Get("maxPods")
	if _, isNumber := maxPods.AsInt(); maxPods.Is(tree.String) && !isNumber {
		r.spec.Kubelet.MaxPodsExpression = tree.Of(block.Take("maxPods").Text, maxPods.At)
		// Karpenter's scheduler reserves for the ENI limit whatever the expression gives.
		r.spec.Kubelet.ReserveMemoryFor = tree.Of(node.ReserveForENILimit, maxPods.At)
	}
}

func (r *reader) family(family node.Text) {
	switch name := strings.ToLower(family.Value); {
	case strings.HasPrefix(name, "windows"):
		r.f.Errorf(family.At, "%s is a Windows image; only Linux nodes are supported", family.Value)
	case name == "custom":
		r.f.Notef(family.At, "with amiFamily Custom, Karpenter passes on userData alone; the labels, taints, kubelet settings and disks "+
			"shown here reach the node only through user-data, which nodeagent assemble builds")
	case name == "al2" || name == "ubuntu":
		r.spec.Bootstrapped = true // Karpenter adds the call, so userData may edit the config file of that name
	case name == "bottlerocket":
		r.spec.Kubelet.ReserveMemoryFor = tree.Of(node.ReserveForMaxPods, family.At)
		if perCore := r.spec.Kubelet.Config.Take("podsPerCore"); perCore != nil {
			r.f.Notef(perCore.At, "podsPerCore is left out, as Karpenter does for Bottlerocket")
		}
	}
}
