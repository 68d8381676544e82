//go:build bench

package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/e2e/vm"
	"github.com/nodeagent/nodeagent/internal/awsmock"
)

// others times the commands that read no user-data.
func others(t *testing.T, results *table) {
	s := newSandbox(t, nil)
	s.aws.Update(func(s *awsmock.Settings) { s.APILatency = 0 })
	request := repeating(`{"apiVersion": "credentialprovider.kubelet.k8s.io/v1", "kind": "CredentialProviderRequest",
		"image": "123456789012.dkr.ecr.us-west-2.amazonaws.com/app", "serviceAccountAnnotations": {@MORE@"team": "data"}}`,
		`"example.com/annotation-@N@": "value", `)
	pulling := func(size int) job {
		return job{words: []string{agent, "ecr-credentials"}, stdin: request(size), text: "password"}
	}
	for _, row := range []struct {
		work string
		job  job
	}{
		{"`--version`", job{words: []string{agent, "--version"}, text: "nodeagent"}},
		{"`schema`", job{words: []string{agent, "schema"}, text: "nodeagent/v1"}},
		{"`token`, a short name", tokenJob(agent+" token", vm.ClusterName)},
		{"`token`, the longest name that EKS takes", tokenJob(agent+" token", strings.Repeat("x", 100))},
		{"`ecr-credentials`, a plain request", pulling(0)},
		{"`ecr-credentials`, 256 KiB of annotations", pulling(256 << 10)},
	} {
		results.compare(row.work, "ms", nil, of(alternate(runs(t), s.side(row.job))[0], wall), noGoal)
	}
}

// onNode times the commands that need a machine, after a small boot and a large one.
func onNode(t *testing.T, results *table) {
	scripts := lo.Times(200, func(n int) string { return fmt.Sprint("#!/bin/sh\necho ", n) })
	large := filesAnd(scripts...)(971 << 10)
	commands := []struct{ name, line string }{
		{"status", "nodeagent status"},
		// No cloud controller lifts the Node's taint, which doctor may count as a failure.
		{"doctor", "nodeagent doctor || (($? == 1))"},
		{"prepare-image", "nodeagent prepare-image"},
	}
	timed := func(t *testing.T, m *vm.Machine) (took []float64) {
		m.WaitReady()
		for _, command := range commands {
			took = append(took, seconds(t, m, command.line))
		}
		m.Expect("systemctl is-active kubelet || find /etc/eks/kubelet -name environment", "inactive")
		return took
	}
	took := alternate(boots(t),
		onMachine(t, "small", vm.Options{UserData: vm.NodeConfig(poolFlags)}, timed),
		onMachine(t, "large", vm.Options{UserData: large}, timed))
	for i, command := range commands {
		for side, input := range []string{"one NodeConfig", "1 MiB of files and 200 scripts"} {
			results.compare("VM, `"+command.name+"` after "+input, "s", nil, of(took[side], func(s []float64) float64 { return s[i] }), noGoal)
		}
	}
}
