// Package status says how this boot stands, from the timeline that the agent's processes keep.
package status

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"syscall"
	"time"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/progress"
)

const pollInterval = 100 * time.Millisecond

// A Boot is the latest run since the kernel started. Its times are seconds since then.
type Boot struct {
	Outcome progress.Outcome `json:"outcome"`
	// Detail is the run's summary, or why it failed.
	Detail string  `json:"detail"`
	Start  float64 `json:"start"`
	// End is the time of asking while the run goes on, and its last sign of life if it was cut off.
	End      float64  `json:"end"`
	Runs     int      `json:"runs"`
	Steps    []Step   `json:"steps"`
	Warnings []string `json:"warnings"`
}

// A Step is one piece of a run. Its End is as a Boot's.
type Step struct {
	progress.Step
	// Called marks a step of bootstrap.sh or setup-local-disks, which are processes of their own.
	Called bool `json:"called"`
}

// Read returns the boot of the machine under a root folder.
func Read(root string) (Boot, error) {
	first, err := progress.Read(root)
	if errors.Is(err, fs.ErrNotExist) {
		return judge(first, nil, 0), nil
	} else if err != nil {
		return Boot{}, err
	}
	gone := map[int]bool{}
	for _, step := range first.Steps {
		gone[step.PID] = errors.Is(syscall.Kill(step.PID, 0), syscall.ESRCH)
	}
	// A process that has just ended may have recorded its outcome since the first reading.
	timeline, err := progress.Read(root)
	return judge(timeline, gone, progress.Now()), err
}

// Wait reads the boot until it has ended or the context has. It calls changed as each stage begins.
func Wait(ctx context.Context, root string, changed func(Boot)) (Boot, error) {
	for last := ""; ; {
		boot, err := Read(root)
		if err != nil || boot.Ended() || ctx.Err() != nil {
			return boot, err
		}
		if stage := boot.Stage(); stage != last {
			last = stage
			changed(boot)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pollInterval):
		}
	}
}

// Ended reports whether there is nothing more to wait for.
func (b Boot) Ended() bool { return b.Outcome != progress.Running && b.Outcome != progress.NotStarted }

// Stage names the latest step that has not come to an end.
func (b Boot) Stage() string {
	step, _, found := lo.FindLastIndexOf(b.Steps, func(s Step) bool { return s.Outcome == b.Outcome })
	switch {
	case b.Outcome == progress.NotStarted:
		return "wait for nodeagent.service to start"
	case !found:
		return "between steps"
	}
	return step.Name
}

func judge(timeline progress.Timeline, gone map[int]bool, now float64) Boot {
	boot := Boot{Outcome: progress.NotStarted, Runs: timeline.Runs, Steps: []Step{}, Warnings: timeline.Warnings}
	lastSign := lo.Max(lo.Map(timeline.Steps, func(s progress.Step, _ int) float64 { return max(s.Start, s.End) }))
	run, _ := lo.Find(timeline.Steps, func(s progress.Step) bool { return s.Name == progress.RunStep })
	for _, step := range timeline.Steps {
		switch {
		case step.Outcome != progress.Running:
		case gone[step.PID]:
			step.Outcome, step.End = progress.CutOff, lastSign
		default:
			step.End = max(now, step.Start)
		}
		if step.Name == progress.RunStep {
			boot.Outcome, boot.Detail, boot.Start, boot.End = step.Outcome, step.Detail, step.Start, step.End
		} else {
			boot.Steps = append(boot.Steps, Step{step, step.PID != run.PID})
		}
	}
	slices.SortStableFunc(boot.Steps, func(a, b Step) int { return cmp.Compare(a.Start, b.Start) })
	return boot
}
