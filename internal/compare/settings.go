package compare

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodeagent/nodeagent/internal/containerd"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/host"
	"github.com/nodeagent/nodeagent/internal/kubelet"
	"github.com/nodeagent/nodeagent/internal/kubelet/catalog"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/plan"
	"github.com/nodeagent/nodeagent/internal/scripts"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// ConfigFile is the path of the setting that names kubelet's live config file.
const ConfigFile = "kubelet.configFile"

// A Setting is one thing about a node. The zero Setting is absent.
type Setting struct {
	Text string
	At   finding.Pos
	// Body is the content of a file or script, and UserText whether it is the user's own.
	Body     string
	UserText bool

	// meaning is equal for two spellings of one value.
	meaning string
}

// IsSet reports whether the node has the setting.
func (s Setting) IsSet() bool { return s.meaning != "" }

type settings map[string]Setting

func (s settings) put(path, text string, at finding.Pos) {
	s[path] = Setting{Text: text, At: at, meaning: "=" + text}
}

func (s settings) putTree(prefix string, v *tree.Value) {
	for path, leaf := range v.Leaves(prefix) {
		if !leaf.IsEmpty() {
			s.put(path, lo.Ternary(leaf.IsScalar(), leaf.Text, leaf.String()), leaf.At)
		}
	}
}

// settingsOf lists all that a plan makes of a node, each thing once. Without withKubelet it lists the host's side alone.
func settingsOf(p plan.Plan, withKubelet bool) settings {
	s, whole := settings{}, p.Tree()
	if withKubelet {
		s.cluster(p, whole)
		s.kubelet(p)
		s.putTree("containerd", whole.Get("containerd"))
	}
	s.put("kubelet.mode", lo.Ternary(p.IsNode, p.Spec.Kubelet.Mode.Or(node.ModeCluster), node.ModeOff), p.Spec.Kubelet.Mode.At)
	s.disks(p)
	s.host(p)
	s.files(p, lo.Ternary(withKubelet, p.Files(), slices.Concat(p.Host.Files, p.Host.UserFiles)))
	s.scripts(p)
	if p.Spec.WarmPool.Value {
		s.put("warmPool", "true", p.Spec.WarmPool.At)
	}
	return s
}

func digest(text string) string { return fmt.Sprintf("%.4x", sha256.Sum256([]byte(text))) }

func (s settings) cluster(p plan.Plan, whole *tree.Value) {
	id := p.Identity
	s.putTree("cluster", whole.Get("cluster"))
	s.putTree("node.name", whole.Get("node", "name"))
	ca := strings.Join(strings.Fields(id.CA), "")
	s["cluster.certificateAuthority"] = Setting{
		Text: lo.Ternary(node.IsUnknown(ca), ca, "certificate "+digest(ca)), At: p.Spec.Cluster.CertificateAuthority.At, meaning: "=" + ca,
	}
	if id.Outpost {
		s.put("cluster.id", id.ClusterID, p.Spec.Cluster.ID.At)
	}
	for key, label := range p.Kubelet.Labels {
		s.put("node.labels."+key, label.Value, label.At)
	}
	for _, taint := range p.Kubelet.Taints {
		s.put("node.taints."+taint.Key+":"+taint.Effect, taint.String(), taint.At)
	}
}

func (s settings) kubelet(p plan.Plan) {
	const prefix = "kubelet.config"
	config := p.Kubelet.Config.Clone()
	config.Take("registerWithTaints")
	s.putTree(prefix, config)
	for path := range config.Leaves(prefix) {
		if setting, ok := s[path]; ok {
			setting.meaning = "=" + canonical(strings.TrimPrefix(path, prefix+"."), setting.Text)
			s[path] = setting
		}
	}
	for _, arg := range p.Kubelet.Flags {
		if catalog.Flags()[arg.Name].Path == nil && !slices.Contains([]string{"config", "hostname-override", "node-labels"}, arg.Name) {
			path := "kubelet.flags." + arg.Name
			s.put(path, strings.TrimPrefix(s[path].Text+","+arg.Value, ","), arg.At)
		}
	}
	// The file's name is only spelling, unless a script edits it.
	if lo.SomeBy(p.Scripts.Tasks, func(task scripts.Task) bool {
		return strings.Contains(task.Content.Value, kubelet.ConfigPath(true)) || strings.Contains(task.Content.Value, kubelet.ConfigPath(false))
	}) {
		s.put(ConfigFile, kubelet.ConfigPath(p.Spec.Bootstrapped), finding.Pos{})
	}
	if token := p.Spec.Kubelet.BootstrapToken; token.Set {
		s.put("kubelet.bootstrapToken", token.Value, token.At)
	}
}

// canonical spells 1024Mi as 1Gi would be, and 60s as 1m0s. The field decides, as 100m is both a quantity and a duration.
func canonical(path, text string) string {
	field, _, _ := strings.Cut(path, ".")
	quantities := []string{"containerLogMaxSize", "evictionHard", "evictionMinimumReclaim", "evictionSoft", "kubeReserved", "systemReserved"}
	if slices.Contains(quantities, field) {
		if quantity, err := resource.ParseQuantity(text); err == nil {
			return fmt.Sprint(quantity.MilliValue())
		}
	} else if duration, err := time.ParseDuration(text); err == nil {
		return duration.String()
	}
	return text
}

func (s settings) disks(p plan.Plan) {
	layout, given := p.Disks, p.Spec.Disks
	s.put("disks.strategy", layout.Strategy, given.Strategy.At)
	if len(layout.Devices) > 0 && layout.Strategy != node.StrategyNone {
		s.put("disks.devices", strings.Join(layout.Devices, ", "), given.Devices.At)
		s.put("disks.filesystem", layout.Filesystem, given.Filesystem.At)
		s.put("disks.mountPath", layout.MountPath, given.MountPath.At)
	}
	for _, dir := range layout.Binds {
		s.put("disks.binds."+dir, "bound", given.Binds.At)
	}
	for _, volume := range layout.Volumes {
		s.putTree("disks.volumes."+volume.Path, tree.Encode(volume, volume.At))
	}
}

func (s settings) host(p plan.Plan) {
	for name, value := range p.Host.Sysctls {
		s.put("host.sysctls."+name, strings.Join(strings.Fields(value), " "), p.Spec.Host.Sysctls[name].At)
	}
	for _, name := range p.Host.Modules {
		s.put("host.modules."+name, "loaded", p.Spec.Host.Modules[name].Load.At)
	}
	for _, unit := range p.Host.Units {
		s.put("host.units."+unit.Name, lo.Ternary(unit.Disabled, "disabled", "started"), unit.At)
	}
	if p.Host.Hostname != "" {
		s.put("host.hostname", p.Host.Hostname, p.Spec.Host.Hostname.At)
	}
	for _, work := range p.Spec.CloudInitWork {
		path := "cloudInit." + work.What
		body := s[path].Body + work.Body
		s[path] = Setting{Text: "text " + digest(body), At: work.At, Body: body, UserText: true, meaning: "=" + body}
	}
}

// files leaves out those that only spell settings which are listed by themselves.
func (s settings) files(p plan.Plan, files []node.File) {
	spelling := []string{
		kubelet.ConfigPath(p.Spec.Bootstrapped), kubelet.EnvironmentPath, kubelet.CAPath, kubelet.KubeconfigPath, node.KubeletDir + "/bootstrap-kubeconfig",
		containerd.ConfigPath, "/etc/containerd/base-runtime-spec.json",
	}
	made := host.Plan(node.Host{Sysctls: p.Spec.Host.Sysctls, Modules: lo.PickBy(p.Spec.Host.Modules, func(_ string, m node.Module) bool { return m.Load.Value })},
		p.Facts, "", new(finding.List))
	spelling = append(spelling, lo.Map(made.Files, func(file node.File, _ int) string { return file.Path })...)
	for _, file := range files {
		if !file.UserText && slices.Contains(spelling, file.Path) {
			continue
		}
		traits := []string{"mode " + file.Octal(), "text " + digest(file.Content)}
		if !slices.Contains([]string{"", "root", "root:root", "0:0"}, file.Owner) {
			traits = append(traits, "owner "+file.Owner)
		}
		if file.Policy == node.AppendOnce {
			traits = append(traits, "appended")
		}
		if file.LinkTo != "" {
			traits = []string{"link to " + file.LinkTo}
		}
		text := strings.Join(traits, ", ")
		s["files."+file.Path] = Setting{Text: text, Body: file.Content, UserText: file.UserText, meaning: text + file.Content}
	}
}

// scripts are known by their place in their stage, since names serve only to order them.
func (s settings) scripts(p plan.Plan) {
	places := map[node.Stage]int{}
	for _, task := range p.Scripts.Tasks {
		body := strings.TrimRight(task.Content.Value, "\n") + "\n"
		if !strings.HasPrefix(body, "#!") {
			body = "#!/bin/bash\n" + body
		}
		places[task.Stage]++
		s[fmt.Sprintf("scripts.%s.%d", task.Stage, places[task.Stage])] = Setting{
			Text: task.Name + ", text " + digest(body), At: task.Content.At, Body: body, UserText: true, meaning: body,
		}
	}
	if p.Scripts.ContinueOnFailure {
		s.put("scripts.onFailure", node.ContinueOnFailure, p.Spec.Scripts.OnFailure.At)
	}
	if timeout := p.Scripts.Timeout; timeout > 0 {
		s.put("scripts.timeout", timeout.String(), p.Spec.Scripts.Timeout.At)
	}
}
