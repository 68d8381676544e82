//go:build kubelets && linux

package kubelet

import (
	"bufio"
	"context"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nodeagent/nodeagent/internal/node"
)

// sandbox leaves kubelet nothing of the machine's to change: the kernel's settings and cgroups are
// read-only, and the folders that it writes to are empty and private. Its network has no interface up.
const sandbox = `set -e
for dir in /proc/sys $(findmnt -Rnlo TARGET /sys/fs/cgroup); do
	mountpoint -q "$dir" || mount --bind "$dir" "$dir"
	mount -o remount,bind,ro "$dir"
done
for dir in /var/lib /var/log /run /usr/libexec; do mount -t tmpfs tmpfs "$dir"; done
exec "$@"`

// start reports whether kubelet gets as far as serving, which is after it has built its eviction, CPU,
// memory and topology managers. The runtime never says that it is ready, so kubelet goes no further.
func (k realKubelet) start(t *testing.T, files []node.File, flags []string) (started bool, log string) {
	t.Helper()
	root, err := os.MkdirTemp("", "kubelet") //nolint:usetesting // a test's name makes the path too long for a socket
	must(t, err)
	defer os.RemoveAll(root)
	relocate := strings.NewReplacer("/etc/", root+"/etc/", node.KubeletDir+"/", root+"/", "/run/containerd/", root+"/",
		`"protectKernelDefaults": true`, `"protectKernelDefaults": false`)
	must(t, os.MkdirAll(relocate.Replace(ConfigDir), 0o755))
	for _, file := range files {
		path := relocate.Replace(file.Path)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(relocate.Replace(file.Content)), file.Mode))
	}
	defer serveRuntime(t, root+"/containerd.sock").Close()

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	args := append([]string{"-nm", "sh", "-c", sandbox, "sh", k.path}, splitFlags([]string{relocate.Replace(strings.Join(flags, " "))})...)
	command := exec.CommandContext(ctx, "unshare", args...)
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	stderr, err := command.StderrPipe()
	must(t, err)
	must(t, command.Start())
	var lines []string
	scanner := bufio.NewScanner(stderr)
	for scanner.Buffer(nil, 1<<20); !started && scanner.Scan(); {
		started = strings.Contains(scanner.Text(), "Started kubelet")
		if line := scanner.Text(); !strings.HasPrefix(line, "I") && !strings.Contains(line, `"v":`) || strings.Contains(line, "unknown field") {
			lines = append(lines, line)
		}
	}
	must(t, ctx.Err())
	cancel()
	_ = command.Wait() // it has failed or been killed, and its log says which
	return started, strings.Join(lines, "\n")
}

// serveRuntime answers the two calls of the container runtime interface that kubelet cannot start without.
func serveRuntime(t *testing.T, socket string) *http.Server {
	answers := map[string]string{
		"Version":     "\x0a\x050.1.0\x12\x04fake\x1a\x051.0.0\x22\x02v1",
		"ImageFsInfo": "",
	}
	server := &http.Server{Protocols: &http.Protocols{}, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		const unimplemented = "12"
		w.Header().Set("Content-Type", "application/grpc")
		if message, ok := answers[filepath.Base(r.URL.Path)]; ok {
			w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
			_, _ = w.Write(append([]byte{0, 0, 0, 0, byte(len(message))}, message...))
		} else {
			w.Header().Set("Grpc-Status", unimplemented)
		}
	})}
	server.Protocols.SetUnencryptedHTTP2(true)
	listener, err := net.Listen("unix", socket)
	must(t, err)
	go server.Serve(listener) //nolint:errcheck // it ends when the server is closed
	return server
}

func someCertificate() string {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
