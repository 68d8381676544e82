package apply_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nodeagent/nodeagent/internal/apply"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/state"
)

type machine struct {
	*testing.T
	apply.Files
}

func newMachine(t *testing.T) machine {
	return machine{t, apply.Files{Root: t.TempDir(), Written: map[string]state.Written{}}}
}

func (m machine) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m machine) plan(policy node.Policy, content string) {
	m.Helper()
	m.must(m.Write([]node.File{{Path: "/f", Mode: 0o644, Content: content, Policy: policy, Service: "a.service"}}))
}

func (m machine) edit(content string) {
	m.must(os.WriteFile(filepath.Join(m.Root, "f"), []byte(content), 0o644))
}

func (m machine) read() string {
	data, _ := os.ReadFile(filepath.Join(m.Root, "f"))
	return string(data)
}

func TestPolicies(t *testing.T) {
	const start, end = "# BEGIN nodeagent\n", "# END nodeagent\n"
	for _, c := range []struct {
		policy                           node.Policy
		image, first, edit, second, want string
	}{
		{node.Replace, "", "a", "edited", "a", "a"},
		{node.KeepEdits, "image", "a", "edited", "a", "edited"},
		{node.KeepEdits, "", "a", "edited", "b", "b"},
		{node.KeepJSONEdits, "", `{"a":1,"b":1}`, `{"a":9,"b":1}`, `{"a":1,"b":2}`, "{\n  \"a\": 9,\n  \"b\": 2\n}\n"},
		{node.KeepJSONEdits, "", `{"a":1}`, "\n", `{"a":1}`, `{"a":1}`},
		{node.KeepTOMLEdits, "", "a = 1\n", "a = 1\n[t]\nx = 9\n", "a = 2\n", "a = 2\n\n[t]\nx = 9\n"},
		{node.Once, "image", "a", "edited", "b", "edited"},
		{node.AppendOnce, "image\n", "a\n", "", "a\n", "image\na\n"},
		{node.Block, "image", "a\n", "", "b\n", "image\n" + start + "b\n" + end},
		{node.Block, "", "a\n", "x\n" + start + "a\n" + end + "y\n", "b\n", "x\n" + start + "b\n" + end + "y\n"},
	} {
		m := newMachine(t)
		if c.image != "" {
			m.edit(c.image)
		}
		m.plan(c.policy, c.first)
		if c.edit != "" {
			m.edit(c.edit)
		}
		if m.plan(c.policy, c.second); m.read() != c.want {
			t.Errorf("%+v: got %q", c, m.read())
		}
	}
}

func TestOnlyAChangeMarksTheService(t *testing.T) {
	m := newMachine(t)
	mark := filepath.Join(m.Root, "run/nodeagent/stale/a.service")
	m.plan(node.Replace, "a")
	m.must(os.Remove(mark))
	m.plan(node.Replace, "a")
	if _, err := os.Stat(mark); err == nil {
		t.Error("an identical write asked for a restart")
	}
}

func TestTheImagesFileComesBack(t *testing.T) {
	for _, policy := range []node.Policy{node.Replace, node.Block} {
		m := newMachine(t)
		m.edit("image\n")
		m.plan(policy, "ours\n")
		if m.must(m.RemoveAllBut(nil)); m.read() != "image\n" || len(m.Written) > 0 {
			t.Errorf("policy %q leaves %q and %v", policy, m.read(), m.Written)
		}
	}
}

func TestABrokenEditIsNamedAndKept(t *testing.T) {
	m := newMachine(t)
	m.plan(node.KeepJSONEdits, `{"a":1}`)
	m.edit(`{"a":`)
	err := m.Write([]node.File{{Path: "/f", Content: `{"a":2}`, Mode: 0o644, Policy: node.KeepJSONEdits}})
	if err == nil || !strings.Contains(err.Error(), "/f was edited") || m.read() != `{"a":` {
		t.Errorf("got %v, and the file holds %q", err, m.read())
	}
}
