package cloudinit_test

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/nodeagent/nodeagent/internal/cloudinit"
	"github.com/nodeagent/nodeagent/internal/mimeparts"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/scripts"
)

func instanceWith(t *testing.T, path, content string) cloudinit.Instance {
	t.Helper()
	root := t.TempDir()
	if err := os.CopyFS(root, fstest.MapFS{path: {Data: []byte(content)}}); err != nil {
		t.Fatal(err)
	}
	return cloudinit.Instance{Root: root, ID: "i-1"}
}

func TestWhoeverMarksFirstHasTheScripts(t *testing.T) {
	for path, want := range map[string]bool{
		"var/lib/cloud/instances/i-1/sem/config_scripts_user":     true,
		"var/lib/cloud/instances/i-1/sem/config-scripts-user":     true,
		"var/lib/cloud/instances/i-other/sem/config_scripts_user": false,
	} {
		instance := instanceWith(t, path, "712: 1700000000.0\n")
		for range 2 {
			if err := instance.TakeScripts(); err != nil || instance.RanScripts() != want {
				t.Errorf("%s: cloud-init has the scripts: %v, %v", path, instance.RanScripts(), err)
			}
		}
	}
}

func TestWorkOfTheImage(t *testing.T) {
	for text, want := range map[string]cloudinit.Work{
		"packages: []\ncloud_final_modules: [scripts-user]": {},
		"packages: [jq]": {Final: true},
		"runcmd: [date]": {Scripts: true},
		"cloud_final_modules:\n- [scripts-user, always]": {KeepsScripts: true},
	} {
		if got := instanceWith(t, "etc/cloud/cloud.cfg.d/1.cfg", text).Work(node.Spec{}); got != want {
			t.Errorf("%q: got %+v", text, got)
		}
	}
}

func TestJoinRunsEachScriptOnce(t *testing.T) {
	script := func(name, content string) node.Script {
		return node.Script{Name: name, Stage: node.User, Content: node.Text{Value: content}, SeenByCloudInit: true}
	}
	ours := scripts.Tasks([]node.Script{script("part-002", "echo ours\n"), script("runcmd", "a")})
	queued := []node.Script{script("part-002", "echo included"), script("part-003", "echo ours\r\n"), script("runcmd", "image; a")}
	var got []string
	for _, task := range (cloudinit.Work{Scripts: true, Opaque: true}).Join(ours, queued, []mimeparts.Part{{Body: "echo ours\n"}}) {
		got = append(got, task.Content.Value)
	}
	if diff := cmp.Diff([]string{"echo ours\n", "echo included", "image; a"}, got); diff != "" {
		t.Error(diff)
	}

	// After the user-data is edited, what cloud-init queued on the first boot is out of date.
	if diff := cmp.Diff(ours, cloudinit.Work{}.Join(ours, []node.Script{script("runcmd", "old")}, nil)); diff != "" {
		t.Error(diff)
	}
}
