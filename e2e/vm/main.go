// Package vm boots a Debian guest that looks enough like an EC2 instance to test the package for real:
// systemd, udev, NVMe disks, containerd and kubelet, against a mock of AWS and a real kube-apiserver.
//
// A test is a few lines:
//
//	m := vm.Boot(t, vm.Options{UserData: vm.NodeConfig(vm.RAID0), Store: 2})
//	m.WaitReady()
//	m.Expect("systemctl is-active kubelet", "active")
//
// QEMU emulates in software. The tests, QEMU and every server share a private network namespace
// with no route out of it, and a PID namespace that takes them all down together.
package vm

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// The whole network. The files under e2e/image name the host's address too.
const (
	hostIP  = "10.99.0.1"
	guestIP = "10.99.0.10"
	mac     = "02:00:00:00:00:10"
)

// Main is the TestMain of a package that boots machines. It starts the test binary again inside the namespaces.
func Main(m *testing.M) {
	const marker = "NODEAGENT_VM_INSIDE"
	if os.Getenv(marker) != "" {
		os.Exit(runAll(m))
	}
	unshare, err := exec.LookPath("unshare")
	if err == nil {
		args := append([]string{unshare, "--net", "--pid", "--fork", "--kill-child", "--mount-proc"}, os.Args...)
		err = syscall.Exec(unshare, args, append(os.Environ(), marker+"=1"))
	}
	fmt.Fprintln(os.Stderr, "enter private namespaces:", err)
	os.Exit(1)
}

// input returns a path under one of the directories that make has prepared.
func input(t testing.TB, name string, elem ...string) string {
	t.Helper()
	dir := os.Getenv("NODEAGENT_VM_" + name)
	if dir == "" {
		t.Fatalf("NODEAGENT_VM_%s is not set: run these tests with make e2e", name)
	}
	return filepath.Join(append([]string{dir}, elem...)...)
}

// lock keeps every other test on this computer from booting until t ends: two emulators halve each other's speed.
func lock(t testing.TB) {
	t.Helper()
	path := os.Getenv("NODEAGENT_VM_LOCK")
	if path == "" {
		path = input(t, "CACHE", "vm.lock")
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o644)
	check(t, err)
	t.Cleanup(func() { file.Close() })
	if syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		t.Logf("waiting for %s", path)
		check(t, syscall.Flock(int(file.Fd()), syscall.LOCK_EX))
	}
}

// privateDir returns a directory in memory that only this mount namespace sees, and that goes with it.
func privateDir(t testing.TB) string {
	t.Helper()
	dir := input(t, "CACHE", "private")
	check(t, os.MkdirAll(dir, 0o755))
	host(t, "mount", "-t", "tmpfs", "tmpfs", dir)
	return dir
}

// startNetwork offers no router and no DNS, so the guest reaches the host's address and nothing else.
func startNetwork(t testing.TB, dir string) {
	t.Helper()
	host(t, "sh", "-ec", "ip link set lo up; ip tuntap add tap0 mode tap; ip addr add "+hostIP+"/24 dev tap0; ip link set tap0 up")
	spawn(t, dir, "dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--port=0", "--no-ping", "--leasefile-ro", "--dhcp-authoritative",
		"--dhcp-range="+guestIP+","+guestIP+",12h", "--dhcp-host="+mac+","+guestIP, "--dhcp-option=3", "--dhcp-option=6")
}

// host runs a program on this side of the VM and returns its standard output.
func host(t testing.TB, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return string(out)
}

// process is a program in the background.
type process struct {
	*os.Process
	log  string
	done chan struct{}
}

// spawn starts a program in dir, where it logs. It ends with the namespace, if not before.
func spawn(t testing.TB, dir, program string, args ...string) *process {
	t.Helper()
	log, err := os.Create(filepath.Join(dir, filepath.Base(program)+".log"))
	check(t, err)
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	check(t, cmd.Start())
	p := &process{cmd.Process, log.Name(), make(chan struct{})}
	go func() {
		_ = cmd.Wait() // its log says more than its status
		close(p.done)
	}()
	return p
}

func (p *process) running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Patience bounds every wait. An emulated boot takes seconds, but minutes beside a compiler.
const Patience = 5 * time.Minute

// Eventually fails the test unless try succeeds in time. It polls, so try must not run anything in the guest:
// to wait for something there, Run a command that blocks.
func Eventually(t testing.TB, what string, try func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for err := try(); err != nil; err = try() {
		SkipIfLockedUp(t)
		if time.Now().After(deadline) {
			skipIfSilent(t)
			t.Fatalf("waited %v for %s: %v", Patience, what, err)
		}
		time.Sleep(250 * time.Millisecond)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tail returns the end of a log file, or why it cannot.
func tail(path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	return string(data[max(0, len(data)-4096):])
}
