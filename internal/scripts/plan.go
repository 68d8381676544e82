// Package scripts orders the users' scripts, and runs each as often as it should run.
package scripts

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
)

var stages = []node.Stage{node.Boothook, node.Bootcmd, node.PerOnce, node.PerBoot, node.PerInstance, node.User, node.AfterKubelet}

// cloudInitFolders are where cloud-init looks for scripts, and so where users' write_files put them.
var cloudInitFolders = map[string]node.Stage{
	"/var/lib/cloud/scripts/per-once":     node.PerOnce,
	"/var/lib/cloud/scripts/per-boot":     node.PerBoot,
	"/var/lib/cloud/scripts/per-instance": node.PerInstance,
}

// A Task is a script with the key of its record.
type Task struct {
	node.Script
	// Key rests on the text and not the name, which shifts when a part is added before it.
	Key string
}

// Result is the scripts in run order, and how they run.
type Result struct {
	Tasks             []Task
	Timeout           time.Duration
	ContinueOnFailure bool
}

// Plan orders the scripts as cloud-init would. files is the input's own files.
func Plan(spec node.Scripts, files []node.File, f *finding.List) Result {
	r := Result{ContinueOnFailure: spec.OnFailure.Value == node.ContinueOnFailure}
	if spec.Timeout.Set {
		var err error
		if r.Timeout, err = time.ParseDuration(spec.Timeout.Value); err != nil || r.Timeout < 0 {
			f.Errorf(spec.Timeout.At, "scripts.timeout: %q is not a duration such as 90s or 10m", spec.Timeout.Value)
		}
	}
	all := slices.Clone(spec.Run)
	for i := range all {
		script := &all[i]
		script.Stage, script.Name = cmp.Or(script.Stage, node.User), cmp.Or(script.Name, fmt.Sprintf("script-%03d", i+1))
		if strings.ContainsAny(script.Name, "/\n\x00") || strings.Trim(script.Name, ".") == "" || len(script.Name) > 200 {
			f.Errorf(script.Content.At, "script name %q must be a plain file name of at most 200 bytes", script.Name)
		}
		if !script.Content.Set {
			f.Errorf(script.Content.At, "script %s has no content", script.Name)
		}
	}
	for _, file := range files {
		if stage, ok := cloudInitFolders[path.Dir(file.Path)]; ok && file.Mode&0o100 != 0 {
			content := node.Text{Value: file.Content, Set: true, At: file.At}
			all = append(all, node.Script{Name: path.Base(file.Path), Stage: stage, Content: content, SeenByCloudInit: file.ByCloudInit})
		}
	}
	r.Tasks = Tasks(all)
	return r
}

// Environment returns the NAME=value pairs that the input gives every script.
func Environment(host node.Host) (pairs []string) {
	for name, value := range host.Environment[node.DefaultEnvironment] {
		pairs = append(pairs, name+"="+value.Value)
	}
	slices.Sort(pairs)
	return pairs
}

// Tasks orders scripts and gives each its key.
func Tasks(all []node.Script) []Task {
	tasks := make([]Task, len(all))
	seen := map[string]int{}
	for i, script := range all {
		digest := fmt.Sprintf("%s-%.12x", script.Stage, sha256.Sum256([]byte(script.Content.Value)))
		seen[digest]++
		tasks[i] = Task{script, fmt.Sprintf("%s-%d", digest, seen[digest])}
	}
	Sort(tasks)
	return tasks
}

// Sort puts tasks in run order: by stage and then by name, but the early ones as they were given.
func Sort(tasks []Task) {
	slices.SortStableFunc(tasks, func(a, b Task) int {
		if a.Stage == b.Stage && !a.Early() {
			return strings.Compare(a.Name, b.Name)
		}
		return slices.Index(stages, a.Stage) - slices.Index(stages, b.Stage)
	})
}

// Early reports whether the script runs before the input's files are written.
func (t Task) Early() bool { return t.Stage == node.Boothook || t.Stage == node.Bootcmd }

// EveryBoot reports whether the script runs again on each boot.
func (t Task) EveryBoot() bool { return t.Early() || t.Stage == node.PerBoot }
