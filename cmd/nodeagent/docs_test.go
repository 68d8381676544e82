package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"
)

// TestDocs runs the console blocks of README.md and docs/, a page in one shell, beside a copy of examples/.
//
// A command starts with "$ " and goes on while its lines end in a backslash. The lines after it are what
// it prints, on both streams; "..." stands for any lines when alone, and for any text within a line.
// A command that shows no output must succeed. Commands that need a node or AWS belong in sh blocks.
func TestDocs(t *testing.T) {
	const root = "../.."
	pages, _ := filepath.Glob(root + "/docs/*.md")
	readme, _ := filepath.Glob(root + "/README.md")
	for _, page := range append(readme, pages...) {
		t.Run(filepath.Base(page), func(t *testing.T) {
			text, err := os.ReadFile(page)
			dir := t.TempDir()
			if err = errors.Join(err, os.CopyFS(dir+"/examples", os.DirFS(root+"/examples"))); err != nil {
				t.Fatal(err)
			}
			for _, failure := range runPage(t, string(text), dir) {
				t.Errorf("%s:%s", strings.TrimPrefix(page, root+"/"), failure)
			}
		})
	}
}

func TestDocsAreReallyChecked(t *testing.T) {
	for block, want := range map[string]string{
		"$ echo a b\na ...\n$ printf '1\\n2\\n3\\n'\n...\n3\n": "",
		"$ echo \\\n  a\na\n\n$ x=1\n$ echo $x\n1\n":           "",
		"$ echo a\nb\n":                "2: echo a",
		"$ echo a\n":                   "2: echo a",
		"$ false\n":                    "exit status 1",
		"$ nodeagent no-such-thing\nx": "may not run",
		"$ unlisted-tool\n":            "may not run",
	} {
		got := strings.Join(runPage(t, "```console\n"+block+"\n```\n```sh\n$ false\n```\n", t.TempDir()), "\n")
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q: failures %q, want %q", block, got, want)
		}
	}
}

type docCommand struct {
	line        int
	text, shown string
}

func consoleCommands(page string) []docCommand {
	var commands []docCommand
	indent, first, inBlock := "", 0, false
	for i, line := range strings.Split(page, "\n") {
		if before, language, isFence := strings.Cut(line, "```"); isFence && strings.TrimSpace(before) == "" {
			indent, first, inBlock = before, len(commands), language == "console"
			continue
		}
		line = strings.TrimPrefix(line, indent)
		switch last := len(commands) - 1; {
		case !inBlock:
		case last >= first && strings.HasSuffix(commands[last].text, `\`):
			commands[last].text += "\n" + line
		case strings.HasPrefix(line, "$ "):
			commands = append(commands, docCommand{line: i + 1, text: line[2:]})
		case last >= first:
			commands[last].shown += line + "\n"
		}
	}
	return commands
}

func runPage(t *testing.T, page, dir string) (failures []string) {
	t.Helper()
	var output sharedOutput
	shell, err := interp.New(interp.Dir(dir), interp.StdIO(nil, &output, &output), interp.ExecHandlers(onlyHarmless))
	if err != nil {
		t.Fatal(err)
	}
	for _, command := range consoleCommands(page) {
		program, err := syntax.NewParser().Parse(strings.NewReader(command.text), "")
		if err == nil {
			err = shell.Run(t.Context(), program)
		}
		got := output.take()
		_, exited := errors.AsType[interp.ExitStatus](err)
		switch {
		case errors.Is(err, exec.ErrNotFound) && len(failures) == 0:
			t.Skip(err)
		case err != nil && (!exited || strings.TrimSpace(command.shown) == ""):
			failures = append(failures, fmt.Sprintf("%d: %s\n%s%v", command.line, command.text, got, err))
		case !shows(command.shown, got):
			failures = append(failures, fmt.Sprintf("%d: %s\nprints:\n%s\nbut the page shows:\n%s", command.line, command.text, got, command.shown))
		}
	}
	return failures
}

// onlyHarmless keeps a page from changing this machine or reaching the network.
func onlyHarmless(next interp.ExecHandlerFunc) interp.ExecHandlerFunc {
	tools := []string{"base64", "cat", "cut", "diff", "find", "grep", "gunzip", "gzip", "head", "jq", "ls", "sed", "sort", "tail", "wc"}
	commands := []string{"assemble", "convert", "diff", "dry-run", "schema", "help", "--help", "--version"}
	return func(ctx context.Context, args []string) error {
		ours := args[0] == "nodeagent" && len(args) > 1 && slices.Contains(commands, args[1]) &&
			!slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--imds") })
		if !ours && !slices.Contains(tools, args[0]) {
			return fmt.Errorf("a console block may not run %q; show it in an sh block", strings.Join(args, " "))
		}
		if _, err := exec.LookPath(args[0]); err != nil {
			return err
		}
		return next(ctx, args)
	}
}

func shows(shown, got string) bool {
	tidy := func(text string) string {
		return regexp.MustCompile(`(?m)[ \t]+$`).ReplaceAllString(strings.TrimRight(text, " \n"), "") + "\n"
	}
	pattern := regexp.MustCompile(`(?m)^ *\\\.\\\.\\\.\n`).ReplaceAllString(regexp.QuoteMeta(tidy(shown)), "(?:.*\n)*")
	return regexp.MustCompile(`^` + strings.ReplaceAll(pattern, `\.\.\.`, ".*") + `$`).MatchString(tidy(got))
}

// sharedOutput is written to by every command of a pipeline at once.
type sharedOutput struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *sharedOutput) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *sharedOutput) take() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	defer o.text.Reset()
	return o.text.String()
}
