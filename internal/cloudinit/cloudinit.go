// Package cloudinit shares an instance with cloud-init, so that no script runs twice and none is lost.
package cloudinit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nodeagent/nodeagent/internal/atomicfile"
	"github.com/nodeagent/nodeagent/internal/dialect/cloudconfig"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// NetworkStage has one of these names, by release.
var NetworkStage = []string{"cloud-init.service", "cloud-init-network.service"}

// The units of the later stages.
const (
	ConfigStage = "cloud-config.service"
	FinalStage  = "cloud-final.service"
)

const ourMark = "nodeagent\n"

// Enabled reports whether cloud-init runs on this boot.
func Enabled(root string) bool {
	_, err := os.Stat(filepath.Join(root, "/run/cloud-init/enabled"))
	return err == nil
}

// An Instance is cloud-init's view of one instance.
type Instance struct{ Root, ID string }

func (i Instance) path(names ...string) string {
	return filepath.Join(i.Root, "/var/lib/cloud/instances", i.ID, filepath.Join(names...))
}

// RanScripts reports whether cloud-init has started this instance's scripts itself, on any boot.
func (i Instance) RanScripts() bool {
	return slices.ContainsFunc([]string{"config_scripts_user", "config-scripts-user"}, func(name string) bool {
		mark, err := os.ReadFile(i.path("sem", name))
		return err == nil && string(mark) != ourMark
	})
}

// TakeScripts makes cloud-init skip its user-scripts module, unless it has got there first.
func (i Instance) TakeScripts() error {
	mark := atomicfile.File{Path: i.path("sem", "config_scripts_user"), Content: ourMark, Mode: 0o644, Exclusive: true}
	if _, err := os.Stat(mark.Path); err != nil && !i.RanScripts() {
		if err := atomicfile.Write(mark); err != nil && !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("take the scripts over from cloud-init: %w", err)
		}
	}
	return nil
}

// Queued returns the scripts that cloud-init has set aside for its user-scripts module.
func (i Instance) Queued() ([]node.Script, error) {
	entries, err := os.ReadDir(i.path("scripts"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var queued []node.Script
	for _, entry := range entries {
		path := i.path("scripts", entry.Name())
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
			continue
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		queued = append(queued, node.Script{Name: entry.Name(), Stage: node.User, Content: tree.Of(string(content), finding.Named(path))})
	}
	return queued, nil
}

// ScriptFailure returns an error if a script that cloud-init ran on this boot failed.
func (i Instance) ScriptFailure() error {
	result, _ := os.ReadFile(filepath.Join(i.Root, "/run/cloud-init/result.json"))
	if strings.Contains(string(result), "Runparts") {
		return errors.New("a script that cloud-init ran failed; its output is in /var/log/cloud-init-output.log")
	}
	return nil
}

// Work is what cloud-init has to do that bears on the node.
type Work struct {
	// Scripts is set when it may queue scripts that the user-data does not show.
	Scripts bool
	// Opaque is set when the user-data has includes or templates.
	Opaque bool
	Final  bool
	// KeepsScripts is set when its user-scripts module runs on every boot, which no mark can stop.
	KeepsScripts bool
}

// Work looks at the image's configuration, and then at the user-data's.
func (i Instance) Work(spec node.Spec) Work {
	var work Work
	paths, _ := filepath.Glob(filepath.Join(i.Root, "/etc/cloud/cloud.cfg.d/*.cfg"))
	for _, path := range append([]string{filepath.Join(i.Root, "/etc/cloud/cloud.cfg")}, paths...) {
		text, _ := os.ReadFile(path)
		work.read(string(text))
	}
	for _, w := range spec.CloudInitWork {
		work.Opaque = work.Opaque || w.Opaque
		work.Scripts, work.Final = work.Scripts || w.Opaque, work.Final || w.Final || w.Opaque
		work.read(w.Body)
	}
	baked, _ := filepath.Glob(filepath.Join(i.Root, "/var/lib/cloud/scripts/per-*/*"))
	work.Final = work.Final || len(baked) > 0 || slices.ContainsFunc(spec.Host.Files, func(file node.UserFile) bool {
		return file.Deferred && file.SeenByCloudInit
	})
	return work
}

// read passes over mistakes, which are cloud-init's to report.
func (w *Work) read(text string) {
	docs, _ := tree.ParseYAML(text, finding.Pos{}, new(finding.List))
	for _, config := range docs {
		w.Scripts = w.Scripts || !config.Get("runcmd").IsEmpty()
		w.Final = w.Final || cloudconfig.HasFinalWork(config)
		if modules := config.Get("cloud_final_modules"); modules != nil {
			w.KeepsScripts = slices.ContainsFunc(modules.Items, runsScriptsAlways)
		}
	}
}

func runsScriptsAlways(module *tree.Value) bool {
	name, frequency := module.Get("name"), module.Get("frequency")
	if len(module.Items) >= 2 {
		name, frequency = module.Items[0], module.Items[1]
	}
	return strings.HasSuffix(strings.ReplaceAll(name.AsText(), "-", "_"), "scripts_user") && frequency.AsText() == "always"
}
