package input

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// The folders whose files are inputs too.
const (
	ConfDir             = "/etc/nodeagent/conf.d"
	DropInDir           = "/etc/eks/nodeadm.d"
	ContainerdDropInDir = "/etc/containerd/config.d"
)

var settingsExtensions = []string{".yaml", ".yml", ".json", ".toml"}

// Layers is a node's inputs, apart from its own files.
type Layers struct {
	UserData node.Spec
	// Calls is what bootstrap.sh and setup-local-disks were asked for.
	Calls []node.Spec
	// ScriptsAhead says that scripts may yet write or mend the drop-ins, so those are not read.
	ScriptsAhead bool
	// Previewed says that the machine has more files than root shows.
	Previewed bool
}

// Merge returns the whole: conf.d, then user-data, then the calls, then nodeadm.d. The machine's root is given as files.
func (l Layers) Merge(root fs.FS, f *finding.List) node.Spec {
	sources := slices.Concat([]node.Spec{settings(root, ConfDir, f), l.UserData}, l.Calls)
	if l.ScriptsAhead {
		return Merge(f, sources...)
	}
	dropIns := settings(root, DropInDir, f)
	for _, script := range dropIns.Scripts.Run {
		if script.Stage != node.AfterKubelet {
			f.Errorf(script.Content.At, "this script would never run, as %s is read after the scripts; give it the stage afterKubelet, or put it in %s", DropInDir, ConfDir)
		}
	}
	spec := Merge(f, append(sources, dropIns)...)

	var own []node.Text
	if name := spec.Containerd.ConfigFile; name.Value != "" && !node.IsUnknown(name.Value) {
		if file, err := open(root, name.Value); err != nil && l.Previewed {
			f.Notef(name.At, "--containerd-config-file: the input does not write %s, so what it holds is known only at boot", name.Value)
		} else if err != nil {
			f.Errorf(name.At, "--containerd-config-file: %v", err)
		} else {
			own = append(own, text(file))
		}
	}
	for _, file := range folder(root, ContainerdDropInDir, f, ".toml") {
		own = append(own, text(file))
	}
	spec.Containerd.Config = append(spec.Containerd.Config, own...)
	return spec
}

// Snapshot copies the input files of the machine at root, so that a preview can add those that scripts write.
func Snapshot(root string, f *finding.List) fstest.MapFS {
	files := fstest.MapFS{}
	for _, dir := range []string{ConfDir, DropInDir, ContainerdDropInDir} {
		for _, file := range folder(os.DirFS(root), dir, f, settingsExtensions...) {
			files[file.Name[1:]] = &fstest.MapFile{Data: file.Data}
		}
	}
	return files
}

// settings reads a folder of documents. Settings baked into an image do not by themselves make it a node.
func settings(root fs.FS, dir string, f *finding.List) node.Spec {
	spec := Read(folder(root, dir, f, settingsExtensions...), Options{Launched: true}, f).Spec
	if !spec.Cluster.Name.Set && spec.Kubelet.Mode.Value != node.ModeStandalone {
		spec.Joins = node.Switch{}
	}
	return spec
}

func folder(root fs.FS, dir string, f *finding.List, extensions ...string) []File {
	entries, err := fs.ReadDir(root, dir[1:])
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		f.Errorf(finding.Named(dir), "%v", err)
	}
	var files []File
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if !slices.Contains(extensions, strings.ToLower(path.Ext(name))) {
			f.Notef(finding.Named(name), "passed over: only %s files are read here", strings.Join(extensions, ", "))
		} else if file, err := open(root, name); err != nil {
			f.Errorf(finding.Named(name), "%v", err)
		} else {
			files = append(files, file)
		}
	}
	return files
}

func open(root fs.FS, name string) (File, error) {
	file, err := root.Open(path.Join("/", name)[1:])
	if errors.Is(err, fs.ErrNotExist) {
		return File{}, errors.New(name + " does not exist")
	} else if err != nil {
		return File{}, err
	}
	defer func() { _ = file.Close() }()
	return ReadFile(name, file)
}

func text(file File) node.Text {
	return tree.Of(string(file.Data), finding.Start(file.Name, string(file.Data)))
}
