package apply

import (
	"os"
	"path/filepath"

	"github.com/nodeagent/nodeagent/internal/state"
)

// Marks are empty files under /run, so that they hold for one boot and across the agent's processes.
const (
	staleDir   = state.RunDir + "/stale"   // units whose files changed since they started
	startedDir = state.RunDir + "/started" // the input's units that this boot has started
	// manager stands for systemd itself, which reloads.
	manager = "systemd"
)

// MarkStale has a unit restarted, if it runs, when it is next ensured.
func MarkStale(unit string) error { return mark("/", staleDir, unit) }

func mark(root, dir, name string) error {
	if err := os.MkdirAll(filepath.Join(root, dir), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(root, dir, name), os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	return file.Close()
}

func marked(dir, name string) bool { return exists(filepath.Join(dir, name)) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func unmark(dir, name string) { _ = os.Remove(filepath.Join(dir, name)) }
