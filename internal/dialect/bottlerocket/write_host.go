package bottlerocket

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/dialect/leftover"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

func (w *writer) host() {
	in := &w.left.Host
	w.out.Kernel.Sysctls = leftover.Move(&in.Sysctls)
	w.out.Kernel.Modules = lo.MapValues(leftover.Move(&in.Modules), func(m node.Module, _ string) module { return module(m) })
	w.out.DNS = dns{Nameservers: leftover.Move(&in.Nameservers), Domains: leftover.Move(&in.Domains)}
	w.out.Network.Hostname = leftover.Move(&in.Hostname)
	in.MountBPF = node.Switch{} // Bottlerocket always mounts it
	if hosts := leftover.Move(&in.Hosts); len(hosts) > 0 {
		w.out.Network.Hosts = tree.NewList(finding.Pos{}, lo.Map(sortedKeys(hosts), func(address string, _ int) *tree.Value {
			names := hosts[address]
			return tree.NewList(names.At, tree.NewString(address, names.At), tree.NewStrings(names.Value, names.At))
		})...)
	}
}

// proxy writes the proxy variables, less the hosts that Bottlerocket adds by itself.
func (w *writer) proxy(implied []string) {
	network := &w.out.Network
	network.Proxy = given(w.sharedVariable(httpsProxy))
	if direct := w.sharedVariable(noProxy); direct.Set {
		hosts := strings.FieldsFunc(direct.Value, func(r rune) bool { return r == ',' || r == ' ' })
		if hosts = lo.Without(hosts, implied...); len(hosts) > 0 {
			network.NoProxy = tree.Of(hosts, direct.At)
		}
	}
	if plain := given(w.sharedVariable("HTTP_PROXY")); plain.Set && plain.Value == network.Proxy.Value {
		w.findings.Warnf(plain.At, "Bottlerocket sends only HTTPS through its proxy, so HTTP_PROXY is left out; check that no registry is reached by plain HTTP")
	} else if plain.Set {
		w.left.Refuse(plain.At, "an HTTP_PROXY of its own")
	}
}

// sharedVariable takes a variable, in either case, that Bottlerocket can only give to both of its services.
func (w *writer) sharedVariable(name string) node.Text {
	takeFrom := func(service string) node.Text {
		variables, lower := w.left.Host.Environment[service], strings.ToLower(name)
		value := lo.Ternary(variables[name].Set, variables[name], variables[lower])
		delete(variables, name)
		delete(variables, lower)
		return value
	}
	common := takeFrom(node.DefaultEnvironment)
	values := lo.Map(proxied, func(service string, _ int) node.Text {
		return cmp.Or(takeFrom(service), takeFrom(service+".service"), common)
	})
	if values[0].Value != values[1].Value {
		w.left.Refuse(cmp.Or(values...).At, "a "+name+" that differs between containerd and kubelet")
	}
	return values[0]
}

// files writes the files that settings stand for, and takes the config fields that point at them.
func (w *writer) files() {
	k, config := &w.out.Kubernetes, w.left.Kubelet.Config
	podDir, certPath, keyPath := config.Get("staticPodPath").AsText(), config.Get("tlsCertFile").AsText(), config.Get("tlsPrivateKeyFile").AsText()
	k.StaticPods, w.out.PKI = map[string]staticPod{}, map[string]bundle{}
	w.left.Host.Files = lo.Reject(w.left.Host.Files, func(file node.UserFile, _ int) bool {
		pod := strings.TrimSuffix(path.Base(file.Path), path.Ext(file.Path))
		trusted := strings.TrimSuffix(strings.TrimPrefix(file.Path, bundlePrefix), bundleSuffix)
		switch {
		case file.Append || file.Path == "":
			return false
		case file.Path == certPath:
			k.ServerCert = encoded(file.Content)
			config.Take("tlsCertFile")
		case file.Path == keyPath:
			k.ServerKey = encoded(file.Content)
			config.Take("tlsPrivateKeyFile")
		case podDir != "" && path.Dir(file.Path) == path.Clean(podDir) && isName(pod) && !lo.HasKey(k.StaticPods, pod):
			k.StaticPods[pod] = staticPod{Enabled: tree.Of(true, file.At), Manifest: encoded(file.Content)}
			config.Take("staticPodPath")
		case file.Path == bundlePrefix+trusted+bundleSuffix && isName(trusted):
			w.out.PKI[trusted] = bundle{Data: encoded(file.Content), Trusted: true}
		default:
			return false
		}
		return true
	})
}

func (w *writer) storage() {
	in := &w.left.Disks
	if !in.Strategy.Set || in.Strategy.Value == node.StrategyNone {
		*in = node.Disks{Volumes: in.Volumes} // the rest only qualifies a strategy
		return
	}
	if in.Strategy.Value != node.StrategyRAID0 {
		strategy := leftover.Move(&in.Strategy)
		w.left.Refuse(strategy.At, "the disk strategy "+strategy.Value)
		return
	}
	at := leftover.Move(&in.Strategy).At
	prepare := storageCommand("init")
	if filesystem := leftover.Move(&in.Filesystem); filesystem.Set {
		prepare = append(prepare, "--filesystem", filesystem.Value)
	}
	if devices := leftover.Move(&in.Devices).Value; len(devices) > 0 {
		prepare = slices.Concat(prepare, []string{"--disks"}, devices)
	}
	commands := []node.Texts{tree.Of(prepare, at)}
	if bind := w.bindCommand(leftover.Move(&in.Binds), leftover.Move(&in.Unbound), at); bind != nil {
		commands = append(commands, tree.Of(bind, at))
	}
	// Karpenter's name, so that its own command replaces this one instead of following it.
	w.out.Commands = map[string]bootstrapCommand{"000-mount-instance-storage": {Commands: commands, Mode: tree.Of("always", at), Essential: true}}
}

// bindCommand returns nil when nothing is to be bound.
func (w *writer) bindCommand(binds, unbound node.Texts, at finding.Pos) []string {
	if !binds.Set && len(unbound.Value) == 0 {
		w.findings.Notef(at, "ephemeral-storage bind with no --dirs needs Bottlerocket 1.46 or later; for an older one, list disks.binds")
		return storageCommand("bind")
	}
	allowed := []string{node.KubeletDir, node.ContainerdDir, node.PodLogsDir, node.SOCIDir}
	dirs := lo.Without(binds.Or(allowed), unbound.Value...)
	for _, dir := range lo.Without(dirs, allowed...) {
		w.left.Refuse(binds.At, "a bind of "+dir)
	}
	if len(dirs) == 0 {
		return nil
	}
	return append(storageCommand("bind", "--dirs"), lo.ReplaceAll(dirs, node.SOCIDir, sociDir)...)
}
