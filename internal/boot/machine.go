// Package boot is the sequence that turns this instance into a node, deciding each time from the machine as it is.
package boot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/nodeagent/nodeagent/internal/apply"
	"github.com/nodeagent/nodeagent/internal/disks"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/image"
	"github.com/nodeagent/nodeagent/internal/imds"
	"github.com/nodeagent/nodeagent/internal/input"
	"github.com/nodeagent/nodeagent/internal/instancetype"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/plan"
	"github.com/nodeagent/nodeagent/internal/progress"
	"github.com/nodeagent/nodeagent/internal/retry"
	"github.com/nodeagent/nodeagent/internal/state"
	"github.com/nodeagent/nodeagent/internal/systemd"
)

const (
	// briefly is how long to ask for something that there is a stand-in for.
	briefly = 10 * time.Second
	// lockPatience outlasts the deadlines of the process that holds the lock.
	lockPatience = 30 * time.Minute
	diskPatience = 5 * time.Second
)

// A machine is one process's view of the instance. run, bootstrap and disks each have their own.
type machine struct {
	root     string
	report   *progress.Reporter
	store    state.Store
	metadata *imds.Client
	services apply.Services

	userData   []byte
	input      input.Input
	findings   finding.List // from reading the user-data
	facts      node.Facts
	fetchedAt  time.Time
	hasDetails bool
	// remembered is this instance's state when it was last read.
	remembered state.State
	// startedEarly is set when containerd runs only because warmUp guessed that it could.
	startedEarly bool
}

func newMachine(root string, report *progress.Reporter) (*machine, error) {
	metadata, err := imds.New()
	return &machine{root: root, report: report, store: state.Store{Root: root}, metadata: metadata}, err
}

// onThisMachine calls do with systemd at hand.
func onThisMachine(report *progress.Reporter, do func(*machine) error) error {
	m, err := newMachine("/", report)
	if err != nil {
		return err
	}
	if m.services.Manager, err = systemd.Open(); err != nil {
		return err
	}
	defer m.services.Close()
	return do(m)
}

func reporting(ctx context.Context, report *progress.Reporter) context.Context {
	// Requests that go side by side wait for the same thing, so one speaks for them.
	var lastSaid atomic.Int64
	return retry.WithProgress(ctx, func(wait retry.Wait) {
		if now := time.Now().Unix(); now-lastSaid.Swap(now) > 1 {
			report.Infof("%s", wait)
		}
	})
}

// survey is fetch, and beside it a probe of the image, followed by whatever else can use the wait.
func (m *machine) survey(ctx context.Context, meanwhile func()) error {
	var beside errgroup.Group
	beside.Go(func() error {
		if err := m.probe(ctx); err != nil {
			return err
		}
		meanwhile()
		return nil
	})
	return errors.Join(m.fetch(ctx), beside.Wait())
}

func (m *machine) probe(ctx context.Context) (err error) {
	m.facts.Image, err = image.Root(m.root).Probe(ctx)
	return err
}

// fetch gets the user-data and the facts together, and reads the user-data.
func (m *machine) fetch(ctx context.Context) error {
	stored, err := m.store.Load()
	if err != nil {
		return err
	}
	err = m.report.Step("fetch user-data", func() error { return m.fetchTogether(ctx, stored) })
	if err != nil {
		return err
	}
	m.fetchedAt = time.Now()
	m.facts.Capacity, _ = instancetype.Lookup(m.facts.Instance.Type)
	m.input = input.Read([]input.File{{Name: "user-data", Data: m.userData}}, input.Options{Launched: true}, &m.findings)
	m.report.HideSecretsOf(m.input.Spec)
	return nil
}

func (m *machine) fetchTogether(ctx context.Context, stored state.State) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var group errgroup.Group
	group.Go(func() (err error) {
		m.userData, err = m.metadata.UserData(ctx)
		return err
	})
	var err error
	if m.facts.Instance, err = m.metadata.Instance(ctx); err != nil {
		cancel(err)
		_ = group.Wait()
		return err
	}
	m.remember(stored)
	if !m.remembered.Joined {
		return group.Wait()
	}

	defer time.AfterFunc(briefly, func() { cancel(fmt.Errorf("no answer in %s", briefly)) }).Stop()
	err = group.Wait()
	if len(m.userData) == 0 && len(stored.LastGood.UserData) > 0 {
		m.report.Warnf("booting from the user-data that this instance last joined with: %v", lo.CoalesceOrEmpty(err, errors.New("IMDS has none")))
		m.userData = stored.LastGood.UserData
	}
	return nil
}

// fetchDetails completes the facts for a plan of the spec.
func (m *machine) fetchDetails(ctx context.Context, spec node.Spec) (err error) {
	if !m.hasDetails && plan.NeedsDetails(spec, m.facts.Instance) {
		m.facts.Instance.Details, err = m.metadata.Details(ctx)
		m.hasDetails = err == nil
	}
	return err
}

// remember disregards the state of another instance, which came with the image.
func (m *machine) remember(stored state.State) {
	m.remembered = lo.Ternary(stored.InstanceID == m.facts.Instance.ID, stored, state.Empty(m.facts.Instance.ID))
}

// update changes this instance's state. The first change on a new instance removes the traces of the old one.
func (m *machine) update(ctx context.Context, change func(*state.State) error) error {
	return m.store.Update(ctx, func(s *state.State) error {
		if s.InstanceID != m.facts.Instance.ID {
			if err := apply.Forget(m.root, s, m.facts.Instance.ID); err != nil {
				return err
			}
		}
		return change(s)
	})
}

// look reads the state and the image's inputs afresh, since scripts change both, and merges all inputs.
func (m *machine) look(layers input.Layers, call *state.Call) (node.Spec, finding.List, error) {
	stored, err := m.store.Load()
	if err != nil {
		return node.Spec{}, nil, err
	}
	m.remember(stored)
	f := slices.Clone(m.findings)
	calls := m.callsWith(m.remembered, call)
	if layers.ScriptsAhead {
		// A call that failed is judged after the scripts, which may make it again and better.
		calls = lo.Filter(calls, func(call state.Call, _ int) bool { return call.Failure == "" })
	}
	layers.UserData, layers.Calls = m.input.Spec, readCalls(calls, &f)
	spec := layers.Merge(os.DirFS(m.root), &f)
	m.report.HideSecretsOf(spec)
	if spec.Disks.Strategy.Or(node.StrategyNone) != node.StrategyNone {
		m.awaitLocalDisks()
	}
	return spec, f, nil
}

// awaitLocalDisks gives the kernel time to find all of the type's disks, lest an array be made of the first few.
func (m *machine) awaitLocalDisks() {
	found, want := &m.facts.Image.LocalDisks, m.facts.Capacity.NVMeDisks
	// The bound counts from the fetch, so that a disk which never comes delays only the first look.
	for len(*found) < want && time.Since(m.fetchedAt) < diskPatience {
		time.Sleep(50 * time.Millisecond)
		*found, _ = disks.Discover(m.root)
	}
	if len(*found) < want {
		m.report.Warnf("%s has %d instance-store disks, and %d are here", m.facts.Instance.Type, want, len(*found))
	}
}

// check reports a plan's findings, and returns its errors as one.
func (m *machine) check(p plan.Plan) error {
	m.report.Findings(p.Findings)
	var lines []string
	for _, f := range p.Findings {
		if f.Severity == finding.Error {
			lines = append(lines, f.String())
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return errors.New(strings.Join(lines, "\n"))
}

// write puts files in place and records them.
func (m *machine) write(ctx context.Context, files []node.File) error {
	return m.update(ctx, func(s *state.State) error { return apply.Files{Root: m.root, Written: s.Written}.Write(files) })
}
