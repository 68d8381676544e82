package progress

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/coreos/go-systemd/v22/journal"
	"golang.org/x/sys/unix"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/secrets"
)

const stillWaiting = 15 * time.Second

// A Reporter is the one place that the boot speaks from, so that secrets are masked once.
// Reporting never fails a boot.
type Reporter struct {
	stderr   io.Writer
	timeline io.Writer
	// isService is set under systemd, where entries go to the journal with fields and failures to the console.
	isService bool

	mu   sync.Mutex
	mask secrets.Mask
	said map[string]bool
}

// New returns a reporter that writes lines to stderr.
func New(stderr io.Writer) *Reporter {
	return &Reporter{stderr: stderr, timeline: io.Discard, said: map[string]bool{}}
}

// NewOnMachine returns a reporter that also keeps this machine's timeline.
func NewOnMachine() *Reporter {
	r := New(os.Stderr)
	r.isService, _ = journal.StderrIsJournalStream()
	_ = os.MkdirAll(filepath.Dir(timelinePath), 0o755)
	if file, err := os.OpenFile(timelinePath, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644); err == nil {
		r.timeline = file
	}
	return r
}

// Now returns the seconds since the kernel started.
func Now() float64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	return time.Duration(now.Nano()).Seconds()
}

// HideSecretsOf masks the spec's secrets in all that follows.
func (r *Reporter) HideSecretsOf(spec node.Spec) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.mask = secrets.In(spec)
}

// Hide returns the text without secrets.
func (r *Reporter) Hide(text string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return node.Display(r.mask.Hide(text))
}

// Step runs one piece of the boot and records its outcome.
func (r *Reporter) Step(name string, do func() error) error {
	step := r.begin(name)
	r.notify("STATUS=" + name)
	ended := make(chan struct{})
	go func() {
		// The pauses double, since a warm pool may wait for days.
		for pause := stillWaiting; ; pause = min(2*pause, time.Hour) {
			select {
			case <-ended:
				return
			case <-time.After(pause):
				r.log(journal.PriInfo, fmt.Sprintf("%s: still going after %.0fs", name, Now()-step.Start), stepFields(step))
			}
		}
	}()
	err := do()
	close(ended)
	done := r.end(step, "", err)
	r.log(journal.PriInfo, fmt.Sprintf("%s: %s in %.3fs", name, done.Outcome, done.End-done.Start), stepFields(done))
	return err
}

// Run records a whole run, and gives its summary or its failure once.
func (r *Reporter) Run(do func() (summary string, err error)) error {
	step := r.begin(RunStep)
	summary, err := do()
	step = r.end(step, summary, err)
	headline, _, _ := strings.Cut(step.Detail, "\n")
	if err == nil {
		r.log(journal.PriNotice, step.Detail, stepFields(step))
		r.notify("READY=1\nSTATUS=" + headline)
		return nil
	}
	r.log(journal.PriErr, step.Detail, stepFields(step))
	r.notify("STATUS=failed: " + headline)
	if r.isService {
		// A node that never joins may have no other way out.
		if console, err := os.OpenFile("/dev/console", os.O_WRONLY|unix.O_NOCTTY, 0); err == nil {
			_, _ = fmt.Fprintf(console, "nodeagent: %s\n", step.Detail)
			_ = console.Close()
		}
	}
	return err
}

// Started tells systemd that the unit has started, so that what is ordered after it may go on.
func (r *Reporter) Started() { r.notify("READY=1") }

// Infof reports something that happened.
func (r *Reporter) Infof(format string, args ...any) {
	r.log(journal.PriInfo, fmt.Sprintf(format, args...), map[string]string{})
}

// Warnf reports a fault that the boot goes on from.
func (r *Reporter) Warnf(format string, args ...any) {
	r.Findings(finding.List{{Severity: finding.Warning, Message: fmt.Sprintf(format, args...)}})
}

// Findings reports each warning and note once, however often the boot plans.
func (r *Reporter) Findings(findings finding.List) {
	for _, f := range findings {
		r.mu.Lock()
		fresh := !r.said[f.String()]
		r.said[f.String()] = true
		r.mu.Unlock()
		fields := map[string]string{"NODEAGENT_SEVERITY": string(f.Severity), "NODEAGENT_SOURCE": f.At.String()}
		switch {
		case fresh && f.Severity == finding.Warning:
			r.record(event{Warning: r.Hide(f.String())})
			r.log(journal.PriWarning, f.String(), fields)
		case fresh && f.Severity == finding.Note:
			r.log(journal.PriInfo, f.String(), fields)
		}
	}
}

func (r *Reporter) begin(name string) Step {
	step := Step{Name: name, Outcome: Running, Start: Now(), PID: os.Getpid()}
	r.record(event{Step: step})
	return step
}

func (r *Reporter) end(step Step, detail string, err error) Step {
	step.End, step.Outcome, step.Detail = Now(), Done, detail
	if err != nil {
		step.Outcome, step.Detail = Failed, r.Hide(err.Error())
	}
	r.record(event{Step: step})
	return step
}

func stepFields(step Step) map[string]string {
	fields := map[string]string{"NODEAGENT_STEP": step.Name, "NODEAGENT_OUTCOME": string(step.Outcome)}
	if step.End > 0 {
		fields["NODEAGENT_SECONDS"] = fmt.Sprintf("%.3f", step.End-step.Start)
	}
	return fields
}

func (r *Reporter) record(e event) {
	if r.timeline != io.Discard {
		e.Version = timelineVersion
		_ = json.NewEncoder(r.timeline).Encode(e)
	}
}

func (r *Reporter) notify(message string) {
	if r.isService {
		_, _ = daemon.SdNotify(false, message)
	}
}

func (r *Reporter) log(priority journal.Priority, message string, fields map[string]string) {
	message = r.Hide(message)
	fields["SYSLOG_IDENTIFIER"] = "nodeagent"
	if !r.isService || journal.Send(message, priority, fields) != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		_, _ = fmt.Fprintln(r.stderr, "nodeagent: "+message)
	}
}
