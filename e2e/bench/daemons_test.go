//go:build bench

package bench

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/godbus/dbus/v5"
	"github.com/samber/lo"
	"golang.org/x/sys/unix"
)

// serveDaemons stands in for a systemd whose jobs end at once, and for a kubelet that is healthy at once.
func serveDaemons(t *testing.T, dir string) {
	t.Helper()
	listen := func(network, address string) net.Listener {
		listener, err := net.Listen(network, address)
		check(t, err)
		t.Cleanup(func() { listener.Close() })
		return listener
	}
	for _, listener := range []net.Listener{listen("tcp", "127.0.0.1:10248"), listen("unix", filepath.Join(dir, "kubelet"))} {
		go func() { _ = http.Serve(listener, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})) }()
	}
	m := &manager{clients: map[net.Conn]bool{}, active: map[string]bool{}}
	listener := listen("unix", filepath.Join(dir, "systemd"))
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go m.serve(conn)
		}
	}()
}

// A manager answers on systemd's private socket. Each process finds all units stopped at first.
type manager struct {
	mu      sync.Mutex
	clients map[net.Conn]bool
	active  map[string]bool
	caller  int32
}

func (m *manager) serve(conn net.Conn) {
	defer conn.Close()
	in := bufio.NewReader(conn)
	if !authenticate(in, conn) {
		return
	}
	m.locked(func() {
		if pid := peer(conn); pid != m.caller {
			m.caller = pid
			clear(m.active)
		}
		m.clients[conn] = true
	})
	for call, err := dbus.DecodeMessage(in); err == nil; call, err = dbus.DecodeMessage(in) {
		m.locked(func() { m.answer(conn, call) })
	}
	m.locked(func() { delete(m.clients, conn) })
}

func peer(conn net.Conn) (pid int32) {
	_ = lo.Must(conn.(*net.UnixConn).SyscallConn()).Control(func(fd uintptr) {
		pid = lo.Must(unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)).Pid
	})
	return pid
}

func (m *manager) locked(do func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	do()
}

func authenticate(in *bufio.Reader, out io.Writer) bool {
	for {
		request, err := in.ReadString('\n')
		reply := "ERROR"
		switch request = strings.Trim(request, "\x00\r\n"); {
		case err != nil || request == "BEGIN":
			return err == nil
		case request == "AUTH":
			reply = "REJECTED EXTERNAL"
		case strings.HasPrefix(request, "AUTH EXTERNAL"):
			reply = "OK " + strings.Repeat("0", 32)
		}
		_, _ = io.WriteString(out, reply+"\r\n")
	}
}

type unitStatus struct {
	Name, Description, Load, Active, Sub, Following string
	Path                                            dbus.ObjectPath
	JobID                                           uint32
	JobType                                         string
	JobPath                                         dbus.ObjectPath
}

func (m *manager) answer(conn net.Conn, call *dbus.Message) {
	const jobPath = dbus.ObjectPath("/org/freedesktop/systemd1/job/1")
	reply := func(body ...any) {
		send(conn, dbus.TypeMethodReply, map[dbus.HeaderField]any{dbus.FieldReplySerial: call.Serial()}, body...)
	}
	switch method := call.Headers[dbus.FieldMember].Value(); method {
	case "ListUnitsByNames":
		var units []unitStatus
		for _, name := range call.Body[0].([]string) {
			unit := unitStatus{Name: name, Load: "loaded", Active: "inactive", Sub: "dead", Path: "/", JobPath: "/"}
			if m.active[name] {
				unit.Active, unit.Sub = "active", "running"
			}
			units = append(units, unit)
		}
		reply(units)
	case "StartUnit", "RestartUnit", "StopUnit":
		name := call.Body[0].(string)
		m.active[name] = method != "StopUnit"
		reply(jobPath)
		for client := range m.clients {
			send(client, dbus.TypeSignal, map[dbus.HeaderField]any{
				dbus.FieldPath: dbus.ObjectPath("/org/freedesktop/systemd1"), dbus.FieldInterface: "org.freedesktop.systemd1.Manager", dbus.FieldMember: "JobRemoved",
			}, uint32(1), jobPath, name, "done")
		}
	default:
		reply()
	}
}

func send(conn net.Conn, kind dbus.Type, headers map[dbus.HeaderField]any, body ...any) {
	message := dbus.Message{Type: kind, Headers: map[dbus.HeaderField]dbus.Variant{}, Body: body}
	if len(body) > 0 {
		headers[dbus.FieldSignature] = dbus.SignatureOf(body...)
	}
	for field, value := range headers {
		message.Headers[field] = dbus.MakeVariant(value)
	}
	_ = message.EncodeTo(conn, binary.LittleEndian) // the client has left
}
