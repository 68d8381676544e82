package boot

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/apply"
	"github.com/nodeagent/nodeagent/internal/cloudinit"
	"github.com/nodeagent/nodeagent/internal/host"
	"github.com/nodeagent/nodeagent/internal/input"
	"github.com/nodeagent/nodeagent/internal/kubelet"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/plan"
	"github.com/nodeagent/nodeagent/internal/scripts"
	"github.com/nodeagent/nodeagent/internal/state"
)

// scriptDirs are folders of the EKS images that scripts write into without making them.
var scriptDirs = []string{
	input.DropInDir, kubelet.ConfigDir, input.ContainerdDropInDir,
	host.UnitDir + "/kubelet.service.d", host.UnitDir + "/containerd.service.d",
}

// A scriptRun is one run's scripts, and its share of the work with cloud-init.
// It copies what it needs of the machine, since on later boots it goes on beside converge.
type scriptRun struct {
	m    machine
	spec node.Spec
	plan plan.Plan

	cloudInit cloudinit.Instance
	work      cloudinit.Work
	// theirs is set when cloud-init runs the ordinary scripts, or has run them.
	theirs bool
	// ran is set once anything has run that may have changed the inputs.
	ran bool
}

func (m *machine) newScriptRun(spec node.Spec) *scriptRun {
	s := &scriptRun{m: *m, spec: spec, cloudInit: cloudinit.Instance{Root: m.root, ID: m.facts.Instance.ID}}
	if s.withCloudInit() {
		s.work = s.cloudInit.Work(spec)
	}
	return s
}

func (s *scriptRun) withCloudInit() bool { return s.m.facts.Image.CloudInit }

func (s *scriptRun) isIdle() bool {
	return !plan.HasScriptsAhead(s.spec) && len(s.spec.Scripts.Run) == 0 && !s.work.Scripts && !s.work.Final
}

func (s *scriptRun) hasEarlyWork() bool { return lo.SomeBy(s.plan.Scripts.Tasks, scripts.Task.Early) }

// claim settles who runs the scripts.
func (s *scriptRun) claim(ctx context.Context) error {
	if s.withCloudInit() {
		if err := s.await(ctx, "wait for cloud-init's network stage", cloudinit.NetworkStage...); err != nil {
			return err
		}
		if !s.work.KeepsScripts {
			if err := s.cloudInit.TakeScripts(); err != nil {
				return err
			}
		}
	}
	s.theirs = s.work.KeepsScripts || s.cloudInit.RanScripts()
	return nil
}

// early runs the boothooks and writes the input's files.
func (s *scriptRun) early(ctx context.Context) error {
	if err := s.claim(ctx); err != nil {
		return err
	}
	// From here on cloud-final may go ahead, and scripts may wait for the rest of the boot.
	s.m.report.Started()
	if err := s.run(ctx, lo.Filter(s.plan.Scripts.Tasks, func(t scripts.Task, _ int) bool { return t.Early() })); err != nil {
		return err
	}
	return s.m.write(ctx, s.plan.Host.UserFiles)
}

// main runs the ordinary scripts, once cloud-init has done what they count on.
func (s *scriptRun) main(ctx context.Context) error {
	tasks := lo.Reject(s.plan.Scripts.Tasks, func(t scripts.Task, _ int) bool { return t.Early() || t.Stage == node.AfterKubelet })
	if !s.withCloudInit() {
		return s.run(ctx, tasks)
	}

	stages := []string{cloudinit.ConfigStage}
	if s.work.Final || lo.SomeBy(tasks, s.isCloudInits) {
		stages, s.ran = append(stages, cloudinit.FinalStage), true
	}
	if err := s.await(ctx, "wait for cloud-init", stages...); err != nil {
		return err
	}
	if len(stages) > 1 {
		if err := s.tolerate(s.cloudInit.ScriptFailure()); err != nil {
			return err
		}
	}
	if !s.theirs {
		queued, err := s.cloudInit.Queued()
		if err != nil {
			return err
		}
		tasks = s.work.Join(tasks, queued, s.m.input.Parts)
	}
	return s.run(ctx, tasks)
}

// afterKubelet takes its scripts from the final plan, as a drop-in may have added some.
func (s *scriptRun) afterKubelet(ctx context.Context, final plan.Plan) error {
	s.plan = final
	return s.run(ctx, lo.Filter(final.Scripts.Tasks, func(t scripts.Task, _ int) bool { return t.Stage == node.AfterKubelet }))
}

// isCloudInits reports whether cloud-init runs the task, or has done so before the agent was installed.
func (s *scriptRun) isCloudInits(task scripts.Task) bool {
	return task.SeenByCloudInit && (s.theirs && !task.EveryBoot() || s.withCloudInit() && task.Stage != node.User)
}

func (s *scriptRun) run(ctx context.Context, tasks []scripts.Task) error {
	if tasks = slices.DeleteFunc(tasks, s.isCloudInits); len(tasks) == 0 {
		return nil
	}
	stored, err := s.m.store.Load()
	if err != nil {
		return err
	}
	runner := s.runner(ctx)
	if tasks = lo.Filter(tasks, func(t scripts.Task, _ int) bool { return runner.Pending(t, stored.Scripts) }); len(tasks) == 0 {
		return nil
	}
	if err := s.await(ctx, "wait for the network", "basic.target", "network-online.target"); err != nil {
		return err
	}
	for _, task := range tasks {
		s.ran = true
		if err := s.tolerate(s.m.report.Step("script "+task.Name, func() error { return runner.Run(ctx, task) })); err != nil {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

func (s *scriptRun) tolerate(err error) error {
	if err == nil || !s.plan.Scripts.ContinueOnFailure || errors.Is(err, scripts.ErrShuttingDown) {
		return err
	}
	s.m.report.Warnf("%v", err)
	return nil
}

func (s *scriptRun) runner(ctx context.Context) scripts.Runner {
	bootID, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return scripts.Runner{
		Store:        s.m.store,
		BootID:       strings.TrimSpace(string(bootID)),
		Timeout:      s.plan.Scripts.Timeout,
		Environment:  scripts.Environment(s.spec.Host),
		InstanceID:   s.m.facts.Instance.ID,
		Helpers:      lo.SliceToMap(s.plan.Host.UserFiles, func(file node.File) (string, string) { return file.Path, file.Content }),
		ShuttingDown: func() bool { return s.m.services.ShuttingDown(ctx) },
	}
}

func (s *scriptRun) await(ctx context.Context, step string, units ...string) error {
	return s.m.report.Step(step, func() error { return s.m.services.Await(ctx, units...) })
}

// adoptCloudInitFiles makes a config file that cloud-init writes count as an edit of ours, whichever comes first.
func adoptCloudInitFiles(s *state.State, editable, userFiles []node.File) {
	for _, file := range editable {
		if lo.SomeBy(userFiles, func(theirs node.File) bool { return theirs.ByCloudInit && theirs.Path == file.Path }) {
			s.Written[file.Path] = apply.Record(file)
		}
	}
}
