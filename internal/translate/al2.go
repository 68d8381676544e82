package translate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/kubelet/catalog"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
	"github.com/nodeagent/nodeagent/internal/words"
)

// reservedDefaults follows a call whose --kube-reserved names only some resources. The others depend on
// the instance type, and Amazon's script works them out during the call.
const reservedDefaults = `
# On Amazon Linux 2, --kube-reserved replaces all that bootstrap.sh worked out, so put the rest back.
flags=/etc/systemd/system/kubelet.service.d/30-kubelet-extra-args.conf
if [[ -f $flags ]]; then
  reserved=$(jq -r '.kubeReserved | to_entries | map(.key + "=" + .value) | join(",")' ` + al2KubeletConfig + `)
  sed -i "s/--kube-reserved=/&$reserved,/" "$flags"
  systemctl daemon-reload
  systemctl restart kubelet
fi
`

// LowerKubeletConfig moves the kubelet config into flags, as bootstrap.sh takes no other. It returns the shell
// text to put before the call, for the fields that have no flag, and after it. Cluster DNS has an option, so it stays.
func LowerKubeletConfig(k *node.Kubelet, f *finding.List) (before, after string) {
	config := k.Config.Clone()
	if k.Config = nil; !config.Get("clusterDNS").IsEmpty() {
		k.SetConfig(config.Take("clusterDNS"), "clusterDNS")
	}
	config.Take("apiVersion")
	config.Take("kind")
	// Stock kubelet takes a flag for the whole map.
	if hard := config.Get("evictionHard"); !hard.IsEmpty() {
		config.Set(tree.Merge(tree.Encode(node.DefaultEvictionHard(), hard.At), hard), "evictionHard")
	}
	if reserved := config.Get("kubeReserved"); !reserved.IsEmpty() && !lo.Every(reserved.Keys(), []string{"cpu", "ephemeral-storage", "memory"}) {
		after = reservedDefaults
	}
	k.Args = withFlagsOf(config, k.Args)

	if config = withoutEmptyMaps(config); config != nil {
		f.Notef(config.Get(config.Keys()[0]).KeyAt, "kubelet has no flag for %s, so the script edits its config file, and needs jq for that", strings.Join(config.Keys(), ", "))
		before = fmt.Sprintf("config=%s\njq %s \"$config\" > \"$config.new\" && mv \"$config.new\" \"$config\" || exit 1\n", al2KubeletConfig, words.ShellQuote(". * "+config.String()))
	}
	return before, after
}

// withFlagsOf takes each field that every release has a flag for out of the config, and returns args with those flags.
func withFlagsOf(config *tree.Value, args []node.Arg) []node.Arg {
	given := lo.KeyBy(args, func(arg node.Arg) string { return arg.Name })
	for _, name := range slices.Sorted(maps.Keys(catalog.Flags())) {
		flag := catalog.Flags()[name]
		if flag.Path == nil || flag.First != catalog.Oldest || flag.Last != catalog.Newest || config.Get(flag.Path...) == nil {
			continue
		}
		if text, ok := flagText(flag.Type, config.Get(flag.Path...)); lo.HasKey(given, name) {
			config.Take(flag.Path...)
		} else if ok {
			args = append(slices.Clip(args), node.Arg{Name: name, Value: text, At: config.Take(flag.Path...).At})
		}
	}
	return args
}

// flagText reports false for a value that is better off in the file, where no unit's quoting can reach it.
func flagText(t catalog.Type, v *tree.Value) (string, bool) {
	var entries []string
	switch t {
	case catalog.Pairs, catalog.Switches, catalog.Thresholds:
		entries = lo.Map(v.Keys(), func(key string, _ int) string {
			return key + lo.Ternary(t == catalog.Thresholds, "<", "=") + v.Get(key).Text
		})
	case catalog.Strings:
		entries = lo.Map(v.Items, func(item *tree.Value, _ int) string { return item.Text })
	default:
		entries = []string{v.Text}
	}
	plain := !slices.ContainsFunc(entries, func(entry string) bool { return strings.ContainsAny(strings.TrimSuffix(entry, "%"), ",%$'\"\\ \t\r\n") })
	text := strings.Join(entries, ",")
	return text, plain && (text != "" || v.IsScalar())
}

func withoutEmptyMaps(v *tree.Value) *tree.Value {
	if !v.Is(tree.Map) {
		return v
	}
	maps.DeleteFunc(v.Fields, func(_ string, field *tree.Value) bool { return withoutEmptyMaps(field) == nil })
	return lo.Ternary(v.IsEmpty(), nil, v)
}
