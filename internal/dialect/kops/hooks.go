package kops

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

type hook struct {
	Name           string      `json:"name"`
	Disabled       bool        `json:"disabled"`
	Roles          []string    `json:"roles" enum:"Node,Master,ControlPlane,APIServer,Bastion"`
	Requires       []node.Text `json:"requires"`
	Before         []node.Text `json:"before"`
	Manifest       node.Text   `json:"manifest"`
	UseRawManifest bool        `json:"useRawManifest"`
	ExecContainer  *container  `json:"execContainer"`
	At             finding.Pos
}

// hooks keeps the first hook of each name, so the group's beats the cluster's.
func (r *reader) hooks() {
	taken := map[string]finding.Pos{}
	for _, h := range slices.Concat(r.named(r.group.Hooks, "-ig"), r.named(r.cluster.Hooks, "")) {
		name, ok := r.unitName(h.Name, h.At)
		if !ok {
			continue
		}
		if first, ok := taken[name]; ok {
			r.f.Notef(h.At, "hook %s is not used, since the one at %s has the same name", name, first)
			continue
		}
		taken[name] = h.At
		unit := node.Unit{Name: name, Disabled: h.Disabled, At: h.At}
		if !h.Disabled {
			unit.Content = r.unitText(name, h)
		}
		if h.Disabled || unit.Content.Set {
			r.spec.Host.Units = append(r.spec.Host.Units, unit)
		}
	}
}

// named returns the hooks of the group's role, numbering the unnamed as kOps does.
func (r *reader) named(hooks []hook, suffix string) []hook {
	hooks = lo.Filter(hooks, func(h hook, _ int) bool { return r.has(h.Roles...) })
	for i := range hooks {
		if hooks[i].Name == "" {
			hooks[i].Name = fmt.Sprintf("kops-hook-%d%s", i, suffix)
		}
	}
	return hooks
}

var (
	unitSuffixes = []string{".automount", ".device", ".mount", ".path", ".scope", ".service", ".slice", ".socket", ".swap", ".target", ".timer"}
	unitPattern  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w:@\\-][\w:.@\\-]{0,246}$`) })
)

func (r *reader) unitName(name string, at finding.Pos) (string, bool) {
	if !unitPattern().MatchString(name) {
		r.f.Errorf(at, "hooks: %q is not a systemd unit's name; use letters, digits and :-_.@", name)
		return "", false
	}
	if !slices.Contains(unitSuffixes, path.Ext(name)) {
		name += ".service"
	}
	return name, true
}

func (r *reader) unitText(name string, h hook) node.Text {
	hasManifest := strings.TrimSpace(h.Manifest.Value) != ""
	switch {
	case h.UseRawManifest && hasManifest:
		if len(h.Before)+len(h.Requires) > 0 || h.ExecContainer != nil {
			r.f.Warnf(h.At, "hook %s: before, requires and execContainer have no effect beside useRawManifest; put them in the manifest", name)
		}
		return h.Manifest
	case h.ExecContainer != nil:
		if hasManifest {
			r.f.Warnf(h.Manifest.At, "hook %s: manifest has no effect beside execContainer; remove one", name)
		}
		return tree.Of(r.unitSection(name, h)+r.containerService(name, *h.ExecContainer), h.At)
	case hasManifest:
		return tree.Of(r.unitSection(name, h)+"\n[Service]\n"+strings.TrimRight(h.Manifest.Value, "\n")+"\n", h.At)
	}
	r.f.Warnf(h.At, "hook %s has neither a manifest nor an execContainer, so it does nothing; add one or remove the hook", name)
	return node.Text{}
}

func (r *reader) unitSection(name string, h hook) string {
	var out strings.Builder
	fmt.Fprintf(&out, "[Unit]\nDescription=kOps hook %s\n", name)
	list := func(directive string, entries []node.Text) {
		for _, entry := range entries {
			for word := range strings.FieldsSeq(entry.Value) {
				if unit, ok := r.unitName(word, entry.At); ok {
					fmt.Fprintf(&out, "%s=%s\n", directive, unit)
				}
			}
		}
	}
	list("Requires", h.Requires)
	list("Before", h.Before)
	return out.String()
}
