// Package check finds what would stop kubelet, or leave a node quietly other than as written.
package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/kubelet/catalog"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// A Checker judges settings for one kubelet on one machine.
type Checker struct {
	Version  node.Version
	Machine  Machine
	Findings *finding.List
}

// Machine is what settings must fit. A figure is zero while it is unknown.
type Machine struct {
	Type      string
	CPUs      int
	MemoryMiB int
	CgroupV1  bool
}

func (c Checker) newer() bool { return c.Version.AtLeast(1, catalog.Newest+1) }

// unknown reports a name that the catalogue lacks, and whether to pass it on: a newer kubelet may well have it.
func (c Checker) unknown(at finding.Pos, format string, args ...any) (keep bool) {
	if c.newer() {
		c.Findings.Warnf(at, "%s (passed on, since kubelet %s is newer than 1.%d, the last that is known)", fmt.Sprintf(format, args...), c.Version, catalog.Newest)
	} else {
		c.Findings.Errorf(at, format, args...)
	}
	return c.newer()
}

// oneOf reports a word that is not among those allowed.
func (c Checker) oneOf(at finding.Pos, subject, word string, allowed []string) bool {
	if slices.Contains(allowed, word) || node.IsUnknown(word) {
		return true
	}
	c.unknown(at, "%s: %.60q is not one of %s%s", subject, word, strings.Join(allowed, ", "), finding.DidYouMean(word, allowed))
	return false
}

// A view is the effective config under judgement. Its getters take dotted paths, and treat what is known
// only at boot as absent.
type view struct {
	Checker
	config *tree.Value
	flags  map[string]string // the flag that was given for each path
	// gatesUnknown is set when any feature gate is known only at boot.
	gatesUnknown bool
}

// Config judges the effective config, whose types are sound. The args are the flags that went into it.
func (c Checker) Config(config *tree.Value, args []node.Arg) {
	v := view{Checker: c, config: config, flags: map[string]string{}}
	v.gatesUnknown = v.unknownAny("featureGates")
	for _, arg := range args {
		v.flags[strings.Join(catalog.Flags()[arg.Name].Path, ".")] = arg.Name
	}
	for _, rules := range []func(){
		v.ranges, v.enumerations, v.addresses, v.formats, v.ciphers, v.curves, v.sysctls,
		v.reservations, v.evictions, v.fit, v.enforcement, v.cpuManager, v.topologyManager, v.memoryManager,
		v.gateDependencies, v.gatedFields, v.imagePulls, v.shutdown, v.logging, v.access, v.cgroups,
	} {
		rules()
	}
}

func (v view) raw(path string) *tree.Value { return v.config.Get(strings.Split(path, ".")...) }

func (v view) get(path string) *tree.Value {
	if value := v.raw(path); !node.IsUnknown(value.AsText()) {
		return value
	}
	return nil
}

// unknownAny reports whether any of the settings is known only at boot.
func (v view) unknownAny(paths ...string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return v.raw(path) != nil && node.IsUnknown(v.raw(path).String()) })
}

func (v view) text(path string) string { return v.get(path).AsText() }

func (v view) is(path string, want bool) bool {
	value, set := v.get(path).AsBool()
	return set && value == want
}

// items returns the entries of a list that can be judged.
func (v view) items(path string) []*tree.Value {
	return slices.DeleteFunc(slices.Clone(v.get(path).Elements()), func(item *tree.Value) bool { return node.IsUnknown(item.AsText()) })
}

// each calls judge with the entries of a map that can be judged.
func (v view) each(path string, judge func(key string, value *tree.Value)) {
	entries := v.get(path)
	for _, key := range entries.Keys() {
		if value := entries.Fields[key]; !node.IsUnknown(key + value.AsText()) {
			judge(key, value)
		}
	}
}

// name spells a setting as the user gave it.
func (v view) name(path string) string {
	if flag := v.flags[path]; flag != "" {
		return fmt.Sprintf("kubelet flag --%s (%s)", flag, path)
	}
	return "kubelet config " + path
}

func (v view) errorf(path, format string, args ...any) {
	v.Findings.Errorf(v.raw(path).At, "%s: %s", v.name(path), fmt.Sprintf(format, args...))
}

func (v view) warnf(path, format string, args ...any) {
	v.Findings.Warnf(v.raw(path).At, "%s: %s", v.name(path), fmt.Sprintf(format, args...))
}

// blame returns the first of the paths that the user set, or else the first that is set at all.
func (v view) blame(paths ...string) string {
	paths = slices.DeleteFunc(paths, func(path string) bool { return v.raw(path) == nil })
	return paths[max(slices.IndexFunc(paths, func(path string) bool { return !v.raw(path).At.IsRule() }), 0)]
}
