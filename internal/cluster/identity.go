// Package cluster works out who the node is and what it joins, and what must be asked of AWS for that.
package cluster

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// Needs lists the look-ups that an identity rests on.
type Needs struct {
	Cluster bool // the node cannot join without DescribeCluster
	// ServiceCIDR is worth a brief DescribeCluster: there is a rule to fall back on.
	ServiceCIDR        bool
	NodeName           bool
	APIServerAddresses bool
}

// Resolve returns the identity, with node.Unknown for what awaits a look-up.
func Resolve(spec node.Spec, facts node.Facts, f *finding.List) (node.Identity, Needs) {
	given, answer := spec.Cluster, facts.AWS.Cluster
	id := node.Identity{
		ClusterName: cmp.Or(checkName(given.Name, f), node.Unknown),
		Endpoint:    cmp.Or(checkEndpoint(or(given.Endpoint, answer.Endpoint), f), node.Unknown),
		CA:          cmp.Or(checkCA(or(given.CertificateAuthority, answer.CertificateAuthority), f), node.Unknown),
		Outpost:     given.Outpost.Or(answer.Outpost),
		NodeName:    nodeName(spec, facts),
	}
	needs := Needs{
		Cluster:            !given.Endpoint.Set || !given.CertificateAuthority.Set || id.Outpost && !given.ID.Set,
		NodeName:           node.IsUnknown(id.NodeName.Value) && id.NodeName.At.IsRule(),
		APIServerAddresses: id.Outpost,
	}
	if id.Outpost {
		id.ClusterID = cmp.Or(given.ID.Value, answer.ID, node.Unknown)
	}

	cidr := or(given.ServiceCIDR, answer.ServiceCIDR)
	services, dns := checkCIDR(cidr, f), givenDNS(spec.Kubelet)
	id.IPv6 = isIPv6(given.IPFamily, services, cidr.At, dns.Value, f)
	id.ServiceCIDR = cmp.Or(strings.TrimSpace(cidr.Value), node.Unknown)
	id.NodeIP = nodeIP(spec, facts.Instance, id.IPv6, f)

	switch {
	case dns.Set:
	case services.IsValid():
		id.DNS = tree.Of(tenth(services).String(), finding.Rule("the tenth address of the service CIDR %s", services))
	case cidr.Set || !facts.AWS.Final:
		id.DNS = tree.Of(node.Unknown, finding.Rule("the tenth address of the service CIDR, which DescribeCluster gives"))
		needs.ServiceCIDR = !cidr.Set
		needs.Cluster = needs.Cluster || id.IPv6 && !cidr.Set
	default:
		id.DNS = guessDNS(facts.Instance, f)
	}
	if spec.Kubelet.Mode.Value == node.ModeStandalone {
		needs = Needs{NodeName: needs.NodeName}
		id.DNS = node.Text{}
	}
	return id, needs
}

// IsSurelyIPv4 reports whether the input alone settles that the cluster uses IPv4, and where its DNS is.
func IsSurelyIPv4(spec node.Spec) bool {
	given, dns := spec.Cluster, givenDNS(spec.Kubelet)
	var unused finding.List
	services := checkCIDR(given.ServiceCIDR, &unused)
	// DescribeCluster would bring a service CIDR, which outranks the DNS address.
	settled := services.IsValid() || dns.Set && !given.ServiceCIDR.Set && given.Endpoint.Set && given.CertificateAuthority.Set && !given.Outpost.Value
	return settled && !isIPv6(given.IPFamily, services, finding.Pos{}, dns.Value, &unused)
}

func or(given node.Text, answer string) node.Text {
	if given.Set || answer == "" {
		return given
	}
	return tree.Of(answer, finding.Named("DescribeCluster"))
}

func nodeName(spec node.Spec, facts node.Facts) node.Text {
	instance := facts.Instance
	switch override := spec.Kubelet.Arg("hostname-override"); {
	case override.Value != "":
		return tree.Of(strings.ToLower(override.Value), override.At)
	case spec.NameFrom.Value == node.NameFromInstanceID:
		return tree.Of(instance.ID, spec.NameFrom.At)
	case isPrivateDNSName(instance):
		return tree.Of(instance.LocalHostname, finding.Rule("EC2's private DNS name, from IMDS"))
	}
	return tree.Of(cmp.Or(facts.AWS.PrivateDNSName, node.Unknown), finding.Rule("EC2's private DNS name, from DescribeInstances"))
}

// isPrivateDNSName reports whether IMDS's host name is surely EC2's, which a DHCP option set can change.
func isPrivateDNSName(instance node.Instance) bool {
	want := instance.Region + ".compute.internal"
	if instance.Region == "us-east-1" {
		want = "ec2.internal"
	}
	host, domain, _ := strings.Cut(instance.LocalHostname, ".")
	return domain == want && (host == instance.ID || instance.IPv4 != "" && host == "ip-"+strings.ReplaceAll(instance.IPv4, ".", "-"))
}

// givenDNS returns the first cluster DNS address that the input names.
func givenDNS(kubelet node.Kubelet) node.Text {
	if flag := kubelet.Arg("cluster-dns"); flag.Value != "" {
		flag.Value, _, _ = strings.Cut(flag.Value, ",")
		return flag
	}
	if addresses := kubelet.Config.Get("clusterDNS").Elements(); len(addresses) > 0 {
		return tree.Of(addresses[0].AsText(), addresses[0].At)
	}
	return node.Text{}
}

func isIPv6(family node.Text, services netip.Prefix, servicesAt finding.Pos, dns string, f *finding.List) bool {
	if !services.IsValid() {
		address, _ := netip.ParseAddr(dns)
		return family.Value == "ipv6" || !family.Set && address.Is6()
	}
	if family.Set && !node.IsUnknown(family.Value) && services.Addr().Is6() != (family.Value == "ipv6") {
		f.Errorf(family.At, "the IP family is %s, but the service CIDR is %s (%s); change one of them", family.Value, services, servicesAt)
	}
	return services.Addr().Is6()
}

func nodeIP(spec node.Spec, instance node.Instance, ipv6 bool, f *finding.List) string {
	address, family := instance.IPv4, "IPv4"
	if ipv6 {
		address, family = instance.IPv6, "IPv6"
	}
	// Without a service CIDR the family is a guess, which a look-up may yet put right.
	certain := spec.Cluster.ServiceCIDR.Set || spec.Cluster.IPFamily.Set || ipv6
	if address == "" && certain && !spec.Kubelet.Arg("node-ip").Set {
		f.Errorf(spec.Joins.At, "the cluster uses %[1]s, but the instance's primary interface has no %[1]s address; launch it in a subnet that assigns one", family)
	}
	return cmp.Or(address, instance.IPv6, instance.IPv4)
}

func tenth(services netip.Prefix) netip.Addr {
	address := services.Masked().Addr()
	for range 10 {
		address = address.Next()
	}
	return address
}

// guessDNS repeats the choice that EKS makes for a cluster created without a service CIDR.
func guessDNS(instance node.Instance, f *finding.List) node.Text {
	address := "10.100.0.10"
	if slices.ContainsFunc(instance.VPCBlocks, func(block string) bool { return strings.HasPrefix(block, "10.") }) {
		address = "172.20.0.10"
	}
	f.Warnf(finding.Pos{}, "cluster DNS is guessed to be %s from the VPC's range; give the service CIDR or the DNS address, or allow eks:DescribeCluster", address)
	return tree.Of(address, finding.Rule("the VPC rule: 172.20.0.10 if a VPC block is in 10/8, else 10.100.0.10"))
}
