// Command nodeagent turns an EC2 instance into a Kubernetes node, and previews the result anywhere.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
)

// version is set by the linker in packages.
var version string

// errReported fails a command that has already said why.
var errReported = errors.New("reported")

// A usageError is a mistake in the command line that only the command itself can see.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "nodeagent",
		Short: "Turn an EC2 instance into a Kubernetes node",
		Long: `nodeagent turns an EC2 instance into a Kubernetes node, from the user-data that you already have.
At boot, systemd starts "nodeagent run". Anywhere else, "nodeagent dry-run" shows the same result.

Exit status: 0 done, 1 failed or an error finding, 2 wrong usage.`,
		Example: `  nodeagent dry-run user-data
  nodeagent status --wait`,
		Version:       programVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		newDryRunCommand(),
		newAssembleCommand(),
		newDiffCommand(),
		newConvertCommand(),
		newSchemaCommand(),
		newRunCommand(),
		newStatusCommand(),
		newDoctorCommand(),
		newBootstrapCommand(),
		newDisksCommand(),
		newPrepareImageCommand(),
		newManCommand(),
		newTokenCommand(),
		newECRCredentialsCommand(),
	)
	return root
}

func programVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(unknown)"
}

func main() {
	postponeCollection()
	os.Exit(execute(context.Background()))
}

// interruptible lets a command that changes the machine, or waits on it, wind up on a signal.
// The others simply end, and spare the threads that catching signals takes.
func interruptible(cmd *cobra.Command) context.Context {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends a command that is not watching the context.
	context.AfterFunc(ctx, stop)
	return ctx
}

// postponeCollection has the first garbage collection wait for 16 MB, which a boot or a usual preview never reaches.
func postponeCollection() {
	usual := debug.SetGCPercent(400)
	runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}

func execute(ctx context.Context) int {
	root := newRootCommand()
	parsed := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		parsed = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	switch _, isUsage := errors.AsType[usageError](err); {
	case err == nil:
		return 0
	case errors.Is(err, errReported):
		return 1
	case isUsage || !parsed:
		fmt.Fprintf(os.Stderr, "nodeagent: %v\nSee '%s --help'.\n", err, cmd.CommandPath())
		return 2
	default:
		fmt.Fprintf(os.Stderr, "nodeagent: %v\n", err)
		return 1
	}
}
