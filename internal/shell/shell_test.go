package shell

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

func run(script string) (*Machine, finding.List) {
	var f finding.List
	m := New(Config{}, &f)
	m.Run("test", tree.Of(script, finding.Start("script", script)), nil)
	return m, f
}

// printed returns a script's output, with ? for what is unknown. Its ok is a silent command whose status is unknown.
func printed(script string) (string, finding.List) {
	m, f := run("exec >/out; cd /work; ok() { tool >/dev/null; }; " + script)
	return strings.ReplaceAll(m.Written()["/out"].Value, node.Unknown, "?"), f
}

func knownCases(t testing.TB) (scripts, outputs []string) {
	data, err := os.ReadFile("testdata/known.txt")
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range strings.Split(string(data), "\n====\n")[1:] {
		script, output, _ := strings.Cut(text, "----\n")
		scripts, outputs = append(scripts, script), append(outputs, strings.TrimSuffix(output, "\n")+"\n")
	}
	return scripts, outputs
}

func TestKnownValues(t *testing.T) {
	scripts, outputs := knownCases(t)
	for i, script := range scripts {
		if got, f := printed(script); got != outputs[i] || len(f) > 0 {
			t.Errorf("%s\ngot:\n%s\nwant:\n%s\nfindings: %v", script, got, outputs[i], f)
		}
	}
}

// The expected outputs are GNU's, so other systems skip this.
func TestKnownValuesAreBashs(t *testing.T) {
	if version, err := exec.Command("bash", "-c", "((BASH_VERSINFO >= 5)) && type gunzip xargs && sed --version").Output(); err != nil || !strings.Contains(string(version), "GNU") {
		t.Skip("needs bash 5 and the GNU tools")
	}
	scripts, outputs := knownCases(t)
	for i, script := range scripts {
		cmd := exec.Command("bash", "-c", script)
		cmd.Dir, cmd.Env = t.TempDir(), []string{"PATH=" + os.Getenv("PATH")}
		if got, _ := cmd.Output(); string(got) != outputs[i] {
			t.Errorf("%s\nbash prints:\n%s\nwant:\n%s", script, got, outputs[i])
		}
	}
}

func TestUnknownValues(t *testing.T) {
	for _, c := range []struct{ script, want string }{
		{`echo "a=$(tool),b=1"`, "a=?,b=1"},
		{`z=$(tool); echo ${z%?} ${#z} ${z^^} ${z:0:3} ${z//_/-} ${z:-x} ${z:+x} $((z + 1)) $(($(tool) * 2))`, "? ? ? ? ? ? ? ? ?"},
		{`l=",a=$(tool)"; echo ${l#,}`, "a=?"},
		{`n=1; ((n += $(tool))); echo $n`, "?"},
		{`a=($(tool)); echo ${#a[@]} ${a[2]}; read x y <<<"$(tool)"; echo $x $y`, "? ?\n? ?"},
		{`a=(/dev/nvme*); echo ${#a[@]} ~nobody $RANDOM`, "? ? ?"},
		{`ok; echo $?; tool | cut -d, -f2; tool | sed s/o/0/; tool | base64`, "?\n?\n?\n?"},
		{`x=1 y=1; if ok; then x=2; fi; echo $x $y`, "? 1"},
		{`if ok; then x=1; else x=1; fi; echo $x`, "1"},
		{`l=a=1; ok && l+=,b=2; echo $l`, "a=1,?"},
		{`a=(x); ok && a+=(y); a+=(z); echo "${a[@]}"`, "x ? z"},
		{`case $(tool) in a) x="n=1 m=2";; *) x="n=3 m=2";; esac; echo $x`, "n=? m=2"},
		{`x=1; ok || { x=2; exit 1; }; echo $x`, "1"},
		{`(ok || exit 1); echo $?`, "?"},
		{`f() { ok && { x=1; return; }; x=2; }; f; echo $x`, "?"},
		{`f() { if ok; then echo a; else echo b; fi; }; echo $(f)`, "?"},
		{`if ok; then f() { x=1; }; else f() { x=2; }; fi; f; echo $x`, "?"},
		{`[ -n "a$(tool)" ] && [ "a$(tool)" != b ] && echo sure`, "sure"},
		{`[ -f /etc/x ] && x=1; echo "[$x]"`, "[?]"},
		{`eval set -- "$(getopt a)"; x=0; while :; do case $1 in -a) x=1; shift;; --) break;; *) exit 1;; esac; done; echo $x $#`, "? ?"},
		{`f() { while [ $# -gt 0 ]; do case $1 in --a) a=$2;; --b) b=$2;; esac; shift 2; done; }; f --a 1 --b "$(tool)"; echo $a $b`, "1 ?"},
		{`until ok; do sleep 1; done; echo done`, "done"},
		{`while true; do ok && break; sleep 1; done; echo done`, "done"},
		{`n=0; until ok; do n=$((n + 1)); [ $n -gt 30 ] && exit 1; done; echo $n`, "?"},
		{`n=0 late=no; while ok; do ((++n == 9)) && late=yes; done; echo $late`, "?"},
		{`n=0; while ((n < 10)); do ok || exit 1; ((n++)); done; echo $n`, "10"},
		{`for i in {1..600}; do ok && break; sleep 1; done; echo done`, "done"},
		{`n=0; for d in $(tool); do n=$((n + 1)); done; echo $n`, "?"},
		{`tool | while read -r line; do :; done; while read -r line; do x=1; done </etc/x; echo $x`, "?"},
		{`while true; do ok; sleep 60; done & echo done`, "done"},
		{`timeout 9 bash -c 'while :; do sleep 1; done'; echo done`, "done"},
		{`set -eu; . /etc/os-release; echo $ID; bash -uc 'echo $other'`, "?\n?"},
		{`set -u; eval "$(tool)" >&2; echo $anything`, "?"},
		{`set -u; echo $HOSTNAME $https_proxy`, "? ?"},
		{`export A=1; sudo B=2 bash -c 'echo "[$A$B]"'; sudo -E bash -c 'echo $A'`, "[2]\n1"},
		{`if ok; then echo X=1 >e; else echo X=2 >e; fi; echo Y=3 >>e; . ./e; echo $X $Y`, "? 3"},
		{`echo a >f; curl -so f https://example.com >&2; cat f`, "?"},
		{`echo a >>/etc/fstab; grep -q b /etc/fstab >&2; echo $?`, "?"},
		{`mkdir d; echo X=1 >/d/a.env; echo Y=2 >/d/b.env; for f in /d/*.env; do . "$f"; done; echo $X$Y`, "12"},
	} {
		if got, f := printed(c.script); got != c.want+"\n" || len(f) > 0 {
			t.Errorf("%s\ngot %q, want %q; findings: %v", c.script, got, c.want, f)
		}
	}
}

func TestBlend(t *testing.T) {
	for _, c := range [][3]string{
		{"same", "same", "same"},
		{"prod-a", "prod-b", "?"},
		{"", "--a", "?"},
		{"--a=1", "--a=1 --b=2", "--a=1 ?"},
		{"--l=k=spot,z=1 --m=2", "--l=k=od,z=1 --m=2", "--l=k=?,z=1 --m=2"},
		{`--l="k=1"`, `--l="k=2"`, `--l="k=?"`},
		{`--l="k=1" --a`, `--l="k=2" --b`, "?"},
	} {
		if got := strings.ReplaceAll(Blend(c[0], c[1]), node.Unknown, "?"); got != c[2] {
			t.Errorf("Blend(%q, %q) = %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

var hostile = []string{
	`while :; do :; done`,
	`x=a; while true; do x="$x$x"; done`,
	`f() { f; }; f`,
	`f() { f | f & }; f`,
	`x='eval $x'; eval $x`,
	`echo '. /f' >/f; . /f`,
	`echo {1..999}{1..999}{1..999}`,
	`: ` + strings.Repeat("{,}", 40),
	`echo a >f; while :; do cat f f >g; mv g f; done`,
	`a=(1); while :; do a+=("${a[@]}"); done`,
	`x=aaaaaaaa; while :; do x=${x//a/$x}; done`,
	`x=$(seq 999); while :; do y=${x//?/$x$x$x$x$x$x$x$x}; done`,
	`echo a >f; while :; do sed -i 's/.*/&&&&/' f; done`,
	`a=1; for v in {b..z}{a..b}; do eval "$v='${p:-a}+${p:-a}'"; p=$v; done; echo $((zb))`,
	`while :; do [[ a =~ (a{30}){30} ]]; done`,
	`for ((i = 0; ; i++)); do ok || exit 1; declare v$i=1; echo >f$i; done`,
	`for ((i = 0; ; i++)); do a[i]=1; done`,
	`x=$(seq 999); while :; do echo "$x" | grep -v a | tr 1 2 | cut -d1 -f1 | envsubst | xargs; done`,
	`x=$(seq 999); while :; do set -- $x; for y; do break; done; f() { :; }; f $x; done`,
	strings.Repeat("( ", 2000) + ":" + strings.Repeat(" )", 2000),
	strings.Repeat(": |", 100_000) + ":",
	"echo $((" + strings.Repeat("1+", 100_000) + "1))",
}

func TestLimitsAreReportedAndSpareLaterScripts(t *testing.T) {
	for _, script := range hostile {
		t.Run(script[:min(len(script), 40)], func(t *testing.T) {
			m, f := run(script)
			if len(f) != 1 || f[0].Severity == finding.Error || len(m.Hidden) != 1 {
				t.Errorf("findings %v and hidden %v, want one of each", f, m.Hidden)
			}
			m.Run("next", node.Text{Value: "echo ok >/next"}, nil)
			if got := m.Written()["/next"].Value; got != "ok\n" {
				t.Errorf("the next script wrote %q", got)
			}
		})
	}
}

func TestRealFilesAreNeitherReadNorWritten(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/real", []byte("secret"), 0o600); err != nil {
		t.Fatal(err)
	}
	got, _ := printed("cd " + dir + "; cat real; echo * ~root; echo x >new; /bin/mkfifo other; rm real")
	entries, _ := os.ReadDir(dir)
	if got != "?\n? ?\n?\n" || len(entries) != 1 || entries[0].Name() != "real" {
		t.Errorf("printed %q and left %v", got, entries)
	}
}

func FuzzRun(f *testing.F) {
	scripts, _ := knownCases(f)
	for _, script := range scripts {
		f.Add(script)
		f.Add(strings.NewReplacer("false", "tool", "=1", "=$(tool)").Replace(script))
	}
	f.Fuzz(func(t *testing.T, script string) {
		first, _ := printed(script)
		if second, _ := printed(script); first != second {
			t.Errorf("printed %q, then %q", first, second)
		}
	})
}

func FuzzSed(f *testing.F) {
	f.Add(`/^a/,$!s/\(b*\)[[:alpha:]]/\1&\n/2g;1i\ x`, "abc\nbbd\n", false)
	f.Add(`s|(a+)|\1|Ip;$a\\ny`, "Aa", true)
	f.Fuzz(func(t *testing.T, script, text string, extended bool) {
		var findings finding.List
		flags := map[bool]string{true: "-Ee", false: "-e"}[extended]
		New(Config{}, &findings).Run("sed", node.Text{Value: `sed ` + flags + ` "$S" <<<"$T"`}, []string{"S=" + script, "T=" + text})
		if findings.HasErrors() {
			t.Error(findings)
		}
	})
}
