//go:build bench

package bench

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodeagent/nodeagent/e2e/vm"
	"github.com/nodeagent/nodeagent/internal/progress"
)

// A record is one boot, in seconds since the kernel started.
type record struct {
	bootID         string
	started, ready float64
	spans          []span
}

func started(r record) float64 { return r.started }
func ready(r record) float64   { return r.ready }

// A span is a unit's start-up, or one of the agent's steps.
type span struct {
	name, owner string
	start, end  float64
}

// observe records the boot after the one given. It leaves the guest alone until the Node is Ready.
func observe(t *testing.T, m *vm.Machine, lastBoot string) (r record) {
	t.Helper()
	vm.Eventually(t, "a Ready node", func() error {
		for _, node := range m.Nodes() {
			for _, c := range node.Status.Conditions {
				if r.bootID = node.Status.NodeInfo.BootID; c.Type == "Ready" && c.Status == "True" && r.bootID != lastBoot {
					return nil
				}
			}
		}
		return errors.New("there is none")
	})
	seen := time.Now()
	uptime := m.Run(`read -r up _ < /proc/uptime; echo $up`)
	r.ready = number(t, uptime) - time.Since(seen).Seconds()

	r.started = number(t, m.Run(`systemctl show --value --property ExecMainStartTimestampMonotonic kubelet`)) / 1e6
	m.Expect(`systemctl show --property NRestarts kubelet; journalctl -qb _PID=1 --grep 'ordering cycle'`, "NRestarts=0")
	r.spans = slices.Concat(unitSpans(t, m), agentSpans(t, m), []span{{"kubelet, to Node Ready", "node", r.started, r.ready}})
	slices.SortStableFunc(r.spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	for _, s := range r.spans {
		t.Logf("%6.2f %6.2f  %s", s.start, s.end, s.name)
	}
	return r
}

func unitSpans(t *testing.T, m *vm.Machine) (spans []span) {
	t.Helper()
	shown := m.Run(`systemctl show --property={Id,{InactiveExit,ActiveEnter,InactiveEnter}TimestampMonotonic} \
		systemd-networkd-wait-online cloud-{init-local,init,config,final} nodeadm-{config,run} containerd`)
	for block := range strings.SplitSeq(shown, "\n\n") {
		unit := map[string]string{}
		for line := range strings.SplitSeq(block, "\n") {
			key, value, _ := strings.Cut(line, "=")
			unit[key] = value
		}
		at := func(event string) float64 { return number(t, unit[event+"TimestampMonotonic"]) / 1e6 }
		s := span{strings.TrimSuffix(unit["Id"], ".service"), "node", at("InactiveExit"), cmp.Or(at("ActiveEnter"), at("InactiveEnter"))}
		switch {
		case s.end == 0:
			continue
		case strings.HasPrefix(s.name, "systemd-"):
			s.name, s.owner, s.start = "kernel, systemd, network", "system", 0
		case strings.HasPrefix(s.name, "cloud-"):
			s.owner = "cloud-init"
		case strings.HasPrefix(s.name, "nodeadm-"):
			s.owner = "agent"
		}
		spans = append(spans, s)
	}
	return spans
}

func agentSpans(t *testing.T, m *vm.Machine) (spans []span) {
	t.Helper()
	for line := range strings.Lines(m.Try("cat /run/nodeagent/timeline.jsonl").Stdout) {
		var event struct{ Step progress.Step }
		check(t, json.Unmarshal([]byte(line), &event))
		if step := event.Step; step.Outcome == progress.Done {
			spans = append(spans, span{step.Name, "agent", step.Start, step.End})
		}
	}
	return spans
}

// middle returns the first boot that started kubelet in the median time.
func middle(lives []life) record {
	return slices.SortedFunc(slices.Values(lives), func(a, b life) int { return cmp.Compare(a.first.started, b.first.started) })[len(lives)/2].first
}
