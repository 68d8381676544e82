package boot

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/nodeagent/nodeagent/internal/apply"
	"github.com/nodeagent/nodeagent/internal/containerd"
	"github.com/nodeagent/nodeagent/internal/disks"
	"github.com/nodeagent/nodeagent/internal/image"
	"github.com/nodeagent/nodeagent/internal/input"
	"github.com/nodeagent/nodeagent/internal/kubelet"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/plan"
	"github.com/nodeagent/nodeagent/internal/progress"
	"github.com/nodeagent/nodeagent/internal/state"
)

// convergeLock is held while disks, files and services change, and never while a script runs.
const convergeLock = "converge"

// converge is the boot after the scripts: plan again, look up, set up disks, write, start, and wait for health.
// call is the bootstrap.sh that asks for it, if any.
func (m *machine) converge(ctx context.Context, call *state.Call) (plan.Plan, error) {
	unlock, err := m.store.Lock(ctx, convergeLock, lockPatience)
	if err != nil {
		return plan.Plan{}, err
	}
	defer unlock()

	// A script may have installed anything, and the kernel may have found more disks.
	if err := m.probe(ctx); err != nil {
		return plan.Plan{}, err
	}
	spec, findings, err := m.look(input.Layers{}, call)
	if err == nil {
		err = m.fetchDetails(ctx, spec)
	}
	if err != nil {
		return plan.Plan{}, err
	}
	// An Outpost that is cut off from DNS must keep the addresses that it has pinned.
	if last := m.remembered.LastGood; last.ClusterName == spec.Cluster.Name.Value && m.facts.AWS.APIServerAddresses == nil {
		m.facts.AWS.APIServerAddresses = last.Answers.APIServerAddresses
	}
	p := plan.Build(spec, m.facts, findings)
	if err := m.check(p); err != nil {
		return p, err
	}
	if m.isWarming(p) {
		return p, errWarming
	}
	// The resolver and the hosts file come before the look-ups that need them.
	if err := m.setUpHost(ctx, p, p.Host.UserFiles); err != nil {
		return p, err
	}

	// Neither cancels the other: disks are not left half-made because AWS said no.
	var beside errgroup.Group
	layout := p.Disks
	beside.Go(func() error { return m.setUpDisks(ctx, layout) })
	p, err = m.lookUp(ctx, p, findings)
	if err := errors.Join(err, beside.Wait()); err != nil {
		return p, err
	}

	if err := m.report.Step("write files", func() error { return m.writeFinal(ctx, p) }); err != nil {
		return p, err
	}
	if err := m.services.Refresh(ctx); err != nil {
		return p, err
	}
	if err := m.services.StartUnits(ctx, p.Host.Units); err != nil || !p.IsNode {
		return p, err
	}
	if err := m.startNode(ctx, p); err != nil {
		return p, err
	}
	return p, m.recordJoined(ctx, p, call)
}

// setUpHost carries out the host's settings, and writes more files with them.
func (m *machine) setUpHost(ctx context.Context, p plan.Plan, more []node.File) error {
	// Volumes come first, as the files may belong on them.
	if err := disks.MountVolumes(ctx, p.Disks, m.diskHost()); err != nil {
		return err
	}
	if files := slices.Concat(p.Host.Files, more); len(files) > 0 {
		if err := m.write(ctx, files); err != nil {
			return err
		}
	}
	// A parameter that this kernel lacks is no reason to keep the node out, here as under systemd-sysctl.
	if err := apply.Kernel(ctx, p.Host); err != nil {
		m.report.Warnf("%v", err)
	}
	return m.services.Refresh(ctx)
}

func (m *machine) setUpDisks(ctx context.Context, layout disks.Layout) error {
	if len(layout.Commands()) == 0 {
		return nil
	}
	return m.report.Step("set up disks", func() error { return disks.Apply(ctx, layout, m.diskHost()) })
}

func (m *machine) diskHost() disks.Host {
	return disks.Host{Release: m.services.Release, Warnf: m.report.Warnf}
}

func (m *machine) writeFinal(ctx context.Context, p plan.Plan) error {
	keep := lo.SliceToMap(p.Files(), func(file node.File) (string, bool) { return file.Path, true })
	for _, path := range []string{kubelet.ConfigPath(true), kubelet.ConfigPath(false)} {
		keep[path] = true
	}
	if p.IsNode {
		if err := os.MkdirAll(filepath.Join(m.root, kubelet.ConfigDir), 0o755); err != nil {
			return err
		}
	}
	return m.update(ctx, func(s *state.State) error {
		files := apply.Files{Root: m.root, Written: s.Written}
		// A script may still call bootstrap.sh on a machine that is no node yet, with its edits in place.
		if err := files.Write(p.Files()); err != nil || !p.IsNode {
			return err
		}
		return files.RemoveAllBut(keep)
	})
}

func (m *machine) startNode(ctx context.Context, p plan.Plan) error {
	if err := m.services.NodeKernel(ctx, p.Host.Sysctls); err != nil {
		m.report.Warnf("%v", err)
	}
	if err := image.SupplyKubeletUnit(ctx, m.services); err != nil {
		return err
	}
	prepared := progress.Now()
	err := m.report.Step("start containerd", func() error {
		if p.Containerd.ImageServiceEndpoint != "" {
			if err := m.services.Ensure(ctx, node.SOCIService); err != nil {
				return err
			}
		}
		return m.services.EnsureContainerd(ctx)
	})
	if err != nil {
		return err
	}
	if err := m.report.Step("start kubelet", func() error { return m.services.StartKubelet(ctx) }); err != nil {
		return err
	}
	// Only pods need these, and kubelet is a while from its first.
	var beside errgroup.Group
	beside.Go(func() error { return containerd.EnsurePause(ctx, p.Containerd, m.remembered.Joined) })
	beside.Go(func() error {
		if err := apply.AllowForwarding(ctx); err != nil {
			m.report.Warnf("pods may be cut off from each other: %v", err)
		}
		return nil
	})
	err = m.report.Step("wait for kubelet", func() error { return m.services.AwaitKubelet(ctx, p.Kubelet.HealthzURL(), prepared) })
	return errors.Join(err, beside.Wait())
}

func (m *machine) recordJoined(ctx context.Context, p plan.Plan, call *state.Call) error {
	return m.update(ctx, func(s *state.State) error {
		s.Joined, s.Calls = true, m.callsWith(*s, call)
		for i := range s.Calls {
			s.Calls[i].Failure = ""
		}
		s.LastGood = state.LastGood{UserData: m.userData, ClusterName: p.Identity.ClusterName, Answers: m.facts.AWS}
		return nil
	})
}
