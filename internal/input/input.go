// Package input hands each part of the inputs to its dialect, and merges what they ask for into one Spec.
package input

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/nodeagent/nodeagent/internal/dialect/bottlerocket"
	"github.com/nodeagent/nodeagent/internal/dialect/cloudconfig"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/kubelet"
	"github.com/nodeagent/nodeagent/internal/mimeparts"
	"github.com/nodeagent/nodeagent/internal/node"
)

// EC2Limit is the most user-data that EC2 takes.
const EC2Limit = 16 << 10

// A File is one input, as its bytes arrived.
type File struct {
	Name string
	Data []byte
}

// ReadFile takes an input from a stream, reading no more than shows that it is past the limit.
func ReadFile(name string, r io.Reader) (File, error) {
	data, err := io.ReadAll(io.LimitReader(r, mimeparts.MaxInput+1))
	if err != nil {
		return File{}, fmt.Errorf("read %s: %w", name, err)
	}
	return File{name, data}, nil
}

// Options says how to read.
type Options struct {
	// Select names the NodePool or InstanceGroup, when there are several.
	Select string
	// Launched says that the input is an instance's user-data, not a manifest that a controller will turn into some.
	Launched bool
}

// Input is what a set of files comes to.
type Input struct {
	Spec node.Spec
	// Parts is every part in order, with those inside manifests and AWS CLI output.
	Parts []mimeparts.Part
}

// Read merges the files in order.
func Read(files []File, options Options, f *finding.List) Input {
	r := reader{options: options, findings: f}
	for _, file := range files {
		r.file(file, 0)
	}
	r.readManifests()
	if options.Select != "" && !r.selected {
		f.Errorf(finding.Named("--select"), "there is no NodePool or InstanceGroup to select %s from", options.Select)
	}
	spec := Merge(f, r.specs...)
	spec.Merge(cloudconfig.Read(r.parts, f))
	return Input{spec, r.parts}
}

// Merge lays sources over each other. Each is normalized first, so that labels and taints are unions.
func Merge(f *finding.List, sources ...node.Spec) node.Spec {
	var merged node.Spec
	for _, source := range sources {
		// Normalize takes keys out of its argument, and the caller may merge the source again.
		var own node.Spec
		own.Merge(source)
		kubelet.Normalize(&own, f)
		merged.Merge(own)
	}
	return merged
}

type reader struct {
	options   Options
	findings  *finding.List
	specs     []node.Spec
	parts     []mimeparts.Part
	manifests manifests
	selected  bool
}

func (r *reader) file(file File, depth int) {
	parts := mimeparts.Read(file.Name, file.Data, r.findings)
	if len(bytes.TrimSpace(file.Data)) == 0 && depth == 0 {
		r.findings.Notef(finding.Named(file.Name), "this input is empty")
	}
	specs := len(r.specs)
	r.add(parts, depth)
	// Manifests and AWS CLI output are not launched as they are, so their size does not matter.
	launchable := len(r.specs) > specs || slices.ContainsFunc(parts, func(p mimeparts.Part) bool { return p.Kind != mimeparts.Documents })
	if len(file.Data) > EC2Limit && launchable {
		if size := len(mimeparts.Stored(file.Data)); size > EC2Limit {
			r.findings.Warnf(finding.Named(file.Name), "this user-data is %d bytes, and EC2 takes at most 16 KiB; gzip it, or fetch large files from a script", size)
		}
	}
}

// add numbers the parts on from the earlier ones, so that scripts of several files run in the files' order.
func (r *reader) add(parts []mimeparts.Part, depth int) {
	offset := 0
	if len(r.parts) > 0 && depth == 0 {
		offset = r.parts[len(r.parts)-1].Number
	}
	for _, part := range parts {
		part.Number += offset
		r.parts = append(r.parts, part)
		switch part.Kind {
		case mimeparts.Documents:
			r.documents(part, depth)
		case mimeparts.TOML:
			r.specs = append(r.specs, bottlerocket.Read(part.Body, part.At, r.findings))
		}
	}
}
