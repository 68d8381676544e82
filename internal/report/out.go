package report

import (
	"cmp"
	"os"
	"path"

	"github.com/nodeagent/nodeagent/internal/state"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// WriteTree writes the plan's files, as the view shows them, under a folder. It follows no link out of it.
func (v View) WriteTree(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	write := func(name string, item *tree.Value, mode os.FileMode) error {
		name = path.Join("/", name)[1:]
		_ = root.Remove(name)
		if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		if target := item.Get("linkTo"); target != nil {
			return root.Symlink(target.Text, name)
		}
		return cmp.Or(root.WriteFile(name, []byte(item.Get("content").Text), 0o600), root.Chmod(name, mode))
	}

	shown := v.Tree()
	for i, file := range v.Plan.Files() {
		if err := write(file.Path, shown.Get("files").Items[i], file.Mode.Perm()); err != nil {
			return err
		}
	}
	for _, script := range shown.Get("scripts").Items {
		if v.ShowSecrets && script.Get("content") != nil {
			if err := write(path.Join(state.Dir, "scripts", script.Get("name").Text), script, 0o700); err != nil {
				return err
			}
		}
	}
	return nil
}
