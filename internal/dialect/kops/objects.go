package kops

import (
	"maps"
	"slices"

	"github.com/nodeagent/nodeagent/internal/dialect/manifest"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

type groupSpec struct {
	Role               node.Text            `json:"role" enum:"Node,Master,ControlPlane,APIServer,Bastion"`
	Manager            node.Text            `json:"manager" enum:"CloudGroup,Karpenter"`
	NodeLabels         map[string]node.Text `json:"nodeLabels"`
	Taints             []node.Text          `json:"taints"`
	Kubelet            *tree.Value          `json:"kubelet"`
	SysctlParameters   []node.Text          `json:"sysctlParameters"`
	FileAssets         []fileAsset          `json:"fileAssets"`
	Hooks              []hook               `json:"hooks"`
	VolumeMounts       []volumeMount        `json:"volumeMounts"`
	AdditionalUserData []userData           `json:"additionalUserData"`
	CompressUserData   node.Switch          `json:"compressUserData"`
	WarmPool           *warmPool            `json:"warmPool"`
	UpdatePolicy       node.Text            `json:"updatePolicy" enum:"automatic,external"`
}

type clusterSpec struct {
	ServiceCIDR      node.Text   `json:"serviceClusterIPRange"`
	DNSDomain        node.Text   `json:"clusterDNSDomain"`
	Kubelet          *tree.Value `json:"kubelet"`
	MasterKubelet    *tree.Value `json:"masterKubelet"`
	SysctlParameters []node.Text `json:"sysctlParameters"`
	FileAssets       []fileAsset `json:"fileAssets"`
	Hooks            []hook      `json:"hooks"`
	WarmPool         *warmPool   `json:"warmPool"`
	UpdatePolicy     node.Text   `json:"updatePolicy" enum:"automatic,external"`
}

type userData struct {
	Name    string    `json:"name"`
	Type    string    `json:"type"`
	Content node.Text `json:"content"`
	At      finding.Pos
}

type warmPool struct {
	MinSize              tree.Field[int] `json:"minSize"`
	MaxSize              tree.Field[int] `json:"maxSize"`
	EnableLifecycleHook  node.Switch     `json:"enableLifecycleHook"`
	LifecycleHookTimeout tree.Field[int] `json:"lifecycleHookTimeout"`
	AdditionalImages     node.Texts      `json:"additionalImages"`
	At                   finding.Pos
}

var cloudSideOfGroup = []string{
	"additionalSecurityGroups", "associatePublicIp", "autoscale", "autoscalePriority", "capacityRebalance", "cloudLabels",
	"cpuCredits", "detailedInstanceMonitoring", "externalLoadBalancers", "gcpProvisioningModel", "guestAccelerators", "iam",
	"image", "instanceInterruptionBehavior", "instanceMetadata", "instanceProtection", "machineType", "maxInstanceLifetime",
	"maxPrice", "maxSize", "minSize", "mixedInstancesPolicy", "rollingUpdate", "rootVolumeDeleteOnTermination",
	"rootVolumeEncryption", "rootVolumeEncryptionKey", "rootVolumeIops", "rootVolumeOptimization", "rootVolumeSize",
	"rootVolumeThroughput", "rootVolumeType", "securityGroupOverride", "spotDurationInMinutes", "subnets",
	"suspendProcesses", "tenancy", "volumes", "zones",
}

// notCarriedOut gives the cure for each node-side field that we leave undone.
var notCarriedOut = map[string]string{
	"containerd":  "set containerd in a nodeagent/v1 Node document",
	"docker":      "the runtime is containerd, so remove it",
	"egressProxy": "set the proxy variables under host.environment in a nodeagent/v1 Node document",
	"ntp":         "set up time in the image",
	"packages":    "install them in the image, or in a script under additionalUserData",
}

func (r *reader) decodeGroup(doc *tree.Value) {
	if doc = r.prepare(doc); doc != nil {
		r.cloudSide.Take(doc, "spec", cloudSideOfGroup, r.f)
		r.group = tree.Decode[manifest.Object[groupSpec]](doc, "", r.f).Spec
	}
}

// decodeCluster takes every field that is not like one of ours as the cloud side's: a Cluster has about a hundred.
func (r *reader) decodeCluster(doc *tree.Value) {
	if doc = r.prepare(doc); doc == nil {
		return
	}
	spec, ours := doc.Get("spec"), tree.Schema[clusterSpec]().Get("properties").Keys()
	for _, key := range spec.Keys() {
		if finding.Closest(key, ours) == "" {
			r.cloudSide.Add(key, spec.Take(key))
		}
	}
	r.cluster = tree.Decode[manifest.Object[clusterSpec]](doc, "", r.f).Spec
}

// prepare returns a copy of a readable document without the fields that we do not carry out, or nil.
func (r *reader) prepare(doc *tree.Value) *tree.Value {
	if doc == nil || !manifest.HasVersion(doc, r.f, "v1alpha2") {
		return nil
	}
	doc = doc.Clone()
	spec, undone := doc.Get("spec"), slices.Collect(maps.Keys(notCarriedOut))
	for _, key := range spec.Keys() {
		if cure, ok := notCarriedOut[key]; ok {
			if v := spec.Take(key); !v.IsEmpty() {
				r.f.Warnf(v.KeyAt, "spec.%s is not carried out; %s", key, cure)
			}
		} else if finding.Closest(key, undone) != "" {
			tree.Unknown("spec", key, spec.Take(key), undone, r.f)
		}
	}
	return doc
}
