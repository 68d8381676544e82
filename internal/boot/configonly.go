package boot

import (
	"context"
	"errors"
	"fmt"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/input"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/plan"
	"github.com/nodeagent/nodeagent/internal/progress"
)

// ConfigOnly fetches, plans, looks up and writes the final files under root. It runs no script and touches
// no disk or service, so calls of bootstrap.sh are found as a preview finds them.
func ConfigOnly(ctx context.Context, root string, report *progress.Reporter) error {
	ctx = reporting(ctx, report)
	return report.Run(func() (string, error) {
		m, preview, err := inspect(ctx, root, report)
		if err != nil {
			return "", err
		}
		spec, _, findings := preview.Merge(m.facts)
		report.HideSecretsOf(spec)
		if err := m.fetchDetails(ctx, spec); err != nil {
			return "", err
		}
		p := plan.Build(spec, m.facts, findings)
		if err := m.check(p); err != nil {
			return "", err
		}
		if p, err = m.lookUp(ctx, p, findings); err != nil {
			return "", err
		}
		if lo.SomeBy(p.NodeFiles(), func(file node.File) bool { return node.IsUnknown(file.Content) }) {
			return "", errors.New("a script works out some of the node's settings as it runs, and --config-only runs none")
		}
		return fmt.Sprintf("wrote %d files under %s", len(p.Files()), root), m.writeFinal(ctx, p)
	})
}

// Inspect returns this instance's inputs and facts, for a preview. It changes nothing.
func Inspect(ctx context.Context, report *progress.Reporter) (plan.Preview, node.Facts, error) {
	m, preview, err := inspect(ctx, "/", report)
	if err != nil {
		return preview, node.Facts{}, err
	}
	m.facts.Instance.Details, err = m.metadata.Details(ctx)
	return preview, m.facts, err
}

func inspect(ctx context.Context, root string, report *progress.Reporter) (*machine, plan.Preview, error) {
	m, err := newMachine(root, report)
	if err != nil {
		return nil, plan.Preview{}, err
	}
	if err := m.survey(ctx, plan.LoadTables); err != nil {
		return nil, plan.Preview{}, err
	}
	files := input.Snapshot(root, &m.findings)
	return m, plan.Preview{UserData: m.input.Spec, Image: files, Findings: m.findings}, nil
}
