package boot

import (
	"bytes"
	"context"
	"os"

	"github.com/nodeagent/nodeagent/internal/containerd"
	"github.com/nodeagent/nodeagent/internal/disks"
	"github.com/nodeagent/nodeagent/internal/image"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/plan"
)

// warmUp uses the wait for the network. All of it is a guess that later steps correct, so failures are theirs to report.
// The function that it returns waits until nothing more will be asked of systemd.
func (m *machine) warmUp(ctx context.Context) (wait func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		probed, err := image.Root(m.root).Probe(ctx)
		// With no local disks, containerd's folder stays where it is, and the baked config is likely the final one.
		// cloud-init may be mounting over that folder already.
		config, _ := os.ReadFile(containerd.ConfigPath)
		if err != nil || !bytes.Contains(config, []byte("base_runtime_spec")) || len(probed.LocalDisks) > 0 || probed.CloudInit {
			return
		}
		if status, _ := m.services.Status(ctx, node.ContainerdService); status.Active == "inactive" && !status.Pending {
			m.startedEarly = m.services.Queue(ctx, node.ContainerdService, false) == nil
		}
		m.services.Close()
	}()
	return func() { <-done }
}

// yieldContainerd makes way for scripts, which may edit containerd's config or mount over its folder
// and expect it to start after them.
func (m *machine) yieldContainerd(ctx context.Context) error {
	if m.startedEarly {
		return m.services.Stop(ctx, node.ContainerdService)
	}
	return nil
}

// warmDisks loads what the disks will need while scripts run.
func warmDisks(ctx context.Context, p plan.Plan) { go disks.Warm(ctx, p.Disks) }
