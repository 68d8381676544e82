package scripts

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nodeagent/nodeagent/internal/state"
)

const maxStarts = 3

// ErrShuttingDown says that the machine is going down, so the boot goes on after that.
var ErrShuttingDown = errors.New("the machine is shutting down; the next boot goes on from here")

// Nothing says who asked for a reboot. A script is taken to have done so if its text holds a command that could.
var (
	rebootCommand = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)^(?:[^#\n]*[\s;&|(/'"])?(?:reboot|kexec|shutdown['"]?\s.*-(?:\w*r|-reboot)|(?:tel)?init['"]?\s+['"]?6)(?:$|[\s;&|)'"])`)
	})
	// A forced reboot gives the agent no chance to see it coming.
	forcedReboot = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)^[^#\n]*(?:reboot['"]?\s+['"]?(?:-\w*f|--force)|systemctl\s+(?:-f+|--force)\s.*reboot|sysrq-trigger)`)
	})
)

// A Runner runs scripts on this machine and keeps their records.
type Runner struct {
	Store      state.Store
	BootID     string
	InstanceID string
	Timeout    time.Duration
	// Environment is added to the agent's own.
	Environment []string
	// Helpers is the input's files by path, since a script may reboot through one of them.
	Helpers      map[string]string
	ShuttingDown func() bool
}

// Pending reports whether the task has yet to run.
func (r Runner) Pending(task Task, records map[string]state.Script) bool {
	record := records[task.Key]
	if task.EveryBoot() && record.BootID != r.BootID {
		return true
	}
	rebooted := record.Outcome == state.Started && record.BootID != r.BootID && r.mentions(task, forcedReboot())
	return record.Outcome != state.Succeeded && !rebooted
}

// Run runs a pending task, recording its start before and its outcome after.
func (r Runner) Run(ctx context.Context, task Task) error {
	record := func(change func(*state.Script) error) error {
		return r.Store.Update(ctx, func(s *state.State) error {
			script := s.Scripts[task.Key]
			err := change(&script)
			script.Name, script.BootID = task.Name, r.BootID
			s.Scripts[task.Key] = script
			return err
		})
	}
	if err := record(func(script *state.Script) error {
		if script.Starts >= maxStarts && !task.EveryBoot() {
			return fmt.Errorf("script %s was cut off %d times, and is not run again; its output is in %s", task.Name, maxStarts, logPath(task))
		}
		script.Outcome = state.Started
		script.Starts++
		return nil
	}); err != nil {
		return err
	}

	runErr := r.execute(ctx, task)
	outcome := state.Succeeded
	goingDown := r.ShuttingDown()
	switch {
	case goingDown && (runErr == nil || r.mentions(task, rebootCommand())):
		runErr = ErrShuttingDown
	case goingDown:
		return ErrShuttingDown
	case runErr != nil && ctx.Err() != nil:
		return runErr
	case runErr != nil:
		outcome = state.Failed
	}
	if outcome == state.Succeeded {
		// What the script wrote must not be lost to a power cut once it counts as done.
		syncFilesystems()
	}
	return errors.Join(runErr, record(func(script *state.Script) error {
		script.Outcome, script.Starts = outcome, 0
		return nil
	}))
}

func (r Runner) mentions(task Task, command *regexp.Regexp) bool {
	texts := []string{task.Content.Value}
	for path, content := range r.Helpers {
		if strings.Contains(task.Content.Value, path) {
			texts = append(texts, content)
		}
	}
	return slices.ContainsFunc(texts, command.MatchString)
}
