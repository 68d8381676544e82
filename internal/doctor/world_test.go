package doctor

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nodeagent/nodeagent/internal/awsapi"
	"github.com/nodeagent/nodeagent/internal/awsmock"
	"github.com/nodeagent/nodeagent/internal/imds"
	"github.com/nodeagent/nodeagent/internal/plan"
	"github.com/nodeagent/nodeagent/internal/systemd"
)

const (
	ourName        = "ip-10-99-0-10.us-west-2.compute.internal"
	timeline       = "/run/nodeagent/timeline.jsonl"
	kubeconfigPath = "/var/lib/kubelet/kubeconfig"
	ourFlags       = "--config=/etc/kubelet.json --kubeconfig " + kubeconfigPath + " --hostname-override=" + ourName
	ourPlugin      = "{exec: {command: /usr/bin/nodeagent, args: [token, --cluster-name, demo, --region, us-west-2]}}"
	secret         = "hunter2-planted"
)

// A world is a healthy node with its cluster, for a test to break. It is also the node's System.
type world struct {
	Machine
	t   *testing.T
	aws *awsmock.Server

	units     map[string]systemd.Status
	outputs   map[string]string // by the end of a command line; a command without one fails
	unhealthy error
	input     plan.Plan
	// hosts is what resolves, and listeners is where each address leads.
	hosts, listeners map[string]string

	cluster awsmock.Settings // whose tokens it accepts
	user    userInfo
	node    string // as JSON; "" for none
	skew    time.Duration
	refuse  map[string]int // by the end of a path

	mu     sync.Mutex
	tokens []string // that reached the API server
}

func newWorld(t *testing.T) *world {
	running := systemd.Status{Active: "active", Sub: "running"}
	w := &world{
		t: t, aws: awsmock.New(), cluster: awsmock.Defaults(),
		units: map[string]systemd.Status{"nodeagent.service": running, "containerd.service": running, "kubelet.service": running},
		outputs: map[string]string{
			"kubelet.service":   "MainPID=42\nEnvironment=\nEnvironmentFiles=/etc/absent (ignore_errors=yes)\nEnvironmentFiles=/etc/kubelet.env (ignore_errors=yes)\n",
			"show-environment":  "LANG=C\n",
			"plugins ls":        "TYPE ID PLATFORMS STATUS\nio.containerd.grpc.v1    cri    linux/amd64    ok\n",
			"images ls --quiet": "localhost/kubernetes/pause:latest\nsha256:0123\n",
			"config dump":       containerd1Dump("localhost/kubernetes/pause"),
		},
		hosts: map[string]string{"example.com": "10.0.0.1"},
		user:  userInfo{"system:node:" + ourName, []string{"system:nodes"}},
		node:  `{"spec": {"providerID": "aws:///a/i-1"}, "status": {"conditions": [{"type": "Ready", "status": "True"}]}}`,
	}
	api := httptest.NewUnstartedServer(w)
	api.Config.ErrorLog = log.New(io.Discard, "", 0)
	api.StartTLS()
	metadata := awsmock.NewPipe(w.aws)
	t.Cleanup(api.Close)
	t.Cleanup(metadata.Close)
	w.listeners = map[string]string{"example.com:443": api.Listener.Addr().String()}
	w.Machine = Machine{
		Root: t.TempDir(), System: w, Patience: time.Minute, LookupHost: w.lookUp, Dial: w.dial,
		Plan: func(context.Context) (plan.Plan, error) { return w.input, nil },
		Metadata: func() (*imds.Client, error) {
			return imds.NewOn(imds.Machine{Dial: metadata.Dial, Getenv: func(name string) string {
				return map[string]string{"AWS_EC2_METADATA_SERVICE_ENDPOINT": "http://imds.test"}[name]
			}})
		},
	}
	w.installFiles(api.Certificate().Raw)
	return w
}

func (w *world) installFiles(ca []byte) {
	for _, program := range []string{"kubelet", "containerd", "ctr", "runc", "iptables"} {
		w.write("/usr/bin/"+program, "")
	}
	for path, text := range map[string]string{
		"/etc/eks/kubelet-version.txt":      "v1.34.3",
		"/etc/eks/containerd-version.txt":   "v1.7.2",
		"/etc/eks/pause.tar":                "",
		"/sys/fs/cgroup/cgroup.controllers": "cpuset cpu io memory pids\n",
		"/proc/sys/vm/overcommit_memory":    "1\n",
		"/proc/sys/net/ipv4/ip_forward":     "1\n",
		"/etc/kubelet.json":                 `{"protectKernelDefaults": true, "providerID": "aws:///a/i-1"}`,
		"/etc/kubelet.env":                  "# NODEADM_KUBELET_ARGS=x\nNODEADM_KUBELET_ARGS=\"" + ourFlags + "\"\n",
		"/etc/ca.crt":                       encode("CERTIFICATE", ca),
		"/etc/cni/net.d/10-aws.conflist":    `{"plugins": [{"type": "aws-cni"}]}`,
		"/opt/cni/bin/aws-cni":              "",
	} {
		w.write(path, text)
	}
	w.launch(ourFlags)
	w.kubeconfig("example.com", ourPlugin)
	w.booted("done", "kubelet is healthy", os.Getpid())
}

func containerd1Dump(pause string) string {
	return fmt.Sprintf(`[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = %q
cni = {bin_dir = "/opt/cni/bin", conf_dir = "/etc/cni/net.d"}`, pause)
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) write(path, text string) {
	path = filepath.Join(w.Root, path)
	w.must(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)))
}

func (w *world) remove(path string) { w.must(os.RemoveAll(filepath.Join(w.Root, path))) }

func (w *world) launch(flags string, environment ...string) {
	w.write("/proc/42/cmdline", strings.ReplaceAll("kubelet "+flags, " ", "\x00"))
	w.write("/proc/42/environ", strings.Join(environment, "\x00"))
}

func (w *world) stop(unit, active, sub string) {
	w.units[unit] = systemd.Status{Active: active, Sub: sub}
	if unit == "kubelet.service" {
		w.remove("/proc/42")
	}
}

func (w *world) kubeconfig(host, user string) {
	w.write(kubeconfigPath, `current-context: k
contexts: [{name: other, context: {cluster: x}}, {name: k, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "https://`+host+`", certificate-authority: /etc/ca.crt}}]
users: [{name: u, user: `+user+`}]`)
}

func (w *world) booted(outcome, detail string, pid int) {
	w.write(timeline, fmt.Sprintf(`{"step": {"name": "run", "outcome": %q, "start": 2, "end": 5, "detail": %q, "pid": %d}}`+"\n", outcome, detail, pid))
}

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// identity returns a self-signed certificate followed by its key.
func (w *world) identity(name string) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	w.must(err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	w.must(err)
	keyDER, err := x509.MarshalECPrivateKey(key)
	w.must(err)
	return encode("CERTIFICATE", certificate) + encode("EC PRIVATE KEY", keyDER)
}

// proxy starts a proxy that has the only way to the API server.
func (w *world) proxy() {
	api := w.listeners["example.com:443"]
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		far, err := net.Dial("tcp", api)
		if err != nil {
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(out).Hijack()
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	}))
	w.t.Cleanup(server.Close)
	w.hosts, w.listeners = map[string]string{"proxy.test": "10.0.0.2"}, map[string]string{"proxy.test:3128": server.Listener.Addr().String()}
	w.launch(ourFlags, "https_proxy=http://me:"+secret+"@proxy.test:3128")
}

func (w *world) lookUp(_ context.Context, host string) ([]string, error) {
	if w.hosts[host] == "" {
		return nil, errors.New("no such host")
	}
	return []string{w.hosts[host]}, nil
}

func (w *world) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if w.listeners[address] == "" {
		return nil, errors.New("connection refused")
	}
	return new(net.Dialer).DialContext(ctx, network, w.listeners[address])
}

func (w *world) Status(_ context.Context, unit string) (systemd.Status, error) {
	return w.units[unit], nil
}

func (w *world) Has(_ context.Context, unit string) (bool, error) {
	return w.units[unit] != systemd.Status{}, nil
}

func (w *world) LastWords(_ context.Context, unit string) string { return "last words of " + unit }

func (w *world) KubeletHealth(_ context.Context, url string) error {
	if w.unhealthy != nil {
		return fmt.Errorf("%s: %w", url, w.unhealthy)
	}
	return nil
}

func (w *world) Run(ctx context.Context, environment []string, name string, args ...string) (string, error) {
	if name == "/usr/bin/nodeagent" {
		metadata, _ := w.Metadata()
		token, err := awsapi.New(metadata, args[4], func(name string) string { return assignments(environment)[name] }).Token(ctx, args[2])
		return `{"status": {"token": "` + token.Value + `"}}`, err
	}
	for end, output := range w.outputs {
		if strings.HasSuffix(strings.Join(args, " "), end) {
			return output, nil
		}
	}
	return "", fmt.Errorf("%s: exit status 1 with %s", name, environment)
}

// ServeHTTP is the API server.
func (w *world) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	out.Header().Set("Date", time.Now().Add(w.skew).UTC().Format(http.TimeFormat))
	token, given := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if given {
		w.mu.Lock()
		w.tokens = append(w.tokens, token)
		w.mu.Unlock()
	}
	var asked struct{ Metadata struct{ Name string } }
	_ = json.NewDecoder(r.Body).Decode(&asked)
	code, body := http.StatusOK, w.node
	switch path := r.URL.RequestURI(); {
	case token != secret && !w.cluster.Accepts(token):
		code, body = http.StatusUnauthorized, `{"message": "Unauthorized"}`
	case w.refuse[filepath.Base(r.URL.Path)] != 0:
		code, body = w.refuse[filepath.Base(r.URL.Path)], `{"message": "refused"}`
	case strings.HasSuffix(path, "/selfsubjectreviews"):
		user, _ := json.Marshal(w.user)
		body = `{"status": {"userInfo": ` + string(user) + `}}`
	case path == "/api/v1/nodes?dryRun=All" && w.user.Username != "system:node:"+asked.Metadata.Name:
		code, body = http.StatusForbidden, `{"message": "not allowed to modify the node"}`
	case path == "/api/v1/nodes?dryRun=All":
		code = http.StatusConflict
	case r.Method != http.MethodGet:
		w.t.Errorf("%s %s would change the cluster", r.Method, path)
	case w.node == "":
		code = http.StatusNotFound
	}
	out.WriteHeader(code)
	_, _ = io.WriteString(out, body)
}
