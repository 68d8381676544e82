package kubelet

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/kubelet/catalog"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// Settings returns what a normalized Spec asks of kubelet as one config, with the flags folded in and
// no defaults, and the flags that have no config field. A flag with a bad value is reported and left out.
func Settings(k node.Kubelet, f *finding.List) (config *tree.Value, rest []node.Arg) {
	config = tree.NewMap(finding.Pos{})
	if k.Config.Is(tree.Map) {
		config = k.Config.Clone()
	}
	settings := readFlags(k.Args, f)
	applyFlags(config, settings)
	for _, s := range settings {
		if s.flag.Path == nil {
			rest = append(rest, s.arg)
		}
	}
	return config, rest
}

// A setting is a flag with its value as the config would hold it.
type setting struct {
	arg   node.Arg
	flag  catalog.Flag
	value *tree.Value
}

// moves reports whether the flag goes into the config file, where a map merges by key over the defaults.
func (s setting) moves() bool { return s.flag.IsMap() && s.flag.Path != nil && s.value.Is(tree.Map) }

func readFlags(args []node.Arg, f *finding.List) []setting {
	var settings []setting
	for _, arg := range args {
		flag := catalog.Flags()[arg.Name]
		value, err := flagValue(flag.Type, arg.Value, arg.At)
		if err != nil {
			f.Errorf(arg.At, "kubelet flag --%s: %v", arg.Name, err)
			continue
		}
		settings = append(settings, setting{arg, flag, value})
	}
	return settings
}

// applyFlags lays flags over a config. As in kubelet, a list replaces the config's and adds to an earlier flag's.
func applyFlags(config *tree.Value, settings []setting) {
	lists := map[string]*tree.Value{}
	for _, s := range settings {
		if s.flag.Path == nil {
			continue
		}
		earlier, value := config.Get(s.flag.Path...), s.value.Clone()
		switch list := lists[s.arg.Name]; {
		case list != nil && list == earlier && value.Is(tree.List):
			list.Items = append(list.Items, value.Items...)
			continue
		case value.Is(tree.Map) && value.IsEmpty():
			value.Overrode = earlier
		default:
			value = tree.Merge(earlier, value)
		}
		if value.Is(tree.List) {
			lists[s.arg.Name] = value
		}
		config.Set(value, s.flag.Path...)
	}
}

func flagValue(t catalog.Type, text string, at finding.Pos) (*tree.Value, error) {
	switch t {
	case catalog.Strings:
		return listValue(text, at)
	case catalog.Pairs:
		return mapValue(text, "=", catalog.String, at)
	case catalog.Switches:
		return mapValue(text, "=", catalog.Bool, at)
	case catalog.Thresholds:
		return mapValue(text, "<", catalog.String, at)
	case catalog.Headers:
		return headersValue(text, at)
	case catalog.Modules:
		return modulesValue(text, at)
	case catalog.ReservedMemory:
		return reservedMemoryValue(text, at)
	}
	return scalarValue(t, text, at)
}

func scalarValue(t catalog.Type, text string, at finding.Pos) (*tree.Value, error) {
	if node.IsUnknown(text) {
		return tree.NewString(text, at), nil
	}
	switch t {
	case catalog.Bool:
		b, err := strconv.ParseBool(text)
		return tree.NewBool(b, at), wanted(err == nil, "true or false", text)
	case catalog.Int32, catalog.Int64, catalog.Uint32:
		n, err := strconv.ParseInt(text, 0, 64)
		return tree.NewInt(n, at), wanted(err == nil && t.Holds(n), t.Describe(), text)
	case catalog.Float:
		n, err := strconv.ParseFloat(text, 64)
		return tree.Encode(n, at), wanted(err == nil && !math.IsNaN(n), t.Describe(), text)
	case catalog.Duration:
		_, err := time.ParseDuration(text)
		return tree.NewString(text, at), wanted(err == nil, t.Describe(), text)
	}
	return tree.NewString(text, at), nil
}

func wanted(ok bool, what, text string) error {
	if ok {
		return nil
	}
	return fmt.Errorf("want %s, not %.60q", what, text)
}

// listValue keeps empty entries and spaces, as kubelet does, so that the checks see them.
func listValue(text string, at finding.Pos) (*tree.Value, error) {
	if text == "" {
		return tree.NewList(at), nil
	}
	return tree.NewStrings(strings.Split(text, ","), at), wanted(!strings.Contains(text, `"`), "a,b with no inner quotes", text)
}

func mapValue(text, separator string, element catalog.Type, at finding.Pos) (*tree.Value, error) {
	out := tree.NewMap(at)
	for _, entry := range entries(text, ",") {
		key, value, ok := strings.Cut(entry, separator)
		if !ok && node.IsUnknown(entry) {
			key, value = node.Unknown, node.Unknown
		} else if !ok {
			return nil, wanted(false, "name"+separator+"value", entry)
		}
		parsed, err := scalarValue(element, strings.TrimSpace(value), at)
		if err != nil {
			return nil, fmt.Errorf("%.60s: %w", key, err)
		}
		out.Set(parsed, strings.TrimSpace(key))
	}
	return out, nil
}

func headersValue(text string, at finding.Pos) (*tree.Value, error) {
	headers := map[string][]string{}
	for _, entry := range entries(text, ",") {
		name, value, ok := strings.Cut(entry, ":")
		if !ok && !node.IsUnknown(entry) {
			return nil, errors.New("want name:value for each header") // which may be a secret
		}
		headers[name] = append(headers[name], strings.TrimSpace(value))
	}
	return tree.Encode(headers, at), nil
}

func modulesValue(text string, at finding.Pos) (*tree.Value, error) {
	list := tree.NewList(at)
	for _, entry := range entries(text, ",") {
		pattern, level, _ := strings.Cut(entry, "=")
		verbosity, err := scalarValue(catalog.Uint32, level, at)
		if err != nil && !node.IsUnknown(entry) {
			return nil, wanted(false, "pattern=level", entry)
		}
		item := tree.NewMap(at)
		item.Set(tree.NewString(pattern, at), "filePattern")
		item.Set(verbosity, "verbosity")
		list.Items = append(list.Items, item)
	}
	return list, nil
}

func reservedMemoryValue(text string, at finding.Pos) (*tree.Value, error) {
	if node.IsUnknown(text) {
		return tree.NewString(node.Unknown, at), nil
	}
	list := tree.NewList(at)
	for _, entry := range entries(text, ";") {
		number, pairs, _ := strings.Cut(entry, ":")
		numaNode, nodeErr := scalarValue(catalog.Int32, number, at)
		limits, limitsErr := mapValue(pairs, "=", catalog.String, at)
		if nodeErr != nil || limitsErr != nil || limits.IsEmpty() {
			return nil, wanted(false, "a NUMA node and its limits, such as 0:memory=1Gi", entry)
		}
		item := tree.NewMap(at)
		item.Set(numaNode, "numaNode")
		item.Set(limits, "limits")
		list.Items = append(list.Items, item)
	}
	return list, nil
}

// commandLine returns the flags sorted by name. A repeat replaces the earlier flag, unless kubelet adds them up.
func commandLine(args []node.Arg) []node.Arg {
	slices.SortStableFunc(args, func(a, b node.Arg) int { return strings.Compare(a.Name, b.Name) })
	var out []node.Arg
	for _, arg := range args {
		if last := len(out) - 1; last >= 0 && out[last].Name == arg.Name && !catalog.Flags()[arg.Name].Accumulates() {
			arg.Overrode, out = new(out[last]), out[:last]
		}
		out = append(out, arg)
	}
	return out
}
