// Package leftover keeps a dialect's writer from forgetting a setting. The writer moves out each
// one that it can express, and whatever stays behind is refused.
package leftover

import (
	"strings"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// A Spec is the part of a node that is not yet written.
type Spec struct {
	node.Spec
	dialect, instead string
	findings         *finding.List
}

// Of starts from a copy of spec. Errors name the dialect, and what to assemble to instead.
func Of(spec node.Spec, dialect, instead string, f *finding.List) *Spec {
	s := &Spec{dialect: dialect, instead: instead, findings: f}
	s.Merge(spec)
	return s
}

// Move returns a value and leaves nothing in its place.
func Move[T any](from *T) T {
	value := *from
	*from = *new(T)
	return value
}

// Refuse reports something that the dialect cannot express.
func (s *Spec) Refuse(at finding.Pos, what string) {
	s.findings.Errorf(at, "%s cannot express %s; remove it, or assemble to %s", s.dialect, what, s.instead)
}

// RefuseFact refuses a value that names an instance fact, which only the agent fills in.
func (s *Spec) RefuseFact(value string, at finding.Pos, what string) {
	if strings.Contains(value, "${") {
		s.Refuse(at, "the instance fact in "+what)
	}
}

// RefuseNamed refuses, and removes, what people know by its name and not by a setting's path.
func (s *Spec) RefuseNamed() {
	for _, script := range Move(&s.Scripts.Run) {
		s.Refuse(script.Content.At, "the script "+script.Name)
	}
	for _, file := range Move(&s.Host.Files) {
		s.Refuse(file.At, "the file "+file.Path)
	}
	for _, unit := range Move(&s.Host.Units) {
		s.Refuse(unit.At, "the unit "+unit.Name)
	}
	for _, volume := range Move(&s.Disks.Volumes) {
		s.Refuse(volume.At, "the volume "+volume.Device)
	}
	for _, work := range Move(&s.CloudInitWork) {
		s.Refuse(work.At, work.What)
	}
	if file := Move(&s.Containerd.ConfigFile); file.Set {
		s.Refuse(file.At, "the containerd config file "+file.Value)
	}
}

// RefuseAll refuses everything that is left.
func (s *Spec) RefuseAll() {
	s.RefuseNamed()
	for path, leaf := range tree.Encode(s.Spec, finding.Pos{}).Leaves("") {
		s.Refuse(leaf.At, path)
	}
}
