package main

import (
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/nodeagent/nodeagent/internal/boot"
	"github.com/nodeagent/nodeagent/internal/progress"
)

func newRunCommand() *cobra.Command {
	var configOnly bool
	var root string
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Boot this instance into a node",
		Long: `Fetches this instance's user-data, runs its scripts, sets up the disks, writes the configuration, and starts
containerd and kubelet. nodeagent.service does this at each boot. A second run changes only what has come to differ.`,
		Example: `  systemctl restart nodeagent
  nodeagent run --config-only --root /tmp/node`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("root") && (!configOnly || root == "") {
				return usagef("--root takes a folder, and goes with --config-only")
			}
			root, err := filepath.Abs(root)
			if err != nil {
				return err
			}
			if configOnly {
				err = boot.ConfigOnly(cmd.Context(), root, progress.New(cmd.ErrOrStderr()))
			} else {
				err = boot.Run(interruptible(cmd), progress.NewOnMachine())
			}
			if err != nil {
				return errReported
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&configOnly, "config-only", false, "only write the final files: no script, disk or service")
	cmd.Flags().StringVar(&root, "root", "/", "with --config-only, the `DIR` that stands for /")
	_ = cmd.MarkFlagDirname("root")
	return cmd
}
