package status

import (
	"context"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/nodeagent/nodeagent/internal/progress"
)

const noSuchProcess = math.MaxInt32

func record(t *testing.T, root, name, outcome string, pid int) {
	t.Helper()
	dir := filepath.Join(root, "run/nodeagent")
	_ = os.MkdirAll(dir, 0o755)
	file, err := os.OpenFile(dir+"/timeline.jsonl", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := fmt.Fprintf(file, `{"step": {"name": %q, "outcome": %q, "start": 1, "pid": %d}}`+"\n", name, outcome, pid); err != nil {
		t.Fatal(err)
	}
}

func TestWaitFollowsABootFromBeforeItBegins(t *testing.T) {
	root, pid := t.TempDir(), os.Getpid()
	events := [][2]string{{"run", "running"}, {"fetch", "running"}, {"run", "done"}}
	var stages []string
	boot, err := Wait(t.Context(), root, func(b Boot) {
		record(t, root, events[len(stages)][0], events[len(stages)][1], pid)
		stages = append(stages, b.Stage())
	})
	if want := []string{"wait for nodeagent.service to start", "between steps", "fetch"}; err != nil || boot.Outcome != progress.Done || !slices.Equal(stages, want) {
		t.Errorf("got %s after %q: %v", boot.Outcome, stages, err)
	}
}

func TestWaitEndsWithItsContext(t *testing.T) {
	root := t.TempDir()
	record(t, root, "run", "running", os.Getpid())
	record(t, root, "start kubelet", "running", noSuchProcess)
	ctx, cancel := context.WithCancel(t.Context())
	boot, err := Wait(ctx, root, func(Boot) { cancel() })
	if err != nil || boot.Outcome != progress.Running || boot.Steps[0].Outcome != progress.CutOff {
		t.Errorf("a killed bootstrap.sh under a live run gives %+v: %v", boot, err)
	}
}

func TestEveryBarFits(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		at := rapid.Float64Range(0, 1e7)
		before, length := span(at.Draw(t, "start"), at.Draw(t, "end"), at.Draw(t, "whole"))
		if before < 0 || length < 1 || before+length > barWidth {
			t.Errorf("%d cells after %d", length, before)
		}
	})
}
