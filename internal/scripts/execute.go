package scripts

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/nodeagent/nodeagent/internal/state"
)

// LogDir holds each script's output.
const LogDir = "/var/log/nodeagent"

// Marker is set in a script's environment, to its name.
const Marker = "NODEAGENT_SCRIPT"

func logPath(task Task) string { return filepath.Join(LogDir, task.Name+".log") }

func (r Runner) execute(ctx context.Context, task Task) error {
	program, logFile := filepath.Join(r.Store.Root, state.Dir, "scripts", task.Name), filepath.Join(r.Store.Root, logPath(task))
	// A daemon left by an earlier attempt may still be reading the old file.
	_ = os.Remove(program)
	if err := cmp.Or(
		os.MkdirAll(filepath.Dir(program), 0o700),
		os.MkdirAll(filepath.Dir(logFile), 0o700),
		os.WriteFile(program, []byte(task.Content.Value), 0o700),
	); err != nil {
		return fmt.Errorf("script %s: %w", task.Name, err)
	}
	// A file and no pipe: nothing waits for background children, and they can write after the agent has gone.
	log, err := os.OpenFile(logFile, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return fmt.Errorf("script %s: %w", task.Name, err)
	}
	defer func() { _ = log.Close() }()

	if r.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, r.Timeout, fmt.Errorf("timed out after %s (scripts.timeout)", r.Timeout))
		defer cancel()
	}
	words := append(interpreter(task.Content.Value), program)
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = "/", log, log, ownGroup()
	cmd.Env = slices.Concat(slices.DeleteFunc(os.Environ(), isOurs), r.Environment, []string{Marker + "=" + task.Name})
	if task.Early() {
		cmd.Env = append(cmd.Env, "INSTANCE_ID="+r.InstanceID)
	}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	// The kernel ties the parent-death signal to the thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("script %s failed: %w; its output is in %s", task.Name, cmp.Or(context.Cause(ctx), err), logPath(task))
	}
	return nil
}

// interpreter reads the #! line as the kernel does, so that a noexec /var is no obstacle.
func interpreter(content string) []string {
	if strings.HasPrefix(content, "\x7fELF") {
		return nil
	}
	first, _, _ := strings.Cut(content, "\n")
	line, ok := strings.CutPrefix(first, "#!")
	if line = strings.TrimSpace(line); !ok || line == "" {
		return []string{"bash"}
	}
	if i := strings.IndexAny(line, " \t"); i >= 0 {
		return []string{line[:i], strings.TrimSpace(line[i:])}
	}
	return []string{line}
}

// isOurs picks out what systemd tells the agent alone.
func isOurs(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return name == "NOTIFY_SOCKET" || name == "JOURNAL_STREAM"
}
