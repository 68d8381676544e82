package apply

import (
	"os"
	"path/filepath"

	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/scripts"
	"github.com/nodeagent/nodeagent/internal/state"
)

// instancePaths are what an image baked from a node would carry to other instances.
var instancePaths = []string{
	node.KubeletDir + "/pki",
	node.KubeletDir + "/kubeconfig",
	// kubelet exits if these describe another machine's CPUs or memory.
	node.KubeletDir + "/cpu_manager_state",
	node.KubeletDir + "/memory_manager_state",
	state.Dir + "/scripts",
	scripts.LogDir,
}

// Forget removes an earlier instance's files, certificates and records, and starts the state of this one.
func Forget(root string, s *state.State, instanceID string) error {
	if err := (Files{root, s.Written}).RemoveAllBut(nil); err != nil {
		return err
	}
	// With no earlier instance on record, these paths may belong to a kubelet that is running now.
	if s.InstanceID != "" || instanceID == "" {
		for _, path := range instancePaths {
			if err := os.RemoveAll(filepath.Join(root, path)); err != nil {
				return err
			}
		}
	}
	*s = state.Empty(instanceID)
	return nil
}
