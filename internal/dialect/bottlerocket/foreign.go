package bottlerocket

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// A foreign setting, and all under it, has no effect off Bottlerocket.
type foreign struct {
	path     string
	severity finding.Severity
	cure     string
}

const (
	containersTable = "bootstrap-containers"
	onlyThere       = "it has a meaning only on Bottlerocket"
)

// foreignSettings lists the narrower of two paths first.
var foreignSettings = []foreign{
	{"aws.region", finding.Note, "the region is the instance's own"},
	{"aws", finding.Error, "the node would use the instance's role instead; give that role the permissions, and remove this"},
	{"boot", finding.Note, "kernel parameters belong on the image's kernel command line"},
	{"cloudformation.should-signal", finding.Warning, "the stack waits for a signal that never comes; call cfn-signal from a script, or remove the stack's creation policy"},
	{"cloudformation", finding.Note, "no signal is sent"},
	{"container-runtime-plugins", finding.Warning, "configure the snapshotter in the image, or from a script"},
	{"ecs", finding.Note, "it is for ECS"},
	{"host-containers.admin", finding.Note, "use the image's own SSH server"},
	{"host-containers.control", finding.Note, "use the image's own SSM agent"},
	{"host-containers", finding.Warning, "run the container as a DaemonSet, a static pod or a systemd unit"},
	{"image-verifier-plugins", finding.Warning, "images are not verified; install the verifier in the image"},
	{"kubelet-device-plugins", finding.Warning, "run the device plugin as a DaemonSet, and configure it there"},
	{"metrics", finding.Note, onlyThere},
	{"motd", finding.Note, onlyThere},
	{"ntp", finding.Note, "the image's own time service keeps the clock"},
	{"nvidia-container-runtime", finding.Warning, "set it in the image's /etc/nvidia-container-runtime/config.toml"},
	{"oci-defaults", finding.Warning, "set capabilities and limits in containerd.baseRuntimeSpec of a NodeConfig part"},
	{"oci-hooks", finding.Note, onlyThere},
	{"updates", finding.Note, onlyThere},
}

func foreignTables() []string {
	return lo.Uniq(lo.Map(foreignSettings, func(s foreign, _ int) string { return strings.Split(s.path, ".")[0] }))
}

// foreignPart returns the settings of a TOML text that only Bottlerocket carries out, and that no node.Spec holds.
func foreignPart(text string) *tree.Value {
	document, part := tree.ParseTOML(text, finding.Pos{}, new(finding.List)), tree.NewMap(finding.Pos{})
	for _, name := range append(foreignTables(), containersTable, "kernel.lockdown") {
		path := strings.Split(pathOf(name), ".")
		if value := document.Get(path...); value != nil {
			part.Set(value, path...)
		}
	}
	return part
}

func (r *reader) otherTables(tables map[string]*tree.Value) {
	names := foreignTables()
	known := slices.Concat(keysOf[settings](), names, []string{containersTable})
	for _, key := range sortedKeys(tables) {
		switch table := tables[key]; {
		case key == containersTable:
			r.containers(table)
		case slices.Contains(names, key):
			r.foreignTable(key, table)
		case slices.Contains(kubernetesKeys(), key):
			r.findings.Errorf(table.KeyAt, "%s: unknown key here%s", pathOf(key), suggestHome(key))
		default:
			tree.Unknown(root, key, table, known, r.findings)
		}
	}
}

// foreignTable names each key of a table. One that is switched off loses nothing.
func (r *reader) foreignTable(name string, table *tree.Value) {
	entries := map[string]*tree.Value{name: table}
	if table.Is(tree.Map) {
		entries = lo.MapKeys(table.Fields, func(_ *tree.Value, key string) string { return name + "." + key })
	}
	for _, path := range sortedKeys(entries) {
		value := entries[path]
		s, _ := lo.Find(foreignSettings, func(s foreign) bool { return s.path == path || s.path == name })
		if on, ok := lo.CoalesceOrEmpty(value.Get("enabled"), value).AsBool(); ok && !on {
			s.severity, s.cure = finding.Note, "it is switched off"
		}
		r.findings.Addf(s.severity, value.KeyAt, "%s has no effect: %s", pathOf(path), s.cure)
	}
}

func (r *reader) containers(table *tree.Value) {
	containers := tree.Decode[map[string]bootstrapContainer](table, pathOf(containersTable), r.findings)
	for _, name := range sortedKeys(containers) {
		c, setting := containers[name], pathOf(containersTable, name)
		if s := (step{c.Mode, c.Essential}); s.runs(setting, c.At, r.findings) {
			s.lost(setting, c.At, r.findings)
		}
	}
}

// runs reports whether the step is meant to run.
func (s step) runs(setting string, at finding.Pos, f *finding.List) bool {
	if s.mode.Value == "off" {
		f.Notef(at, "%s has mode off, so it has no effect", setting)
	}
	return s.mode.Value != "off"
}

// lost reports a step that only Bottlerocket can run.
func (s step) lost(what string, at finding.Pos, f *finding.List) {
	if s.essential {
		f.Errorf(at, "%s is essential, but runs only on Bottlerocket; do its work in a script part, and remove it", what)
	} else {
		f.Warnf(at, "%s runs only on Bottlerocket, and is skipped; do its work in a script part, or remove it", what)
	}
}
