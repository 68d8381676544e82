package main

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/text/encoding/unicode"
)

// A case is a header of "key: value" lines, then files, each opened by a "-- name --" line.
//
//	before: a shell command to run first
//	args:   dry-run's arguments, user-data by default; kubelet is 1.34 unless they say otherwise
//	exit:   its exit status, 0 by default
//	check:  a jq expression that is true of the JSON plan, with the helpers below
//	sh:     a shell command that succeeds afterwards; the plan is in plan.json
//	also:   spellings of user-data, joined with +, that give the same node
//
// In the files, @CA@ is a certificate and @BASE@ a NodeConfig that more keys of spec may follow.
const (
	baseConfig = `apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  cluster:
    name: demo
    apiServerEndpoint: https://demo.example.com
    certificateAuthority: @CA@
    cidr: 10.100.0.0/16`

	jqHelpers = `
def found($severity; $re): .findings[] | select(.severity == $severity and (.message | test($re; "i")));
def errs($re): [found("error"; $re)] != [];
def warns($re): [found("warning"; $re)] != [];
def says($re): any(.findings[]; .message | test($re; "i"));
def clean: all(.findings[]; .severity == "note");
def line_of($text): 1 + ($input | split("\n") | map(contains($text)) | index(true));
def errs_at($re; $text): any(found("error"; $re); .line == line_of($text));
def file($path): first(.files[] | select(.path == $path)) // null;
def flag($text): any(.kubelet.flags[]; . == $text);
def values_of($key): [.. | objects | select(has($key)) | .[$key]];
`
	jqNode = `{cluster, node, kubelet, containerd, disks, scripts: [.scripts[] | [.name, (.content // "" | sub("\n+$"; ""))]]}`
)

var spellings = map[string]func(string) string{
	"crlf":            func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
	"bom":             func(s string) string { return "\ufeff" + s },
	"blank-first":     func(s string) string { return "\n\n" + s },
	"no-last-newline": func(s string) string { return strings.TrimRight(s, "\n") },
	"indented":        func(s string) string { return regexp.MustCompile(`(?m)^.*\S`).ReplaceAllString(s, "    $0") },
	"base64":          func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) },
	"utf16": func(s string) string {
		encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
		return encoded
	},
	"gzip": func(s string) string {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = w.Write([]byte(s))
		_ = w.Close()
		return packed.String()
	},
}

func TestCases(t *testing.T) {
	paths, err := filepath.Glob("testdata/cases/*/*.case")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(strings.TrimPrefix(path, "testdata/cases/"), ".case"), func(t *testing.T) {
			t.Parallel()
			loadCase(t, path).run()
		})
	}
}

type acceptanceCase struct {
	*testing.T
	dir  string
	keys map[string][]string
}

func exampleCA(t *testing.T) string {
	t.Helper()
	ca, err := os.ReadFile("testdata/cases/ca.crt")
	if err != nil {
		t.Fatal(err)
	}
	return base64.StdEncoding.EncodeToString(ca)
}

func loadCase(t *testing.T, path string) acceptanceCase {
	t.Helper()
	archive, err := txtar.ParseFile(path)
	if err != nil {
		t.Fatal(err)
	}
	c := acceptanceCase{t, t.TempDir(), map[string][]string{}}
	c.write("user-data", "")
	for _, file := range archive.Files {
		c.write(file.Name, strings.ReplaceAll(strings.ReplaceAll(string(file.Data), "@BASE@", baseConfig), "@CA@", exampleCA(t)))
	}
	for line := range strings.Lines(string(archive.Comment)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		if slices.Contains([]string{"before", "args", "exit", "check", "sh", "also"}, key) {
			c.keys[key] = append(c.keys[key], value)
		} else if key != "" && key[0] != '#' {
			t.Fatalf("unknown key in %q", line)
		}
	}
	return c
}

func (c acceptanceCase) run() {
	for _, command := range c.keys["before"] {
		c.exec(0, "bash", "-o", "pipefail", "-c", command)
	}
	c.dryRun()
	for _, check := range c.keys["check"] {
		if c.jq("("+check+") == true") != "true\n" {
			c.Errorf("not true: %s\nfindings: %s", check, c.jq(".findings[].message"))
		}
	}
	for _, command := range c.keys["sh"] {
		c.exec(0, "bash", "-o", "pipefail", "-c", command)
	}

	plain, err := os.ReadFile(filepath.Join(c.dir, "user-data"))
	if err != nil {
		c.Fatal(err)
	}
	want := c.jq(jqNode)
	for spelling := range strings.FieldsSeq(strings.Join(c.keys["also"], " ")) {
		text := string(plain)
		for step := range strings.SplitSeq(spelling, "+") {
			text = spellings[step](text)
		}
		c.write("user-data", text)
		c.dryRun()
		if diff := cmp.Diff(want, c.jq(jqNode)); diff != "" {
			c.Errorf("as %s, a different node:\n%s", spelling, diff)
		}
	}
}

func (c acceptanceCase) dryRun() {
	args := strings.Fields(strings.Join(c.keys["args"], " "))
	if len(args) == 0 {
		args = []string{"user-data"}
	}
	exit, _ := strconv.Atoi(strings.Join(c.keys["exit"], ""))
	c.write("plan.json", c.exec(exit, "nodeagent", append([]string{"dry-run", "--output", "json", "--kubelet-version", "1.34"}, args...)...))
}

func (c acceptanceCase) jq(filter string) string {
	return c.exec(0, "jq", "--rawfile", "input", "user-data", jqHelpers+filter, "plan.json")
}

func (c acceptanceCase) exec(wantExit int, name string, args ...string) string {
	c.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(c.Context(), name, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.dir, &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		c.Fatal(err)
	}
	if got := cmd.ProcessState.ExitCode(); got != wantExit {
		_, findings, _ := strings.Cut(stdout.String(), `"findings":`)
		c.Fatalf("%s %s: exit %d, want %d\n%s%.1500s", name, args[len(args)-1], got, wantExit, &stderr, findings)
	}
	return stdout.String()
}

func (c acceptanceCase) write(name, content string) {
	if err := os.WriteFile(filepath.Join(c.dir, name), []byte(content), 0o644); err != nil {
		c.Fatal(err)
	}
}
