package kubelet

import (
	"cmp"
	"math"

	"github.com/nodeagent/nodeagent/internal/kubelet/reserve"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// Allocatable is what the node offers to pods. A figure is zero while it is unknown.
// A preview starts from EC2's memory, which is a few percent more than the kernel will count.
type Allocatable struct {
	Pods      int `json:"pods"`
	MilliCPU  int `json:"milliCPU"`
	MemoryMiB int `json:"memoryMiB"`
}

func (p planner) allocatable(config *tree.Value) Allocatable {
	m := p.machine()
	left := func(capacity float64, kept reserve.Sum) float64 {
		if kept.Unknown {
			return 0
		}
		return min(max(capacity-kept.Amount, 0), capacity)
	}
	memory := float64(m.MemoryMiB) * reserve.MiB
	return Allocatable{
		Pods:      p.allocatablePods(config),
		MilliCPU:  int(math.Round(1000 * left(float64(m.CPUs), reserve.CPU(config)))),
		MemoryMiB: int(left(memory, reserve.Memory(config, memory)) / reserve.MiB),
	}
}

func (p planner) allocatablePods(config *tree.Value) int {
	pods, known := config.Get("maxPods").AsInt()
	if !known || node.IsUnknown(config.Get("podsPerCore").AsText()) {
		return 0
	}
	if !p.spec.Kubelet.Arg("max-pods").Set {
		pods = cmp.Or(pods, kubeletMaxPods) // a zero in the file means the default
	}
	if perCore, _ := config.Get("podsPerCore").AsInt(); perCore > 0 {
		pods = min(pods, perCore*int64(p.machine().CPUs))
	}
	return int(max(pods, 0))
}
