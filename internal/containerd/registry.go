package containerd

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

const (
	defaultRegistryPath = "/etc/containerd/certs.d:/etc/docker/certs.d"
	everyRegistry       = "*"
	// Docker Hub's images are named docker.io, and served from another host.
	dockerHub, dockerHubServer = "docker.io", "registry-1.docker.io"
	// maxRegistries bounds the files, each of which may repeat the mirrors of every registry.
	maxRegistries = 256
)

var hostPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^([A-Za-z0-9][A-Za-z0-9._-]*|\[[0-9A-Fa-f:.]+\])(:[0-9]+)?$`)
})

// isHost also makes sure that the name is one harmless folder name.
func isHost(name string) bool { return len(name) < 256 && hostPattern().MatchString(name) }

// planRegistries adds the credentials, and moves mirrors and TLS settings out of the config into
// hosts.toml files: beside config_path they keep CRI from loading, and containerd 2 has no TLS settings.
func (p *planner) planRegistries(spec node.Containerd) []node.File {
	p.addCredentials(spec.Credentials)
	mirrors, tls := p.takeMirrors(spec.Mirrors), p.takeTLS()
	hosts := lo.Union(lo.Keys(mirrors), lo.Keys(tls))
	if len(hosts) == 0 {
		return nil
	}
	if len(hosts) > maxRegistries {
		p.findings.Errorf(finding.Pos{}, "the registries with mirrors or TLS settings are past the limit of %d", maxRegistries)
		return nil
	}
	p.fill(tree.NewString(defaultRegistryPath, finding.Rule("mirrors are kept in hosts.toml files")), registryPath)
	dir, _, _ := strings.Cut(p.get(registryPath).Text, ":")
	if !path.IsAbs(dir) && !node.IsUnknown(dir) {
		p.findings.Errorf(p.get(registryPath).At, "containerd config: registry.config_path must start with an absolute path")
		return nil
	}
	slices.Sort(hosts)
	return lo.Map(hosts, func(host string, _ int) node.File {
		// containerd reads these at each pull, so no service need restart.
		return node.File{Path: path.Join(dir, lo.Ternary(host == everyRegistry, "_default", host), "hosts.toml"), Mode: 0o644,
			Content: hostsFile(host, lo.ValueOr(mirrors, host, mirrors[everyRegistry]), tls)}
	})
}

// keepRegistryPathReadable stays off the transfer service, which would take a list of folders for one
// folder's name and so ignore every mirror. discard_unpacked_layers has that effect by itself.
func (p *planner) keepRegistryPathReadable() {
	if p.release >= 21 && strings.Contains(p.get(registryPath).AsText(), ":") && p.get(images+"/discard_unpacked_layers").AsText() != "true" {
		p.fill(tree.NewBool(true, finding.Rule("the transfer service cannot read a config_path of several folders")), images+"/use_local_image_pull")
	}
}

// checkHost returns a registry's name, without the scheme that people often add.
func (p *planner) checkHost(name string, at finding.Pos) (string, bool) {
	host := strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(name, "https://"), "http://"), "/")
	if !isHost(host) && !node.IsUnknown(host) {
		p.findings.Errorf(at, "registry %q is not a host name; write it as in an image's name, such as docker.io or example.com:5000", host[strings.LastIndex(host, "@")+1:])
	}
	return host, isHost(host)
}

func (p *planner) addCredentials(credentials map[string]node.RegistryCredential) {
	for _, name := range slices.Sorted(maps.Keys(credentials)) {
		c := credentials[name]
		host, ok := p.checkHost(name, cmp.Or(c.Username.At, c.Password.At, c.Auth.At, c.IdentityToken.At))
		for key, value := range map[string]node.Text{"username": c.Username, "password": c.Password, "auth": c.Auth, "identitytoken": c.IdentityToken} {
			if ok && value.Value != "" {
				p.set(tree.NewString(value.Value, value.At), images+"/registry/configs/*/auth/"+key, serverOf(host))
			}
		}
	}
}

func serverOf(host string) string { return lo.Ternary(host == dockerHub, dockerHubServer, host) }

func (p *planner) takeMirrors(given map[string]node.Texts) map[string][]*url.URL {
	lists := map[string]*tree.Value{}
	inConfig := p.tableOf(registryPath, 1).Take("mirrors")
	for _, name := range inConfig.Keys() {
		lists[name] = inConfig.Get(name, "endpoint")
	}
	for name, endpoints := range given {
		lists[name] = tree.NewStrings(endpoints.Value, endpoints.At)
	}
	mirrors := map[string][]*url.URL{}
	for _, name := range slices.Sorted(maps.Keys(lo.PickBy(lists, func(_ string, list *tree.Value) bool { return list != nil }))) {
		host, ok := everyRegistry, true
		if name != everyRegistry && name != "_default" {
			host, ok = p.checkHost(name, lists[name].At)
		}
		if ok {
			mirrors[host] = p.endpoints(host, lists[name])
		}
	}
	return mirrors
}

func (p *planner) endpoints(host string, list *tree.Value) []*url.URL {
	const maxEndpoints = 32
	if len(list.Items) > maxEndpoints {
		p.findings.Errorf(list.At, "the mirrors of %s are past the limit of %d", host, maxEndpoints)
		return nil
	}
	var endpoints []*url.URL
	for i, item := range list.Elements() {
		switch u := parseEndpoint(item.Text); {
		case node.IsUnknown(item.Text):
			endpoints = append(endpoints, &url.URL{Scheme: "https", Host: node.Unknown})
		case u == nil:
			p.findings.Errorf(item.At, "mirror %d of %s is not an http or https URL such as https://mirror.example.com", i+1, host)
		case u.User != nil:
			p.findings.Errorf(item.At, "mirror %d of %s has a login in its URL, which containerd ignores; give it as credentials for %s", i+1, host, u.Host)
		default:
			endpoints = append(endpoints, u)
		}
	}
	return lo.UniqBy(endpoints, (*url.URL).String)
}

// parseEndpoint reads a mirror as CRI did: without a scheme it is https, unless it is this machine.
func parseEndpoint(endpoint string) *url.URL {
	endpoint = strings.TrimSpace(endpoint)
	hasScheme := strings.Contains(endpoint, "://")
	u, err := url.Parse(lo.Ternary(hasScheme, "", "https://") + endpoint)
	if err != nil || len(endpoint) > 1024 || u.Scheme != "http" && u.Scheme != "https" || !isHost(u.Host) || u.RawQuery != "" || u.Fragment != "" {
		return nil
	}
	if address, _ := netip.ParseAddr(u.Hostname()); !hasScheme && (u.Hostname() == "localhost" || address.IsLoopback()) {
		u.Scheme = "http"
	}
	u.Path, u.RawPath = strings.TrimRight(u.Path, "/"), ""
	return u
}

// takeTLS returns each host's TLS settings as the lines of a hosts.toml.
func (p *planner) takeTLS() map[string]string {
	registry, lines := p.tableOf(registryPath, 1), map[string]string{}
	configs := registry.Get("configs")
	for _, name := range configs.Keys() {
		old := configs.Take(name, "tls")
		if configs.Get(name).IsEmpty() {
			configs.Take(name)
		}
		if old == nil || isZero(old) {
			continue
		}
		settings := tree.NewMap(old.At)
		if skip, _ := old.Get("insecure_skip_verify").AsBool(); skip {
			settings.Set(tree.NewBool(true, old.At), "skip_verify")
		}
		if old.Get("ca_file").AsText() != "" {
			settings.Set(old.Get("ca_file"), "ca")
		}
		if cert := old.Get("cert_file").AsText(); cert != "" {
			settings.Set(tree.NewList(old.At, tree.NewStrings([]string{cert, old.Get("key_file").AsText()}, old.At)), "client")
		}
		if host, ok := p.checkHost(name, old.At); ok {
			lines[lo.Ternary(host == dockerHubServer, dockerHub, host)] = settings.TOML()
		}
	}
	if configs.IsEmpty() {
		registry.Take("configs")
	}
	return lines
}

// hostsFile is written by hand because its tables are tried in order. With no server, the registry itself comes last.
func hostsFile(host string, endpoints []*url.URL, tls map[string]string) string {
	var out strings.Builder
	out.WriteString(tls[host])
	for _, endpoint := range endpoints {
		fmt.Fprintf(&out, "\n[host.%q]\ncapabilities = ['pull', 'resolve']\n%s", endpoint, tls[endpoint.Host])
		if endpoint.Path != "" && !strings.HasSuffix(endpoint.Path, "/v2") {
			out.WriteString("override_path = true\n") // a mirror's path was always taken as the API's root
		}
	}
	if len(endpoints) == 0 {
		out.WriteString("\n[host]\n") // containerd 1 rejects a file without this table
	}
	return strings.TrimPrefix(out.String(), "\n")
}
