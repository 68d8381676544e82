package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/nodeagent/nodeagent/internal/doctor"
	"github.com/nodeagent/nodeagent/internal/systemd"
)

func newDoctorCommand() *cobra.Command {
	var output outputFormat
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say why this node is not in its cluster, and the cure",
		Long: `Checks the image, IMDS, the boot, containerd and kubelet, then goes to the API server as kubelet does.
Checks that rest on a failed one are skipped. It mends nothing and prints no secret. It needs root.
The exit status is 1 if a check failed.`,
		Example: `  sudo nodeagent doctor
  sudo nodeagent doctor --output json | jq '.checks[] | select(.outcome == "failed")'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if os.Geteuid() != 0 {
				return errors.New("doctor needs root, to read kubelet's files; use sudo, or `nodeagent status`, which does not")
			}
			manager, err := systemd.Open()
			if err != nil {
				return err
			}
			defer manager.Close()
			ctx := interruptible(cmd)
			report := doctor.Examine(ctx, doctor.ThisMachine(manager))
			if ctx.Err() != nil {
				return errors.New("interrupted") // the checks that were cut short would read as faults
			}
			if err := output.print(cmd, report); err != nil || report.Healthy {
				return err
			}
			return errReported
		},
	}
	output.register(cmd)
	return cmd
}
