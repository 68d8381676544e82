//go:build bench

package bench

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/nodeagent/nodeagent/e2e/vm"
	"github.com/nodeagent/nodeagent/internal/awsmock"
)

const (
	agent    = "/usr/bin/nodeagent"
	nodeName = "ip-10-99-0-10.us-west-2.compute.internal"
	// poolFlags are what a node group typically adds.
	poolFlags = `kubelet: {config: {maxPods: 58}, flags: ["--node-labels=team=data,tier=batch", "--register-with-taints=dedicated=batch:NoSchedule"]}`
)

func runs(t *testing.T) int { return pairs(t, "PAIRS", 41) }

func withNodeadm(t *testing.T) *sandbox {
	t.Helper()
	if nodeadm == "" {
		return newSandbox(t, nil)
	}
	return newSandbox(t, files{"nodeadm": read(t, nodeadm)})
}

// configJobs write the node's files from IMDS's user-data: the peer's, as its first unit does it, and ours.
func (s *sandbox) configJobs(name, hostname string, spec ...string) (peer, ours job) {
	s.aws.Update(func(s *awsmock.Settings) {
		s.UserData = []byte(vm.Fill(vm.MIME(vm.NodeConfig(append(spec, poolFlags)...))))
		s.Instance.LocalHostname, s.PrivateDNSName = hostname, hostname
	})
	peer = job{file: "/etc/eks/kubelet/environment", text: "--hostname-override=" + name}
	ours = peer
	peer.words = strings.Fields("/usr/bin/nodeadm init --skip run --config-source imds://user-data --config-cache /run/eks/nodeadm/config.json")
	ours.words = []string{agent, "run", "--config-only"}
	return peer, ours
}

func configOnly(t *testing.T, results *table) {
	s := withNodeadm(t)
	measure := func(peer, ours job) [][]cost { return alternate(runs(t), s.side(peer, nodeadm), s.side(ours)) }

	c := measure(s.configJobs(nodeName, nodeName))
	results.compare("`run --config-only`", "ms", of(c[0], wall), of(c[1], wall), times(12))

	const custom = "ip-10-99-0-10.corp.example"
	c = measure(s.configJobs(custom, custom))
	results.compare("The same with a custom DHCP domain: both ask EC2", "ms", of(c[0], wall), of(c[1], wall), noGoal)

	peer, ours := s.configJobs("i-0123456789abcdef0", nodeName, "featureGates: {InstanceIdNodeName: true}")
	c = measure(peer, ours)
	results.compare("The same with InstanceIdNodeName: neither asks EC2", "ms", of(c[0], wall), of(c[1], wall), times(2.5))
	results.compare("CPU time of that run", "ms", of(c[0], cpu), of(c[1], cpu), times(2.5))
	memory := alternate(runs(t), s.peakMemory(peer, nodeadm), s.peakMemory(ours))
	results.compare("Peak memory of that run", "MiB", memory[0], memory[1], atMost(15))
	cold := alternate(min(runs(t), 5), s.coldBytes(peer, nodeadm), s.coldBytes(ours))
	results.compare("Bytes of the binary that it reads from a cold disk", "MB", cold[0], cold[1], atMost(14))
}

// peakMemory asks GNU time, since a child of this process would start from this process's peak.
func (s *sandbox) peakMemory(j job, needs ...string) func() float64 {
	j.words = append([]string{"/usr/bin/time", "--format=%M", "--output=/run/peak"}, j.words...)
	return after(s.side(j, needs...), func(run func() cost) float64 {
		run()
		return number(s.t, read(s.t, s.path("/run/peak"))) / 1024
	})
}

func (s *sandbox) coldBytes(j job, needs ...string) func() float64 {
	program := s.path("/added/bin/" + filepath.Base(j.words[0]))
	return after(s.side(j, needs...), func(run func() cost) float64 {
		evict(s.t, program)
		cached := func() float64 {
			return number(s.t, host(s.t, "fincore", "--bytes", "--noheadings", "--output=RES", program))
		}
		if cached() > 0 {
			s.t.Fatalf("%s stays in memory; set TMPDIR to a folder on a disk", program)
		}
		run()
		return cached() / 1e6
	})
}

// after measures something else about a side's run.
func after(run func() cost, measure func(run func() cost) float64) func() float64 {
	if run == nil {
		return nil
	}
	return func() float64 { return measure(run) }
}

func number(t *testing.T, text string) float64 {
	t.Helper()
	value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	check(t, err)
	return value
}

func size(t *testing.T, results *table) {
	megabytes := func(path string) series { return series{float64(len(read(t, path))) / 1e6} }
	var peer series
	if nodeadm != "" {
		stripped := filepath.Join(t.TempDir(), "nodeadm")
		host(t, "strip", "-o", stripped, nodeadm)
		peer = megabytes(stripped)
	}
	results.compare("Stripped binary", "MB", peer, megabytes(agentProgram(t)), atMost(16))
}

func bootstrap(t *testing.T, results *table) {
	words := append(strings.Fields(vm.Fill(vm.Bootstrap)), "--dns-cluster-ip", "172.20.0.10",
		"--kubelet-extra-args", "--node-labels=team=data,tier=batch --register-with-taints=dedicated=batch:NoSchedule")
	ours := job{
		words: words, file: "/etc/eks/kubelet/environment", text: "--hostname-override=" + nodeName,
		image: files{words[0]: read(t, "../../internal/dialect/bootstrapsh/bootstrap.sh")},
	}
	peer := job{words: words, file: "/etc/systemd/system/kubelet.service.d/10-kubelet-args.conf", text: ours.text}
	var helpers files
	if bootstrapSh != "" {
		helpers, peer.image = bootstrapInstallation(t)
	}
	s := newSandbox(t, helpers)
	c := alternate(runs(t), s.side(peer, bootstrapSh, awsCLI), s.side(ours))
	results.compare("`bootstrap.sh` with full arguments, daemons stubbed", "ms", of(c[0], wall), of(c[1], wall), times(40))
}

// bootstrapInstallation puts the peer's files where its image has them.
func bootstrapInstallation(t *testing.T) (helpers, image files) {
	t.Helper()
	beside := func(name string) string { return read(t, filepath.Join(filepath.Dir(bootstrapSh), name)) }
	helpers, image = files{}, files{
		"/var/lib/kubelet/kubeconfig": beside("kubelet-kubeconfig"),
		"/etc/eks/eni-max-pods.txt":   beside("../../shared/runtime/eni-max-pods.txt"),
	}
	for name := range strings.FieldsSeq("imds mount-bpf-fs private-dns-name provider-id vercmp") {
		helpers[name] = beside("bin/" + name)
	}
	for path := range strings.FieldsSeq(`/etc/eks/bootstrap.sh /etc/eks/get-ecr-uri.sh /etc/kubernetes/kubelet/kubelet-config.json
		/etc/eks/containerd/containerd-config.toml /etc/eks/containerd/kubelet-containerd.service /etc/eks/containerd/sandbox-image.service`) {
		image[path] = beside(filepath.Base(path))
	}
	image["/etc/systemd/system/kubelet.service"] = beside("kubelet.service")
	return helpers, image
}

func tokenJob(command, cluster string) job {
	return job{words: strings.Fields(command + " --cluster-name " + cluster + " --region us-west-2"), text: "k8s-aws-v1."}
}

func token(t *testing.T, results *table) {
	s := newSandbox(t, nil)
	c := alternate(runs(t), s.side(tokenJob("/usr/bin/aws eks get-token", vm.ClusterName), awsCLI), s.side(tokenJob(agent+" token", vm.ClusterName)))
	results.compare("`token`, beside `aws eks get-token`", "ms", of(c[0], wall), of(c[1], wall), times(30))
}

func dryRun(t *testing.T, results *table) {
	s := withNodeadm(t)
	image := files{"/tmp/input": typical(16 << 10)}
	c := alternate(runs(t),
		s.side(job{words: strings.Fields("/usr/bin/nodeadm config check --config-source file:///tmp/input"), image: image, text: "is valid"}, nodeadm),
		s.side(job{words: []string{agent, "dry-run", "/tmp/input"}, image: image, text: "dedicated=batch"}))
	results.compare("`dry-run` of 16 KiB, beside `nodeadm config check`", "ms", of(c[0], wall), of(c[1], wall), times(1))
}
