package cloudconfig

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/mimeparts"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

const (
	header  = "#cloud-config\n"
	earlier = "\n" + header + "runcmd: [a, b]"
)

// multipart joins parts, each of which is its headers, a blank line and its body.
func multipart(parts ...string) string {
	return "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=B\n\n--B\n" + strings.Join(parts, "\n--B\n") + "\n--B--\n"
}

func named(mediaType, name, body string) string {
	return fmt.Sprintf("Content-Type: %s\nContent-Disposition: attachment; filename=%q\n\n%s", mediaType, name, body)
}

func packed(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	lo.Must(w.Write([]byte(text)))
	lo.Must0(w.Close())
	return base64.StdEncoding.EncodeToString(out.Bytes())
}

func read(input string) (node.Spec, finding.List) {
	var f finding.List
	parts := mimeparts.Read("in", []byte(input), new(finding.List))
	return Read(parts, &f), f
}

// describe gives a line for each script, file and piece of work.
func describe(spec node.Spec) []string {
	var lines []string
	flag := func(on bool, word string) string { return lo.Ternary(on, " "+word, "") }
	for _, s := range spec.Scripts.Run {
		lines = append(lines, fmt.Sprintf("%s %s%s: %s", s.Stage, s.Name, flag(!s.SeenByCloudInit, "unseen"), strings.TrimPrefix(s.Content.Value, "#!/bin/sh\n")))
	}
	for _, f := range spec.Host.Files {
		lines = append(lines, fmt.Sprintf("%s %s%s%s%s%s%s: %s", f.Path, f.Mode, flag(f.Owner != "", f.Owner), flag(f.Append, "append"),
			flag(f.Deferred, "deferred"), flag(!f.SeenByCloudInit, "unseen"), flag(!f.FromCloudConfig, "foreign"), f.Content.Value))
	}
	for _, w := range spec.CloudInitWork {
		lines = append(lines, fmt.Sprintf("%s%s%s%s: %s", w.What, flag(w.Final, "final"), flag(w.Opaque, "opaque"), flag(!w.SeenByCloudInit, "unseen"), strings.TrimPrefix(w.Body, header)))
	}
	return lines
}

var cases = []struct {
	name, input string
	want        []string
	findings    []string // the start of each
}{
	{
		"names and stages",
		multipart(named(mimeparts.TypeScript, "z/é (1).sh", "z"), "\napiVersion: a", "\n#!/bin/sh\nb", named(mimeparts.TypeScript, "..", "c"),
			named(mimeparts.TypePerBoot, "x/d.sh", "#!/bin/sh\nd"), named(mimeparts.TypePerOnce, "d.sh", "e"), named(mimeparts.TypePerInstance, "d.sh", "f")),
		[]string{"user z_(1).sh: z", "user part-003: b", "user part-004: c", "perBoot d.sh: d", "perOnce d.sh unseen: e", "perInstance d.sh unseen: f"}, nil,
	},
	{"boothook", "#cloud-boothook\n\n#!/bin/sh\na", []string{"boothook part-001: a"}, nil},
	{
		"boothooks of one name all run", multipart(named(mimeparts.TypeBoothook, "a", "#!/bin/sh\nx"), named(mimeparts.TypeBoothook, "a", "#!/bin/sh\nx")),
		[]string{"boothook a: x", "boothook a.002: x"}, nil,
	},
	{
		"two scripts of one name", multipart(named(mimeparts.TypeScript, "a", "x"), named(mimeparts.TypeScript, "a", "y"), named(mimeparts.TypeScript, "a.002", "z")),
		[]string{"user a unseen: x", "user a.002: y", "user a.002.001: z"}, []string{"in:13: warning: two scripts are named a,", "in:18: warning: two scripts are named a.002,"},
	},
	{"one script twice", multipart(named(mimeparts.TypeScript, "a", "x"), named(mimeparts.TypeScript, "a", "x")), []string{"user a: x"}, []string{"in:13: note: script a is given twice"}},
	{
		"commands", header + "runcmd:\n- echo $A\n-\n- [chmod, 0755, \"it's\"]\nbootcmd: [b]\npackages: null\nusers: []",
		[]string{"bootcmd bootcmd: b\n", "user runcmd: echo $A\n'chmod' '0755' 'it'\\''s'\n"}, nil,
	},
	{"a command that YAML takes for a map", header + "runcmd:\n- echo a: b", []string{"user runcmd unseen: \n"}, []string{"in:3: error: runcmd: YAML does not read"}},
	{"runcmd as text", header + "runcmd: a", []string{"user runcmd unseen: a\n"}, []string{"in:2: warning: runcmd: want a list"}},
	{"behind a BOM", "\ufeff" + header + "bootcmd: [a]\nwrite_files: [{path: /a}]\nntp: {a: b}", []string{"bootcmd bootcmd unseen: a\n", "/a 0644 unseen: ", "cloud-config key ntp unseen: ntp:\n  a: b\n"}, nil},
	{
		"files", header + `write_files:
- {path: /late, defer: yes, content: 1.10}
- {path: etc//a, owner: "u:g", append: true, permissions: "755", content: x}
- {path: /b, permissions: 0600, encoding: B64, content: "aG k="}
- {path: /c, permissions: 420, encoding: gz+b64, content: ` + packed("hi") + `}
- {path: /d, permissions: 0o4755, encoding: gzip, content: !!binary ` + packed("hi") + `}`,
		[]string{"/etc/a 0755 u:g append: x", "/b 0600: hi", "/c 0644: hi", "/d 4755: hi", "/late 0644 deferred: 1.10"}, nil,
	},
	{"decimal permissions", header + "write_files: [{path: /a, permissions: 644}]", []string{"/a 1204: "}, []string{"in:2: warning: write_files: /a: permissions 644 is a decimal number, which means mode 1204; write '0644'"}},
	{
		"mistakes in files", header + "write_files:\n- {path: /a, permissions: rw}\n- {content: a}\n- {path: /b, encoding: b64, content: '!'}\n- {path: /c, permission: '0600'}\n- {path: /d, encoding: gz, content: a}",
		[]string{"/a 0644: ", "/c 0644: "},
		[]string{"in:3: error: write_files: /a: permissions must", "in:4: error: write_files: this entry has no path", "in:5: error: write_files: /b: the content is not valid base64",
			"in:6: error: write_files[].permission: unknown key; did you mean permissions?", "in:7: error: write_files: /d: the content is not valid gzip"},
	},
	{
		"a download", header + "write_files: [{path: /a, defer: true, source: {uri: u}}]",
		[]string{"the write_files source of /a final: merge_how: dict(no_replace,recurse_list)+list(append)\nwrite_files:\n  - defer: true\n    path: /a\n    source:\n      uri: u\n"}, nil,
	},
	{
		"other keys", header + "packages: [jq]\nssh_pwauth: no\npackage_upgrade: false",
		[]string{"cloud-config key packages final: packages:\n  - jq\n", "cloud-config key ssh_pwauth: ssh_pwauth: false\n"}, []string{"in:4: note: cloud-config key package_upgrade is false"},
	},
	{"misspelt keys", header + "runcmds: [a]\nwrite-files: [a]", nil, []string{"in:2: error: runcmds: unknown key; did you mean runcmd?", "in:3: error: write-files: unknown key; did you mean write_files?"}},
	{"an unknown key", header + "site_agent: 1", []string{"cloud-config key site_agent: site_agent: 1\n"}, []string{"in:2: warning: site_agent: unknown cloud-config key"}},
	{"an include", "#include\nu", []string{"an #include final opaque: #include\nu"}, nil},
	{"two documents", header + "runcmd: [a]\n---\nruncmd: [b]", []string{"user runcmd: a\n"}, []string{"in:4: error: a second YAML document"}},
	{"not a map", header + "echo a", nil, []string{"in:2: error: a cloud-config must be a map"}},

	{"a later list wins", multipart(earlier, "\n"+header+"runcmd: [c]"), []string{"user runcmd: c\n"}, []string{"in:11: warning: runcmd here discards the one at in:7"}},
	{"other keys stay", multipart(earlier, "\n"+header+"bootcmd: [c]"), []string{"bootcmd bootcmd: c\n", "user runcmd: a\nb\n"}, nil},
	{"Merge-Type", multipart(earlier, "X-Merge-Type: list(append)+dict(recurse_array)+str()\n\n"+header+"runcmd: [c]"), []string{"user runcmd: a\nb\nc\n"}, nil},
	{
		"merge_how", multipart(earlier, "\n"+header+"merge_how: [{name: list, settings: [prepend]}, [dict, no_replace, recurse_list]]\nruncmd: [c]"),
		[]string{"user runcmd: c\na\nb\n"}, nil,
	},
	{"no_replace", multipart(earlier, "Merge-Type: dict()+list(append)\n\n"+header+"runcmd: [c]"), []string{"user runcmd: a\nb\n"}, []string{"in:7: warning: runcmd here discards the one at in:12"}},
	{"item by item", multipart(earlier, "Merge-Type: dict(recurse_list)+list()\n\n"+header+"runcmd: [c]"), []string{"user runcmd: c\nb\n"}, []string{"in:12: warning: runcmd: this merge rule overwrites"}},
	{"no dict rule", multipart(earlier, "Merge-Type: list(append)\n\n"+header+"bootcmd: [c]"), []string{"user runcmd: a\nb\n"}, []string{"in:7: warning: the cloud-config here discards"}},
	{"allow_delete", multipart(earlier, "Merge-Type: dict(allow_delete)\n\n"+header+"runcmd:"), nil, nil},
	{"a bad rule", header + "merge_how: lists(append)", nil, []string{`in:2: error: merge rule "lists"`}},
	{
		"what cloud-init cannot see discards nothing", multipart(earlier, "\n\ufeff"+header+"runcmd: [c]"),
		[]string{"user runcmd: a\nb\n", "user runcmd.002 unseen: c\n"}, []string{"in:10: warning: two scripts are named runcmd"},
	},
}

func TestRead(t *testing.T) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			spec, f := read(c.input)
			if got := describe(spec); !cmp.Equal(got, c.want) {
				t.Errorf("\n got %q\nwant %q", got, c.want)
			}
			ok := len(f) == len(c.findings)
			for i := 0; ok && i < len(f); i++ {
				ok = strings.HasPrefix(f[i].String(), c.findings[i])
			}
			if !ok {
				t.Errorf("findings:\n got %q\nwant %q", f, c.findings)
			}
		})
	}
}

func TestScriptsKeepTheirLineNumbers(t *testing.T) {
	for input, want := range map[string]int{header + "\nruncmd:\n- a": 4, "#cloud-boothook\n\n#!/bin/sh\na": 4} {
		spec, _ := read(input)
		if got := spec.Scripts.Run[0].Content.At.Within(2, 0).Line; got != want {
			t.Errorf("%q: the command is on line %d, want %d", input, got, want)
		}
	}
}

func TestFilesShareOneUnpackingLimit(t *testing.T) {
	spec, f := read(header + "write_files:\n- &a {path: /a, encoding: gz+b64, content: " + packed(strings.Repeat("a", 6<<20)) + "}\n- *a\n- *a")
	if len(spec.Host.Files) != 2 || len(f) != 1 || !strings.Contains(f[0].Message, "16 MiB") {
		t.Errorf("got %d files and %q, want 2 and the limit", len(spec.Host.Files), f)
	}
}

func TestHasFinalWork(t *testing.T) {
	for config, want := range map[string]bool{
		"packages: [a]": true, "package_upgrade: true": true, "write_files: [{defer: true}]": true,
		"packages: []": false, "package_upgrade: false": false, "write_files: [{path: /a}]": false, "users: [default]": false,
	} {
		documents, _ := tree.ParseYAML(config, finding.Pos{}, new(finding.List))
		if got := HasFinalWork(documents[0]); got != want {
			t.Errorf("%s: got %t", config, got)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range cases {
		f.Add(c.input)
	}
	f.Fuzz(func(t *testing.T, input string) {
		spec, _ := read(input)
		names := lo.Map(spec.Scripts.Run, func(s node.Script, _ int) string { return string(s.Stage) + "/" + s.Name })
		if len(lo.Uniq(names)) < len(names) || lo.SomeBy(names, func(name string) bool { return strings.Count(name, "/") > 1 }) {
			t.Errorf("not distinct file names: %q", names)
		}
	})
}
