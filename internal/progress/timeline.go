// Package progress tells the journal, the console, systemd and `nodeagent status` what the boot is doing.
package progress

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nodeagent/nodeagent/internal/state"
)

// The timeline is a JSON object per line, so that run and the bootstrap.sh under it can both append.
const (
	timelinePath    = state.RunDir + "/timeline.jsonl"
	timelineVersion = 1
)

// An Outcome is how a step stands.
type Outcome string

// The outcomes.
const (
	Running Outcome = "running"
	Done    Outcome = "done"
	Failed  Outcome = "failed"
	// CutOff and NotStarted are never recorded: a reader infers them.
	CutOff     Outcome = "cut off"
	NotStarted Outcome = "not started"
)

// RunStep is the step that spans a whole run.
const RunStep = "run"

// A Step is one piece of the boot. Its times are seconds since the kernel started.
type Step struct {
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	Start   float64 `json:"start"`
	End     float64 `json:"end,omitempty"`
	// Detail is what it waits for, what came of it, or why it failed.
	Detail string `json:"detail,omitempty"`
	PID    int    `json:"pid"`
}

type event struct {
	Version int    `json:"version"`
	Step    Step   `json:"step,omitzero"`
	Warning string `json:"warning,omitempty"`
}

// A Timeline is the latest run of this boot.
type Timeline struct {
	// Runs counts this boot's runs, the latest included.
	Runs     int      `json:"runs"`
	Steps    []Step   `json:"steps"`
	Warnings []string `json:"warnings"`
}

// Read returns the timeline under a root folder, or fs.ErrNotExist before the first run.
func Read(root string) (Timeline, error) {
	timeline := Timeline{Steps: []Step{}, Warnings: []string{}}
	data, err := os.ReadFile(filepath.Join(root, timelinePath))
	if err != nil {
		return timeline, err
	}
	for line := range strings.Lines(string(data)) {
		var e event
		if json.Unmarshal([]byte(line), &e) != nil {
			continue // still being written
		}
		if e.Version > timelineVersion {
			return timeline, fmt.Errorf("%s has format version %d, which this nodeagent cannot read", timelinePath, e.Version)
		}
		timeline.add(e)
	}
	return timeline, nil
}

func (t *Timeline) add(e event) {
	i := slices.IndexFunc(t.Steps, func(s Step) bool { return s.Name == e.Step.Name && s.Start == e.Step.Start })
	switch {
	case e.Warning != "":
		if !slices.Contains(t.Warnings, e.Warning) {
			t.Warnings = append(t.Warnings, e.Warning)
		}
	case i >= 0:
		t.Steps[i] = e.Step
	case e.Step.Name == RunStep:
		*t = Timeline{Runs: t.Runs + 1, Steps: []Step{e.Step}, Warnings: []string{}}
	default:
		t.Steps = append(t.Steps, e.Step)
	}
}
