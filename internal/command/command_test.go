package command

import (
	"context"
	"errors"
	"os/exec"
	"testing"
	"time"
)

func TestRunReturnsOutput(t *testing.T) {
	out, err := Run(t.Context(), "sh", "-c", `echo "$0"; echo noise >&2`, "$HOME; text")
	if out != "$HOME; text\n" || err != nil {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestFailureHoldsArgumentsAndStderr(t *testing.T) {
	out, err := Run(t.Context(), "sh", "-c", "echo a; echo b >&2; exit 3")
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok || exit.ExitCode() != 3 || out != "a\n" || err.Error() != "sh -c echo a; echo b >&2; exit 3: exit status 3: b" {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestDeadlineStopsTheProgram(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := Run(ctx, "sleep", "600"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
