// Package node is the one model of a node: every dialect is read into a Spec, and every subject plans from it.
package node

import (
	"maps"
	"slices"
	"strings"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// Text is a setting that knows its origin. A later source replaces it.
type Text = tree.Field[string]

// Texts is a list that a later source replaces whole.
type Texts = tree.Field[[]string]

// Switch is a setting that is on or off.
type Switch = tree.Field[bool]

// Spec is what the inputs ask for. Its json tags are the native spelling, the spec of kind: Node.
type Spec struct {
	Cluster    Cluster         `json:"cluster" doc:"The cluster to join. Its name is enough: the rest is looked up."`
	NameFrom   Text            `json:"nameFrom" enum:"privateDnsName,instanceId" doc:"Where the node's name comes from."`
	Labels     map[string]Text `json:"labels" doc:"Node labels. A value may hold facts such as ${zone} or ${tag:Team}."`
	Taints     []Taint         `json:"taints" doc:"Taints to register with. A value may hold facts, as in labels."`
	Kubelet    Kubelet         `json:"kubelet" doc:"kubelet's settings."`
	Containerd Containerd      `json:"containerd" doc:"containerd's settings."`
	Disks      Disks           `json:"disks" doc:"Instance-store disks and named volumes."`
	Host       Host            `json:"host" doc:"Settings of the operating system."`
	Scripts    Scripts         `json:"scripts" doc:"Scripts, and how they run."`
	WarmPool   Switch          `json:"warmPool" doc:"Wait for the Auto Scaling state InService, even while IMDS gives no state."`

	// Joins is set, at the place that says so, when the input is about a node.
	Joins Switch `json:"-"`
	// Bootstrapped is whether bootstrap.sh is called, which decides kubelet's live config file.
	Bootstrapped bool `json:"-"`
	// Compress asks assemble for gzip.
	Compress Switch `json:"-"`
	// CloudInitWork is what only cloud-init can do.
	CloudInitWork []CloudInitWork `json:"-"`
}

// Merge lays a later source over s. Maps merge by key, settings take the last value,
// and flags, taints, files and scripts accumulate.
func (s *Spec) Merge(later Spec) { tree.MergeInto(s, later) }

// The values of Spec.NameFrom.
const (
	NameFromPrivateDNS = "privateDnsName"
	NameFromInstanceID = "instanceId"
)

// Cluster says what to join.
type Cluster struct {
	Name                 Text   `json:"name" doc:"The EKS cluster's name."`
	Endpoint             Text   `json:"endpoint" doc:"The API server's URL."`
	CertificateAuthority Text   `json:"certificateAuthority" doc:"The cluster's CA, as PEM or base64 of PEM."`
	ServiceCIDR          Text   `json:"serviceCIDR" doc:"The service range, whose tenth address is cluster DNS."`
	IPFamily             Text   `json:"ipFamily" enum:"ipv4,ipv6" doc:"By default, the family of the service range or of cluster DNS."`
	ID                   Text   `json:"id" doc:"The cluster's ID, on a local Outpost."`
	Outpost              Switch `json:"outpost" doc:"Whether the control plane is on a local Outpost."`
}

// A Taint is identified by its key and effect.
type Taint struct {
	Key    string `json:"key" doc:"The taint's key."`
	Value  string `json:"value" doc:"The taint's value, if any."`
	Effect string `json:"effect" doc:"NoSchedule, PreferNoSchedule or NoExecute."`
	At     finding.Pos
}

func (t Taint) String() string {
	if t.Value == "" {
		return t.Key + ":" + t.Effect
	}
	return t.Key + "=" + t.Value + ":" + t.Effect
}

// DistinctTaints returns the last taint of each key and effect, sorted.
func DistinctTaints(taints []Taint) []Taint {
	last := map[[2]string]Taint{}
	for _, taint := range taints {
		last[[2]string{taint.Key, taint.Effect}] = taint
	}
	return slices.SortedFunc(maps.Values(last), func(a, b Taint) int { return strings.Compare(a.String(), b.String()) })
}

// Kubelet holds kubelet's settings.
type Kubelet struct {
	Config              *tree.Value                   `json:"config" doc:"KubeletConfiguration fields, merged over the defaults."`
	Flags               []Text                        `json:"flags" doc:"Command-line text, split and unquoted as systemd would."`
	MaxPodsExpression   Text                          `json:"maxPodsExpression" doc:"Integer CEL over default_enis, ips_per_eni and max_pods."`
	PrefixDelegation    Switch                        `json:"prefixDelegation" doc:"Work out max pods for the VPC CNI's prefix delegation."`
	CustomNetworking    Switch                        `json:"customNetworking" doc:"Work out max pods with no pods on the primary interface."`
	UseENILimit         Switch                        `json:"useENILimit" doc:"False leaves max pods at kubelet's 110 unless it is set."`
	ReserveMemoryFor    Text                          `json:"reserveMemoryFor" enum:"eniLimit,maxPods" doc:"The pod count that reserved memory is worked out from."`
	CredentialProviders map[string]CredentialProvider `json:"credentialProviders" doc:"Image credential plugins, by program name."`
	BootstrapToken      Text                          `json:"bootstrapToken" doc:"Join by TLS bootstrap with this token instead of the instance's role."`
	Mode                Text                          `json:"mode" enum:"cluster,standalone,off" doc:"standalone runs kubelet with no API server; off starts none."`

	// Args is Flags once split, which kubelet.Normalize does for each source.
	Args []Arg `json:"-"`
}

// The values of Kubelet.ReserveMemoryFor and Kubelet.Mode.
const (
	ReserveForENILimit = "eniLimit"
	ReserveForMaxPods  = "maxPods"

	ModeCluster    = "cluster"
	ModeStandalone = "standalone"
	ModeOff        = "off"
)

// An Arg is one kubelet flag, named without its dashes.
type Arg struct {
	Name  string
	Value string
	At    finding.Pos
	// Overrode is the earlier flag of this name that it replaced.
	Overrode *Arg
}

// Arg returns the last value given to a flag.
func (k Kubelet) Arg(name string) Text {
	for _, arg := range slices.Backward(k.Args) {
		if arg.Name == name {
			return tree.Of(arg.Value, arg.At)
		}
	}
	return Text{}
}

// SetConfig sets one field of the kubelet config.
func (k *Kubelet) SetConfig(value *tree.Value, path ...string) {
	if k.Config == nil {
		k.Config = tree.NewMap(value.At)
	}
	k.Config.Set(value, path...)
}

// A CredentialProvider is an entry of kubelet's CredentialProviderConfig.
type CredentialProvider struct {
	Enabled       Switch          `json:"enabled" doc:"False removes the plugin."`
	MatchImages   Texts           `json:"matchImages" doc:"The image patterns that it serves."`
	CacheDuration Text            `json:"cacheDuration" doc:"How long kubelet keeps an answer; 12h by default."`
	Environment   map[string]Text `json:"environment" doc:"Variables for the plugin."`
}

// Containerd holds containerd's settings.
type Containerd struct {
	Config          []Text                        `json:"config" doc:"TOML texts in config version 2 or 3, merged in order over the defaults."`
	BaseRuntimeSpec *tree.Value                   `json:"baseRuntimeSpec" doc:"OCI runtime spec fields, merged over the default."`
	Mirrors         map[string]Texts              `json:"mirrors" doc:"Endpoints to try first, by registry; * is every registry."`
	Credentials     map[string]RegistryCredential `json:"credentials" doc:"Credentials, by registry."`
	PauseImage      Text                          `json:"pauseImage" doc:"The sandbox image."`
	FastImagePull   Switch                        `json:"fastImagePull" doc:"Use the SOCI snapshotter on instances that are large enough."`

	// ConfigFile names one more TOML text, on the node, as bootstrap.sh's option does.
	ConfigFile Text `json:"-"`
}

// A RegistryCredential logs in to one registry.
type RegistryCredential struct {
	Username      Text `json:"username" doc:"The user's name."`
	Password      Text `json:"password" doc:"The user's password."`
	Auth          Text `json:"auth" doc:"Base64 of name:password."`
	IdentityToken Text `json:"identityToken" doc:"An OAuth refresh token."`
}
