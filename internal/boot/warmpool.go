package boot

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nodeagent/nodeagent/internal/plan"
)

var errWarming = errors.New("the instance is in a warm pool")

// isWarming reports whether the node must not join yet. Auto Scaling names no state for the first seconds,
// so input that asks for a warm pool takes silence for warming.
func (m *machine) isWarming(p plan.Plan) bool {
	target := m.facts.Instance.TargetState
	return p.IsNode && (strings.HasPrefix(target, "Warmed:") || target == "" && p.Spec.WarmPool.Value && !m.remembered.Joined)
}

// convergeInService is converge, after as long a wait in a warm pool as it takes.
func (m *machine) convergeInService(ctx context.Context) (plan.Plan, error) {
	for {
		p, err := m.converge(ctx, nil)
		if !errors.Is(err, errWarming) {
			return p, err
		}
		m.report.Started()
		if err := m.report.Step("wait in the warm pool", func() error { return m.awaitService(ctx) }); err != nil {
			return p, err
		}
	}
}

func (m *machine) awaitService(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(time.Second):
		}
		// An instance that wakes from hibernation finds the network gone for a while.
		target, err := m.metadata.TargetState(ctx)
		if err != nil {
			m.report.Warnf("%v", err)
		} else if target == "InService" {
			m.facts.Instance, err = m.metadata.Instance(ctx)
			m.hasDetails = false
			return err
		}
	}
}
