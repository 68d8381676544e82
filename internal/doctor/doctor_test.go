package doctor

import (
	"context"
	"errors"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodeagent/nodeagent/internal/awsmock"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/systemd"
	"github.com/nodeagent/nodeagent/internal/term"
)

// Each case changes one thing. want is the only check that is neither ok nor skipped, and says is in the report.
type breakage struct {
	name   string
	change func(*world)
	want   string
	says   string
}

func run(t *testing.T, cases []breakage) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			c.change(w)
			report := Examine(t.Context(), w.Machine)
			text := report.Text(term.Style{})
			var got []string
			for _, r := range report.Checks {
				if r.Outcome == Failed || r.Outcome == Warning {
					got = append(got, r.Name+" "+string(r.Outcome))
					if r.Cure == "" {
						t.Errorf("%s has no cure", r.Name)
					}
				}
			}
			if strings.Join(got, ", ") != c.want || !strings.Contains(text, c.says) || report.Healthy == strings.Contains(c.want, "failed") {
				t.Errorf("want only %q, saying %q; got\n%s", c.want, c.says, text)
			}
			for _, hidden := range append(w.tokens, secret, "mock-secret") {
				if strings.Contains(text, hidden) {
					t.Errorf("shows %q:\n%s", hidden, text)
				}
			}
			if strings.HasPrefix(c.want, "ca ") && len(w.tokens) > 0 {
				t.Error("a token went to a server that was not verified")
			}
		})
	}
}

func TestImageAndBoot(t *testing.T) {
	neverSetUp := func(w *world) {
		w.stop("kubelet.service", "inactive", "dead")
		w.stop("containerd.service", "inactive", "dead")
		w.remove("/etc/kubelet.env")
	}
	badInput := func(w *world) { w.input.Findings.Errorf(finding.Named("user-data"), "maxPod is unknown") }
	run(t, []breakage{
		{"healthy", func(*world) {}, "", "This node is in its cluster."},
		{"no kubelet", func(w *world) { w.remove("/usr/bin/kubelet") }, "programs failed", "not installed: kubelet"},
		{"no runc", func(w *world) { w.remove("/usr/bin/runc") }, "programs warning", "runc"},
		{"no unit", func(w *world) { delete(w.units, "containerd.service") }, "units failed", "containerd.service is missing"},
		{"masked", func(w *world) {
			w.write("/etc/systemd/system/other", "")
			w.must(os.Symlink(os.DevNull, filepath.Join(w.Root, "/etc/systemd/system/kubelet.service")))
		}, "units failed", "systemctl unmask kubelet.service"},
		{"rival", func(w *world) { w.units["nm-cloud-setup.timer"] = systemd.Status{Active: "active"} }, "rivals warning", "disable --now nm-cloud-setup.timer"},
		{"idle rival", func(w *world) { w.stop("nm-cloud-setup.timer", "inactive", "dead") }, "", "nothing else"},
		{"cgroup v1", func(w *world) { w.remove("/sys/fs/cgroup") }, "cgroups warning", "unified_cgroup_hierarchy=1"},
		{"no memory controller", func(w *world) { w.write("/sys/fs/cgroup/cgroup.controllers", "cpu cpuset pids") }, "cgroups failed", "off: memory"},
		{"protected sysctl", func(w *world) { w.write("/proc/sys/vm/overcommit_memory", "0") }, "sysctls failed", "vm.overcommit_memory is 0 and not 1"},
		{"sysctl that a drop-in stops protecting", func(w *world) {
			w.write("/proc/sys/vm/overcommit_memory", "0")
			w.write("/etc/kubelet.d/a.conf", "protectKernelDefaults: false")
			w.launch(ourFlags + " --config-dir=/etc/kubelet.d")
		}, "", "in its cluster"},
		{"no forwarding", func(w *world) { w.write("/proc/sys/net/ipv4/ip_forward", "0") }, "sysctls warning", "ip_forward is 0"},
		{"IMDS off", func(w *world) {
			w.aws.Update(func(s *awsmock.Settings) { s.Faults = []awsmock.Fault{{Status: 403}} })
		}, "imds failed", "HttpEndpoint"},
		{"never run", func(w *world) { neverSetUp(w); w.remove(timeline) }, "boot failed", "systemctl enable --now nodeagent"},
		{"still booting", func(w *world) { neverSetUp(w); w.booted("running", "", os.Getpid()) }, "boot failed", "status --wait"},
		{"killed", func(w *world) { neverSetUp(w); w.booted("running", "", math.MaxInt32) }, "boot failed", "something killed it"},
		{"script failed", func(w *world) { neverSetUp(w); w.booted("failed", "script part-001: exit status 3", 1) }, "boot failed", "part-001: exit status 3"},
		{"input stopped the boot", func(w *world) {
			neverSetUp(w)
			badInput(w)
			w.booted("failed", "user-data: error: maxPod is unknown", 1)
		}, "boot failed", "maxPod is unknown"},
		{"input broken since the boot", badInput, "input failed", "user-data: error: maxPod is unknown"},
		{"no node in the input", neverSetUp, "config failed", "no input names a cluster"},
	})
}

func TestServices(t *testing.T) {
	pause := func(name string) func(*world) {
		return func(w *world) { w.outputs["config dump"] = containerd1Dump(name) }
	}
	run(t, []breakage{
		{"config edited badly", func(w *world) { w.write("/etc/kubelet.json", `{"a": [}`) }, "config failed", "/etc/kubelet.json:1"},
		{"containerd stopped", func(w *world) { w.stop("containerd.service", "inactive", "dead") }, "containerd failed", "containerd.service is stopped"},
		{"containerd died", func(w *world) { w.stop("containerd.service", "failed", "failed") }, "containerd failed", "last words of containerd.service"},
		{"containerd silent", func(w *world) { delete(w.outputs, "plugins ls") }, "containerd failed", "not answering"},
		{"no CRI", func(w *world) { w.outputs["plugins ls"] = "io.containerd.grpc.v1 cri - error\n" }, "containerd failed", "disabled_plugins"},
		{"containerd's config broken since", func(w *world) { delete(w.outputs, "config dump") }, "containerd failed", "would not start again"},
		{"containerd 2", func(w *world) {
			w.outputs["config dump"] = `[plugins]
'io.containerd.grpc.v1.cri'.stream_server_port = '0'
'io.containerd.cri.v1.images'.pinned_images.sandbox = 'localhost/kubernetes/pause:latest'
'io.containerd.cri.v1.runtime'.cni = {bin_dir = '', bin_dirs = ['/x', '/opt/cni/bin'], conf_dir = '/etc/cni/net.d'}`
		}, "", "10-aws.conflist"},
		{"pause gone", func(w *world) { w.outputs["images ls --quiet"] = "" }, "pause failed", "imports it from /etc/eks/pause.tar"},
		{"pause in ECR", pause("1.dkr.ecr.us-west-2.amazonaws.com/pause:3"), "pause failed", "cannot pull it"},
		{"pause to be pulled", pause("registry.k8s.io/pause:3.10"), "pause warning", "needs its registry"},
		{"kubelet dies", func(w *world) { w.stop("kubelet.service", "activating", "auto-restart") }, "kubelet failed", "last words of kubelet.service"},
		{"kubelet stopped", func(w *world) { w.stop("kubelet.service", "inactive", "dead") }, "kubelet failed", "may register " + ourName},
		{"kubelet unhealthy", func(w *world) {
			w.unhealthy = errors.New("500")
			w.launch(ourFlags + " --healthz-port=99")
		}, "kubelet failed", "http://127.0.0.1:99/healthz: 500"},
		{"standalone", func(w *world) { w.launch("--config=/etc/kubelet.json") }, "", "No check failed."},
		{"no CNI", func(w *world) { w.remove("/etc/cni"); w.node = "{}" }, "cni failed", "spec.nodeName=" + ourName},
		{"no CNI plugin", func(w *world) { w.remove("/opt/cni") }, "cni failed", "plugin aws-cni, which is not in /opt/cni/bin"},
		{"an earlier CNI config", func(w *world) { w.write("/etc/cni/net.d/05-old.conf", `{"type": "calico"}`) }, "cni failed", "plugin calico"},
	})
}

func TestTheWayToTheCluster(t *testing.T) {
	run(t, []breakage{
		{"no kubeconfig", func(w *world) { w.remove(kubeconfigPath) }, "kubeconfig failed", "no such file"},
		{"no role", func(w *world) {
			w.aws.Update(func(s *awsmock.Settings) {
				s.Faults = []awsmock.Fault{{Match: "meta-data/iam/security-credentials", Status: 403}}
			})
		}, "credentials failed", "associate-iam-instance-profile --instance-id i-0123456789abcdef0"},
		{"plugin fails and tells a secret", func(w *world) {
			w.kubeconfig("example.com", "{exec: {command: aws}}")
			w.launch(ourFlags, "AWS_SECRET_ACCESS_KEY="+secret)
		}, "credentials failed", "aws: exit status 1"},
		{"another plugin", func(w *world) {
			w.kubeconfig("example.com", "{exec: {command: aws, args: [get-token]}}")
			w.outputs["get-token"] = `{"status": {"token": "` + secret + `"}}`
		}, "", "from aws"},
		{"DNS", func(w *world) { w.hosts = nil }, "dns failed", "example.com does not resolve"},
		{"refused", func(w *world) { w.listeners = nil }, "route failed", "allow port 443"},
		{"dropped", func(w *world) {
			w.Dial = func(context.Context, string, string) (net.Conn, error) { return nil, context.DeadlineExceeded }
		}, "route failed", "no answer from example.com"},
		{"proxy", (*world).proxy, "", "answers through the proxy proxy.test:3128"},
		{"proxy down", func(w *world) { w.proxy(); w.listeners = nil }, "route failed", "add example.com to kubelet's NO_PROXY"},
		{"proxy unknown", func(w *world) { w.proxy(); w.hosts = nil }, "dns failed", "kubelet's proxy proxy.test"},
		{"proxy bypassed", func(w *world) { w.launch(ourFlags, "HTTPS_PROXY=proxy.test:1", "NO_PROXY=example.com") }, "", "in its cluster"},
		{"proxy malformed", func(w *world) { w.launch(ourFlags, "HTTPS_PROXY=http://me:1/"+secret+"@proxy.test") }, "kubeconfig failed", "percent-encode"},
		{"wrong CA", func(w *world) { w.write("/etc/ca.crt", w.identity("other")) }, "ca failed", "/etc/ca.crt did not sign"},
		{"CA is no certificate", func(w *world) { w.write("/etc/ca.crt", "text") }, "ca failed", "holds no certificate"},
		{"wrong host", func(w *world) {
			w.kubeconfig("other.test", ourPlugin)
			w.hosts["other.test"], w.listeners["other.test:443"] = "10.0.0.1", w.listeners["example.com:443"]
		}, "ca failed", "not other.test"},
		{"clock behind", func(w *world) { w.skew, w.cluster.ClockSkew = time.Hour, time.Hour }, "clock failed", "behind the API server's"},
		{"clock drifting", func(w *world) { w.skew = -2 * time.Minute }, "clock warning", "ahead of the API server's"},
	})
}

func TestTheClustersAnswers(t *testing.T) {
	named := func(name string) func(*world) {
		return func(w *world) { w.launch(ourFlags + " --hostname-override=" + name) }
	}
	knownAs := func(name string) func(*world) { return func(w *world) { w.user.Username = name } }
	refuses := func(resource string, code int) func(*world) {
		return func(w *world) { w.refuse = map[string]int{resource: code} }
	}
	bootstraps := func(token string) func(*world) {
		return func(w *world) {
			w.kubeconfig("example.com", "{token: "+token+"}")
			w.launch(ourFlags + " --kubeconfig=/absent --bootstrap-kubeconfig=" + kubeconfigPath)
		}
	}
	run(t, []breakage{
		{"unknown role", func(w *world) { w.cluster.Keys.ID = "other" }, "access failed", "--cluster-name demo --region us-west-2 --type EC2_LINUX"},
		{"unknown role, named by ID", func(w *world) { w.cluster.Keys.ID = "other"; named("i-1")(w) }, "access failed", "{{SessionName}}"},
		{"another cluster's name", func(w *world) { w.cluster.ClusterName = "shop" }, "access failed", "does not know the role node, or is not named demo"},
		{"bootstrap token expired", bootstraps("expired-token"), "access failed", "bootstrap tokens expire"},
		{"certificate not issued", bootstraps(secret), "name failed", "kubectl get csr"},
		{"certificate refused", func(w *world) {
			w.write("/var/lib/kubelet/client.pem", w.identity("system:node:a"))
			w.kubeconfig("example.com", "{client-certificate: client.pem, client-key: client.pem}")
		}, "access failed", "refuses kubelet's certificate"},
		{"no self review", refuses("selfsubjectreviews", 404), "", "in its cluster"},
		{"API server unwell", refuses("selfsubjectreviews", 500), "access failed", "500: refused"},
		{"overridden name", named("mine"), "name failed", "may register only " + ourName + ": remove --hostname-override"},
		{"named by ID", named("i-1"), "name failed", "access entry of type EC2,"},
		{"known by ID", knownAs("system:node:i-1"), "name failed", "InstanceIdNodeName feature gate on"},
		{"known by no name", knownAs("system:node:"), "name failed", "ec2:DescribeInstances"},
		{"not a node's entry", knownAs("arn:aws:sts::1:assumed-role/node/i-1"), "name failed", "not mapped as a node"},
		{"admission", refuses("nodes", 403), "name failed", "admission policy"},
		{"not registered", func(w *world) { w.node = ""; w.remove("/etc/cni") }, "node failed", "no Node " + ourName},
		{"another instance's Node", func(w *world) { w.node = `{"spec": {"providerID": "aws:///a/i-0"}}` }, "node failed", "earlier instance, aws:///a/i-0"},
		{"not Ready", func(w *world) {
			w.node = `{"status": {"conditions": [{"type": "Ready", "status": "False", "message": "PLEG\u001b"}]}}`
		}, "ready failed", "not Ready: PLEG\ufffd"},
		{"not initialized", func(w *world) {
			w.node = strings.Replace(w.node, `"spec": {`, `"spec": {"taints": [{"key": "node.cloudprovider.kubernetes.io/uninitialized"}],`, 1)
		}, "ready warning", "cloud controller"},
	})
}

func TestChecksRestOnEarlierOnes(t *testing.T) {
	var earlier []string
	for _, c := range checks() {
		for name := range strings.FieldsSeq(c.restsOn) {
			if !slices.Contains(earlier, name) {
				t.Errorf("%s rests on %s, which does not come before it", c.name, name)
			}
		}
		earlier = append(earlier, c.name)
	}
}

func TestAFailedProgramIsQuotedWithoutItsArguments(t *testing.T) {
	_, err := realSystem{}.Run(t.Context(), []string{"WHY=no keys"}, "sh", "-c", "echo $WHY >&2; exit 3", secret)
	if err == nil || err.Error() != "sh: exit status 3: no keys" {
		t.Errorf("got %v", err)
	}
}
