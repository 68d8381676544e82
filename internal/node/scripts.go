package node

import "github.com/nodeagent/nodeagent/internal/finding"

// Scripts holds the users' scripts.
type Scripts struct {
	OnFailure Text     `json:"onFailure" enum:"stop,continue" doc:"Whether a failed script keeps kubelet down."`
	Timeout   Text     `json:"timeout" doc:"How long each script may run, such as 10m; no limit by default."`
	Run       []Script `json:"run" doc:"Scripts, run in the order of their stage and then their name."`
}

// ContinueOnFailure is the value of Scripts.OnFailure that lets the boot go on.
const ContinueOnFailure = "continue"

// A Stage says when a script runs, and how often.
type Stage string

// The stages, in the order in which they run.
const (
	Boothook     Stage = "boothook" // every boot, before files, in the order given
	Bootcmd      Stage = "bootcmd"  // every boot, before files
	PerOnce      Stage = "perOnce"
	PerBoot      Stage = "perBoot"
	PerInstance  Stage = "perInstance"
	User         Stage = "user" // once per instance; the default
	AfterKubelet Stage = "afterKubelet"
)

// A Script is a program in the input.
type Script struct {
	Name    string `json:"name" doc:"Its name, which orders it within its stage."`
	Stage   Stage  `json:"stage" enum:"boothook,bootcmd,perOnce,perBoot,perInstance,user,afterKubelet" doc:"When it runs; user by default."`
	Content Text   `json:"content" doc:"Its text. Without a #! line it runs in bash."`

	// SeenByCloudInit is whether cloud-init, when enabled, finds this script in the user-data too.
	SeenByCloudInit bool `json:"-"`
}

// CloudInitWork is a part or a cloud-config key that the agent cannot carry out itself.
type CloudInitWork struct {
	What string // "cloud-config key users", "an #include"
	At   finding.Pos
	// Final work runs in cloud-final, so scripts must wait for that stage.
	Final bool
	// Opaque work, an include or a template, may hold scripts and settings that we cannot see.
	Opaque          bool
	SeenByCloudInit bool
	// ContentType and Body are a part that holds this work, for assemble to pass on.
	ContentType string
	Body        string
}
