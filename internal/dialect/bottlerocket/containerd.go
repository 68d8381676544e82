package bottlerocket

import (
	"slices"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

const (
	soci      = "soci"
	overlayfs = "overlayfs"
)

// fields returns the keys of a table that its struct does not name.
func (s *settings) fields(table string) *map[string]*tree.Value {
	return lo.Ternary(table == kubernetesTable, &s.Kubernetes.Rest, &s.Runtime.Rest)
}

func (r *reader) containerd(in settings) {
	r.unknownKeys(runtimeTable, in.Runtime.Rest, append(keysOf[runtime](), fieldKeys(runtimeTable)...))
	r.containerdConfig(in)
	if snapshotter := in.Runtime.Snapshotter; snapshotter.Set {
		r.spec.Containerd.FastImagePull = tree.Of(snapshotter.Value == soci, snapshotter.At)
	}
	r.mirrors(in.Registry.Mirrors)
	r.credentials(in.Registry.Credentials)
}

func (r *reader) containerdConfig(in settings) {
	var config *tree.Value
	for _, field := range containerdFields {
		setting := (*in.fields(field.table))[field.key]
		if setting == nil {
			continue
		}
		if value := field.form.toField(setting, pathOf(field.table, field.key), r.findings); value != nil {
			config = lo.CoalesceOrEmpty(config, tree.NewMap(value.At))
			config.Set(value, "plugins", field.plugin2, field.option)
		}
	}
	if config != nil {
		config.Set(tree.NewInt(2, config.At), "version")
		r.spec.Containerd.Config = []node.Text{tree.Of(config.TOML(), config.At)}
	}
}

func (r *reader) mirrors(in *tree.Value) {
	path := pathOf("container-registry", "mirrors")
	var mirrors []mirror
	switch {
	case in.Get("registry") != nil: // one pair of brackets too few
		mirrors = []mirror{tree.Decode[mirror](in, path, r.findings)}
	case in.Is(tree.Map):
		older := tree.Decode[map[string]node.Texts](in, path, r.findings)
		for _, registry := range sortedKeys(older) {
			mirrors = append(mirrors, mirror{registry, older[registry], older[registry].At})
		}
	default:
		mirrors = tree.Decode[[]mirror](in, path, r.findings)
	}
	all := map[string]node.Texts{}
	for _, m := range mirrors {
		if m.Registry == "" || !m.Endpoints.Set {
			r.findings.Errorf(m.At, "%s: each entry needs a registry and a list named endpoint", path)
			continue
		}
		all[m.Registry] = extend(all[m.Registry], m.Endpoints)
	}
	tree.MergeInto(&r.spec.Containerd.Mirrors, all)
}

// extend joins the lists of two entries for one key.
func extend(earlier, later node.Texts) node.Texts {
	if !earlier.Set {
		return tree.Of(slices.Clone(later.Value), later.At)
	}
	earlier.Value = append(earlier.Value, later.Value...)
	return earlier
}

func (r *reader) credentials(credentials []credential) {
	path := pathOf("container-registry", "credentials")
	for _, c := range credentials {
		switch _, repeated := r.spec.Containerd.Credentials[c.Registry]; {
		case c.Registry == "":
			r.findings.Errorf(c.At, "%s: this entry has no registry; add one", path)
		case repeated:
			r.findings.Errorf(c.At, "%s: %s is given twice, and containerd takes one login for a registry; remove one", path, c.Registry)
		default:
			tree.MergeInto(&r.spec.Containerd.Credentials, map[string]node.RegistryCredential{
				c.Registry: {Username: c.Username, Password: c.Password, Auth: c.Auth, IdentityToken: c.IdentityToken},
			})
		}
	}
}
