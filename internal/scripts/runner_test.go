package scripts

import (
	"slices"
	"testing"

	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/state"
)

func task(stage node.Stage, content string) Task {
	return Tasks([]node.Script{{Name: "s", Stage: stage, Content: node.Text{Value: content}}})[0]
}

func TestPending(t *testing.T) {
	for _, c := range []struct {
		task    Task
		outcome state.Outcome
		boot    string
		want    bool
	}{
		{task(node.User, "x"), "", "", true},
		{task(node.User, "x"), state.Succeeded, "earlier", false},
		{task(node.User, "x"), state.Failed, "this", true},
		{task(node.User, "reboot"), state.Started, "earlier", true},
		{task(node.User, "reboot -f"), state.Started, "earlier", false},
		{task(node.PerBoot, "x"), state.Succeeded, "earlier", true},
		{task(node.Boothook, "x"), state.Succeeded, "this", false},
	} {
		records := map[string]state.Script{c.task.Key: {Outcome: c.outcome, BootID: c.boot}}
		if got := (Runner{BootID: "this"}).Pending(c.task, records); got != c.want {
			t.Errorf("%s %q, %s on %s boot: pending is %v", c.task.Stage, c.task.Content.Value, c.outcome, c.boot, got)
		}
	}
}

func TestWhatCountsAsRebooting(t *testing.T) {
	runner := Runner{Helpers: map[string]string{"/opt/a.sh": "reboot\n"}}
	for text, want := range map[string]bool{
		"reboot": true, "x || /sbin/reboot\n": true, "systemctl reboot;": true, "shutdown -r now": true, "'shutdown' '-r' '+1'": true,
		"init 6": true, "'/opt/a.sh'": true,
		"# reboot later": false, "ls /run/reboot-required": false, "sleep 100": false, "shutdown -h now": false,
	} {
		if got := runner.mentions(task(node.User, text), rebootCommand()); got != want {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

func TestInterpreter(t *testing.T) {
	for text, want := range map[string][]string{
		"echo":                     {"bash"},
		"#!/bin/bash -xe\necho":    {"/bin/bash", "-xe"},
		"#! /usr/bin/env python3 ": {"/usr/bin/env", "python3"},
		"\x7fELF":                  nil,
	} {
		if got := interpreter(text); !slices.Equal(got, want) {
			t.Errorf("%q: got %q", text, got)
		}
	}
}

func TestKeysSurviveRenamingAndTellTwinsApart(t *testing.T) {
	script := func(name string) node.Script {
		return node.Script{Name: name, Stage: node.User, Content: node.Text{Value: "x"}}
	}
	before, after := Tasks([]node.Script{script("part-001")}), Tasks([]node.Script{script("part-002"), script("part-003")})
	if before[0].Key != after[0].Key || after[0].Key == after[1].Key {
		t.Errorf("keys %s, then %s and %s", before[0].Key, after[0].Key, after[1].Key)
	}
}
