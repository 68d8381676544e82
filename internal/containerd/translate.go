package containerd

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// A translator checks a document against a schema, and puts each key where one release reads it.
type translator struct {
	root     *schema
	release  release
	subject  string // how messages begin
	findings *finding.List
	out      *tree.Value
}

func translate(v *tree.Value, root *schema, r release, subject string, f *finding.List) *tree.Value {
	t := translator{root, r, subject, f, tree.NewMap(v.At)}
	t.walk(v, root, nil, nil)
	return t.out
}

// readConfig returns a TOML text of either config version in the version that the release reads.
func readConfig(source node.Text, r release, f *finding.List) *tree.Value {
	var syntax finding.List
	parsed := tree.ParseTOML(source.Value, source.At, &syntax)
	if parsed == nil && node.IsUnknown(source.Value) {
		f.Notef(source.At, "this containerd config is known only at boot, so it is not shown")
		return nil
	}
	if *f = append(*f, syntax...); parsed == nil {
		return nil
	}
	config := translate(parsed, configSchema(), r, "containerd config: ", f)
	if version := config.Take("version"); version != nil && !slices.Contains([]string{"1", "2", "3"}, version.Text) && !node.IsUnknown(version.Text) {
		f.Errorf(version.At, "containerd config: version %s cannot be translated; write it as version 2 or 3", version.Text)
	}
	settleBinDirs(config, r, f)
	return config
}

// walk visits v, which is at path; names is what the path has in place of the schema's stars.
func (t *translator) walk(v *tree.Value, s *schema, path, names []string) {
	switch {
	case v.Is(tree.Null):
	case s.setting != nil:
		t.put(v, s.setting, path, names)
	case !v.Is(tree.Map):
		t.findings.Errorf(v.KeyAt, "%s%s: want a table, not %s", t.subject, spell(path), v.Kind)
	default:
		for _, key := range v.Keys() {
			value, below := v.Fields[key], append(slices.Clip(path), key)
			if known := s.keys[key]; known != nil && key != "*" {
				t.walk(value, known, below, names)
			} else if named := s.keys["*"]; named != nil {
				t.walk(value, named, below, append(slices.Clip(names), key))
			} else {
				t.unknown(value, s, below)
			}
		}
	}
}

func (t *translator) put(v *tree.Value, s *setting, path, names []string) {
	// A pasted `containerd config default` lists every key, most of them with nothing in them.
	dropped := lo.Ternary(isZero(v), finding.Note, finding.Warning)
	place := s.path(t.release, names)
	switch earlier := t.out.Get(place...); {
	case !s.kind.fits(v):
		t.findings.Errorf(v.KeyAt, "%s%s: want %s", t.subject, spell(path), s.kind)
	case t.release < s.since:
		t.findings.Addf(dropped, v.KeyAt, "%s%s needs containerd %s, so it is left out on %s; remove it or upgrade", t.subject, spell(path), s.since, t.release)
	case s.until != 0 && t.release >= s.until:
		t.findings.Addf(dropped, v.KeyAt, "%s%s is obsolete on containerd %s, so it is left out; remove it", t.subject, spell(path), t.release)
	case earlier != nil && !v.Is(tree.Map) && !tree.Equal(earlier, v):
		t.findings.Errorf(v.KeyAt, "%s%s has another value in the other config version's table, at %s; keep one", t.subject, spell(path), earlier.KeyAt)
	default:
		t.out.Set(tree.Merge(earlier, v), place...)
	}
}

func isZero(v *tree.Value) bool {
	if v.Is(tree.Map) {
		return lo.EveryBy(lo.Values(v.Fields), isZero)
	}
	return len(v.Items) == 0 && (v.Text == "" || v.Text == "0" || v.Text == "false")
}

// unknown reports a key that containerd would ignore, or refuse at its start.
func (t *translator) unknown(v *tree.Value, s *schema, path []string) {
	key, name := path[len(path)-1], t.subject+spell(path)
	isPlugin := len(path) == 2 && path[0] == "plugins"
	severity := lo.Ternary(t.release > newest, finding.Warning, finding.Error)
	switch closest, home := finding.Closest(key, s.names()), t.homeOf(path); {
	case isPlugin && key == "io":
		t.findings.Errorf(v.KeyAt, `%s: a plugin's name needs quotes, as in [%s]`, name, spell(split(cri)))
		return
	case isPlugin && closest == "" && strings.Count(key, ".") < 3:
		t.findings.Errorf(v.KeyAt, `%s: containerd refuses a plugin's short name; write it in full, as in [%s]`, name, spell(split(cri)))
		return
	case closest != "":
		t.findings.Addf(severity, v.KeyAt, "%s: unknown key, which would be ignored; did you mean %s?", name, closest)
	case home != nil:
		t.findings.Addf(severity, v.KeyAt, "%s: this key would be ignored here; did you mean %s?", name, spell(home))
	default:
		t.findings.Warnf(v.KeyAt, "%s: unknown key, passed on as written; remove it unless containerd %s reads it", name, t.release)
	}
	t.out.Set(v, path...)
}

// homeOf returns where a misplaced key belongs, looking first in the plugin that it was written under.
func (t *translator) homeOf(path []string) []string {
	key := path[len(path)-1]
	if plugins := t.root.keys["plugins"]; len(path) > 2 && path[0] == "plugins" {
		if rest := plugins.keys[path[1]].find(key); rest != nil {
			return slices.Concat(path[:2], rest)
		}
	}
	if t.root == configSchema() && runcSchema().keys[key] != nil {
		return append(t.release.place(runtimeOptions, runc), key)
	}
	return t.root.find(key)
}

// settleBinDirs keeps the one of the CNI's bin_dir and bin_dirs that the release wants, since it refuses both.
func settleBinDirs(config *tree.Value, r release, f *finding.List) {
	onePlace, manyPlace := r.place(runtime+"/cni/bin_dir"), r.place(runtime+"/cni/bin_dirs")
	one, dirs := config.Take(onePlace...), config.Take(manyPlace...)
	switch {
	case one.AsText() != "" && dirs.IsEmpty():
		dirs = tree.NewList(one.At, one)
	case dirs.IsEmpty():
		return
	case one.AsText() != "" && !slices.ContainsFunc(dirs.Items, func(dir *tree.Value) bool { return dir.Text == one.Text }):
		f.Errorf(one.KeyAt, "containerd config: cni.bin_dir cannot stand beside cni.bin_dirs; keep one")
	}
	switch {
	case r >= 21:
		config.Set(dirs, manyPlace...)
	case len(dirs.Elements()) == 1:
		config.Set(dirs.Elements()[0], onePlace...)
	default:
		f.Errorf(dirs.KeyAt, "containerd config: more than one of cni.bin_dirs needs containerd 2.1, not %s; keep one", r)
	}
}
