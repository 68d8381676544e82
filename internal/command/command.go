// Package command is the one way to run a program whose output the agent needs.
package command

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

const (
	// defaultTimeout applies when the caller sets no deadline. It allows for a program on a cold EBS volume.
	defaultTimeout = 5 * time.Minute
	// pipeGrace bounds the wait for a child that outlives the program and keeps its output open.
	pipeGrace = 2 * time.Second
	maxStderr = 2000
)

// Run returns what the program printed, even if it failed. The error holds the arguments and the end
// of stderr, and wraps the *exec.ExitError or the context's error.
func Run(ctx context.Context, name string, args ...string) (stdout string, err error) {
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, defaultTimeout)
		defer cancel()
	}
	var out, stderr strings.Builder
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &out, &stderr, pipeGrace
	start := time.Now()
	if err = cmd.Run(); err == nil {
		return out.String(), nil
	}
	if ctx.Err() != nil {
		err = fmt.Errorf("stopped after %s: %w", time.Since(start).Round(time.Second), ctx.Err())
	}
	return out.String(), fmt.Errorf("%s: %w%s", strings.Join(cmd.Args, " "), err, lastWords(stderr.String()))
}

func lastWords(stderr string) string {
	words := strings.Join(strings.Fields(stderr[max(len(stderr)-maxStderr, 0):]), " ")
	if words == "" {
		return ""
	}
	return ": " + words
}
