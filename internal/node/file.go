package node

import "io/fs"

// A File is something that a plan writes.
type File struct {
	Path    string
	Mode    fs.FileMode
	Content string
	// LinkTo makes it a symbolic link instead.
	LinkTo string
	Owner  string
	Policy Policy
	// Service is the unit that reads the file, and so must restart when it changes.
	Service string
	// UserText marks a body that the user wrote, which dry-run withholds.
	UserText bool
}

// A Policy says how a file meets what is already there.
type Policy string

// The policies. Scripts' edits survive all but Replace.
const (
	Replace Policy = ""
	// KeepJSONEdits and KeepTOMLEdits change only the keys whose planned value changed.
	KeepJSONEdits Policy = "json"
	KeepTOMLEdits Policy = "toml"
	// KeepEdits replaces the file only when its planned text changed.
	KeepEdits Policy = "text"
	// Block keeps the content between two marker lines of a file that is not ours.
	Block Policy = "block"
	// Once and AppendOnce write once per instance.
	Once       Policy = "once"
	AppendOnce Policy = "append"
)

// The units that files configure.
const (
	KubeletService    = "kubelet.service"
	ContainerdService = "containerd.service"
	SOCIService       = "soci-snapshotter.service"
)
