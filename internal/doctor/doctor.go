// Package doctor works out why this node is not in its cluster, and the cure. It mends nothing.
package doctor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/secrets"
	"github.com/nodeagent/nodeagent/internal/term"
)

// An Outcome is how a check came out.
type Outcome string

// Warning is a fault that a node can join with.
const (
	OK      Outcome = "ok"
	Warning Outcome = "warning"
	Failed  Outcome = "failed"
	Skipped Outcome = "skipped"
)

// A Result is one check's diagnosis.
type Result struct {
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	Detail  string  `json:"detail"`
	Cure    string  `json:"cure,omitempty"`
}

func result(outcome Outcome, format string, args ...any) Result {
	return Result{Outcome: outcome, Detail: fmt.Sprintf(format, args...)}
}

func (r Result) cure(format string, args ...any) Result {
	r.Cure = fmt.Sprintf(format, args...)
	return r
}

func (r Result) passed() bool { return r.Outcome == OK || r.Outcome == Warning }

// A check runs once those that it rests on, which come before it, have passed.
type check struct {
	name    string
	restsOn string
	run     func(*exam, context.Context) Result
}

func checks() []check {
	return []check{
		{"programs", "", (*exam).programs},
		{"units", "", (*exam).units},
		{"rivals", "", (*exam).rivals},
		{"cgroups", "", (*exam).cgroups},
		{"imds", "", (*exam).imds},
		{"boot", "", (*exam).boot},
		{"input", "imds", (*exam).input},
		{"config", "units", (*exam).config},
		{"sysctls", "config", (*exam).sysctls},
		{"containerd", "programs config", (*exam).containerd},
		{"pause", "containerd", (*exam).pause},
		{"kubelet", "cgroups sysctls containerd", (*exam).kubeletHealth},
		{"kubeconfig", "config", (*exam).kubeconfig},
		{"credentials", "kubeconfig", (*exam).credentials},
		{"dns", "kubeconfig", (*exam).dns},
		{"route", "dns", (*exam).route},
		{"clock", "route", (*exam).clock},
		{"ca", "route", (*exam).ca},
		{"access", "credentials clock ca", (*exam).access},
		{"name", "access", (*exam).name},
		{"node", "name kubelet", (*exam).node},
		{"cni", "node", (*exam).cni},
		{"ready", "cni", (*exam).ready},
	}
}

// An exam is one look at the machine. Each field below results is set by the check that its comment
// names, and read only by those that have awaited that check.
type exam struct {
	Machine
	results map[string]func() Result

	instance node.Instance   // imds
	spec     node.Spec       // input
	kubelet  kubeletSetup    // config
	runtime  runtimeSettings // containerd
	api      apiServer       // kubeconfig
	login    login           // credentials
	greeting greeting        // route
	user     userInfo        // access
	object   nodeObject      // node
}

// Examine runs every check, side by side.
func Examine(ctx context.Context, m Machine) Report {
	e := &exam{Machine: m, results: map[string]func() Result{}}
	for _, c := range checks() {
		e.results[c.name] = sync.OnceValue(func() Result { return e.run(ctx, c) })
	}
	var all sync.WaitGroup
	for _, outcome := range e.results {
		all.Go(func() { outcome() })
	}
	all.Wait()

	report, hide := Report{Healthy: true}, e.hider()
	for _, c := range checks() {
		r := e.results[c.name]()
		report.Checks = append(report.Checks, Result{c.name, r.Outcome, hide(r.Detail), hide(r.Cure)})
		report.Healthy = report.Healthy && r.Outcome != Failed
	}
	return report
}

func (e *exam) run(ctx context.Context, c check) Result {
	for name := range strings.FieldsSeq(c.restsOn) {
		if skip, blocked := e.await(name); blocked {
			return skip
		}
	}
	return c.run(e, ctx)
}

// await waits for another check. If that did not pass, it returns a skip that names the first cause.
func (e *exam) await(name string) (skip Result, blocked bool) {
	r := e.results[name]()
	if r.Outcome == Failed {
		return result(Skipped, "%s failed", name), true
	}
	return r, !r.passed()
}

// hider knows kubelet's own secrets too, as the input may be out of reach.
func (e *exam) hider() func(string) string {
	variables := map[string]node.Text{}
	for name, value := range e.kubelet.environment {
		variables[name] = node.Text{Value: value}
	}
	var live node.Spec
	live.Host.Environment = map[string]map[string]node.Text{"kubelet": variables}
	live.Kubelet.BootstrapToken.Value = e.login.token
	inInput, inUse := secrets.In(e.spec), secrets.In(live)
	return func(text string) string { return term.Printable(node.Display(inUse.Hide(inInput.Hide(text)))) }
}

// briefly bounds a question over the network.
func (e *exam) briefly(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, e.Patience)
}

// patiently bounds a program, which may have to be loaded from a cold volume.
func (e *exam) patiently(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, max(3*e.Patience, time.Second))
}

func (e *exam) output(ctx context.Context, name string, args ...string) (string, error) {
	ctx, cancel := e.patiently(ctx)
	defer cancel()
	return e.System.Run(ctx, nil, name, args...)
}

func (e *exam) path(path string) string { return filepath.Join(e.Root, path) }

func (e *exam) has(path string) bool {
	_, err := os.Stat(e.path(path))
	return err == nil
}

// read returns "" for a file that is not there.
func (e *exam) read(path string) string {
	data, _ := os.ReadFile(e.path(path))
	return string(data)
}
