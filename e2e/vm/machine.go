package vm

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/awsmock"
)

// Options describe an instance.
type Options struct {
	Layer     *Layer // nil is Installed(t, Plain)
	UserData  string // see SetUserData
	Store     int    // instance-store disks
	EBS       int    // volumes beside the root
	CloudInit bool
	Kernel    string // more for the kernel's command line
}

// Machine is one instance. Its methods end the test when they fail.
type Machine struct {
	// Options may change while the machine is off. Layer and UserData count only in New.
	Options
	// AWS can be changed at any time.
	AWS *awsmock.Server

	t    testing.TB
	dir  string
	qemu *process
}

// cluster outlives each test, since it is slow to start.
var cluster *controlPlane

// New returns a machine that has never been started, in an empty cluster.
// It holds the lock until t ends, so a second machine needs a test or subtest of its own.
func New(t testing.TB, options Options) *Machine {
	t.Helper()
	lock(t)
	if cluster == nil {
		dir := privateDir(t)
		startNetwork(t, dir)
		cluster = startControlPlane(t, dir)
	}
	// Not t.TempDir: a socket needs a short path, and a layer is made by renaming a disk.
	layers := input(t, "CACHE", "layers")
	check(t, os.MkdirAll(layers, 0o755))
	dir, err := os.MkdirTemp(layers, "vm") //nolint:usetesting // see above
	check(t, err)
	m := &Machine{Options: options, t: t, dir: dir}
	t.Cleanup(func() {
		if t.Failed() {
			m.report()
		}
		m.PowerCut()
		lockedUp.Store(false)
		os.RemoveAll(dir)
	})
	m.serveAWS()
	if m.Layer == nil {
		m.Layer = Installed(t, Plain)
	}
	m.newRoot(m.bake(m.Layer))
	m.SetUserData(m.UserData)
	cluster.reset(t)
	return m
}

// Boot is New and Start.
func Boot(t testing.TB, options Options) *Machine {
	t.Helper()
	m := New(t, options)
	m.Start()
	return m
}

// Start powers the machine on and returns at once. Disks that it lacks are made, blank.
func (m *Machine) Start() {
	m.t.Helper()
	m.launch(m.Options)
}

// Stop shuts down cleanly and, as EC2 does, loses the instance store.
func (m *Machine) Stop() {
	m.t.Helper()
	m.shutDown("poweroff")
	select {
	case <-m.qemu.done:
		SkipIfLockedUp(m.t)
	case <-time.After(Patience):
		skipIfSilent(m.t)
		m.t.Fatalf("waited %v for the machine to power off", Patience)
	}
	disks, err := filepath.Glob(m.path("AWS*"))
	for _, disk := range disks {
		err = errors.Join(err, os.Remove(disk))
	}
	check(m.t, err)
}

// PowerCut loses whatever the guest has not yet written, and keeps every disk.
func (m *Machine) PowerCut() {
	if m.running() {
		_ = m.qemu.Signal(os.Interrupt) // QEMU stops the guest dead, then closes the disk images properly
		<-m.qemu.done
	}
}

// Reboot restarts the guest from inside, and returns when the new boot answers.
func (m *Machine) Reboot() {
	m.t.Helper()
	before := m.BootID()
	m.shutDown("reboot")
	m.WaitReboot(before)
}

// WaitReboot returns when a boot with another ID answers.
func (m *Machine) WaitReboot(before string) {
	m.t.Helper()
	Eventually(m.t, "a reboot", func() error {
		time.Sleep(2 * time.Second)
		now, err := m.exec(readBootID, 10*time.Second)
		if err == nil && (now.Stdout == before || now.Status != 0) {
			return errors.New("the guest is still in its old boot")
		}
		return err
	})
}

func (m *Machine) shutDown(verb string) {
	m.t.Helper()
	m.BootID()                                                 // the guest agent is up,
	_, _ = m.exec("systemctl --no-block "+verb, 5*time.Second) // and may be gone before it can answer this
}

// WaitStartup returns when systemd has finished the jobs of the boot, well or badly.
func (m *Machine) WaitStartup() {
	m.t.Helper()
	// systemctl misses the end if systemd re-executes meanwhile, so it is asked afresh now and then.
	m.Try("while timeout 20 systemctl is-system-running --wait; (($? == 124)); do :; done")
}

// WaitAgent returns nodeagent's status once its boot has ended, well or badly.
func (m *Machine) WaitAgent() Result {
	m.t.Helper()
	m.WaitStartup()
	return m.Try("nodeagent status --wait")
}

func (m *Machine) running() bool { return m.qemu != nil && m.qemu.running() }

// A disk's serial number is its file's name, and tells the guest's initrd which EC2 model to show.
const rootSerial = "vol00000000000000000"

func ebsSerial(n int) string   { return fmt.Sprintf("vol%017x", n) }
func storeSerial(n int) string { return fmt.Sprintf("AWS%017X", n) }

// EBSDevice is the guest's path for the nth volume beside the root, from 1.
func EBSDevice(n int) string {
	return "/dev/disk/by-id/nvme-Amazon_Elastic_Block_Store_" + ebsSerial(n)
}

// StoreDevice is the guest's path for the nth instance-store disk, from 1.
func StoreDevice(n int) string {
	return "/dev/disk/by-id/nvme-Amazon_EC2_NVMe_Instance_Storage_" + storeSerial(n)
}

// EBSFile is the qcow2 image behind EBSDevice(n).
func (m *Machine) EBSFile(n int) string { return m.path(ebsSerial(n)) }

// StoreFile is the qcow2 image behind StoreDevice(n). Remove it while the machine is off, and that disk comes back blank.
func (m *Machine) StoreFile(n int) string { return m.path(storeSerial(n)) }

// Blank reports whether nothing has ever been written to a disk image.
func (m *Machine) Blank(file string) bool {
	m.t.Helper()
	var extents []struct{ Data bool }
	check(m.t, json.Unmarshal([]byte(host(m.t, "qemu-img", "map", "--force-share", "--output=json", file)), &extents))
	return len(extents) == 1 && !extents[0].Data
}

func (m *Machine) newRoot(base string) {
	m.t.Helper()
	host(m.t, "qemu-img", "create", "-q", "-f", "qcow2", "-F", "qcow2", "-b", base, m.path(rootSerial))
}

func (m *Machine) launch(o Options) {
	m.t.Helper()
	if m.running() {
		m.t.Fatal("the machine is already running")
	}
	serials := []string{rootSerial}
	for n := range o.EBS {
		serials = append(serials, ebsSerial(n+1))
	}
	for n := range o.Store {
		serials = append(serials, storeSerial(n+1))
	}
	cloudInit := lo.Ternary(o.CloudInit, "enabled", "disabled")
	const uuid = "ec2e1916-9099-7caf-fd21-012345abcdef"
	args := []string{
		"-accel", "tcg", "-machine", "q35", "-cpu", "Nehalem", "-smp", "2", "-m", "3072",
		"-nodefaults", "-display", "none", "-serial", "file:console.log",
		"-kernel", input(m.t, "IMAGE", "vmlinuz"), "-initrd", input(m.t, "IMAGE", "initrd"),
		"-append", fmt.Sprintf("console=ttyS0 quiet rw e2e.nvme=%d cloud-init=%s %s", len(serials), cloudInit, o.Kernel),
		"-uuid", uuid, "-smbios", "type=1,manufacturer=Amazon EC2,product=m5d.xlarge,serial=" + uuid,
		"-netdev", "tap,id=net,ifname=tap0,script=no,downscript=no", "-device", "virtio-net-pci,netdev=net,romfile=,mac=" + mac,
		"-chardev", "socket,id=agent,path=agent.sock,server=on,wait=off", "-device", "virtio-serial-pci",
		"-device", "virtserialport,chardev=agent,name=org.qemu.guest_agent.0", "-device", "virtio-rng-pci",
	}
	for _, serial := range serials {
		if _, err := os.Stat(m.path(serial)); errors.Is(err, fs.ErrNotExist) {
			host(m.t, "qemu-img", "create", "-q", "-f", "qcow2", m.path(serial), "900G")
		}
		args = append(args, "-drive", fmt.Sprintf("file=%s,id=%[1]s,format=qcow2,if=none,cache=unsafe,discard=unmap", serial),
			"-device", fmt.Sprintf("nvme,drive=%s,serial=%[1]s", serial))
	}
	SkipIfLockedUp(m.t)
	_ = os.Remove(m.path("console.log"))
	m.qemu = spawn(m.t, m.dir, "qemu-system-x86_64", args...)
	current = m
	go watchKernel(m.qemu, m.path("console.log"))
}
