//go:build bench

package bench

import (
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sys/unix"

	"github.com/nodeagent/nodeagent/e2e/vm"
	"github.com/nodeagent/nodeagent/internal/awsmock"
	kernel "github.com/nodeagent/nodeagent/internal/host"
)

// A sandbox is a root folder in which a program may set up a node. It has this machine's programs and kernel
// read-only, an /etc and a /var of its own on a real disk, and stand-ins for the daemons.
// The namespaces that vm.Main enters leave it only the mock to talk to.
type sandbox struct {
	t    *testing.T
	root string
	aws  *awsmock.Server
	env  []string
}

// Files are content by path.
type files map[string]string

func newSandbox(t *testing.T, programs files) *sandbox {
	t.Helper()
	host(t, "ip", "link", "set", "lo", "up")
	s := &sandbox{t: t, root: t.TempDir(), aws: awsmock.New()}
	s.aws.Update(func(s *awsmock.Settings) {
		s.IMDSLatency, s.APILatency, s.Cluster.CertificateAuthority = time.Millisecond, 100*time.Millisecond, vm.CABase64
	})
	server := httptest.NewServer(s.aws)
	t.Cleanup(server.Close)
	s.env = []string{
		"PATH=/usr/bin:/usr/sbin:/bin:/sbin", "HOME=/tmp", "AWS_EC2_METADATA_SERVICE_ENDPOINT=" + server.URL,
		"AWS_ENDPOINT_URL=" + server.URL, "IMDS_ENDPOINT=" + server.Listener.Addr().String(),
	}
	s.lendPrograms(programs)
	s.lendKernel()
	s.mount("/run", "-t", "tmpfs", "tmpfs")
	s.mount("/daemons", "-t", "tmpfs", "tmpfs")
	serveDaemons(t, s.path("/daemons"))
	return s
}

// in returns the sandbox for a subtest.
func (s sandbox) in(t *testing.T) *sandbox {
	s.t = t
	return &s
}

func (s *sandbox) path(name string) string { return filepath.Join(s.root, name) }

func (s *sandbox) mount(target string, args ...string) {
	s.t.Helper()
	if _, err := os.Stat(s.path(target)); err != nil {
		check(s.t, os.MkdirAll(s.path(target), 0o755))
	}
	host(s.t, "mount", append(args, s.path(target))...)
	s.t.Cleanup(func() { host(s.t, "umount", "--lazy", s.path(target)) })
}

// lendPrograms lays the programs under test, and stand-ins for those that would change this machine, over /usr/bin.
func (s *sandbox) lendPrograms(programs files) {
	s.t.Helper()
	for name, content := range lo.Assign(programs, files{"nodeagent": read(s.t, agentProgram(s.t))}) {
		// A node reads its programs from the disk. Pages that a write has left in memory are mapped in larger lumps.
		evict(s.t, write(s.t, s.path("/added/bin/"+name), content))
	}
	write(s.t, s.path("/added/bin/kubelet"), "#!/bin/sh\necho Kubernetes v1.34.3\n")
	for _, name := range []string{"systemctl", "containerd", "iptables", "modprobe"} {
		check(s.t, os.Symlink("true", s.path("/added/bin/"+name)))
	}
	s.mount("/usr", "-t", "overlay", "-o", "ro,lowerdir="+s.path("/added")+":/usr", "overlay")
	s.mount("/lent/etc", "-o", "bind,ro", "/etc")
	for _, name := range []string{"bin", "sbin", "lib", "lib64"} {
		check(s.t, os.Symlink("usr/"+name, s.path(name)))
	}
	if awsCLI == "" {
		return
	}
	// The CLI is a whole Python installation, two folders up from its program.
	program, err := filepath.EvalSymlinks(awsCLI)
	check(s.t, err)
	if !strings.HasPrefix(program, "/usr/") {
		home := filepath.Dir(filepath.Dir(program))
		s.mount(home, "-o", "bind,ro", home)
	}
	check(s.t, os.Symlink(program, s.path("/added/bin/aws")))
}

// evict drops a file from the page cache.
func evict(t *testing.T, path string) {
	t.Helper()
	file, err := os.Open(path)
	check(t, err)
	defer file.Close()
	check(t, file.Sync())
	check(t, unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED))
}

// lendKernel shows the kernel's settings as a node has them, in ordinary files.
func (s *sandbox) lendKernel() {
	s.t.Helper()
	s.mount("/sys", "-o", "bind,ro", "/sys")
	s.mount("/sys/fs/bpf", "-t", "bpf", "bpf")
	s.mount("/proc", "-t", "proc", "-o", "ro", "proc")
	s.mount("/proc/sys", "-t", "tmpfs", "tmpfs")
	for _, sysctls := range []map[string]string{
		kernel.ProtectedSysctls, {"net.ipv4.ip_forward": "1", "net.bridge.bridge-nf-call-iptables": "1", "crypto.fips_enabled": "0"},
	} {
		for name, value := range sysctls {
			write(s.t, s.path(kernel.SysctlPath(name)), value+"\n")
		}
	}
	for _, device := range []string{"/dev/null", "/dev/urandom"} {
		write(s.t, s.path(device), "")
		s.mount(device, "--bind", device)
	}
}

// reset makes the next run a first boot of an image with these files.
func (s *sandbox) reset(image files) {
	s.t.Helper()
	for _, dir := range []string{"/etc", "/var", "/tmp", "/run"} {
		check(s.t, os.MkdirAll(s.path(dir), 0o755))
		old, _ := filepath.Glob(s.path(dir + "/*"))
		for _, path := range old {
			check(s.t, os.RemoveAll(path))
		}
	}
	for _, set := range []files{commonImage, image} {
		for path, content := range set {
			write(s.t, s.path(path), content)
		}
	}
	for link, target := range map[string]string{
		"/etc/alternatives": "/lent/etc/alternatives", "/etc/ld.so.cache": "/lent/etc/ld.so.cache",
		"/run/systemd/private": "/daemons/systemd", "/var/lib/kubelet/device-plugins/kubelet.sock": "/daemons/kubelet",
	} {
		check(s.t, os.MkdirAll(filepath.Dir(s.path(link)), 0o755))
		check(s.t, os.Symlink(target, s.path(link)))
	}
	unix.Sync() // or the run's own syncs would pay for all this
}

var commonImage = files{
	"/etc/eks/kubelet-version.txt":                               "Kubernetes v1.34.3\n",
	"/etc/eks/containerd-version.txt":                            "containerd github.com/containerd/containerd/v2 2.1.5\n",
	"/etc/eks/image-credential-provider/ecr-credential-provider": "",
	"/etc/passwd": "root:x:0:0::/tmp:/bin/sh\n",
	"/etc/group":  "root:x:0:\n",
}

// A cost is a run's, in milliseconds. It includes the programs that it starts.
type cost struct {
	wall, cpu float64
	status    int
}

func wall(c cost) float64 { return c.wall }
func cpu(c cost) float64  { return c.cpu }

// run sends what the program prints to a file in memory.
func (s *sandbox) run(stdin string, words ...string) cost {
	s.t.Helper()
	output, err := os.Create(s.path("/run/output"))
	check(s.t, err)
	defer output.Close()
	input, err := os.Open(write(s.t, s.path("/run/input"), stdin))
	check(s.t, err)
	defer input.Close()
	cmd := &exec.Cmd{
		Path: words[0], Args: words, Env: s.env, Dir: "/", Stdin: input, Stdout: output, Stderr: output,
		SysProcAttr: &syscall.SysProcAttr{Chroot: s.root},
	}
	start := time.Now()
	err = cmd.Run()
	took := time.Since(start)
	ended := cmd.ProcessState
	if ended == nil {
		s.t.Fatal(err)
	}
	return cost{took.Seconds() * 1000, (ended.UserTime() + ended.SystemTime()).Seconds() * 1000, ended.ExitCode()}
}

func (s *sandbox) output() string { return read(s.t, s.path("/run/output")) }

// A job is a command line, and the proof that it did its work.
type job struct {
	words []string
	image files
	stdin string
	// The file, or else the output, must hold the text.
	file, text string
	// excuse matches the output of a failure that is expected.
	excuse *regexp.Regexp
}

// side returns a first boot's run of the job, warmed up once. It is nil unless every path that the job needs was given.
func (s *sandbox) side(j job, needs ...string) func() cost {
	if slices.Contains(needs, "") {
		return nil
	}
	run := func() cost {
		s.reset(j.image)
		c := s.run(j.stdin, j.words...)
		got := s.output()
		if c.status != 0 && (j.excuse == nil || !j.excuse.MatchString(got)) {
			s.t.Fatalf("%.200s: exit status %d\n%s", j.words, c.status, got[max(0, len(got)-1000):])
		}
		if j.file != "" {
			got = read(s.t, s.path(j.file))
		}
		if !strings.Contains(got, j.text) {
			s.t.Fatalf("%.200s left no %q in:\n%.4000s", j.words, j.text, got)
		}
		return c
	}
	run()
	return run
}
