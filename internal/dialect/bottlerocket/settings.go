// Package bottlerocket reads and writes Bottlerocket's TOML settings.
package bottlerocket

import (
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// settings is the table of that name. Read decodes it and Write encodes it, so each key is spelt once.
// Keys that are one field of kubelet's or containerd's config are in fields.go instead.
type settings struct {
	Kubernetes  kubernetes                  `json:"kubernetes"`
	Runtime     runtime                     `json:"container-runtime"`
	Registry    registry                    `json:"container-registry"`
	Kernel      kernel                      `json:"kernel"`
	Network     network                     `json:"network"`
	DNS         dns                         `json:"dns"`
	PKI         map[string]bundle           `json:"pki"`
	Commands    map[string]bootstrapCommand `json:"bootstrap-commands"`
	Autoscaling autoscaling                 `json:"autoscaling"`
	Rest        map[string]*tree.Value      `json:"*"`
}

type kubernetes struct {
	ClusterName    node.Text              `json:"cluster-name"`
	APIServer      node.Text              `json:"api-server"`
	Certificate    node.Text              `json:"cluster-certificate"`
	Labels         map[string]node.Text   `json:"node-labels"`
	Taints         map[string]node.Texts  `json:"node-taints"`
	NodeIP         node.Text              `json:"node-ip"`
	Hostname       node.Text              `json:"hostname-override"`
	HostnameSource node.Text              `json:"hostname-override-source" enum:"private-dns-name,instance-id"`
	CloudProvider  node.Text              `json:"cloud-provider"`
	Authentication node.Text              `json:"authentication-mode" enum:"aws,tls"`
	BootstrapToken node.Text              `json:"bootstrap-token"`
	Standalone     node.Switch            `json:"standalone-mode"`
	ServerCert     node.Text              `json:"server-certificate"`
	ServerKey      node.Text              `json:"server-key"`
	StaticPods     map[string]staticPod   `json:"static-pods"`
	Providers      map[string]provider    `json:"credential-providers"`
	ReservedMemory map[string]numaMemory  `json:"memory-manager-reserved-memory"`
	PauseImage     node.Text              `json:"pod-infra-container-image"`
	Rest           map[string]*tree.Value `json:"*"`
	At             finding.Pos
}

// flags returns the settings that are kubelet flags of the same name.
func (k *kubernetes) flags() map[string]*node.Text {
	return map[string]*node.Text{"node-ip": &k.NodeIP, "hostname-override": &k.Hostname, "cloud-provider": &k.CloudProvider}
}

type staticPod struct {
	Enabled  node.Switch `json:"enabled"`
	Manifest node.Text   `json:"manifest"`
	At       finding.Pos
}

type provider struct {
	Enabled       node.Switch          `json:"enabled"`
	MatchImages   node.Texts           `json:"image-patterns"`
	CacheDuration node.Text            `json:"cache-duration"`
	Environment   map[string]node.Text `json:"environment"`
}

type numaMemory struct {
	Enabled    bool      `json:"enabled"`
	Memory     node.Text `json:"memory"`
	SmallPages node.Text `json:"hugepages-2Mi"`
	LargePages node.Text `json:"hugepages-1Gi"`
	At         finding.Pos
}

type runtime struct {
	Snapshotter node.Text              `json:"snapshotter" enum:"overlayfs,soci"`
	Rest        map[string]*tree.Value `json:"*"`
}

type registry struct {
	Mirrors     *tree.Value  `json:"mirrors"` // a list of mirror, or the older map of registry to endpoints
	Credentials []credential `json:"credentials"`
}

type mirror struct {
	Registry  string     `json:"registry"`
	Endpoints node.Texts `json:"endpoint"`
	At        finding.Pos
}

type credential struct {
	Registry      string    `json:"registry"`
	Username      node.Text `json:"username"`
	Password      node.Text `json:"password"`
	Auth          node.Text `json:"auth"`
	IdentityToken node.Text `json:"identitytoken"`
	At            finding.Pos
}

type kernel struct {
	Sysctls  map[string]node.Text `json:"sysctl"`
	Modules  map[string]module    `json:"modules"`
	Lockdown node.Text            `json:"lockdown" enum:"none,integrity,confidentiality"`
}

type module struct {
	Load    node.Switch `json:"autoload"`
	Allowed node.Switch `json:"allowed"`
}

type network struct {
	Hostname node.Text   `json:"hostname"`
	Hosts    *tree.Value `json:"hosts"` // [[address, [name, ...]], ...]
	Proxy    node.Text   `json:"https-proxy"`
	NoProxy  node.Texts  `json:"no-proxy"`
}

type dns struct {
	Nameservers node.Texts `json:"name-servers"`
	Domains     node.Texts `json:"search-list"`
}

type bundle struct {
	Data    node.Text `json:"data"`
	Trusted bool      `json:"trusted"`
	At      finding.Pos
}

// A step is what bootstrap commands and bootstrap containers share.
type step struct {
	mode      node.Text
	essential bool
}

type bootstrapCommand struct {
	Commands  []node.Texts `json:"commands"`
	Mode      node.Text    `json:"mode" enum:"always,once,off"`
	Essential bool         `json:"essential"`
	At        finding.Pos
}

type bootstrapContainer struct {
	Source    string    `json:"source"`
	UserData  string    `json:"user-data"`
	Mode      node.Text `json:"mode" enum:"always,once,off"`
	Essential bool      `json:"essential"`
	At        finding.Pos
}

type autoscaling struct {
	ShouldWait node.Switch `json:"should-wait"`
}

// keysOf returns the keys that a table's struct names.
func keysOf[T any]() []string { return tree.Schema[T]().Get("properties").Keys() }
