package node

import (
	"fmt"
	"io/fs"

	"github.com/nodeagent/nodeagent/internal/finding"
)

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
	// ByCloudInit marks a file that cloud-init writes in the agent's place.
	ByCloudInit bool
	// At is where the user wrote the content.
	At finding.Pos
}

var specialBits = map[uint32]fs.FileMode{0o4000: fs.ModeSetuid, 0o2000: fs.ModeSetgid, 0o1000: fs.ModeSticky}

// ModeOf returns the mode that chmod's octal bits stand for.
func ModeOf(bits uint32) fs.FileMode {
	mode := fs.FileMode(bits).Perm()
	for bit, special := range specialBits {
		if bits&bit != 0 {
			mode |= special
		}
	}
	return mode
}

// Octal spells the file's mode as chmod takes it.
func (f File) Octal() string {
	bits := uint32(f.Mode.Perm())
	for bit, special := range specialBits {
		if f.Mode&special != 0 {
			bits |= bit
		}
	}
	return fmt.Sprintf("%04o", bits)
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

// IsOnce reports whether the file is written only once per instance.
func (p Policy) IsOnce() bool { return p == Once || p == AppendOnce }

// ContainerdSocket is where containerd listens, and so where kubelet calls, by default.
const ContainerdSocket = "/run/containerd/containerd.sock"

// The units that files configure.
const (
	KubeletService    = "kubelet.service"
	ContainerdService = "containerd.service"
	SOCIService       = "soci-snapshotter.service"
)
