package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/dialect/bootstrapsh"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/host"
	"github.com/nodeagent/nodeagent/internal/input"
	"github.com/nodeagent/nodeagent/internal/instancetype"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/scripts"
)

// Sample returns the facts of the instance that previews are made for, with its type's local disks.
func Sample(instanceType string, image node.Image, f *finding.List) node.Facts {
	facts := node.Facts{Image: image, Instance: node.Instance{
		ID: "i-0123456789abcdef0", Type: instanceType, Region: "us-east-1", Zone: "us-east-1a",
		IPv4: "10.0.0.10", LocalHostname: "ip-10-0-0-10.ec2.internal",
		Details: node.Details{ZoneID: "use1-az1", LifeCycle: "on-demand", IPv6: "2001:db8::10"},
	}}
	var known bool
	if facts.Capacity, known = instancetype.Lookup(instanceType); !known {
		f.Warnf(finding.Named("--instance-type"), "%s is not in the table of instance types, so the node would ask EC2 for its figures%s",
			instanceType, finding.DidYouMean(instanceType, instancetype.Names()))
	}
	for i := range facts.Capacity.NVMeDisks {
		facts.Image.LocalDisks = append(facts.Image.LocalDisks, fmt.Sprintf("/dev/nvme%dn1", i+1))
	}
	facts.Image.PauseArchive, facts.Image.SOCI, facts.Image.APT = true, true, true
	return facts
}

// A Preview plans a boot without one: it evaluates the scripts, where a boot runs them.
type Preview struct {
	UserData node.Spec
	// Flags is what the command line says, which beats the user-data and its calls.
	Flags node.Spec
	// Image is the input files that the machine has, by path without the leading slash.
	Image    fstest.MapFS
	Findings finding.List
}

// Plan returns the plan for one instance.
func (p Preview) Plan(facts node.Facts) Plan {
	spec, incomplete, f := p.Merge(facts)
	if !incomplete {
		return withNodeNote(Build(spec, facts, f))
	}
	draft := Draft(spec, facts, f)
	if spec.Cluster.Name.Value == "" {
		draft.Findings.Notef(finding.Pos{}, "no cluster is named in what the preview could follow; a script may yet name one at boot")
	}
	return draft
}

// Merge returns the Spec as it will stand once the scripts have run, and whether they may add more than could be seen.
func (p Preview) Merge(facts node.Facts) (spec node.Spec, incomplete bool, f finding.List) {
	f = slices.Clone(p.Findings)
	root := fstest.MapFS{}
	maps.Copy(root, p.Image)
	layers := input.Layers{UserData: p.UserData}

	if HasScriptsAhead(p.UserData) {
		// These two are planned again with the whole Spec, which reports their findings.
		files := host.Plan(node.Host{Files: p.UserData.Host.Files}, facts, "", new(finding.List)).UserFiles
		tasks := scripts.Plan(p.UserData.Scripts, files, new(finding.List)).Tasks
		ordered := lo.Map(tasks, func(task scripts.Task, _ int) node.Script { return task.Script })
		outcome := bootstrapsh.Preview(ordered, files, facts.Instance, &f, scripts.Environment(p.UserData.Host)...)

		for _, file := range files {
			root[file.Path[1:]] = &fstest.MapFile{Data: []byte(file.Content)}
		}
		for path, text := range outcome.Files {
			root[strings.TrimPrefix(path, "/")] = &fstest.MapFile{Data: []byte(text.Value)}
		}
		layers.Calls = outcome.Specs
		incomplete = outcome.Incomplete || lo.SomeBy(p.UserData.CloudInitWork, func(w node.CloudInitWork) bool { return w.Opaque })
	}
	layers.Calls, layers.Previewed = append(layers.Calls, p.Flags), true
	return layers.Merge(root, &f), incomplete, f
}

func withNodeNote(p Plan) Plan {
	if !p.Spec.Joins.Value && !p.Findings.HasErrors() {
		p.Findings.Notef(finding.Pos{}, "nothing here names a cluster or calls bootstrap.sh, so kubelet is not started")
	}
	return p
}
