// Package systemd starts, stops and watches units over systemd's D-Bus API.
package systemd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"
	godbus "github.com/godbus/dbus/v5"
)

const (
	jobPatience   = 10 * time.Minute // a job may queue behind others, such as a GPU driver's
	awaitPatience = time.Hour        // cloud-init may be upgrading every package
	callPatience  = time.Minute
)

// Status is a unit's state.
type Status struct {
	Active  string // active, inactive, failed, activating, ...
	Sub     string // running, auto-restart, ...
	Pending bool   // it has a job
}

// Status returns a unit's state.
func (m *Manager) Status(ctx context.Context, unit string) (Status, error) {
	return call(ctx, m, "ask systemd about "+unit, callPatience, func(ctx context.Context, conn *link) (Status, error) {
		return statusOf(ctx, conn, unit)
	})
}

// Has reports whether a unit is installed and not masked. systemd reads its files to answer, which is slow.
func (m *Manager) Has(ctx context.Context, unit string) (bool, error) {
	return call(ctx, m, "ask systemd about "+unit, callPatience, func(ctx context.Context, conn *link) (bool, error) {
		units, err := conn.ListUnitsByNamesContext(ctx, []string{unit})
		return len(units) > 0 && units[0].LoadState == "loaded", err
	})
}

// statusOf does not make systemd load the unit: one that is not in its memory is inactive, and has no job.
func statusOf(ctx context.Context, conn *link, unit string) (Status, error) {
	const name = "org.freedesktop.systemd1"
	err := conn.bus.Object(name, "/org/freedesktop/systemd1").CallWithContext(ctx, name+".Manager.GetUnit", 0, unit).Err
	if refusal, _ := errors.AsType[godbus.Error](err); refusal.Name == name+".NoSuchUnit" {
		return Status{Active: "inactive", Sub: "dead"}, nil
	}
	units, err := conn.ListUnitsByNamesContext(ctx, []string{unit})
	if len(units) == 0 {
		return Status{}, err
	}
	return Status{units[0].ActiveState, units[0].SubState, units[0].JobId != 0}, nil
}

// StartedAt returns when a service's latest process started, in seconds since the kernel did.
func (m *Manager) StartedAt(ctx context.Context, unit string) (float64, error) {
	return call(ctx, m, "ask systemd about "+unit, callPatience, func(ctx context.Context, conn *link) (float64, error) {
		property, err := conn.GetServicePropertyContext(ctx, unit, "ExecMainStartTimestampMonotonic")
		if err != nil {
			return 0, err
		}
		var micros uint64
		err = property.Value.Store(&micros)
		return float64(micros) / 1e6, err
	})
}

// Start starts a unit and waits for it.
func (m *Manager) Start(ctx context.Context, unit string) error {
	return m.job(ctx, "start", unit, (*dbus.Conn).StartUnitContext)
}

// Restart starts a unit afresh and waits for it.
func (m *Manager) Restart(ctx context.Context, unit string) error {
	return m.job(ctx, "restart", unit, (*dbus.Conn).RestartUnitContext)
}

// Stop stops a unit that runs or is about to, and waits for it.
func (m *Manager) Stop(ctx context.Context, unit string) error {
	if status, err := m.Status(ctx, unit); err != nil || !status.Pending && (status.Active == "inactive" || status.Active == "failed") {
		return err
	}
	return m.job(ctx, "stop", unit, (*dbus.Conn).StopUnitContext)
}

// Queue starts or restarts a unit without waiting for it.
func (m *Manager) Queue(ctx context.Context, unit string, restart bool) error {
	submit := (*dbus.Conn).StartUnitContext
	if restart {
		submit = (*dbus.Conn).RestartUnitContext
	}
	_, err := call(ctx, m, "start "+unit, callPatience, func(ctx context.Context, conn *link) (int, error) {
		return submit(conn.Conn, ctx, unit, "replace", nil)
	})
	return err
}

// Await waits until the units that this boot has queued are done, however they end. It starts nothing.
func (m *Manager) Await(ctx context.Context, units ...string) error {
	for _, unit := range units {
		if _, err := call(ctx, m, "wait for "+unit, awaitPatience, func(ctx context.Context, conn *link) (Status, error) {
			return settled(ctx, conn, unit)
		}); err != nil {
			return err
		}
	}
	return nil
}

// settled returns a unit's state once it has no job.
func settled(ctx context.Context, conn *link, unit string) (Status, error) {
	for {
		status, err := statusOf(ctx, conn, unit)
		if err != nil || !status.Pending {
			return status, err
		}
		// Joining the queued job gives its end as a signal, where polling would slow the boot down.
		ended := make(chan string, 1)
		if _, err := conn.StartUnitContext(ctx, unit, "ignore-requirements", ended); err != nil {
			time.AfterFunc(100*time.Millisecond, func() { close(ended) }) // it refuses a manual start
		}
		if _, err := jobEnd(ctx, conn, ended); err != nil {
			return status, err
		}
	}
}

func (m *Manager) job(ctx context.Context, verb, unit string, submit func(*dbus.Conn, context.Context, string, string, chan<- string) (int, error)) error {
	outcome, err := call(ctx, m, verb+" "+unit, jobPatience, func(ctx context.Context, conn *link) (string, error) {
		ended := make(chan string, 1)
		if _, err := submit(conn.Conn, ctx, unit, "replace", ended); err != nil {
			return "", err
		}
		return jobEnd(ctx, conn, ended)
	})
	if err == nil && outcome != "done" {
		return fmt.Errorf("%s %s: %s: %s", verb, unit, outcome, m.LastWords(ctx, unit))
	}
	return err
}

// Reload makes systemd read its units again, which is slow.
func (m *Manager) Reload(ctx context.Context) error {
	_, err := call(ctx, m, "reload systemd", jobPatience, func(ctx context.Context, conn *link) (struct{}, error) {
		return struct{}{}, conn.ReloadContext(ctx)
	})
	return err
}

// Disable keeps a unit from starting on later boots.
func (m *Manager) Disable(ctx context.Context, unit string) error {
	_, err := call(ctx, m, "disable "+unit, callPatience, func(ctx context.Context, conn *link) ([]dbus.DisableUnitFileChange, error) {
		return conn.DisableUnitFilesContext(ctx, []string{unit}, false)
	})
	return err
}

// ShuttingDown reports whether the machine is on its way down.
func (m *Manager) ShuttingDown(ctx context.Context) bool {
	status, err := m.Status(context.WithoutCancel(ctx), "shutdown.target")
	return err == nil && (status.Pending || status.Active == "active")
}
