package awsmock

import (
	"time"

	"github.com/nodeagent/nodeagent/internal/node"
)

// Settings is the world that a Server shows. Change it with Server.Update, replacing maps and slices rather than editing them.
type Settings struct {
	// Instance is served by IMDS, with its Tags and TargetState. An empty field is a 404.
	Instance node.Instance
	MAC      string
	UserData []byte // nil is a 404
	Role     string // "" is an instance with no credentials
	Keys     Keys   // the role's, and the only ones that the APIs accept

	ClusterName string
	Cluster     node.ClusterInfo
	// PrivateDNSName is what DescribeInstances says, and the node's name in the webhook's answer.
	PrivateDNSName string
	// WebhookUser replaces system:node:PrivateDNSName, for a node that goes by another name.
	WebhookUser   string
	InstanceTypes map[string]node.Capacity
	ECRPassword   string

	IMDSLatency, APILatency time.Duration
	ClockSkew               time.Duration // how far AWS's clock is ahead of the caller's
	Faults                  []Fault
}

// Keys are AWS credentials.
type Keys struct{ ID, Secret, SessionToken string }

// Fault spoils requests. The first that matches applies.
type Fault struct {
	// Match is a prefix of Request.Name; "" matches every request.
	Match string
	// Times is how many requests to spoil; 0 is all of them.
	Times int

	Status int    // answer with this status and,
	Code   string // from an API, this error code,
	Body   string // or else with this body
	Drop   bool   // or close the connection
	Hang   bool   // or say nothing until the caller leaves
}

// Request is an entry in the log.
type Request struct {
	// Name is "api/token", a path after the version such as "user-data" or "meta-data/mac",
	// a call such as "ec2:DescribeInstances", or "authenticate".
	Name string
	Host string
	// Region is the one that an API call was signed for.
	Region string
}

// Defaults is an m5d.xlarge in us-west-2 with a role and no user-data, and a cluster named demo.
// The cluster's CertificateAuthority is left for the caller to set.
func Defaults() Settings {
	const hostname = "ip-10-99-0-10.us-west-2.compute.internal"
	return Settings{
		Instance: node.Instance{
			ID: "i-0123456789abcdef0", Type: "m5d.xlarge", Region: "us-west-2", Zone: "us-west-2a", IPv4: "10.99.0.10", LocalHostname: hostname,
			Details: node.Details{ZoneID: "usw2-az1", LifeCycle: "on-demand", VPCBlocks: []string{"10.99.0.0/16"}},
		},
		MAC:            "02:00:00:00:00:10",
		Role:           "node",
		Keys:           Keys{ID: "MOCKKEYID", Secret: "mock-secret", SessionToken: "mock-session+/="},
		ClusterName:    "demo",
		Cluster:        node.ClusterInfo{Endpoint: "https://demo.eks.example", ServiceCIDR: "172.20.0.0/16"},
		PrivateDNSName: hostname,
		InstanceTypes: map[string]node.Capacity{
			"m5d.xlarge": {VCPUs: 4, MemoryMiB: 16384, ENIs: 4, IPv4PerENI: 15, NVMeDisks: 1, NVMeDiskGB: 150},
		},
		ECRPassword: "mock-ecr-password",
	}
}
