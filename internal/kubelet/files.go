package kubelet

import (
	"strings"

	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
	"github.com/nodeagent/nodeagent/internal/words"
)

func file(path, content string, policy node.Policy) node.File {
	return node.File{Path: path, Mode: 0o644, Content: content, Policy: policy, Service: node.KubeletService}
}

// secret keeps a file from other users, and its body out of a dry-run.
func secret(f node.File) node.File {
	f.Mode, f.UserText = 0o600, true
	return f
}

func (p planner) files(config *tree.Value, flags []node.Arg) []node.File {
	configFile := file(ConfigPath(p.options.Bootstrapped), config.JSON(), node.KeepJSONEdits)
	if !config.Get("staticPodURLHeader").IsEmpty() {
		configFile = secret(configFile)
	}
	environment := file(EnvironmentPath, words.Assignment(ArgsVariable, strings.Join(FlagText(flags), " ")), node.KeepEdits)
	if p.spec.Kubelet.Arg("manifest-url-header").Set {
		environment = secret(environment)
	}
	if p.standalone() {
		return []node.File{configFile, environment}
	}
	return []node.File{configFile, environment, file(CAPath, p.id.CA, node.Replace), p.kubeconfig()}
}

// bootstrapsTLS reports whether kubelet trades our credential for a certificate, and writes its own kubeconfig.
func (p planner) bootstrapsTLS() bool {
	return p.id.Outpost || p.spec.Kubelet.BootstrapToken.Value != ""
}

func (p planner) kubeconfig() node.File {
	at := eksDefault()
	named := func(name, key string, value *tree.Value) *tree.Value {
		entry := tree.Encode(map[string]string{"name": name}, at)
		entry.Set(value, key)
		return tree.NewList(at, entry)
	}
	config := tree.Encode(map[string]string{"apiVersion": "v1", "kind": "Config", "current-context": "kubelet"}, at)
	config.Set(named("kubernetes", "cluster", tree.Encode(map[string]string{"server": p.id.Endpoint, "certificate-authority": CAPath}, at)), "clusters")
	config.Set(named("kubelet", "context", tree.Encode(map[string]string{"cluster": "kubernetes", "user": "kubelet"}, at)), "contexts")
	config.Set(named("kubelet", "user", p.credential()), "users")

	kubeconfig := file(KubeconfigPath, config.YAML(), node.Replace)
	if p.bootstrapsTLS() {
		kubeconfig.Path = bootstrapKubeconfigPath
	}
	if p.spec.Kubelet.BootstrapToken.Value != "" {
		return secret(kubeconfig)
	}
	return kubeconfig
}

func (p planner) credential() *tree.Value {
	at := eksDefault()
	user := tree.NewMap(at)
	if token := p.spec.Kubelet.BootstrapToken.Value; token != "" {
		put(user, "token", strings.TrimSpace(token), at)
		return user
	}
	cluster := p.id.ClusterName
	if p.id.Outpost {
		cluster = p.id.ClusterID
	}
	put(user, "exec.apiVersion", ExecAPIVersion, at)
	put(user, "exec.command", node.AgentPath, at)
	put(user, "exec.args", []string{"token", "--cluster-name", cluster, "--region", p.facts.Instance.Region}, at)
	return user
}
