package boot

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/nodeagent/nodeagent/internal/awsapi"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/plan"
	"github.com/nodeagent/nodeagent/internal/retry"
)

// lookUp asks for what the plan does not know, and returns the final plan.
func (m *machine) lookUp(ctx context.Context, p plan.Plan, findings finding.List) (plan.Plan, error) {
	tags := plan.TagKeys(p.Spec)
	needs := p.Needs
	if !p.IsNode || !needs.Cluster && !needs.ServiceCIDR && !needs.NodeName && !needs.APIServerAddresses && len(tags) == 0 && m.facts.Capacity.VCPUs > 0 {
		return p, nil
	}
	err := m.report.Step("look up", func() error {
		if err := m.ask(ctx, p, tags); err != nil {
			return err
		}
		// Only the answers say whether the cluster is on an Outpost, and where.
		if p = plan.Build(p.Spec, m.facts, findings); !p.Needs.APIServerAddresses {
			return nil
		}
		err := m.resolveAPIServer(ctx, p.APIServerHost())
		p = plan.Build(p.Spec, m.facts, findings)
		return err
	})
	if err != nil {
		return p, err
	}
	return p, m.check(p)
}

func (m *machine) ask(ctx context.Context, p plan.Plan, tags []string) error {
	instance, last := m.facts.Instance, m.remembered.LastGood
	if last.ClusterName != p.Identity.ClusterName {
		last.Answers.Cluster = node.ClusterInfo{}
	}
	aws := awsapi.New(m.metadata, instance.Region, m.environment(p.Spec))
	answers := &m.facts.AWS
	group, ctx := errgroup.WithContext(ctx)
	if p.Needs.Cluster || p.Needs.ServiceCIDR {
		group.Go(lookup[node.ClusterInfo]{m, &answers.Cluster, last.Answers.Cluster, p.Needs.Cluster}.with(ctx,
			func(ctx context.Context) (node.ClusterInfo, error) {
				return aws.DescribeCluster(ctx, p.Identity.ClusterName)
			}))
	}
	if p.Needs.NodeName {
		group.Go(lookup[string]{m, &answers.PrivateDNSName, last.Answers.PrivateDNSName, true}.with(ctx,
			func(ctx context.Context) (string, error) { return aws.PrivateDNSName(ctx, instance.ID) }))
	}
	if m.facts.Capacity.VCPUs == 0 {
		// Another boot's figures may be another type's.
		group.Go(lookup[node.Capacity]{m: m, into: &m.facts.Capacity}.with(ctx,
			func(ctx context.Context) (node.Capacity, error) { return aws.Capacity(ctx, instance.Type) }))
	}
	if len(tags) > 0 {
		group.Go(func() (err error) {
			m.facts.Instance.Tags, err = m.metadata.Tags(ctx, tags)
			return err
		})
	}
	err := group.Wait()
	answers.Final = err == nil
	return err
}

// A lookup is one question to AWS. It is asked only briefly when the node can do without, or has an earlier answer.
type lookup[T comparable] struct {
	m        *machine
	into     *T
	earlier  T
	required bool
}

func (l lookup[T]) with(ctx context.Context, ask func(context.Context) (T, error)) func() error {
	return func() error {
		var none T
		essential := l.required && l.earlier == none
		if !essential {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, briefly)
			defer cancel()
		}
		answer, err := ask(ctx)
		switch {
		case err == nil:
			*l.into = answer
		case essential:
			return err
		case l.earlier != none:
			*l.into = l.earlier
			l.m.report.Warnf("using the answer that this instance last joined with: %v", err)
		default:
			l.m.report.Warnf("going on without an answer: %v", err)
		}
		return nil
	}
}

func (m *machine) resolveAPIServer(ctx context.Context, host string) error {
	pace := retry.Backoff{First: briefly / 100, Max: briefly / 5}
	addresses, err := retry.Do(ctx, retry.Policy{Timeout: 6 * briefly}, "resolve the API server "+host, func(ctx context.Context) ([]string, error) {
		addresses, err := net.DefaultResolver.LookupHost(ctx, host)
		if err != nil {
			return nil, pace.Again(err)
		}
		return addresses, nil
	})
	if err != nil {
		return fmt.Errorf("a local Outpost's control plane must be in DNS: %w", err)
	}
	slices.Sort(addresses)
	m.facts.AWS.APIServerAddresses = addresses
	return nil
}

// environment gives look-ups their proxy: the caller's variables, then the input's, then /etc/environment,
// which a script may just have written.
func (m *machine) environment(spec node.Spec) func(string) string {
	text, _ := os.ReadFile(filepath.Join(m.root, "/etc/environment"))
	system := map[string]string{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		system[name] = strings.Trim(value, `"'`)
	}
	given := spec.Host.Environment
	return func(name string) string {
		return cmp.Or(os.Getenv(name), given["nodeagent"][name].Value, given[node.DefaultEnvironment][name].Value, given["kubelet"][name].Value, system[name])
	}
}
