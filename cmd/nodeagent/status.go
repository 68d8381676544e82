package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodeagent/nodeagent/internal/progress"
	"github.com/nodeagent/nodeagent/internal/status"
	"github.com/nodeagent/nodeagent/internal/term"
)

type statusCommand struct {
	output  outputFormat
	root    string
	wait    bool
	timeout time.Duration
}

func newStatusCommand() *cobra.Command {
	var s statusCommand
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what this boot did, and when",
		Long: `Shows each step of the latest run with its outcome and its place in time, the warnings, and why the run failed.
The steps of a bootstrap.sh call are indented. It needs no root. The exit status is 0 only for a run that succeeded.`,
		Example: `  nodeagent status
  nodeagent status --wait --timeout 5m
  nodeagent status --output json | jq .end`,
		Args: cobra.NoArgs,
		RunE: s.run,
	}
	s.output.register(cmd)
	cmd.Flags().BoolVar(&s.wait, "wait", false, "wait until the boot has ended")
	cmd.Flags().DurationVar(&s.timeout, "timeout", 30*time.Minute, "with --wait, give up after this `DURATION`")
	cmd.Flags().StringVar(&s.root, "root", "/", "the `DIR` that stands for /")
	_ = cmd.Flags().MarkHidden("root")
	return cmd
}

func (s *statusCommand) run(cmd *cobra.Command, _ []string) error {
	if cmd.Flags().Changed("timeout") && (!s.wait || s.timeout <= 0) {
		return usagef("--timeout takes a duration such as 5m, and goes with --wait")
	}
	ctx, cancel := context.WithTimeout(interruptible(cmd), s.timeout)
	defer cancel()
	boot, err := status.Read(s.root)
	if s.wait {
		boot, err = status.Wait(ctx, s.root, func(boot status.Boot) { cmd.PrintErrln(term.Printable(boot.Stage()) + " ...") })
	}
	if err == nil {
		err = s.output.print(cmd, boot)
	}
	switch {
	case err != nil:
		return err
	case !boot.Ended() && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("the boot has not ended after %s", s.timeout)
	case boot.Outcome != progress.Done:
		return errReported
	}
	return nil
}
