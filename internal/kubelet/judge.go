package kubelet

import (
	"github.com/nodeagent/nodeagent/internal/tree"
)

func (p planner) asked() (*tree.Value, []setting) {
	config := tree.NewMap(eksDefault())
	if p.spec.Kubelet.Config.Is(tree.Map) {
		config = p.spec.Kubelet.Config.Clone()
	}
	return config, readFlags(p.spec.Kubelet.Args, p.findings)
}

func (p planner) judge(Result, *tree.Value) {}

func (p planner) allocatable(*tree.Value) Allocatable { return Allocatable{} }

// Allocatable is what the node offers to pods. A figure is zero while it is unknown.
type Allocatable struct {
	Pods      int `json:"pods"`
	MilliCPU  int `json:"milliCPU"`
	MemoryMiB int `json:"memoryMiB"`
}
