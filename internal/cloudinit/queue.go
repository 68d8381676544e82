package cloudinit

import (
	"slices"
	"strings"

	"github.com/nodeagent/nodeagent/internal/mimeparts"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/scripts"
)

const runcmd = "runcmd"

// Join adds to the agent's tasks what cloud-init queued and the user-data does not show: scripts from includes,
// templates and the image. parts is the user-data.
func (w Work) Join(tasks []scripts.Task, queued []node.Script, parts []mimeparts.Part) []scripts.Task {
	tasks = slices.Clone(tasks)
	// The two readers trim and convert differently, so texts are compared without their white space.
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), "") }
	known := map[string]bool{}
	for _, part := range parts {
		known[squeeze(part.Body)] = true
	}
	var extra []node.Script
	for _, script := range queued {
		twin := slices.IndexFunc(tasks, func(t scripts.Task) bool { return t.SeenByCloudInit && t.Stage == node.User && t.Name == script.Name })
		switch {
		case script.Name == runcmd && !w.Scripts:
			// Ours has the same commands, or newer ones: cloud-init writes this once per instance.
		case script.Name == runcmd:
			// cloud-init's has the image's and the includes' commands merged in, so it stands for ours.
			if extra = append(extra, script); twin >= 0 {
				tasks = slices.Delete(tasks, twin, twin+1)
			}
		case known[squeeze(script.Content.Value)]:
		case !w.Opaque && (twin >= 0 || strings.HasPrefix(script.Name, "part-")):
			// With nothing hidden, this is one of the parts, decoded another way.
		default:
			extra = append(extra, script)
		}
	}
	tasks = append(tasks, scripts.Tasks(extra)...)
	scripts.Sort(tasks)
	return tasks
}
