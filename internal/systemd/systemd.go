// Package systemd starts, stops and watches units over systemd's D-Bus API.
package systemd

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"

	"github.com/nodeagent/nodeagent/internal/command"
)

const (
	jobPatience   = 10 * time.Minute // a job may queue behind others, such as a GPU driver's
	awaitPatience = time.Hour        // cloud-init may be upgrading every package
	callPatience  = time.Minute
)

// Manager is a connection to systemd.
type Manager struct{ conn *dbus.Conn }

// Connect uses systemd's private socket, which is there before the D-Bus daemon is.
func Connect(ctx context.Context) (*Manager, error) {
	// The connection outlives a signal: the agent still asks whether the machine is shutting down.
	conn, err := dbus.NewSystemdConnectionContext(context.WithoutCancel(ctx))
	if err != nil {
		return nil, fmt.Errorf("connect to systemd, which needs root: %w", err)
	}
	return &Manager{conn}, nil
}

// Close ends the connection.
func (m *Manager) Close() { m.conn.Close() }

// Status is a unit's state.
type Status struct {
	Found   bool
	Active  string // active, inactive, failed, activating, ...
	Sub     string // running, auto-restart, ...
	Pending bool   // it has a job
}

// Status returns a unit's state.
func (m *Manager) Status(ctx context.Context, unit string) (Status, error) {
	ctx, cancel := context.WithTimeout(ctx, callPatience)
	defer cancel()
	units, err := m.conn.ListUnitsByNamesContext(ctx, []string{unit})
	if err != nil {
		return Status{}, fmt.Errorf("ask systemd about %s: %w", unit, err)
	}
	if len(units) == 0 {
		return Status{}, nil
	}
	return Status{units[0].LoadState == "loaded", units[0].ActiveState, units[0].SubState, units[0].JobId != 0}, nil
}

// Start starts a unit and waits for it.
func (m *Manager) Start(ctx context.Context, unit string) error {
	return m.job(ctx, "start", unit, m.conn.StartUnitContext)
}

// Restart starts a unit afresh and waits for it.
func (m *Manager) Restart(ctx context.Context, unit string) error {
	return m.job(ctx, "restart", unit, m.conn.RestartUnitContext)
}

// Stop stops a unit that runs or is about to, and waits for it.
func (m *Manager) Stop(ctx context.Context, unit string) error {
	if status, err := m.Status(ctx, unit); err != nil || !status.Pending && (status.Active == "inactive" || status.Active == "failed") {
		return err
	}
	return m.job(ctx, "stop", unit, m.conn.StopUnitContext)
}

// Queue starts or restarts a unit without waiting for it.
func (m *Manager) Queue(ctx context.Context, unit string, restart bool) error {
	ctx, cancel := context.WithTimeout(ctx, callPatience)
	defer cancel()
	submit := m.conn.StartUnitContext
	if restart {
		submit = m.conn.RestartUnitContext
	}
	if _, err := submit(ctx, unit, "replace", nil); err != nil {
		return fmt.Errorf("start %s: %w", unit, err)
	}
	return nil
}

// Await waits until the units that this boot has queued are done, however they end. It starts nothing.
func (m *Manager) Await(ctx context.Context, units ...string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, awaitPatience, fmt.Errorf("it has not finished after %s; see `systemctl list-jobs`", awaitPatience))
	defer cancel()
	for len(units) > 0 {
		status, err := m.Status(ctx, units[0])
		if err != nil {
			return fmt.Errorf("wait for %s: %w", units[0], cmp.Or(context.Cause(ctx), err))
		}
		if !status.Pending {
			units = units[1:]
			continue
		}
		// Joining the queued job gives its end as a signal, where polling would slow the boot down.
		ended := make(chan string, 1)
		if _, err := m.conn.StartUnitContext(ctx, units[0], "ignore-requirements", ended); err != nil {
			time.AfterFunc(100*time.Millisecond, func() { close(ended) }) // it refuses a manual start
		}
		select {
		case <-ended:
		case <-ctx.Done():
		}
	}
	return nil
}

func (m *Manager) job(ctx context.Context, verb, unit string, submit func(context.Context, string, string, chan<- string) (int, error)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, jobPatience, fmt.Errorf("systemd has not finished it after %s; see `systemctl list-jobs`", jobPatience))
	defer cancel()
	result := make(chan string, 1)
	if _, err := submit(ctx, unit, "replace", result); err != nil {
		return fmt.Errorf("%s %s: %w", verb, unit, err)
	}
	select {
	case <-ctx.Done():
		return fmt.Errorf("%s %s: %w", verb, unit, context.Cause(ctx))
	case outcome := <-result:
		if outcome != "done" {
			return fmt.Errorf("%s %s: %s: %s", verb, unit, outcome, LastWords(ctx, unit))
		}
		return nil
	}
}

// Reload makes systemd read its units again, which is slow.
func (m *Manager) Reload(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, jobPatience)
	defer cancel()
	if err := m.conn.ReloadContext(ctx); err != nil {
		return fmt.Errorf("reload systemd: %w", err)
	}
	return nil
}

// Disable keeps a unit from starting on later boots.
func (m *Manager) Disable(ctx context.Context, unit string) error {
	ctx, cancel := context.WithTimeout(ctx, callPatience)
	defer cancel()
	if _, err := m.conn.DisableUnitFilesContext(ctx, []string{unit}, false); err != nil {
		return fmt.Errorf("disable %s: %w", unit, err)
	}
	return nil
}

// ShuttingDown reports whether the machine is on its way down.
func (m *Manager) ShuttingDown(ctx context.Context) bool {
	status, err := m.Status(context.WithoutCancel(ctx), "shutdown.target")
	return err == nil && (status.Pending || status.Active == "active")
}

// LastWords returns the line that best says why a unit's program ended.
func LastWords(ctx context.Context, unit string) string {
	// Without the sync, the last lines may still be in journald's socket.
	_, _ = command.Run(ctx, "journalctl", "--sync")
	log, _ := command.Run(ctx, "journalctl", "--boot", "--quiet", "--output=cat", "--lines=200", "_SYSTEMD_UNIT="+unit)
	if reason := fatalLine(log); reason != "" {
		return reason
	}
	return "it logged nothing; see `systemctl status " + unit + "`"
}

func fatalLine(log string) string {
	lines := strings.Split(strings.TrimSpace(log), "\n")
	for _, marks := range [][]string{
		{`"command failed"`, `"Failed to start `, "panic: ", "level=fatal", "Error: ", "containerd: "},
		{" err=", "level=error"},
	} {
		for i := len(lines) - 1; i >= 0; i-- {
			for _, mark := range marks {
				if strings.Contains(lines[i], mark) {
					return lines[i]
				}
			}
		}
	}
	return lines[len(lines)-1]
}
