package bootstrapsh

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

func scriptOf(text string) node.Script {
	text = strings.ReplaceAll(text, "JOIN", ScriptPath)
	return node.Script{Name: "part", Content: tree.Of(text, finding.Start("user-data", text))}
}

// preview follows scripts that are separated by a line of ---, with JOIN standing for bootstrap.sh.
func preview(text string, files ...node.File) (Outcome, finding.List) {
	var scripts []node.Script
	for part := range strings.SplitSeq(text, "\n---\n") {
		scripts = append(scripts, scriptOf(part))
	}
	var f finding.List
	return Preview(scripts, files, node.Instance{}, &f), f
}

func TestPreview(t *testing.T) {
	const maybe = " note: whether this call happens"
	for _, c := range []struct {
		name, script, want string
		incomplete         bool
		findings           []string
	}{
		{name: "logging and a signal", script: "#!/bin/bash -xe\nexec > >(tee /var/log/u|logger -s 2>/dev/console) 2>&1\nJOIN shop\n/opt/aws/bin/cfn-signal -e $?", want: "name=shop"},
		{name: "wrappers", script: `sudo -E env LOCAL_DISKS=mount timeout 60 bash -x JOIN shop`, want: "name=shop strategy=mount"},
		{name: "a relative path", script: "cd /etc/eks && ./bootstrap.sh shop || exit $?", want: "name=shop"},
		{name: "disks first", script: "setup-local-disks raid0 -d /d\n---\nJOIN shop", want: "mountPath=/d strategy=raid0 name=shop"},
		{name: "exports stay in their script", script: "export LOCAL_DISKS=raid0\n---\nJOIN shop", want: "name=shop"},
		{name: "a written script", script: "cat >/opt/j <<'E'\n#!/bin/sh\nJOIN \"$1\" extra\nE\nchmod +x /opt/j\n/opt/j shop", want: "name=shop", findings: []string{"3 warning: only one word"}},
		{name: "metadata", script: `z=$(imds placement/availability-zone); JOIN "$(tool)" --kubelet-extra-args "--node-labels=r=${z%?},a=b"`, want: "name=? flags=[--node-labels=r=?,a=b]"},
		{name: "a flag under a condition", script: "a=--v=2\n[ $(ec2-metadata -t) = spot ] && a+=' --max-pods=9'\nJOIN shop --kubelet-extra-args \"$a\"", want: "name=shop flags=[--v=2 ?]"},
		{name: "a call on either way", script: "if tool; then\nJOIN shop --kubelet-extra-args '--node-labels=a=1 --v=2'\nelse\nJOIN shop --kubelet-extra-args '--node-labels=a=2 --v=2'\nfi",
			want: "name=shop flags=[--node-labels=a=? --v=2]", findings: []string{"2" + maybe, "4" + maybe}},
		{name: "a guard that fails", script: "set -e\ntool || { echo no; exit 1; }\nuntil tool; do sleep 1; done\nJOIN shop", want: "name=shop"},
		{name: "a guard that succeeds", script: "[ -f /done ] && exit 0\nJOIN shop", want: "name=shop", findings: []string{"2" + maybe}},
		{name: "retries", script: "for i in 1 2 3; do JOIN shop && break; done", want: "name=shop"},
		{name: "a payload after exit", script: "JOIN shop\nexit 0\n)(\"", want: "name=shop"},

		{name: "each argument has its line", script: "JOIN shop \\\n --use-max-pods no \\\n --max-pods=3", want: "name=shop", findings: []string{"2 error: true or false", "3 warning: kubelet flag"}},
		{name: "a space after a backslash", script: "JOIN shop \\ \n --use-max-pods false", want: "name=shop", findings: []string{"1 warning: continuation", "2 warning: for a command"}},
		{name: "nodeadm", script: "/usr/bin/nodeadm init", findings: []string{"1 warning: calls nodeadm"}},
		{name: "a sed that misses", script: "sed -i s/CA_DIRECTORY/x/ JOIN\nJOIN shop", want: "name=shop", findings: []string{"1 warning: changes nothing"}},
		{name: "edits beyond the preview", script: "perl -pi -e s/a/b/ JOIN\nsed -i '/a/{N;d}' JOIN\nawk 1 JOIN >/t; cat /t >JOIN\nJOIN shop", want: "name=shop",
			findings: []string{"1 warning: cannot follow", "2 warning: cannot follow", "3 warning: cannot follow"}},
		{name: "lines after exec", script: "echo tool >>JOIN\nJOIN shop", want: "name=shop", findings: []string{"1 warning: never run"}},
		{name: "config edits", script: "c=/etc/kubernetes/kubelet/kubelet-config.json\necho \"$(jq .a=1 $c)\" >$c\nsed -i s/a/b/ /etc/containerd/config.toml",
			findings: []string{"2 note: kubelet gets the edit", "3 note: containerd gets the edit"}},
		{name: "a last test that fails", script: "JOIN shop\n[ -n '' ] && tool", want: "name=shop", findings: []string{"2 warning: status 1"}},
		{name: "set -u and a name that the image may have", script: "set -u\nCLUSTER=shop\nJOIN $CLUSTR", want: "name=?", findings: []string{"3 warning: did you mean CLUSTER?"}},

		{name: "set -u and a name that it cannot", script: "set -u\nJOIN $1", findings: []string{"2 error: $1 has no value"}},
		{name: "a missing fi", script: "echo\nif tool; then\nJOIN shop", findings: []string{"2 error: syntax error"}},
		{name: "an open brace", script: "JOIN \"${CLUSTER\"", findings: []string{"1 error: syntax error"}},
		{name: "an open quote", script: "echo\nJOIN shop --kubelet-extra-args '--v=2", findings: []string{"2 error: syntax error"}},
		{name: "an indented closing word", script: "cat >/f <<E\na\n  E\nJOIN shop", findings: []string{"1 error: never ends"}},
		{name: "an exit before the call", script: "exit 0\nJOIN shop", findings: []string{"2 error: stops at user-data:1, where it exits"}},
		{name: "a failure before the call", script: "set -e\nfalse\nJOIN shop", findings: []string{"2 warning: status 1", "3 error: under set -e"}},
		{name: "a function that is never called", script: "join() {\nJOIN shop\n}", findings: []string{"2 error: never joins"}},

		{name: "python", script: "#!/usr/bin/env python3\nprint('a' if x else (", incomplete: true, findings: []string{"1 note: python3 scripts"}},
		{name: "beyond the parser", script: "echo\necho ${a b}\nJOIN shop", incomplete: true, findings: []string{"2 note: cannot read"}},
		{name: "a download", script: "curl -sSo /tmp/s https://example.com/s\nchmod +x /tmp/s; /tmp/s", incomplete: true, findings: []string{"1 note: may be missing"}},
		{name: "a downloaded drop-in", script: "aws s3 cp s3://b/k /etc/eks/nodeadm.d/a.yaml", incomplete: true, findings: []string{"1 note: a.yaml holds"}},
		{name: "a pipe to bash", script: "curl https://example.com/s | bash -", incomplete: true, findings: []string{"1 note: may be missing"}},
		{name: "a program of the image", script: "/opt/site/join", incomplete: true, findings: []string{"1 note: may be missing"}},
		{name: "an unknown wrapper", script: "systemd-run JOIN shop", incomplete: true, findings: []string{"1 note: systemd-run"}},
		{name: "a unit", script: "cat >/etc/systemd/system/j.service <<E\nExecStart=JOIN shop\nE", incomplete: true, findings: []string{"2 note: something else may"}},
		{name: "an endless script, then the call", script: "while :; do :; done\n---\nJOIN shop", want: "name=shop", incomplete: true, findings: []string{"1 warning: gave up"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			outcome, f := preview(c.script)
			if got := show(outcome.Specs...); got != c.want || outcome.Incomplete != c.incomplete || outcome.Bootstrapped != strings.Contains(c.want, "name=") {
				t.Errorf("got %q, incomplete %v, bootstrapped %v; want %q, %v", got, outcome.Incomplete, outcome.Bootstrapped, c.want, c.incomplete)
			}
			expect(t, f, c.findings...)
		})
	}
}

func TestPreviewOfGivenFiles(t *testing.T) {
	join := node.File{Path: "/opt/join", Mode: 0o755, At: finding.Start("user-data", "").Within(20, 0), Content: `#!/bin/bash
set -euo pipefail
source /opt/env
flags=("--node-labels=$LABELS,id=$(imds instance-id)")
[[ -n ${TAINTS:-} ]] && flags+=("--register-with-taints=$TAINTS")
all="${flags[@]}"
/etc/eks/bootstrap.sh "$CLUSTER" --kubelet-extra-args "$all" --enable-docker-bridge true
`}
	env := node.File{Path: "/opt/env", Mode: 0o644, Content: "CLUSTER=shop\nLABELS=a=b"}
	outcome, f := preview("'/opt/join'", join, env)
	if got := show(outcome.Specs...); got != "name=shop flags=[--node-labels=a=b,id=?]" || len(outcome.Files) > 0 {
		t.Errorf("got %s and files %v", got, outcome.Files)
	}
	expect(t, f, "26 note: docker")

	join.Mode = 0o644
	_, f = preview("'/opt/join'", join, env)
	expect(t, f, "1 error: never made executable", "26 note: docker")
}

func TestPreviewReturnsWrittenFiles(t *testing.T) {
	outcome, _ := preview("cd /etc/eks/nodeadm.d\ncat <<E | sudo tee a.yaml\nid: $(tool)\nE\ntool && echo x >/b.toml\necho x >c.yaml; rm c.yaml")
	a, b := outcome.Files["/etc/eks/nodeadm.d/a.yaml"], outcome.Files["/b.toml"]
	if len(outcome.Files) != 2 || a.Value != "id: "+node.Unknown+"\n" || a.At.Line != 3 || b.Value != node.Unknown {
		t.Errorf("got %v", outcome.Files)
	}
}

func BenchmarkPreviewOf16KiB(b *testing.B) {
	text := "#!/bin/bash\nset -euo pipefail\n"
	for i := 0; len(text) < 16<<10; i++ {
		text += fmt.Sprintf("V%[1]d=$(tool --get %[1]d | tr -d ' ')\nif [ -n \"$V%[1]d\" ]; then\n  echo \"setting=${V%[1]d}\" >>/etc/site/%[1]d.conf\nfi\nsystemctl restart unit-%[1]d\n", i)
	}
	for b.Loop() {
		preview(text + "JOIN shop")
	}
}

func FuzzPreview(f *testing.F) {
	for _, recipe := range recipes {
		f.Add(recipe.script)
	}
	f.Add("if tool; then JOIN a; else setup-local-disks mount; fi\n---\ncat >/f <<E\nJOIN")
	f.Fuzz(func(t *testing.T, text string) {
		first, findings := preview(text)
		second, again := preview(text)
		if show(first.Specs...) != show(second.Specs...) || fmt.Sprint(findings) != fmt.Sprint(again) {
			t.Errorf("two previews differ: %v and %v", findings, again)
		}
	})
}
