//go:build kubelets && linux

// These tests hold the checks to real kubelets, whose paths NODEAGENT_KUBELETS lists, with colons between.
// They need root, for the namespaces.

package kubelet

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/kubelet/catalog"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
	"github.com/nodeagent/nodeagent/internal/words"
)

type realKubelet struct {
	path  string
	facts node.Facts
	id    node.Identity
}

func eachKubelet(t *testing.T, test func(t *testing.T, k realKubelet)) {
	paths := filepath.SplitList(os.Getenv("NODEAGENT_KUBELETS"))
	if len(paths) == 0 {
		t.Fatal("set NODEAGENT_KUBELETS to the kubelet programs to test against, with colons between")
	}
	for _, path := range paths {
		version, err := node.ParseVersion(output(t, path, "--version"))
		if err != nil {
			t.Fatal(err)
		}
		k := realKubelet{path, m5large(version.Minor), shop()}
		_, err = os.Stat("/sys/fs/cgroup/cgroup.controllers")
		k.facts.Image.Kubelet, k.facts.Image.CgroupV1, k.id.CA = version, err != nil, someCertificate()
		t.Run(version.String(), func(t *testing.T) { test(t, k) })
	}
}

func output(t *testing.T, path, flag string) string {
	text, err := exec.Command(path, flag).Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestKubeletsAgreeWithTheChecks(t *testing.T) {
	eachKubelet(t, func(t *testing.T, k realKubelet) {
		var mutex sync.Mutex
		counts := map[string]int{}
		t.Cleanup(func() { t.Log(counts) })
		seen := map[string]bool{}
		for _, s := range samples(t) {
			if seen[s.config+s.flags] {
				continue
			}
			seen[s.config+s.flags] = true
			t.Run(s.config+s.flags, func(t *testing.T) {
				t.Parallel()
				outcome := k.compare(t, s)
				mutex.Lock()
				defer mutex.Unlock()
				counts[outcome]++
			})
		}
	})
}

func (k realKubelet) compare(t *testing.T, s sample) string {
	r, f := s.plan(t, k.facts, k.id)
	if !f.HasErrors() {
		if started, log := k.start(t, r.Files, FlagText(r.Flags)); !started {
			t.Errorf("accepted, but kubelet does not start:\n%s", log)
		}
		return "accepted and starts"
	}
	files, flags := k.unchecked(t, s)
	if started, _ := k.start(t, files, flags); !started {
		return "refused by both"
	}
	if s.whyStricter == "" {
		t.Errorf("kubelet starts, and no reason is given for %v", f)
	}
	return "refused for a stated reason"
}

// unchecked lays a sample over the defaults just as it is.
func (k realKubelet) unchecked(t *testing.T, s sample) ([]node.File, []string) {
	var f finding.List
	r, _ := sample{}.plan(t, k.facts, k.id)
	defaults, _ := tree.ParseYAML(r.Files[0].Content, finding.Pos{}, &f)
	asked, _ := tree.ParseYAML(cmp.Or(s.config, "{}"), finding.Pos{}, &f)
	// Left in, these could be what kubelet objects to.
	for _, key := range []string{"shutdownGracePeriod", "shutdownGracePeriodCriticalPods", "kubeReservedCgroup", "systemReservedCgroup"} {
		defaults[0].Take(key)
	}
	r.Files[0].Content = tree.Merge(defaults[0], asked[0]).JSON()
	return r.Files, append(FlagText(r.Flags), s.flags)
}

func TestKubeletsStartInEveryMode(t *testing.T) {
	eachKubelet(t, func(t *testing.T, k realKubelet) {
		for _, source := range []string{
			"{}",
			"kubelet: {mode: standalone}",
			"kubelet: {bootstrapToken: abcdef.0123456789abcdef}",
			"kubelet: {credentialProviders: {ecr-credential-provider: {cacheDuration: 1h, environment: {AWS_PROFILE: a}}}}",
			"kubelet: {credentialProviders: {ecr-credential-provider: {enabled: false}}}",
		} {
			var f finding.List
			r := Plan(read(t, &f, source), k.facts, k.id, Options{}, &f)
			same(t, source, verdict(f), "ok")
			if started, log := k.start(t, r.Files, FlagText(r.Flags)); !started {
				t.Errorf("%s:\n%s", source, log)
			}
		}
	})
}

func TestKubeletsHaveTheCatalogsFlags(t *testing.T) {
	helpTypes := map[string]catalog.Type{
		"": catalog.Bool, "string": catalog.String, "ip": catalog.String, "strings": catalog.Strings, "int32": catalog.Int32,
		"int": catalog.Int64, "duration": catalog.Duration, "quantity": catalog.Quantity, "Level": catalog.Uint32,
		"mapStringBool": catalog.Switches, "mapStringString": catalog.Pairs, "reserved-memory": catalog.ReservedMemory,
		"colonSeparatedMultimapStringString": catalog.Headers, "[]v1.Taint": catalog.Taints, "pattern=N,...": catalog.Modules,
		"RuntimeDefault": catalog.Bool, // --seccomp-default's help has a word in backquotes
	}
	eachKubelet(t, func(t *testing.T, k realKubelet) {
		theirs, ours := map[string]catalog.Type{}, map[string]catalog.Type{"help": catalog.Bool, "version": ""}
		for _, match := range regexp.MustCompile(`(?m)^ +(?:-\w, )?--([\w-]+) ?(\S*)  `).FindAllStringSubmatch(output(t, k.path, "--help"), -1) {
			theirs[match[1]] = helpTypes[match[2]]
		}
		for name, flag := range catalog.Flags() {
			if flag.Has(k.facts.Image.Kubelet.Minor) {
				ours[name] = catalog.Type(strings.Replace(string(flag.Type), string(catalog.Thresholds), string(catalog.Pairs), 1))
			}
		}
		for _, name := range slices.Concat(slices.Collect(maps.Keys(theirs)), slices.Collect(maps.Keys(ours))) {
			if _, listed := theirs[name]; listed {
				same(t, "type of --"+name, ours[name], theirs[name])
			} else if _, log := k.start(t, nil, []string{"--" + name + "=1", "--version"}); strings.Contains(log, "unknown flag") { // help hides some
				t.Error(log)
			}
		}
		t.Log(len(theirs), "flags")
	})
}

func TestKubeletsHaveTheCatalogsGates(t *testing.T) {
	eachKubelet(t, func(t *testing.T, k realKubelet) {
		minor := k.facts.Image.Kubelet.Minor
		listed := regexp.MustCompile(`(\w+)=true\|false \((\w+) - default=(\w+)\)`).FindAllStringSubmatch(output(t, k.path, "--help"), -1)
		for _, match := range listed {
			gate, _ := catalog.Gates()[match[1]].At(minor)
			if !strings.HasPrefix(match[1], "All") || gate.Stage != "" {
				k.expect(t, match[1], fmt.Sprint(gate.Stage, " ", gate.Default) == strings.ToLower(match[2])+" "+match[3])
			}
		}
		// Help leaves out settled gates, so ask for each gate at its default, and for each locked one at the reverse.
		var atDefault []string
		locked := 0
		for name, history := range catalog.Gates() {
			gate, exists := history.At(minor)
			if exists && !slices.Contains(changedInPatches, name) {
				atDefault = append(atDefault, fmt.Sprintf("%s=%t", name, gate.Default))
				if gate.Locked {
					locked++
					_, log := k.start(t, nil, []string{fmt.Sprintf("--feature-gates=%s=%t", name, !gate.Default)})
					k.expect(t, name, strings.Contains(log, "feature is locked"))
				}
			}
		}
		r, _ := sample{}.plan(t, k.facts, k.id)
		if started, log := k.start(t, r.Files, append(FlagText(r.Flags), "--feature-gates="+strings.Join(atDefault, ","))); !started {
			t.Error(log)
		}
		t.Logf("%d gates in help, %d accepted, %d locked", len(listed), len(atDefault), locked)
	})
}

// changedInPatches are gates that differ between early patch releases and those that the catalogue is made from.
var changedInPatches = []string{"APIServingWithRoutine", "OrderedNamespaceDeletion"}

func (k realKubelet) expect(t *testing.T, gate string, agrees bool) {
	t.Helper()
	if !agrees && !slices.Contains(changedInPatches, gate) {
		t.Errorf("kubelet %s differs from the catalogue on %s", k.facts.Image.Kubelet, gate)
	}
}

func TestKubeletsHaveTheCatalogsFields(t *testing.T) {
	eachKubelet(t, func(t *testing.T, k realKubelet) {
		var want []string
		for name, field := range catalog.Config().Fields {
			if !field.Has(k.facts.Image.Kubelet.Minor) {
				want = append(want, name)
			}
		}
		r, _ := sample{}.plan(t, k.facts, k.id)
		r.Files[0].Content = tree.Merge(example(catalog.Config()), r.Config).JSON()
		_, log := k.start(t, r.Files, FlagText(r.Flags))
		unknown := map[string]bool{}
		for _, match := range regexp.MustCompile(`unknown field \\*"([^\\"]+)`).FindAllStringSubmatch(log, -1) {
			unknown[match[1]] = true
		}
		slices.Sort(want)
		same(t, "fields that kubelet does not know", fmt.Sprint(slices.Sorted(maps.Keys(unknown))), fmt.Sprint(want))
	})
}

// example returns a value of the field's type, with every field within it. A wrong type would stop kubelet's decoder.
func example(field *catalog.Field) *tree.Value {
	var at finding.Pos
	switch field.Type {
	case catalog.Object, catalog.Map:
		object := tree.NewMap(at)
		for key, inner := range field.Fields {
			object.Set(example(inner), strings.Replace(key, catalog.Element, "AllAlpha", 1)) // a key that featureGates takes too
		}
		return object
	case catalog.List:
		return tree.NewList(at, example(field.Fields[catalog.Element]))
	case catalog.Bool:
		return tree.NewBool(false, at)
	case catalog.String, catalog.Duration, catalog.Quantity:
		return tree.NewString("0", at)
	}
	return tree.NewInt(1, at)
}

func splitFlags(items []string) []string {
	var args []string
	split, _ := words.Split(strings.Join(items, " "))
	for _, word := range split {
		args = append(args, word.Text)
	}
	return args
}
