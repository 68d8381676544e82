package plan

import (
	"github.com/nodeagent/nodeagent/internal/containerd"
	"github.com/nodeagent/nodeagent/internal/kubelet/catalog"
)

// LoadTables builds what the first plan would otherwise wait for. Call it while the input is fetched or read.
func LoadTables() {
	catalog.Load()
	containerd.LoadTables()
}
