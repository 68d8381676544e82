package main

import (
	"github.com/spf13/cobra"

	"github.com/nodeagent/nodeagent/internal/image"
	"github.com/nodeagent/nodeagent/internal/progress"
)

func newPrepareImageCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "prepare-image",
		Short: "Ready this machine to be baked into an AMI",
		Long: `Run this as the last step of a bake. It stops kubelet and containerd, removes this instance's state and
certificates, records the programs' versions, supplies a kubelet unit if there is none, and caches the pause image.`,
		Example: `  sudo nodeagent prepare-image`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return image.Prepare(interruptible(cmd), progress.New(cmd.ErrOrStderr()))
		},
	}
}
