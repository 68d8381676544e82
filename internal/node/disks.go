package node

import "github.com/nodeagent/nodeagent/internal/finding"

// Disks says what to do with instance store and with named volumes.
type Disks struct {
	Strategy   Text     `json:"strategy" enum:"none,raid0,raid10,mount" doc:"What to make of the instance-store disks."`
	MountPath  Text     `json:"mountPath" doc:"The folder that they are mounted under; /mnt/k8s-disks by default."`
	Filesystem Text     `json:"filesystem" enum:"xfs,ext4" doc:"Their filesystem; xfs by default."`
	Devices    Texts    `json:"devices" doc:"Use only these instance-store devices."`
	Binds      Texts    `json:"binds" doc:"The folders to move onto them; by default kubelet's, containerd's, SOCI's and the pod logs."`
	Unbound    Texts    `json:"unbound" doc:"Folders to leave out of the binds."`
	Volumes    []Volume `json:"volumes" doc:"Volumes to mount by name. Only a blank one is formatted."`
}

// The values of Disks.Strategy.
const (
	StrategyNone   = "none"
	StrategyRAID0  = "raid0"
	StrategyRAID10 = "raid10"
	StrategyMount  = "mount"
)

// The state folders that are bound onto local disks by default.
const (
	KubeletDir    = "/var/lib/kubelet"
	ContainerdDir = "/var/lib/containerd"
	PodLogsDir    = "/var/log/pods"
	SOCIDir       = "/var/lib/soci-snapshotter-grpc"
)

// A Volume is identified by its device.
type Volume struct {
	Device        string   `json:"device" doc:"A device path, a launch template's device name such as /dev/xvdb, or a volume ID."`
	Path          string   `json:"path" doc:"Where to mount it."`
	Filesystem    string   `json:"filesystem" enum:"xfs,ext4,btrfs" doc:"Its filesystem; xfs by default."`
	FormatOptions []string `json:"formatOptions" doc:"More arguments for mkfs."`
	MountOptions  []string `json:"mountOptions" doc:"Mount options."`
	ContainerDirs bool     `json:"containerDirs" doc:"Move the container folders onto this volume."`
	At            finding.Pos
}
