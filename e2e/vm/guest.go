package vm

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

func (m *Machine) path(name string) string { return filepath.Join(m.dir, name) }

// exec waits for the guest agent, which starts part of the way through a boot, and runs script once.
func (m *Machine) exec(script string, limit time.Duration) (Result, error) {
	for deadline := time.Now().Add(limit); m.running(); time.Sleep(100 * time.Millisecond) {
		a, err := dialAgent(m.path("agent.sock"))
		if err == nil {
			defer a.Close()
			return a.exec(script, limit)
		}
		if time.Now().After(deadline) {
			return Result{}, fmt.Errorf("waited %v for the guest agent: %w", limit, err)
		}
	}
	return Result{}, errors.New("the machine is not running")
}

// Try runs a script as root under bash -euo pipefail, whatever its status. The output is trimmed.
// The guest agent writes the script's text to the journal.
func (m *Machine) Try(script string) Result {
	m.t.Helper()
	result, err := m.exec(script, Patience)
	if err != nil {
		skipIfSilent(m.t)
		m.t.Fatalf("%s\n%v", script, err)
	}
	return result
}

// Run returns the standard output of a script, and ends the test if the script fails.
func (m *Machine) Run(script string) string {
	m.t.Helper()
	result := m.Try(script)
	if result.Status != 0 {
		m.t.Fatalf("%s\nexit status %d\n%s\n%s", script, result.Status, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// Expect holds a script's standard output to want, and lets the test go on. The script's status does not count.
func (m *Machine) Expect(script, want string) {
	m.t.Helper()
	if got := m.Try(script); got.Stdout != want {
		m.t.Errorf("%s\n got: %s\nwant: %s\n%s", script, got.Stdout, want, got.Stderr)
	}
}

// Put copies a file into the guest, with its mode. It goes by HTTP, which is many times faster than the agent.
func (m *Machine) Put(hostPath, guestPath string) {
	m.t.Helper()
	info, err := os.Stat(hostPath)
	check(m.t, err)
	listener, err := net.Listen("tcp", hostIP+":0")
	check(m.t, err)
	defer listener.Close()
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, hostPath) }))
	}()
	// The agent can answer before DHCP has. The rename lets a running program be replaced.
	m.Run(fmt.Sprintf(`to=%s; curl -fsS --retry 60 --retry-delay 1 --retry-all-errors --create-dirs -o "$to.part" http://%s/file
		chmod %o "$to.part"; mv "$to.part" "$to"`, quote(guestPath), listener.Addr(), info.Mode().Perm()))
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// BootID changes with each boot.
func (m *Machine) BootID() string {
	m.t.Helper()
	return m.Run(readBootID)
}

const readBootID = `read -r id < /proc/sys/kernel/random/boot_id; echo "$id"`

// Console returns all that the serial console has shown since Start. It costs the guest nothing.
func (m *Machine) Console() string {
	m.t.Helper()
	text, err := os.ReadFile(m.path("console.log"))
	if !os.IsNotExist(err) { // QEMU has yet to make it
		check(m.t, err)
	}
	return string(text)
}

// report says what a failed test's guest was doing.
func (m *Machine) report() {
	if m.qemu == nil {
		return
	}
	m.t.Logf("QEMU:\n%s\nconsole:\n%s", tail(m.qemu.log), tail(m.path("console.log")))
	result, err := m.exec(`set +e; j() { echo "--- journalctl $*"; journalctl -qb -o short-monotonic --no-hostname "$@" | cut -c-500; }
		systemctl list-jobs; systemctl --failed --no-legend
		j -n 100 -u nodeagent; j -n 25 -u kubelet; j -n 10 -u containerd; j -n 40 _PID=1; j -n 20 -p warning
		tail -n 30 $(find /var/log/nodeagent* -type f) /dev/null`, time.Minute)
	if err != nil {
		m.t.Logf("no journal: %v", err)
		return
	}
	m.t.Log(result.Stdout)
}
