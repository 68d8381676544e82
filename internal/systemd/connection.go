package systemd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"
	godbus "github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"

	"github.com/nodeagent/nodeagent/internal/retry"
)

// Manager is a connection to systemd. It outlives a re-execution, which any upgrade of systemd by a script
// or by cloud-init causes, and which drops every client.
type Manager struct {
	mu   sync.Mutex
	link *link
	// calls counts those under way. idle ends the connection a little after the last.
	calls int
	idle  *time.Timer
}

// A link is one socket: the library's view of it, and the bare one for a method that the library lacks.
type link struct {
	*dbus.Conn
	bus *godbus.Conn
}

// linger keeps a connection for the next call of a burst, and no longer: systemd tells each client
// of every change to every unit, which during a boot keeps both sides busy.
const linger = 400 * time.Millisecond

// reconnect paces the attempts while systemd is away.
var reconnect = retry.Backoff{First: 50 * time.Millisecond, Max: time.Second}

// privateSocket is there before the D-Bus daemon is.
const privateSocket = "/run/systemd/private"

// Open checks that systemd can be reached, and leaves connecting to the first call.
func Open() (*Manager, error) {
	if err := unix.Access(privateSocket, unix.W_OK); err != nil {
		return nil, fmt.Errorf("connect to systemd, which needs root: %s: %w", privateSocket, err)
	}
	m := new(Manager)
	m.idle = time.AfterFunc(linger, m.Close)
	return m, nil
}

// Close ends the connection, unless it is in use. A later call makes another.
func (m *Manager) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.link != nil && m.calls == 0 {
		m.link.Close()
		m.link = nil
	}
}

func dial() (*godbus.Conn, error) {
	conn, err := godbus.Dial("unix:path=" + privateSocket)
	if err != nil {
		return nil, err
	}
	if err := conn.Auth([]godbus.Auth{godbus.AuthExternal(strconv.Itoa(os.Getuid()))}); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// acquire returns a connection that stays open until release.
func (m *Manager) acquire() (*link, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.link == nil || !m.link.Connected() {
		// The library dials once for calls and again for signals. One socket does for both.
		socket := sync.OnceValues(dial)
		conn, err := dbus.NewConnection(socket)
		if err != nil {
			return nil, err
		}
		if m.link != nil {
			m.link.Close()
		}
		bus, _ := socket()
		m.link = &link{conn, bus}
	}
	m.calls++
	return m.link, nil
}

func (m *Manager) release() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.calls--
	m.idle.Reset(linger)
}

// call runs do, and runs it again if systemd hangs up meanwhile. Errors begin with what.
func call[T any](ctx context.Context, m *Manager, what string, patience time.Duration, do func(context.Context, *link) (T, error)) (T, error) {
	return retry.Do(ctx, retry.Policy{Timeout: patience}, what, func(ctx context.Context) (result T, err error) {
		conn, err := m.acquire()
		if err != nil {
			return result, reconnect.Again(err)
		}
		defer m.release()
		// A write can fail before the reader has seen the hang-up.
		if result, err = do(ctx, conn); err != nil && (!conn.Connected() || errors.As(err, new(*net.OpError))) {
			err = reconnect.Again(err)
		}
		return result, err
	})
}

// jobEnd returns a job's outcome, which a connection that has been dropped will never bring.
func jobEnd(ctx context.Context, conn *link, outcome <-chan string) (string, error) {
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
