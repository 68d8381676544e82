package boot

import (
	"bytes"
	"context"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/nodeagent/nodeagent/examples"
	"github.com/nodeagent/nodeagent/internal/command"
	"github.com/nodeagent/nodeagent/internal/containerd"
	"github.com/nodeagent/nodeagent/internal/disks"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/input"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/plan"
)

// warmUp uses the wait for the network. All of it is a guess that later steps correct, so failures are theirs to report.
func (m *machine) warmUp(ctx context.Context) {
	probed := m.facts.Image
	// With no local disks, containerd's folder stays where it is, and the baked config is likely the final one.
	// cloud-init may be mounting over that folder already.
	config, _ := os.ReadFile(containerd.ConfigPath)
	startEarly := bytes.Contains(config, []byte("base_runtime_spec")) && len(probed.LocalDisks) == 0 && !probed.CloudInit
	go loadAhead(ctx, probed, startEarly)
	if !startEarly {
		return
	}
	// The next call is seconds away, and these are the boot's busiest.
	defer m.services.Close()
	if status, _ := m.services.Status(ctx, node.ContainerdService); status.Active == "inactive" && !status.Pending {
		m.startedEarly = m.services.Queue(ctx, node.ContainerdService, false) == nil
	}
}

// loadAhead brings in what the boot will probably need, in the order of need. It changes no file and no disk.
func loadAhead(ctx context.Context, probed node.Image, containerdStarts bool) {
	// Planning the example pages in the code, and builds the tables, that the real plan will use.
	var f finding.List
	example := input.Read([]input.File{{Name: "example", Data: examples.BuiltIn}}, input.Options{Launched: true}, &f)
	plan.Draft(example.Spec, plan.Sample("m5.large", probed, &f), f)

	// Scripts and disks come long after the network where cloud-init runs, and right after it elsewhere.
	if probed.CloudInit {
		giveWay()
	}
	disks.Warm(ctx, disks.Plan(node.Disks{Strategy: node.Text{Value: node.StrategyRAID0, Set: true}}, probed.LocalDisks, &f))
	giveWay()
	// A new EBS volume keeps its reader waiting. On a quick disk, reading ahead pays only if there is time to spare.
	slow := mostlyWaits(func() { command.ReadStart("containerd", 4<<20) })
	if slow || !containerdStarts {
		slow = mostlyWaits(func() { command.ReadAhead("containerd") }) || slow
	}
	if slow {
		command.ReadAhead("kubelet")
	}
}

// giveWay leaves this goroutine, and the programs that it starts, only the processor time that the boot has to spare.
// The thread ends with the goroutine.
func giveWay() {
	runtime.LockOSThread()
	_ = unix.Setpriority(unix.PRIO_PROCESS, 0, 19)
}

// yieldContainerd makes way for scripts, which may edit containerd's config or mount over its folder
// and expect it to start after them.
func (m *machine) yieldContainerd(ctx context.Context) error {
	if m.startedEarly {
		return m.services.Stop(ctx, node.ContainerdService)
	}
	return nil
}
