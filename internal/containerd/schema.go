package containerd

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// A kind is a setting's type, spelt as a message asks for it.
type kind string

const (
	text     kind = "text"
	number   kind = "a whole number"
	flag     kind = "true or false, without quotes"
	duration kind = `a duration such as "5m"`
	texts    kind = "a list of texts"
	table    kind = "a table"
	tables   kind = "a list of tables"
)

func (k kind) fits(v *tree.Value) bool {
	every := func(want tree.Kind) bool {
		return v.Is(tree.List) && lo.EveryBy(v.Items, func(item *tree.Value) bool { return item.Is(want) })
	}
	switch {
	case node.IsUnknown(v.Text):
		return true
	case k == duration:
		_, err := time.ParseDuration(cmp.Or(v.Text, "0"))
		return v.Is(tree.String) && err == nil
	case k == texts:
		return every(tree.String)
	case k == tables:
		return every(tree.Map)
	}
	return k == text && v.Is(tree.String) || k == number && v.Is(tree.Int) || k == flag && v.Is(tree.Bool) || k == table && v.Is(tree.Map)
}

// A setting is one key, with its path in each config version.
type setting struct {
	*row
	v2Path, v3Path []string
}

// path returns the setting's place for a release, with names in place of the stars.
func (s *setting) path(r release, names []string) []string {
	path := slices.Clone(lo.Ternary(r < 20, s.v2Path, s.v3Path))
	for i := range path {
		if path[i] == "*" && len(names) > 0 {
			path[i], names = names[0], names[1:]
		}
	}
	return path
}

// A schema is a table of keys, or else one setting. It holds both versions' spellings.
type schema struct {
	keys    map[string]*schema
	setting *setting
}

var (
	configSchema = sync.OnceValue(func() *schema { return newSchema(settings) })
	runcSchema   = sync.OnceValue(func() *schema { return newSchema(runcOptions) })
)

// LoadTables builds what the first plan would otherwise wait for.
func LoadTables() { configSchema(); runcSchema() }

func newSchema(rows []row) *schema {
	root := &schema{}
	for i := range rows {
		r := &rows[i]
		for name := range strings.FieldsSeq(r.names) {
			old, renamed, _ := strings.Cut(name, ">")
			s := &setting{r, split(r.v2 + "/" + old), split(cmp.Or(r.v3, r.v2) + "/" + cmp.Or(renamed, old))}
			root.add(s.v2Path, s)
			root.add(s.v3Path, s)
		}
	}
	return root
}

func split(path string) []string { return strings.Split(strings.TrimPrefix(path, "/"), "/") }

func (s *schema) add(path []string, leaf *setting) {
	for _, key := range path {
		if s.keys == nil {
			s.keys = map[string]*schema{}
		}
		if s.keys[key] == nil {
			s.keys[key] = &schema{}
		}
		s = s.keys[key]
	}
	s.setting = leaf
}

func (s *schema) names() []string { return slices.Sorted(maps.Keys(s.keys)) }

// find returns the shallowest path beneath s that ends in the key, or nil.
func (s *schema) find(key string) []string {
	if s.keys[key] != nil {
		return []string{key}
	}
	var best []string
	for _, name := range s.names() {
		if rest := s.keys[name].find(key); rest != nil && (best == nil || len(rest)+1 < len(best)) {
			best = append([]string{name}, rest...)
		}
	}
	return best
}

// place returns where a release keeps a setting, which is given by its version 3 path.
func (r release) place(v3Path string, names ...string) []string {
	s := configSchema()
	for _, key := range split(v3Path) {
		s = s.keys[key]
	}
	return s.setting.path(r, names)
}

// spell writes a path as TOML does.
func spell(path []string) string {
	return strings.Join(lo.Map(path, func(key string, _ int) string {
		return lo.Ternary(key == "" || strings.ContainsAny(key, ".:/ \n"), strconv.Quote(key), key)
	}), ".")
}
