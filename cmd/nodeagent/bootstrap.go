package main

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/nodeagent/nodeagent/internal/boot"
	"github.com/nodeagent/nodeagent/internal/dialect/bootstrapsh"
	"github.com/nodeagent/nodeagent/internal/progress"
)

func newBootstrapCommand() *cobra.Command {
	return behindScript(&cobra.Command{
		Use:     "bootstrap [options] CLUSTER",
		Short:   "Join a cluster now; this is /etc/eks/bootstrap.sh",
		Long:    bootstrapsh.Usage(),
		Example: `  /etc/eks/bootstrap.sh shop --kubelet-extra-args '--node-labels=team=data' --local-disks raid0`,
	}, func(ctx context.Context, args []string, report *progress.Reporter) error {
		return boot.Bootstrap(ctx, bootstrapsh.WithDefaults(args, os.Getenv), report)
	})
}

func newDisksCommand() *cobra.Command {
	return behindScript(&cobra.Command{
		Use:     "disks [options] raid0|raid10|mount|none",
		Short:   "Set up the local disks now; this is setup-local-disks",
		Long:    bootstrapsh.DisksUsage,
		Example: `  setup-local-disks raid0 --no-bind-pods-logs`,
	}, boot.Disks)
}

// behindScript makes a command take its words as the script that it stands behind does.
func behindScript(cmd *cobra.Command, call func(context.Context, []string, *progress.Reporter) error) *cobra.Command {
	cmd.DisableFlagParsing, cmd.DisableFlagsInUseLine = true, true
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if bootstrapsh.WantsHelp(args) {
			_, err := io.WriteString(cmd.OutOrStdout(), cmd.Long+"\nExamples:\n"+cmd.Example+"\n")
			return err
		}
		report := progress.NewOnMachine()
		if err := call(interruptible(cmd), args, report); err != nil {
			return errors.New(report.Hide(err.Error()))
		}
		return nil
	}
	return cmd
}
