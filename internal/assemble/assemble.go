// Package assemble turns any input into user-data for a launch template, in the dialect of the image that will read it.
package assemble

import (
	"bytes"
	"compress/gzip"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/compare"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/input"
	"github.com/nodeagent/nodeagent/internal/mimeparts"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/plan"
	"github.com/nodeagent/nodeagent/internal/translate"
)

// The dialects that can be written.
const (
	NodeConfig   = "nodeconfig"
	BootstrapSh  = "bootstrap.sh"
	Bottlerocket = "bottlerocket"
	Native       = "nodeagent"
)

var targets = map[string]func(*assembly) []byte{
	NodeConfig: (*assembly).nodeConfig, BootstrapSh: (*assembly).bootstrapSh, Bottlerocket: (*assembly).bottlerocket, Native: (*assembly).native,
}

// Targets returns the dialects' names.
func Targets() []string { return slices.Sorted(maps.Keys(targets)) }

// Options says what to write.
type Options struct {
	To string // one of Targets
	// Flags is what the command line says of the cluster, which beats the input.
	Flags node.Spec
	// Image has the versions that the input is judged for.
	Image node.Image
	Gzip  bool
}

type assembly struct {
	Options
	input    translate.Node
	parts    []mimeparts.Part // of every kind
	machines []node.Facts
	// written is the node that the output is meant to give.
	written translate.Node
	// endsInCall is whether the output's last part is a generated call of bootstrap.sh.
	endsInCall bool
	f          *finding.List
}

// UserData returns the bytes for EC2 to store, or nil after an error.
func UserData(in input.Input, options Options, f *finding.List) []byte {
	a := assembly{Options: options, input: translate.Split(in), parts: in.Parts, f: f}
	a.Image.CloudInit = true // an image without it says so at boot, of the parts that need it
	for _, instanceType := range compare.InstanceTypes {
		a.machines = append(a.machines, plan.Sample(instanceType, a.Image, f))
	}
	if a.judgeInput(); f.HasErrors() {
		return nil
	}
	data := targets[a.To](&a)
	if !f.HasErrors() {
		a.readBack(data)
	}
	if a.Gzip || in.Spec.Compress.Value {
		data = compressed(data)
	}
	if len(data) > input.EC2Limit {
		a.tooLarge(data)
	}
	if f.HasErrors() {
		return nil
	}
	return data
}

// judgeInput reports the input's own mistakes. Its notes are about the sample instance and the preview, so they are left out.
func (a *assembly) judgeInput() {
	p := plan.Preview{UserData: a.input.Whole(), Flags: a.Flags}.Plan(a.machines[len(a.machines)-1])
	*a.f = append(*a.f, slices.DeleteFunc(p.Findings, func(each finding.Finding) bool { return each.Severity == finding.Note })...)
	if !p.IsNode && a.To != Native && !a.f.HasErrors() {
		a.f.Errorf(p.Spec.Kubelet.Mode.At, "this input starts no kubelet, which --to %s cannot express; name a cluster with --cluster-name, or assemble to %s", a.To, Native)
	}
	// A script's name for the cluster beats the JSON's, and would join one cluster with the address of another.
	name, endpoint := p.Spec.Cluster.Name, p.Spec.Cluster.Endpoint
	for earlier := name.Overrode; earlier != nil && !a.Flags.Cluster.Name.Set; earlier = earlier.Overrode {
		if earlier.Value != name.Value && !node.IsUnknown(name.Value) && earlier.At.Source == endpoint.At.Source && name.At.Source != endpoint.At.Source {
			a.f.Errorf(name.At, "the cluster is %s here, but the endpoint is that of %s (%s); make them agree, or choose with --cluster-name", name.Value, earlier.Value, earlier.At)
		}
	}
}

// readBack is the last guard: the output must give the node that was meant, on a small and on a large instance.
func (a *assembly) readBack(data []byte) {
	var found finding.List
	output := translate.Split(input.Read([]input.File{{Name: "the output", Data: data}}, input.Options{Launched: true}, &found))
	if a.endsInCall {
		output = withCallLifted(output, &found)
	}
	back := plan.Preview{UserData: translate.Raise(output.Whole()), Findings: found}
	for _, each := range back.Plan(a.machines[len(a.machines)-1]).Findings {
		if each.Severity == finding.Error {
			a.f.Errorf(finding.Pos{}, "--to %s cannot express this node, as its output would be refused: %s", a.To, each.Message)
		}
	}
	meant := plan.Preview{UserData: translate.Raise(a.written.Whole()), Flags: a.Flags}
	for _, d := range compare.Nodes(meant, back, a.machines, new(finding.List)) {
		switch at := lo.Ternary(d.A.At.IsRule(), finding.Pos{}, d.A.At); {
		case a.isForeseen(d):
		case strings.HasPrefix(d.Path, "cluster.") && a.written.CallsBootstrap():
			a.f.Errorf(at, "%s is also given by the call of bootstrap.sh, which is kept as it is and would win; change it there", d.Path)
		case d.Path == compare.ConfigFile:
			a.f.Errorf(at, "a script edits %s, which is kubelet's config only after a call of bootstrap.sh; assemble to %s, or make the edit a setting", d.A.Text, BootstrapSh)
		default:
			a.f.Errorf(at, "--to %s cannot express %s as the input has it; change it, or assemble to another dialect", a.To, node.Display(d.Path))
		}
	}
}

func compressed(data []byte) []byte {
	var out bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&out, gzip.BestCompression) // the level is valid, and a buffer takes every write
	_, _ = writer.Write(data)
	_ = writer.Close()
	return out.Bytes()
}

func (a *assembly) tooLarge(data []byte) {
	cure := "fetch large files from a script, or bake them into the image"
	if len(compressed(data)) <= input.EC2Limit {
		cure = "pass --gzip, which makes it fit"
	}
	a.f.Errorf(finding.Pos{}, "the user-data is %d bytes, and EC2 takes at most 16 KiB; %s", len(data), cure)
}
