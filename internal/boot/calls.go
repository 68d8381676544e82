package boot

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/nodeagent/nodeagent/internal/dialect/bootstrapsh"
	"github.com/nodeagent/nodeagent/internal/disks"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/input"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/plan"
	"github.com/nodeagent/nodeagent/internal/progress"
	"github.com/nodeagent/nodeagent/internal/state"
)

const bootstrapProgram, disksProgram = "bootstrap.sh", "setup-local-disks"

// Bootstrap is a call of bootstrap.sh: it merges the arguments in and sets the node up there and then.
func Bootstrap(ctx context.Context, args []string, report *progress.Reporter) error {
	ctx = reporting(ctx, report)
	return onThisMachine(report, func(m *machine) error {
		go plan.LoadTables()
		if err := m.fetch(ctx); err != nil {
			return err
		}
		call := state.Call{Program: bootstrapProgram, Args: args, UserData: m.digest()}
		_, err := m.converge(ctx, &call)
		if err == nil {
			return nil
		}
		if errors.Is(err, errWarming) {
			report.Infof("the instance is in a warm pool; it joins once it is in service")
			err = nil
		} else {
			// Many scripts hide this call's status, so run must learn of it.
			call.Failure = report.Hide(err.Error())
		}
		return errors.Join(err, m.keep(ctx, call))
	})
}

// Disks is a call of setup-local-disks.
func Disks(ctx context.Context, args []string, report *progress.Reporter) error {
	ctx = reporting(ctx, report)
	return onThisMachine(report, func(m *machine) error {
		if err := m.survey(ctx, func() {}); err != nil {
			return err
		}
		unlock, err := m.store.Lock(ctx, convergeLock, lockPatience)
		if err != nil {
			return err
		}
		defer unlock()
		call := state.Call{Program: disksProgram, Args: args, UserData: m.digest()}
		spec, f, err := m.look(input.Layers{ScriptsAhead: true}, &call)
		if err != nil {
			return err
		}
		layout := disks.Plan(spec.Disks, m.facts.Image.LocalDisks, &f)
		if err := m.check(plan.Plan{Findings: f}); err != nil {
			return err
		}

		running := m.services.Running(ctx)
		if err = m.setUpDisks(ctx, layout); err != nil {
			return err
		}
		for _, unit := range running {
			if unit == node.KubeletService {
				err = errors.Join(err, m.services.StartKubelet(ctx))
			} else {
				err = errors.Join(err, m.services.Ensure(ctx, unit))
			}
		}
		return errors.Join(err, m.keep(ctx, call))
	})
}

func (m *machine) digest() string { return fmt.Sprintf("%x", sha256.Sum256(m.userData)) }

// keep stores a call for later boots, on which its script does not run.
func (m *machine) keep(ctx context.Context, call state.Call) error {
	return m.update(ctx, func(s *state.State) error {
		// A node that has joined goes on with the calls that worked.
		if call.Failure == "" || !s.Joined {
			s.Calls = m.callsWith(*s, &call)
		}
		return nil
	})
}

// callsWith returns the calls that count. Calls add up, but a new one replaces those that failed,
// and those that other user-data made.
func (m *machine) callsWith(s state.State, latest *state.Call) []state.Call {
	calls := slices.DeleteFunc(slices.Clone(s.Calls), func(call state.Call) bool {
		outdated := call.UserData != m.digest()
		if latest != nil && latest.Program == call.Program {
			return outdated || call.Failure != "" || slices.Equal(call.Args, latest.Args)
		}
		return outdated && m.input.Spec.Cluster.Name.Set
	})
	if latest != nil {
		calls = append(calls, *latest)
	}
	return calls
}

func readCalls(calls []state.Call, f *finding.List) (specs []node.Spec) {
	for _, call := range calls {
		read := bootstrapsh.Read
		if call.Program == disksProgram {
			read = bootstrapsh.ReadDisks
		}
		specs = append(specs, read(call.Args, finding.Named(call.Program), f))
	}
	return specs
}
