// Package cloudconfig reads the parts that follow cloud-init's conventions: scripts, boothooks and cloud-configs.
package cloudconfig

import (
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/mimeparts"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// Read returns the scripts, files and cloud-init work of one input's parts, and skips other kinds.
// Scripts are in the order given, with bootcmd and runcmd last.
func Read(parts []mimeparts.Part, f *finding.List) node.Spec {
	r := reader{findings: f, budget: mimeparts.MaxUnpacked, names: map[scriptName][]int{}}
	// cloud-init merges only what it sees, so the rest is merged apart: neither may discard the other.
	configs := map[bool]*tree.Value{}
	for _, part := range parts {
		switch seen := part.SeenByCloudInit; {
		case part.Kind.IsScript():
			r.scriptPart(part)
		case part.Kind == mimeparts.CloudConfig:
			configs[seen] = mergePart(configs[seen], part, f)
		case part.Kind == mimeparts.CloudInitOnly:
			r.spec.CloudInitWork = append(r.spec.CloudInitWork, partWork(part))
		}
	}
	r.config(configs[true], true)
	r.config(configs[false], false)
	return r.spec
}

type reader struct {
	spec     node.Spec
	findings *finding.List
	budget   int                  // bytes of files left to unpack
	names    map[scriptName][]int // the scripts that asked for each name
}

func (r *reader) config(config *tree.Value, seen bool) {
	for _, key := range config.Keys() {
		switch value := config.Fields[key]; {
		case isEmpty(value):
		case key == "bootcmd":
			r.commands(key, node.Bootcmd, value, seen)
		case key == "runcmd":
			r.commands(key, node.User, value, seen)
		case key == "write_files":
			r.files(value, seen)
		default:
			r.otherKey(key, value, seen)
		}
	}
}

func isEmpty(v *tree.Value) bool { return v.IsEmpty() || v.Is(tree.String) && v.Text == "" }
