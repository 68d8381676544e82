package input

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/dialect/karpenter"
	"github.com/nodeagent/nodeagent/internal/dialect/kops"
	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/mimeparts"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// manifests are read last, since a pool and its class may be in different files, and merged where the first one stood.
type manifests struct {
	docs  []*tree.Value
	index int
	// inUserData is whether the instance gets the manifest itself, in which cloud-init finds nothing.
	inUserData bool
}

func (r *reader) keepManifest(doc *tree.Value, part mimeparts.Part) {
	if len(r.manifests.docs) == 0 {
		r.manifests.index = len(r.specs)
	}
	r.manifests.docs = append(r.manifests.docs, doc)
	r.manifests.inUserData = r.manifests.inUserData || r.options.Launched || part.Number > 1 && part.At.Line > 1
}

func (r *reader) readManifests() {
	m := r.manifests
	if len(m.docs) == 0 {
		return
	}
	r.selected, r.manifests = true, manifests{}
	karpenterDocs, kopsDocs := lo.FilterReject(m.docs, func(doc *tree.Value, _ int) bool { return karpenter.Owns(doc) })
	pools := karpenter.Pools(karpenterDocs)
	name, ok := r.choose(slices.Concat(pools, kops.Groups(kopsDocs)), m.docs[0].At)
	if !ok {
		return
	}

	var spec node.Spec
	var parts []mimeparts.Part
	if slices.Contains(pools, name) {
		var userData node.Text
		spec, userData = karpenter.Read(karpenterDocs, name, r.findings)
		parts = r.embedded(userData)
	} else {
		spec, parts = kops.Read(kopsDocs, name, r.findings)
	}
	for i := range parts {
		parts[i].SeenByCloudInit = parts[i].SeenByCloudInit && !m.inUserData
	}

	later := slices.Clone(r.specs[m.index:])
	r.specs = r.specs[:m.index]
	r.add(parts, lo.Ternary(lo.EveryBy(r.parts, func(p mimeparts.Part) bool { return p.Kind == mimeparts.Documents }), maxDepth, 0))
	r.specs = append(append(r.specs, spec), later...)
	for _, doc := range r.manifests.docs {
		r.findings.Errorf(doc.At, "a manifest inside a manifest's user-data is not read; give it as an input of its own")
	}
}

func (r *reader) choose(names []string, at finding.Pos) (string, bool) {
	list := strings.Join(names, ", ")
	switch selected := r.options.Select; {
	case len(names) == 0:
		r.findings.Errorf(at, "these manifests hold no NodePool, EC2NodeClass or InstanceGroup")
	case selected == "" && len(names) == 1:
		return names[0], true
	case selected == "":
		r.findings.Errorf(at, "there are several pools or groups; pick one with --select: %s", list)
	case !slices.Contains(names, selected):
		r.findings.Errorf(at, "--select: there is no pool or group %s; there are: %s", selected, list)
	default:
		return selected, true
	}
	return "", false
}

// embedded reads user-data that stands inside a manifest, with positions that count the manifest's lines.
func (r *reader) embedded(userData node.Text) []mimeparts.Part {
	const name = "userData"
	var findings finding.List
	parts := mimeparts.Read(name, []byte(userData.Value), &findings)
	move := func(at finding.Pos) finding.Pos {
		if at.SourceName() != name {
			return at
		}
		return userData.At.Within(at.Line, 0)
	}
	for _, found := range findings {
		r.findings.Addf(found.Severity, move(found.At), "%s", found.Message)
	}
	for i := range parts {
		parts[i].At = move(parts[i].At)
	}
	return parts
}
