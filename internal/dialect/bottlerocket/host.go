package bottlerocket

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

const (
	httpsProxy = "HTTPS_PROXY"
	noProxy    = "NO_PROXY"
)

// proxied are the services that Bottlerocket gives its proxy.
var proxied = []string{"containerd", "kubelet"}

func (r *reader) host(in settings) {
	host := &r.spec.Host
	host.Sysctls, host.Hostname = in.Kernel.Sysctls, given(in.Network.Hostname)
	host.Nameservers, host.Domains = in.DNS.Nameservers, in.DNS.Domains
	for name, m := range in.Kernel.Modules {
		tree.MergeInto(&host.Modules, map[string]node.Module{name: node.Module(m)})
	}
	switch lockdown, path := in.Kernel.Lockdown, pathOf("kernel", "lockdown"); {
	case lockdown.Value == "none":
		r.findings.Notef(lockdown.At, "%s has no effect: the image's kernel command line decides it", path)
	case lockdown.Set:
		r.findings.Warnf(lockdown.At, "%s has no effect; put lockdown=%s on the image's kernel command line", path, lockdown.Value)
	}
	r.hosts(in.Network.Hosts)
	r.proxy(in.Network)
}

func (r *reader) hosts(in *tree.Value) {
	path := pathOf("network", "hosts")
	all := map[string]node.Texts{}
	for _, entry := range lo.Ternary(in.Is(tree.Map), []*tree.Value{in}, in.Elements()) {
		if len(entry.Items) != 2 || !entry.Items[0].Is(tree.String) {
			r.findings.Errorf(entry.At, `%s: want pairs of an address and its names, as in [["10.0.0.1", ["a.example.com"]]]`, path)
			break
		}
		address := entry.Items[0].Text
		all[address] = extend(all[address], tree.Decode[node.Texts](entry.Items[1], path, r.findings))
	}
	tree.MergeInto(&r.spec.Host.Hosts, all)
}

func (r *reader) proxy(in network) {
	proxy := given(in.Proxy)
	if !proxy.Set && len(in.NoProxy.Value) == 0 {
		return
	}
	direct := lo.Uniq(append(in.NoProxy.Value, alwaysDirect(r.spec)...))
	variables := map[string]node.Text{}
	for name, value := range map[string]node.Text{httpsProxy: proxy, noProxy: tree.Of(strings.Join(direct, ","), cmp.Or(in.NoProxy.At, proxy.At))} {
		if value.Set {
			variables[name], variables[strings.ToLower(name)] = value, value
		}
	}
	for _, service := range proxied {
		tree.MergeInto(&r.spec.Host.Environment, map[string]map[string]node.Text{service: variables})
	}
}

// alwaysDirect returns what Bottlerocket adds to no-proxy.
func alwaysDirect(spec node.Spec) []string {
	hosts := []string{"localhost", "127.0.0.1"}
	if endpoint, err := url.Parse(withScheme(spec.Cluster.Endpoint.Value)); err == nil && endpoint.Hostname() != "" {
		hosts = append(hosts, endpoint.Hostname())
	}
	return append(hosts, "."+cmp.Or(spec.Kubelet.Config.Get("clusterDomain").AsText(), "cluster.local"))
}

func withScheme(endpoint string) string {
	if endpoint = strings.TrimSpace(endpoint); strings.Contains(endpoint, "://") {
		return endpoint
	}
	return "https://" + endpoint
}
