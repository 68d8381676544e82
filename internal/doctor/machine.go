package doctor

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/apply"
	"github.com/nodeagent/nodeagent/internal/boot"
	"github.com/nodeagent/nodeagent/internal/imds"
	"github.com/nodeagent/nodeagent/internal/plan"
	"github.com/nodeagent/nodeagent/internal/progress"
	"github.com/nodeagent/nodeagent/internal/systemd"
)

const longestComplaint = 1000

// A Machine is all that the checks can reach.
type Machine struct {
	Root   string
	System System
	// Patience is how long one question over the network may take.
	Patience time.Duration

	Metadata   func() (*imds.Client, error)
	Plan       func(context.Context) (plan.Plan, error) // of today's input
	LookupHost func(ctx context.Context, host string) ([]string, error)
	Dial       func(ctx context.Context, network, address string) (net.Conn, error)
}

// System is systemd and the machine's programs.
type System interface {
	Status(ctx context.Context, unit string) (systemd.Status, error)
	Has(ctx context.Context, unit string) (bool, error)
	LastWords(ctx context.Context, unit string) string
	KubeletHealth(ctx context.Context, healthzURL string) error
	// Run returns a program's output. A nil environment is the caller's.
	Run(ctx context.Context, environment []string, name string, args ...string) (string, error)
}

// ThisMachine returns the machine that the agent runs on.
func ThisMachine(manager *systemd.Manager) Machine {
	return Machine{
		Root: "/", System: realSystem{manager}, Patience: 5 * time.Second,
		Metadata: imds.New, Plan: planHere, LookupHost: net.DefaultResolver.LookupHost, Dial: new(net.Dialer).DialContext,
	}
}

func planHere(ctx context.Context) (plan.Plan, error) {
	preview, facts, err := boot.Inspect(ctx, progress.New(io.Discard))
	if err != nil {
		return plan.Plan{}, err
	}
	return preview.Plan(facts), nil
}

type realSystem struct{ *systemd.Manager }

func (realSystem) KubeletHealth(ctx context.Context, healthzURL string) error {
	return apply.KubeletHealth(ctx, healthzURL)
}

func (realSystem) Run(ctx context.Context, environment []string, name string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, name, args...)
	var stderr strings.Builder
	cmd.Env, cmd.Stderr, cmd.WaitDelay = environment, &stderr, time.Second
	output, err := cmd.Output()
	if err != nil {
		// A plugin's arguments may hold a secret, so they are left out.
		said := lo.Ellipsis(strings.Join(strings.Fields(stderr.String()), " "), longestComplaint)
		return "", fmt.Errorf("%s: %w%s", name, cmp.Or(ctx.Err(), err), lo.Ternary(said == "", "", ": "+said))
	}
	return string(output), nil
}
