package doctor

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/kubelet"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
	"github.com/nodeagent/nodeagent/internal/words"
)

// kubeletSetup is what the running kubelet was given, or else what its unit would give it. The plan
// is no guide, since scripts and drop-ins change all three.
type kubeletSetup struct {
	environment, flags map[string]string
	config             *tree.Value
}

func (e *exam) config(ctx context.Context) Result {
	var err error
	if e.kubelet, err = e.kubeletLaunch(ctx); err != nil {
		return result(Failed, "%v", err).cure("see `systemctl status kubelet`")
	}
	path := e.kubelet.flags["config"]
	if path == "" {
		if skip, blocked := e.await("boot"); blocked {
			return skip
		}
		return result(Failed, "kubelet was never set up, as no input names a cluster or calls bootstrap.sh").
			cure("give the instance user-data that does; `nodeagent dry-run --imds` shows what it has")
	}
	for _, file := range append([]string{path}, e.dropIns(e.kubelet.flags["config-dir"])...) {
		config, err := e.readYAML(file)
		if err != nil {
			return result(Failed, "%v", err).cure("mend or remove %s, then `systemctl restart nodeagent`", file)
		}
		e.kubelet.config = tree.Merge(e.kubelet.config, config)
	}
	return result(OK, "%s", path)
}

func (e *exam) dropIns(dir string) (paths []string) {
	if dir == "" {
		return nil
	}
	_ = fs.WalkDir(os.DirFS(e.path(dir)), ".", func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(path, ".conf") {
			paths = append(paths, filepath.Join(dir, path))
		}
		return nil
	})
	return paths
}

func (e *exam) readYAML(path string) (*tree.Value, error) {
	data, err := os.ReadFile(e.path(path))
	if err != nil {
		return nil, err
	}
	var f finding.List
	docs, _ := tree.ParseYAML(string(data), finding.Start(path, string(data)), &f)
	if mistake, found := lo.Find(f, func(f finding.Finding) bool { return f.Severity == finding.Error }); found && len(docs) == 0 {
		return nil, fmt.Errorf("%s: %s", mistake.At, mistake.Message)
	}
	if len(docs) == 0 {
		return nil, fmt.Errorf("%s is empty", path)
	}
	return docs[0], nil
}

func (e *exam) kubeletLaunch(ctx context.Context) (kubeletSetup, error) {
	unit, err := e.output(ctx, "systemctl", "show", "--property=MainPID,Environment,EnvironmentFiles", node.KubeletService)
	if err != nil {
		return kubeletSetup{}, err
	}
	properties := assignments(strings.Split(unit, "\n"))
	process := "/proc/" + properties["MainPID"]
	if flags := flagsOf(strings.Split(e.read(process+"/cmdline"), "\x00")); flags["config"] != "" {
		return kubeletSetup{environment: assignments(strings.Split(e.read(process+"/environ"), "\x00")), flags: flags}, nil
	}

	inherited, err := e.output(ctx, "systemctl", "show-environment")
	environment := assignments(split(inherited + "\n" + properties["Environment"]))
	for line := range strings.Lines(unit) {
		if file, is := strings.CutPrefix(line, "EnvironmentFiles="); is {
			path, _, _ := strings.Cut(file, " (ignore_errors=")
			maps.Copy(environment, environmentFile(e.read(path)))
		}
	}
	args := split(environment[kubelet.ArgsVariable] + " " + environment["KUBELET_EXTRA_ARGS"])
	return kubeletSetup{environment: environment, flags: flagsOf(args)}, err
}

func environmentFile(text string) map[string]string {
	return assignments(lo.FilterMap(strings.Split(text, "\n"), func(line string, _ int) (string, bool) {
		line = strings.TrimSpace(line)
		return strings.Join(split(line), " "), !strings.HasPrefix(line, "#")
	}))
}

func split(text string) []string {
	found, _ := words.Split(text)
	return lo.Map(found, func(w words.Word, _ int) string { return w.Text })
}

func assignments(items []string) map[string]string {
	values := map[string]string{}
	for _, item := range items {
		if name, value, found := strings.Cut(item, "="); found {
			values[name] = value
		}
	}
	return values
}

func flagsOf(args []string) map[string]string {
	flags := map[string]string{}
	for i, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		if !joined && i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") {
			value = args[i+1]
		}
		if name, isFlag := strings.CutPrefix(name, "--"); isFlag {
			flags[name] = value
		}
	}
	return flags
}

func (k kubeletSetup) healthzURL() string {
	config := k.config.Clone()
	for flag, field := range map[string]string{"healthz-port": "healthzPort", "healthz-bind-address": "healthzBindAddress"} {
		if value := k.flags[flag]; value != "" {
			config.Set(tree.NewString(value, finding.Pos{}), field)
		}
	}
	return kubelet.Result{Config: config}.HealthzURL()
}

func (e *exam) kubeletHealth(ctx context.Context) Result {
	if down, isDown := e.down(ctx, node.KubeletService); isDown {
		return down
	}
	ctx, cancel := e.patiently(ctx)
	defer cancel()
	if err := e.System.KubeletHealth(ctx, e.kubelet.healthzURL()); err != nil {
		return result(Failed, "running but not healthy: %v\nits log says: %s", err, e.System.LastWords(ctx, node.KubeletService)).
			cure("if it has only just started, ask again; otherwise see `journalctl -b -u kubelet`")
	}
	return result(OK, "running and healthy")
}

// down says why a unit does not run.
func (e *exam) down(ctx context.Context, unit string) (Result, bool) {
	ctx, cancel := e.patiently(ctx)
	defer cancel()
	status, err := e.System.Status(ctx, unit)
	switch {
	case err != nil:
		return result(Failed, "%v", err).cure("see `systemctl status %s`", unit), true
	case status.Active == "active":
		return Result{}, false
	case status.Active == "failed" || status.Sub == "auto-restart":
		return result(Failed, "it died, saying: %s", e.System.LastWords(ctx, unit)).
			cure("mend that, then `systemctl restart nodeagent`; `journalctl -b -u %s` has the rest", unit), true
	}
	if skip, blocked := e.await("boot"); blocked {
		return skip, true
	}
	// Its log would hold only the errors of a healthy life.
	return result(Failed, "%s is %s", unit, lo.Ternary(status.Active == "inactive", "stopped", status.Active)).cure("systemctl restart nodeagent"), true
}
