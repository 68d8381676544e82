package kubelet

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

const (
	providerDir        = "/etc/eks/image-credential-provider"
	providerConfigPath = providerDir + "/config.json"
	ecrProvider        = "ecr-credential-provider"
)

// A provider is an entry of kubelet's CredentialProviderConfig.
type provider struct {
	Name          string     `json:"name"`
	APIVersion    string     `json:"apiVersion"`
	MatchImages   []string   `json:"matchImages"`
	CacheDuration string     `json:"defaultCacheDuration"`
	Args          []string   `json:"args"`
	Env           []variable `json:"env"`
}

type variable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// ecrImages matches ECR's hosts in every partition.
func (p planner) ecrImages() []string {
	patterns := []string{
		"*.dkr.ecr.*.amazonaws.com", "*.dkr-ecr.*.on.aws",
		"*.dkr.ecr.*.amazonaws.com.cn", "*.dkr-ecr.*.on.amazonwebservices.com.cn",
		"*.dkr.ecr-fips.*.amazonaws.com", "*.dkr-ecr-fips.*.on.aws",
		"*.dkr.ecr.*.c2s.ic.gov", "*.dkr.ecr.*.sc2s.sgov.gov", "*.dkr.ecr.*.cloud.adc-e.uk", "*.dkr.ecr.*.csp.hci.ic.gov",
		"*.dkr.ecr.*.amazonaws.eu", "public.ecr.aws",
	}
	if p.atLeast(32) { // the plugins of earlier images do not know this host
		patterns = append(patterns, "ecr-public.aws.com")
	}
	return patterns
}

// credentialFiles returns the image credential providers' config, or nothing when all are turned off.
func (p planner) credentialFiles() []node.File {
	asked := map[string]node.CredentialProvider{ecrProvider: {MatchImages: tree.Of(p.ecrImages(), eksDefault())}}
	tree.MergeInto(&asked, p.spec.Kubelet.CredentialProviders)
	var providers []provider
	var links []node.File
	for _, name := range slices.Sorted(maps.Keys(asked)) {
		if !asked[name].Enabled.Or(true) {
			continue
		}
		p.judgeProvider(name, asked[name])
		entry := newProvider(name, asked[name])
		if name == ecrProvider && !p.facts.Image.ECRPlugin {
			entry.Args = []string{"ecr-credentials"}
			links = append(links, node.File{Path: ECRPluginPath, Mode: 0o777, LinkTo: node.AgentPath, Service: node.KubeletService})
		}
		providers = append(providers, entry)
	}
	if len(providers) == 0 {
		return nil
	}
	at := eksDefault()
	config := tree.Encode(map[string]string{"apiVersion": "kubelet.config.k8s.io/v1", "kind": "CredentialProviderConfig"}, at)
	put(config, "providers", providers, at)
	configFile := file(providerConfigPath, config.JSON(), node.KeepJSONEdits)
	if slices.ContainsFunc(providers, func(entry provider) bool { return len(entry.Env) > 0 }) {
		configFile = secret(configFile)
	}
	return append(links, configFile)
}

func (p planner) judgeProvider(name string, asked node.CredentialProvider) {
	at := cmp.Or(asked.Enabled.At, asked.MatchImages.At, asked.CacheDuration.At)
	switch {
	case strings.ContainsAny(name, "/ ") || strings.Trim(name, ".") == "":
		p.findings.Errorf(at, "credential provider %.60q: want the name of a program in %s, with no / or spaces", name, providerDir)
	case len(asked.MatchImages.Value) == 0:
		p.findings.Errorf(at, "credential provider %s serves no images; give it image patterns", name)
	case name != ecrProvider:
		p.findings.Notef(at, "credential provider %s: kubelet starts only if the image or a script puts that program in %s", name, providerDir)
	}
	for _, pattern := range asked.MatchImages.Value {
		if _, err := url.Parse("https://" + pattern); err != nil || strings.Contains(pattern, "://") {
			p.findings.Errorf(asked.MatchImages.At, "credential provider %s: want a pattern such as *.example.com, with no scheme, not %.60q", name, pattern)
		}
	}
	if d, err := time.ParseDuration(asked.CacheDuration.Or("0s")); (err != nil || d < 0) && !node.IsUnknown(asked.CacheDuration.Value) {
		p.findings.Errorf(asked.CacheDuration.At, "credential provider %s: want a cache duration such as 30m or 12h, not %.40q", name, asked.CacheDuration.Value)
	}
}

func newProvider(name string, asked node.CredentialProvider) provider {
	entry := provider{
		Name:          name,
		APIVersion:    ProviderAPIVersion,
		MatchImages:   asked.MatchImages.Value,
		CacheDuration: asked.CacheDuration.Or("12h0m0s"),
	}
	for _, key := range slices.Sorted(maps.Keys(asked.Environment)) {
		entry.Env = append(entry.Env, variable{key, asked.Environment[key].Value})
	}
	return entry
}
