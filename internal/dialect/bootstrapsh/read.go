package bootstrapsh

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

const defaultPauseVersion = "3.5"

// Read returns what a call of bootstrap.sh asks for. Pass args through WithDefaults first.
func Read(args []string, at finding.Pos, f *finding.List) node.Spec {
	return read(wordsAt(args, at), at, f)
}

// A call is a command line sorted into option values and other words.
type call struct {
	values map[string]word
	strays []stray
	f      *finding.List
}

func read(words []word, at finding.Pos, f *finding.List) node.Spec {
	c := split(words, f)
	spec := node.Spec{Joins: node.Switch{Value: true, Set: true, At: at}, Bootstrapped: true}
	spec.Cluster = node.Cluster{
		Name:                 c.clusterName(at),
		Endpoint:             c.text(optEndpoint),
		CertificateAuthority: c.text(optCA),
		ID:                   c.text(optClusterID),
		Outpost:              c.toggle(optOutpost),
	}
	c.network(&spec)
	c.runtime(&spec.Containerd)
	if flags := c.text(optKubeletArgs); flags.Set {
		spec.Kubelet.Flags = []node.Text{flags}
	}
	spec.Kubelet.UseENILimit = c.toggle(optUseMaxPods)
	spec.Disks.Strategy = c.choice(optLocalDisks, strategies...)
	spec.Host.MountBPF = c.toggle(optMountBPF)
	c.retries()
	return spec
}

func split(words []word, f *finding.List) *call {
	c := &call{values: map[string]word{}, f: f}
	after := ""
	for i := 0; i < len(words); i++ {
		w := words[i]
		switch {
		case WantsHelp([]string{w.text}):
			f.Errorf(w.at, "with %s, bootstrap.sh only prints its usage; remove it", w.text)
		case !isOption(w.text):
			c.strays = append(c.strays, stray{word: w, index: i, after: after})
		case i+1 == len(words):
			f.Errorf(w.at, "bootstrap.sh: %s has no value; if that is a variable that may be empty, put it in double quotes", w.text)
		case isOption(words[i+1].text):
			f.Errorf(w.at, "bootstrap.sh: %s has no value before %s; if that is a variable that may be empty, put it in double quotes",
				w.text, words[i+1].text)
		default:
			i++
			c.set(w.text, words[i])
			after = w.text
		}
	}
	return c
}

func (c *call) set(name string, value word) {
	if hasCurlyQuotes(value.text) {
		c.f.Errorf(value.at, "bootstrap.sh: the value of %s has typographic quotes, which the shell takes for letters; retype them as ' or \"", name)
		return
	}
	if earlier := c.values[name]; strings.TrimSpace(earlier.text) != "" && earlier.text != value.text {
		if name == optKubeletArgs {
			c.f.Warnf(earlier.at, "bootstrap.sh keeps only the last %s, so this one's flags are lost; join them into one", name)
		} else {
			c.f.Notef(earlier.at, "bootstrap.sh: %s is given again later, and the last value counts", name)
		}
	}
	c.values[name] = value
}

// text returns an option's value. As in EKS's script, an empty one means the default.
func (c *call) text(name string) node.Text {
	value := c.values[name]
	if text := strings.TrimSpace(value.text); text != "" {
		return tree.Of(text, value.at)
	}
	return node.Text{}
}

func (c *call) choice(name string, allowed ...string) node.Text {
	return choose("bootstrap.sh: "+name, c.text(name), allowed, c.f)
}

// choose returns the allowed value that was given, in any case.
func choose(what string, given node.Text, allowed []string, f *finding.List) node.Text {
	lower := strings.ToLower(given.Value)
	switch {
	case !given.Set:
	case node.IsUnknown(given.Value):
		f.Notef(given.At, "%s is known only at boot, so the preview shows the default", what)
	case slices.Contains(allowed, lower):
		return tree.Of(lower, given.At)
	default:
		f.Errorf(given.At, "%s is %s; want %s%s", what, excerpt(given.Value), strings.Join(allowed, " or "), finding.DidYouMean(lower, allowed))
	}
	return node.Text{}
}

func (c *call) toggle(name string) node.Switch {
	if given := c.choice(name, "true", "false"); given.Set {
		return tree.Of(given.Value == "true", given.At)
	}
	return node.Switch{}
}

// cidr returns a service range. None is what the AWS CLI prints for one that the cluster lacks.
func (c *call) cidr(name string) node.Text {
	return lo.Ternary(c.text(name).Value == "None", node.Text{}, c.text(name))
}

func (c *call) network(spec *node.Spec) {
	family, v4, v6 := c.choice(optIPFamily, "ipv4", "ipv6"), c.cidr(optIPv4CIDR), c.cidr(optIPv6CIDR)
	if v6.Set && !node.IsUnknown(v6.Value) {
		if family.Value == "ipv4" {
			c.f.Errorf(v6.At, "bootstrap.sh: %s contradicts %s ipv4; remove one of them", optIPv6CIDR, optIPFamily)
		} else if !family.Set {
			family = tree.Of("ipv6", v6.At)
		}
	}
	spec.Cluster.IPFamily, spec.Cluster.ServiceCIDR = family, v4
	if family.Value == "ipv6" || !family.Set && !v4.Set {
		spec.Cluster.ServiceCIDR = v6
		if v4.Set {
			c.f.Notef(v4.At, "bootstrap.sh: %s has no effect on an IPv6 cluster", optIPv4CIDR)
		}
	}
	dns := c.text(optDNS)
	if addresses := strings.Fields(strings.ReplaceAll(dns.Value, ",", " ")); len(addresses) > 0 {
		spec.Kubelet.SetConfig(tree.NewStrings(addresses, dns.At), "clusterDNS")
	}
}

func (c *call) runtime(containerd *node.Containerd) {
	containerd.ConfigFile = c.text(optContainerdFile)
	switch name := c.text(optRuntime); strings.ToLower(name.Value) {
	case "dockerd", "docker":
		c.f.Warnf(name.At, "bootstrap.sh: %s %s went in Kubernetes 1.24, so the node runs containerd; remove the option", optRuntime, name.Value)
	default:
		c.choice(optRuntime, "containerd")
	}
	for _, name := range []string{optDockerBridge, optDockerConfig} {
		if given := c.text(name); given.Set {
			c.f.Notef(given.At, "bootstrap.sh: %s has no effect, since the node runs containerd and not docker", name)
		}
	}
	moot := []string{optPauseAccount, optPauseVersion}
	if image := c.text(optPauseImage); image.Set {
		containerd.PauseImage = tree.Of(image.Value+":"+cmp.Or(c.text(optPauseVersion).Value, defaultPauseVersion), image.At)
		moot = moot[:1]
	}
	for _, name := range moot {
		if given := c.text(name); given.Set {
			c.f.Notef(given.At, "bootstrap.sh: %s has no effect; to replace the pause image, name its repository in PAUSE_CONTAINER_IMAGE", name)
		}
	}
}

func (c *call) retries() {
	given := c.text(optRetries)
	if !given.Set {
		return
	}
	if _, err := strconv.ParseUint(given.Value, 10, 32); err != nil && !node.IsUnknown(given.Value) {
		c.f.Warnf(given.At, "bootstrap.sh: %s is %s; want a whole number, or remove the option", optRetries, excerpt(given.Value))
		return
	}
	c.f.Notef(given.At, "bootstrap.sh: %s has no effect, since look-ups retry until a deadline", optRetries)
}
