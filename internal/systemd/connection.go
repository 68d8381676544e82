package systemd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"

	"github.com/nodeagent/nodeagent/internal/retry"
)

// Manager is a connection to systemd. It outlives a re-execution, which any upgrade of systemd by a script
// or by cloud-init causes, and which drops every client.
type Manager struct {
	mu   sync.Mutex
	conn *dbus.Conn
}

// reconnect paces the attempts while systemd is away.
var reconnect = retry.Backoff{First: 50 * time.Millisecond, Max: time.Second}

// Connect uses systemd's private socket, which is there before the D-Bus daemon is.
func Connect(ctx context.Context) (*Manager, error) {
	m := new(Manager)
	if _, err := m.connection(ctx); err != nil {
		return nil, fmt.Errorf("connect to systemd, which needs root: %w", err)
	}
	return m, nil
}

// Close ends the connection.
func (m *Manager) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.conn.Close()
}

func (m *Manager) connection(ctx context.Context) (*dbus.Conn, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.conn != nil && m.conn.Connected() {
		return m.conn, nil
	}
	// The connection outlives a signal: the agent still asks whether the machine is shutting down.
	conn, err := dbus.NewSystemdConnectionContext(context.WithoutCancel(ctx))
	if err != nil {
		return nil, err
	}
	if m.conn != nil {
		m.conn.Close()
	}
	m.conn = conn
	return conn, nil
}

// call runs do, and runs it again if systemd hangs up meanwhile. Errors begin with what.
func call[T any](ctx context.Context, m *Manager, what string, patience time.Duration, do func(context.Context, *dbus.Conn) (T, error)) (T, error) {
	return retry.Do(ctx, retry.Policy{Timeout: patience}, what, func(ctx context.Context) (result T, err error) {
		conn, err := m.connection(ctx)
		if err != nil {
			return result, reconnect.Again(err)
		}
		// A write can fail before the reader has seen the hang-up.
		if result, err = do(ctx, conn); err != nil && (!conn.Connected() || errors.As(err, new(*net.OpError))) {
			err = reconnect.Again(err)
		}
		return result, err
	})
}

// jobEnd returns a job's outcome, which a connection that has been dropped will never bring.
func jobEnd(ctx context.Context, conn *dbus.Conn, outcome <-chan string) (string, error) {
	for conn.Connected() {
		select {
		case result := <-outcome:
			return result, nil
		case <-ctx.Done():
			return "", errors.New("systemd has not finished it; see `systemctl list-jobs`")
		case <-time.After(250 * time.Millisecond):
		}
	}
	return "", errors.New("systemd hung up")
}
