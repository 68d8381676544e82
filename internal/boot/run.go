package boot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/apply"
	"github.com/nodeagent/nodeagent/internal/input"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/plan"
	"github.com/nodeagent/nodeagent/internal/progress"
	"github.com/nodeagent/nodeagent/internal/scripts"
	"github.com/nodeagent/nodeagent/internal/state"
)

// headStart is how long a node that has joined before waits for boothooks, which may mount what it needs.
const headStart = 10 * time.Second

// Run is the whole boot. It reports its own outcome.
func Run(ctx context.Context, report *progress.Reporter) error {
	ctx = reporting(ctx, report)
	// Only runs take this lock, so a script's bootstrap.sh is never held up by it.
	unlock, lockErr := lockRun(ctx)
	if lockErr == nil {
		defer unlock()
	} else {
		report = progress.New(os.Stderr) // the timeline is the other run's
	}
	return report.Run(func() (summary string, err error) {
		if lockErr != nil {
			return "", lockErr
		}
		err = onThisMachine(report, func(m *machine) error {
			p, err := m.run(ctx)
			summary = summarize(p)
			if err != nil && (errors.Is(err, scripts.ErrShuttingDown) || m.services.ShuttingDown(ctx)) {
				summary, err = scripts.ErrShuttingDown.Error(), nil
			}
			return err
		})
		return summary, err
	})
}

func lockRun(ctx context.Context) (unlock func(), err error) {
	if script := os.Getenv(scripts.Marker); script != "" {
		return nil, fmt.Errorf("script %s cannot start a run, as it is part of one; call /etc/eks/bootstrap.sh to set the node up from a script", script)
	}
	if os.Geteuid() != 0 {
		return nil, errors.New("run needs root, and changes this machine; to see what it would do, use `nodeagent dry-run`")
	}
	return state.Store{Root: "/"}.Lock(ctx, "run", lockPatience)
}

func (m *machine) run(ctx context.Context) (plan.Plan, error) {
	if err := m.survey(ctx, func() { m.warmUp(ctx) }); err != nil {
		return plan.Plan{}, err
	}
	spec, findings, err := m.look(input.Layers{ScriptsAhead: true}, nil)
	if err != nil {
		return plan.Plan{}, err
	}
	s := m.newScriptRun(spec)
	if s.isIdle() {
		if m.facts.Image.CloudInit {
			m.report.Started()
		}
		return m.finish(ctx, s)
	}

	if err := m.fetchDetails(ctx, spec); err != nil {
		return plan.Plan{}, err
	}
	s.plan = plan.Draft(spec, m.facts, findings)
	if err := m.check(s.plan); err != nil {
		return s.plan, err
	}
	if !m.remembered.Joined || s.hasEarlyWork() {
		if err := m.yieldContainerd(ctx); err != nil {
			return s.plan, err
		}
	}
	if err := m.report.Step("prepare the host", func() error { return m.prepareForScripts(ctx, s.plan) }); err != nil {
		// cloud-init must not run the scripts on a host that lacks their volumes or settings.
		return s.plan, errors.Join(err, s.claim(ctx))
	}
	if m.remembered.Joined {
		return m.rejoin(ctx, s)
	}
	return m.join(ctx, s)
}

func (m *machine) prepareForScripts(ctx context.Context, p plan.Plan) error {
	// A file that is on record is final already, or holds an earlier script's edits.
	editable := lo.Reject(p.Editable(), func(file node.File, _ int) bool { return lo.HasKey(m.remembered.Written, file.Path) })
	for _, dir := range scriptDirs {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	if err := m.update(ctx, func(s *state.State) error {
		adoptCloudInitFiles(s, editable, p.Host.UserFiles)
		return nil
	}); err != nil {
		return err
	}
	return m.setUpHost(ctx, p, editable)
}

// join is a first boot: a script that fails keeps kubelet down.
func (m *machine) join(ctx context.Context, s *scriptRun) (plan.Plan, error) {
	// If containerd is running by the time that it is wanted, it may predate a script's edit.
	if err := apply.MarkStale(node.ContainerdService); err != nil {
		return s.plan, err
	}
	if err := s.early(ctx); err != nil {
		return s.plan, err
	}
	if err := s.main(ctx); err != nil {
		return s.plan, m.withCallFailure(err)
	}
	return m.finish(ctx, s)
}

// finish sets the node up, and runs the scripts that follow it.
func (m *machine) finish(ctx context.Context, s *scriptRun) (plan.Plan, error) {
	p, err := m.convergeInService(ctx)
	if err != nil {
		return p, err
	}
	return p, s.afterKubelet(ctx, p)
}

// rejoin brings the node up first, so that no script can take it down or hold it back.
func (m *machine) rejoin(ctx context.Context, s *scriptRun) (plan.Plan, error) {
	var earlyErr error
	earlyDone := make(chan struct{})
	go func() {
		defer close(earlyDone)
		earlyErr = s.early(ctx)
	}()
	if s.hasEarlyWork() {
		select {
		case <-earlyDone:
		case <-time.After(headStart):
		}
	}
	p, err := m.convergeInService(ctx)
	<-earlyDone
	if earlyErr != nil {
		return p, errors.Join(err, earlyErr)
	}
	if scriptErr := s.main(ctx); scriptErr != nil {
		return p, errors.Join(err, scriptErr)
	}
	if s.ran {
		p, err = m.convergeInService(ctx)
	}
	if err != nil {
		return p, err
	}
	return p, s.afterKubelet(ctx, p)
}

// withCallFailure adds why bootstrap.sh failed, which only the script's root-only log would otherwise say.
func (m *machine) withCallFailure(err error) error {
	stored, _ := m.store.Load()
	if call, ok := lo.Find(stored.Calls, func(call state.Call) bool { return call.Failure != "" }); ok {
		return fmt.Errorf("%w: %s: %s", err, call.Program, call.Failure)
	}
	return err
}

func summarize(p plan.Plan) string {
	switch {
	case !p.IsNode:
		return "done; the input names no cluster, so kubelet was not started"
	case p.Spec.Kubelet.Mode.Value == node.ModeStandalone:
		return "kubelet is healthy, in standalone mode"
	}
	return fmt.Sprintf("kubelet is healthy, as node %s of cluster %s", p.Identity.NodeName.Value, p.Identity.ClusterName)
}
