package containerd

import (
	"io/fs"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// expand spells out the plugin names that the tests abbreviate.
var expand = strings.NewReplacer("CRI", `plugins."io.containerd.grpc.v1.cri"`,
	"IMAGES", `plugins."io.containerd.cri.v1.images"`, "RUNTIME", `plugins."io.containerd.cri.v1.runtime"`).Replace

func machine(r release) node.Facts {
	return node.Facts{Image: node.Image{
		Containerd: node.Version{Major: int(r) / 10, Minor: int(r) % 10}, Kubelet: node.Version{Major: 1, Minor: 34},
		CPUs: 4, MemoryMiB: 7700, PauseArchive: true, SOCI: true,
	}}
}

func configs(texts ...string) node.Containerd {
	return node.Containerd{Config: lo.Map(texts, func(text string, _ int) node.Text { return tree.Of(expand(text), finding.Start("in", text)) })}
}

func plan(spec node.Containerd, facts node.Facts) (Result, string) {
	var f finding.List
	return Plan(spec, facts, &f), lines(f)
}

func lines(f finding.List) string {
	return strings.Join(lo.Map(f, func(f finding.Finding, _ int) string { return f.String() }), "\n")
}

func parse(t *testing.T, text string) *tree.Value {
	t.Helper()
	var f finding.List
	v := tree.ParseTOML(expand(text), finding.Pos{}, &f)
	if v == nil {
		t.Fatalf("%s\n%s", lines(f), text)
	}
	return v
}

// expectHas holds the written config to every key of a text.
func expectHas(t *testing.T, r Result, text string) {
	t.Helper()
	if written := parse(t, r.Files[0].Content); !tree.Equal(written, tree.Merge(written.Clone(), parse(t, text))) {
		t.Errorf("want\n%s\namong\n%s", text, r.Files[0].Content)
	}
}

func expectFinding(t *testing.T, input, got, want string) {
	t.Helper()
	if !strings.Contains(got, expand(want)) || strings.Contains(got, "\n") || want == "" && got != "" {
		t.Errorf("%s:\n got %s\nwant %s", input, got, want)
	}
}

func TestDefaults(t *testing.T) {
	const common = "root = '/var/lib/containerd'\nstate = '/run/containerd'\ngrpc.address = '/run/containerd/containerd.sock'\n"
	const runtimes = `
		containerd.default_runtime_name = 'runc'
		containerd.runtimes.runc = {runtime_type = 'io.containerd.runc.v2', base_runtime_spec = '/etc/containerd/base-runtime-spec.json', options.SystemdCgroup = true}`
	for r, want := range map[release]string{
		16: `version = 2
			[CRI]
			sandbox_image = 'localhost/kubernetes/pause:latest'
			containerd.discard_unpacked_layers = true
			registry.config_path = '/etc/containerd/certs.d:/etc/docker/certs.d'
			cni = {bin_dir = '/opt/cni/bin', conf_dir = '/etc/cni/net.d'}`,
		22: `version = 3
			[IMAGES]
			pinned_images.sandbox = 'localhost/kubernetes/pause:latest'
			discard_unpacked_layers = true
			registry.config_path = '/etc/containerd/certs.d:/etc/docker/certs.d'
			[RUNTIME]
			enable_cdi = true
			cni = {bin_dirs = ['/opt/cni/bin'], conf_dir = '/etc/cni/net.d'}`,
	} {
		result, findings := plan(node.Containerd{}, machine(r))
		if !tree.Equal(parse(t, result.Files[0].Content), parse(t, common+want+runtimes)) || findings != "" || result.Files[0].Mode != 0o644 {
			t.Errorf("%s: %s\n%s", r, findings, result.Files[0].Content)
		}
	}
}

const (
	sameInV2 = `version = 2
		[CRI]
		sandbox_image = 'example.com/pause:1'
		max_concurrent_downloads = 9
		enable_selinux = true
		stream_idle_timeout = '1h'
		cni.bin_dir = '/cni'
		containerd.snapshotter = 'native'
		containerd.runtimes.kata = {runtime_type = 'io.containerd.kata.v2', sandbox_mode = 'shim', options.Anything = 1}
		[plugins."io.containerd.monitor.v1.cgroups"]
		no_prometheus = true`
	sameInV3 = `version = 3
		[IMAGES]
		pinned_images.sandbox = 'example.com/pause:1'
		max_concurrent_downloads = 9
		snapshotter = 'native'
		[RUNTIME]
		enable_selinux = true
		cni.bin_dirs = ['/cni']
		containerd.runtimes.kata = {runtime_type = 'io.containerd.kata.v2', sandboxer = 'shim', options.Anything = 1}
		[CRI]
		stream_idle_timeout = '1h'
		[plugins."io.containerd.monitor.task.v1.cgroups"]
		no_prometheus = true`
)

func TestEitherVersionOnEitherRelease(t *testing.T) {
	for r, want := range map[release]string{17: sameInV2, 22: sameInV3} {
		old, oldFindings := plan(configs(sameInV2), machine(r))
		current, findings := plan(configs(sameInV3), machine(r))
		expectHas(t, old, want)
		if old.Files[0].Content != current.Files[0].Content || oldFindings+findings != "" || old.PauseImage != "example.com/pause:1" || old.Snapshotter != "native" {
			t.Errorf("%s: %s%s\n%s\n%s", r, oldFindings, findings, old.Files[0].Content, current.Files[0].Content)
		}
	}
}

func TestLaterTextWinsAndOriginsAreKept(t *testing.T) {
	result, _ := plan(configs("IMAGES.discard_unpacked_layers = true", "\n[CRI.containerd]\ndiscard_unpacked_layers = false"), machine(22))
	var history []string
	for v := result.Config.Get(split(images + "/discard_unpacked_layers")...); v != nil; v = v.Overrode {
		history = append(history, v.Text+" "+v.At.String())
	}
	if got := strings.Join(history, ", "); got != "false in:3, true in:1, true the EKS default" {
		t.Error(got)
	}
}

func TestConfigFindings(t *testing.T) {
	for _, c := range []struct {
		release    release
		text, want string
	}{
		{22, "[CRI]\nsandbox_imag = 'x'", "in:2: error: containerd config: CRI.sandbox_imag: unknown key, which would be ignored; did you mean sandbox_image?"},
		{23, "CRI.sandbox_imag = 'x'", "warning"},
		{22, `[plugins."io.containerd.grpc.v1.cir"]`, "did you mean io.containerd.grpc.v1.cri?"},
		{22, "[plugins.io.containerd.grpc.v1.cri]", "error: containerd config: plugins.io: a plugin's name needs quotes"},
		{17, "[plugins.cri]", "error: containerd config: plugins.cri: containerd refuses a plugin's short name"},
		{22, `plugins."com.example.snapshotter.v1.mine".a = 1`, "warning"},
		{17, "CRI.discard_unpacked_layers = false", "would be ignored here; did you mean CRI.containerd.discard_unpacked_layers?"},
		{22, "RUNTIME.discard_unpacked_layers = false", "would be ignored here; did you mean IMAGES.discard_unpacked_layers?"},
		{17, "CRI.containerd.runtimes.runc.SystemdCgroup = true", "did you mean CRI.containerd.runtimes.runc.options.SystemdCgroup?"},
		{22, "CRI.containerd.runtimes.runc.options.SystemdCGroups = true", "did you mean SystemdCgroup?"},
		{22, "CRI.containerd.runtimes.runc.options.SystemdCgroup = 'true'", "want true or false, without quotes"},
		{22, "CRI.containerd.runtimes.runcc.options.BinaryName = 'x'", "warning: containerd config: runtime runcc has no runtime_type, so no pod can use it; add one; did you mean runc?"},
		{22, "CRI.containerd.default_runtime_name = 'nvidia'", `error: containerd config: default_runtime_name "nvidia" is not among the runtimes`},
		{22, "CRI.image_pull_progress_timeout = '5'", `want a duration such as "5m"`},
		{22, "CRI.registry = 'x'", "CRI.registry: want a table, not text"},
		{22, "CRI.registry.configs.h.auth.password = 123456", "CRI.registry.configs.h.auth.password: want text"},
		{16, "CRI.enable_cdi = true", "warning: containerd config: CRI.enable_cdi needs containerd 1.7"},
		{17, "IMAGES.use_local_image_pull = false", "note"},
		{17, "CRI.systemd_cgroup = true", "warning: containerd config: CRI.systemd_cgroup is obsolete"},
		{17, "RUNTIME.cni.bin_dirs = ['/a', '/b']", "error: containerd config: more than one of cni.bin_dirs needs containerd 2.1"},
		{22, "RUNTIME.cni = {bin_dir = '', bin_dirs = ['/a', '/b']}", ""},
		{22, "CRI.enable_selinux = true\nRUNTIME.enable_selinux = false", "has another value in the other config version's table, at in:2"},
		{22, "disabled_plugins = ['cri']", "error: containerd config: disabled_plugins has cri, which kubelet needs"},
		{22, "version = 9", "error: containerd config: version 9 cannot be translated"},
		{22, "[a", "error: invalid TOML"},
		{22, "oom_score = " + node.Unknown, "note: this containerd config is known only at boot"},
		{22, "CRI.sandbox_image = 'SANDBOX_IMAGE'", ""},
		{22, "CRI.sandbox_image = ''", `error: the pause image "" is not an image's name`},
		{22, "CRI.sandbox_image = '1.dkr.ecr.us-east-1.amazonaws.com/eks/pause:3.5'", "without kubelet's ECR credentials"},
		{22, "CRI.registry.mirrors.'../../x'.endpoint = ['https://m']", `error: registry "../../x" is not a host name`},
		{22, "CRI.registry.mirrors.'..'.endpoint = ['https://m']", `error: registry ".." is not a host name`},
		{22, "CRI.registry.mirrors.h.endpoints = ['https://m']", "did you mean endpoint?"},
		{22, "CRI.registry.mirrors.h.endpoint = ['https://m', 'ftp://m']", "error: mirror 2 of h is not an http or https URL"},
		{22, "CRI.registry.mirrors.h.endpoint = ['https://me:secret@m']", "error: mirror 1 of h has a login in its URL, which containerd ignores; give it as credentials for m"},
		{15, "", "error: containerd 1.5 is too old"},
	} {
		_, got := plan(configs(c.text), machine(c.release))
		expectFinding(t, c.text, got, c.want)
	}
}

const registries = `[CRI.registry]
	config_path = ''
	mirrors.'docker.io'.endpoint = ['https://z.example/v2/hub/', 'localhost:5000', 'https://z.example/v2/hub']
	configs.'z.example'.tls = {ca_file = '/ca.pem', cert_file = '/c.pem', key_file = '/k.pem'}
	configs.'own:443'.tls.insecure_skip_verify = true`

func TestRegistries(t *testing.T) {
	spec := configs(registries)
	spec.Mirrors = map[string]node.Texts{"*": tree.Of([]string{"all.example"}, finding.Pos{})}
	spec.Credentials = map[string]node.RegistryCredential{"docker.io": {Username: tree.Of("me", finding.Pos{}), Password: tree.Of("p'\"\n[x]", finding.Pos{})}}
	result, findings := plan(spec, machine(22))
	const pull, tls = "capabilities = ['pull', 'resolve']\n", "ca = '/ca.pem'\nclient = [['/c.pem', '/k.pem']]\n"
	const all = "[host.\"https://all.example\"]\n" + pull
	want := map[string]string{
		"_default":  all,
		"docker.io": "[host.\"https://z.example/v2/hub\"]\n" + pull + tls + "override_path = true\n\n[host.\"http://localhost:5000\"]\n" + pull,
		"own:443":   "skip_verify = true\n\n" + all,
		"z.example": tls + "\n" + all,
	}
	for _, file := range result.Files[2:] {
		if host := strings.TrimSuffix(strings.TrimPrefix(file.Path, "/etc/containerd/certs.d/"), "/hosts.toml"); file.Content != want[host] {
			t.Errorf("%s:\n%s", file.Path, file.Content)
		}
	}
	registry := parse(t, `config_path = '/etc/containerd/certs.d:/etc/docker/certs.d'
		configs.'registry-1.docker.io'.auth = {username = 'me', password = "p'\"\n[x]"}`)
	if got := parse(t, result.Files[0].Content).Get(split(images + "/registry")...); !tree.Equal(got, registry) || result.Files[0].Mode != fs.FileMode(0o600) || len(result.Files) != 6 || findings != "" {
		t.Errorf("%s, mode %s, %d files, %s", got, result.Files[0].Mode, len(result.Files), findings)
	}
}

func TestMirrorsOutliveKeptLayers(t *testing.T) {
	result, _ := plan(configs("IMAGES.discard_unpacked_layers = false"), machine(22))
	expectHas(t, result, "IMAGES.use_local_image_pull = true")
}

func TestImageFacts(t *testing.T) {
	facts := machine(17)
	facts.Image.NVIDIARuntime, facts.Image.PauseArchive, facts.Image.Kubelet.Minor = true, false, 31
	result, _ := plan(node.Containerd{}, facts)
	expectHas(t, result, `[CRI]
		enable_cdi = false
		sandbox_image = 'registry.k8s.io/pause:3.10'
		containerd.default_runtime_name = 'nvidia'
		containerd.runtimes.nvidia.options = {BinaryName = '/usr/bin/nvidia-container-runtime', SystemdCgroup = true}`)
}

func TestFastImagePull(t *testing.T) {
	for _, c := range []struct {
		cpus, memory      int
		installed         bool
		snapshotter, want string
	}{
		{4, 7168, true, "soci", ""},
		{2, 16000, true, "overlayfs", "note: FastImagePull stays off: it needs 4 vCPUs and 7168 MiB, and this instance has 2 and 16000"},
		{4, 7167, true, "overlayfs", "note"},
		{4, 7168, false, "overlayfs", "warning: FastImagePull stays off, since this image lacks the SOCI snapshotter"},
	} {
		facts := machine(22)
		facts.Image.CPUs, facts.Image.MemoryMiB, facts.Image.SOCI = c.cpus, c.memory, c.installed
		result, got := plan(node.Containerd{FastImagePull: tree.Of(true, finding.Pos{})}, facts)
		expectFinding(t, "FastImagePull", got, c.want)
		if on := c.snapshotter == "soci"; result.Snapshotter != c.snapshotter || (result.ImageServiceEndpoint != "") != on || (len(result.Files) == 4) != on {
			t.Errorf("%+v: got %+v", c, result)
		} else if on {
			expectHas(t, result, "IMAGES.disable_snapshot_annotations = false\nproxy_plugins.soci = {type = 'snapshot', exports.root = '/var/lib/soci-snapshotter-grpc'}")
		}
	}
}

func TestBaseRuntimeSpec(t *testing.T) {
	for text, want := range map[string]string{
		"process.rlimits = [{type = 'RLIMIT_MEMLOCK', soft = 1, hard = 2}]": "",
		"process.rlimit = []": "error: baseRuntimeSpec: process.rlimit: unknown key, which would be ignored; did you mean rlimits?",
		"rlimits = []":        "did you mean process.rlimits?",
		"process.rlimits = {type = 'RLIMIT_NOFILE'}":                          "want a list of tables",
		"process.rlimits = [{type = 'RLIMIT_NOFILES'}]":                       "did you mean RLIMIT_NOFILE?",
		"process.rlimits = [{type = 'RLIMIT_NOFILE', soft = 3, hard = 2}]":    "0 <= soft <= hard",
		"process.rlimits = [{type = 'RLIMIT_MEMLOCK', soft = -1, hard = -1}]": "unlimited is 18446744073709551615",
	} {
		result, got := plan(node.Containerd{BaseRuntimeSpec: parse(t, text)}, machine(22))
		expectFinding(t, text, got, want)
		if process := result.BaseRuntimeSpec.Get("process"); want == "" && process.Get("rlimits").String()+process.Get("cwd").Text != `[{"hard":2,"soft":1,"type":"RLIMIT_MEMLOCK"}]/` {
			t.Error(process)
		}
	}
}

func TestCheckKubelet(t *testing.T) {
	const cgroupfs = "CRI.containerd.runtimes.runc.options.SystemdCgroup = false"
	for _, c := range []struct {
		release            release
		text, driver, want string
	}{
		{17, "", "systemd", ""},
		{17, cgroupfs, "cgroupfs", ""},
		{17, cgroupfs, "systemd", "in:1: error: containerd's SystemdCgroup is false but kubelet's cgroupDriver is systemd"},
		{22, "", "cgroupfs", "warning: containerd's SystemdCgroup is true but kubelet's cgroupDriver is cgroupfs, so kubelet will follow containerd"},
		{22, "grpc.address = '/run/c.sock'", "systemd", "error: containerd listens at /run/c.sock"},
		{22, "grpc.address = '/var/run/containerd/containerd.sock'", "systemd", ""},
	} {
		var f finding.List
		result, _ := plan(configs(c.text), machine(c.release))
		result.CheckKubelet(tree.Encode(map[string]string{"cgroupDriver": c.driver, "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock"}, finding.Rule("default")), &f)
		expectFinding(t, c.text, lines(f), c.want)
	}
}

func FuzzPlan(f *testing.F) {
	for _, seed := range []string{sameInV2, sameInV3, registries, "plugins = 1", "CRI.containerd.runtimes.'*'.runtime_type = 'io.containerd.runc.v2'"} {
		f.Add(seed, true)
	}
	f.Fuzz(func(t *testing.T, text string, old bool) {
		result, _ := plan(configs(text), machine(lo.Ternary[release](old, 16, 22)))
		result.CheckKubelet(nil, new(finding.List))
		for _, file := range result.Files {
			if strings.Contains(file.Path, "/../") {
				t.Error(file.Path)
			}
			if strings.HasSuffix(file.Path, "hosts.toml") && tree.ParseTOML(file.Content, finding.Pos{}, new(finding.List)) == nil {
				t.Error(file.Content)
			}
		}
	})
}
