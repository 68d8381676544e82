package node

import (
	"strings"
)

// Unknown stands, alone or inside a text, for what only the real machine or AWS can say.
// It is never judged. It has no spaces or punctuation, so that it survives splitting and quoting.
const Unknown = "__known_at_boot__"

// IsUnknown reports whether any of the text is known only at boot.
func IsUnknown(text string) bool { return strings.Contains(text, Unknown) }

// Display spells Unknown for people.
func Display(text string) string { return strings.ReplaceAll(text, Unknown, "(known at boot)") }

// AgentPath is where the package installs the program.
const AgentPath = "/usr/bin/nodeagent"

// Facts is all that planning knows beside the inputs.
type Facts struct {
	Instance Instance
	Capacity Capacity
	Image    Image
	AWS      Answers
}

// Instance is what IMDS says.
type Instance struct {
	ID            string            `json:"id"`
	Type          string            `json:"type"`
	Region        string            `json:"region"`
	Zone          string            `json:"zone"`
	IPv4          string            `json:"ipv4"` // of the primary interface; "" if it has none
	LocalHostname string            `json:"localHostname"`
	Tags          map[string]string `json:"tags"`        // only those that the input names
	TargetState   string            `json:"targetState"` // Auto Scaling's; "" outside a group
	Details
}

// Details are the facts that a boot fetches only for an input that needs them.
type Details struct {
	ZoneID    string   `json:"zoneID"`
	LifeCycle string   `json:"lifeCycle"` // on-demand, spot, ...
	IPv6      string   `json:"ipv6"`
	VPCBlocks []string `json:"vpcBlocks"`
}

// Capacity is EC2's figures for an instance type. It is zero while they are unknown.
type Capacity struct {
	VCPUs      int `json:"vcpus"`
	MemoryMiB  int `json:"memoryMiB"`
	ENIs       int `json:"enis"`
	IPv4PerENI int `json:"ipv4PerENI"`
	NVMeDisks  int `json:"nvmeDisks"`
	NVMeDiskGB int `json:"nvmeDiskGB"`
}

// Image is what the machine has.
type Image struct {
	Kubelet       Version
	Containerd    Version
	CloudInit     bool     // enabled on this boot
	LocalDisks    []string // NVMe instance-store devices
	MemoryMiB     int      // as the kernel counts it; 0 in a preview
	CPUs          int      // 0 in a preview
	CgroupV1      bool
	APT           bool
	Resolved      bool // systemd-resolved runs
	ResolvedStub  bool // /etc/resolv.conf points at its stub
	NVIDIAGPU     bool
	NVIDIARuntime bool
	SOCI          bool // the snapshotter is installed
	Unpigz        bool // /usr/bin/unpigz exists, for SOCI to unpack with
	ECRPlugin     bool // the image has its own credential provider
	PauseArchive  bool
}

// Answers is what AWS said. A zero field was not asked for, or not answered.
type Answers struct {
	Cluster        ClusterInfo `json:"cluster"`
	PrivateDNSName string      `json:"privateDNSName"`
	// APIServerAddresses is what the endpoint's name resolves to, on a local Outpost.
	APIServerAddresses []string `json:"apiServerAddresses"`
	// Final is set once every look-up has had its turn, so that what is missing will stay so.
	Final bool `json:"-"`
}

// ClusterInfo is what DescribeCluster says.
type ClusterInfo struct {
	Endpoint             string `json:"endpoint"`
	CertificateAuthority string `json:"certificateAuthority"` // base64 of PEM
	ServiceCIDR          string `json:"serviceCIDR"`
	ID                   string `json:"id"`
	Outpost              bool   `json:"outpost"`
}

// Identity is who the node is and what it joins, once inputs, facts and answers are put together.
// Any text in it may be Unknown.
type Identity struct {
	ClusterName string
	ClusterID   string
	Outpost     bool
	Endpoint    string
	CA          string // PEM
	ServiceCIDR string
	IPv6        bool
	DNS         Text // the default for clusterDNS; unset when the input gives its own
	NodeName    Text
	NodeIP      string
}
