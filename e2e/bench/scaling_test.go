//go:build bench

package bench

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/e2e/vm"
	"github.com/nodeagent/nodeagent/internal/awsmock"
)

// A shape makes valid input of nearly a given size.
type shape func(size int) string

// repeating fills the frame's @MORE@ with copies of a piece, whose @N@ counts.
func repeating(frame, piece string) shape {
	return func(size int) string {
		frame := vm.Fill(frame)
		var more strings.Builder
		for n := 0; ; n++ {
			next := strings.ReplaceAll(piece, "@N@", fmt.Sprint(n))
			if len(frame)+more.Len()+len(next) > size {
				return strings.Replace(frame, "@MORE@", more.String(), 1)
			}
			more.WriteString(next)
		}
	}
}

const scriptLines = `# Step @N@: fetch a setting and keep it for the services that need it.
name="setting-@N@"
if [ ! -f "/etc/app/$name.conf" ]; then
  aws ssm get-parameter --name "/app/$name" --query Parameter.Value --output text > "/etc/app/$name.conf"
fi
`

const bottlerocket = `[settings.kubernetes]
cluster-name = "@NAME@"
api-server = "@ENDPOINT@"
cluster-certificate = "@CA@"
cluster-dns-ip = "172.20.0.10"
[settings.kubernetes.node-labels]
@MORE@`

const nodePool = `---
apiVersion: karpenter.sh/v1beta1
kind: NodePool
metadata: {name: pool-@N@}
spec:
  template:
    metadata: {labels: {team: data}}
    spec:
      nodeClassRef: {apiVersion: karpenter.k8s.aws/v1beta1, kind: EC2NodeClass, name: class-@N@}
      requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64]}]
      kubelet: {maxPods: 58}
---
apiVersion: karpenter.k8s.aws/v1beta1
kind: EC2NodeClass
metadata: {name: class-@N@}
spec: {amiFamily: AL2023, role: node, subnetSelectorTerms: [{id: subnet-1}], securityGroupSelectorTerms: [{id: sg-1}]}
`

var (
	// typical is a script and a NodeConfig, as Karpenter joins them.
	typical    = repeating(vm.MIME("#!/bin/bash\nset -euo pipefail\n@MORE@", vm.NodeConfig(poolFlags)), scriptLines)
	manyLabels = repeating(vm.NodeConfig("kubelet:\n    flags:\n    - --node-labels=team=data@MORE@"), ",example.com/label-@N@=value")
	manyTaints = repeating(vm.NodeConfig("kubelet:\n    flags:\n@MORE@"), "    - --register-with-taints=example.com/taint-@N@=value:NoSchedule\n")
	longScript = repeating("#!/bin/bash\n@MORE@"+vm.Bootstrap+"\n", scriptLines)
	largeTOML  = repeating(vm.NodeConfig("containerd:\n    config: |\n@MORE@"),
		"      [plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runtime-@N@]\n      runtime_type = 'io.containerd.runc.v2'\n")
	// The parts are long enough to stay under the limit of 1,000.
	manyParts = repeating(strings.Replace(vm.MIME(vm.NodeConfig()), "--//--", "@MORE@--//--", 1),
		"--//\nContent-Type: application/node.eks.aws\n\n# "+strings.Repeat("x", 900)+
			"\napiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec: {kubelet: {flags: [--node-labels=label-@N@=value]}}\n")
	manyFiles    = filesAnd()
	manySettings = repeating(bottlerocket, "\"example.com/label-@N@\" = \"value\"\n")
	manyPools    = repeating("@MORE@", nodePool)
)

// filesAnd is cloud-config files and a NodeConfig, followed by these parts.
func filesAnd(parts ...string) shape {
	return repeating(vm.MIME(append([]string{"#cloud-config\nwrite_files:\n@MORE@", vm.NodeConfig()}, parts...)...),
		"- {path: /etc/app/file-@N@.conf, content: "+strings.Repeat("x", 200)+"}\n")
}

// scaling times each command that takes input at three sizes.
func scaling(t *testing.T, results *table) {
	s := newSandbox(t, nil)
	for _, c := range []struct {
		command, input string
		shape          shape
	}{
		{"dry-run FILE", "script and NodeConfig", typical},
		{"dry-run FILE", "labels", manyLabels},
		{"dry-run FILE", "taints", manyTaints},
		{"dry-run FILE", "script that calls bootstrap.sh", longScript},
		{"dry-run FILE", "containerd TOML", largeTOML},
		{"dry-run FILE", "MIME parts", manyParts},
		{"dry-run FILE", "cloud-config files", manyFiles},
		{"dry-run FILE", "Bottlerocket settings", manySettings},
		{"dry-run FILE --cluster-name demo --select pool-1", "NodePools", manyPools},
		{"dry-run FILE --output json", "labels", manyLabels},
		{"dry-run FILE --explain containerd", "containerd TOML", largeTOML},
		{"run --config-only", "labels", manyLabels},
		{"run --config-only", "MIME parts", manyParts},
		{"run --config-only", "cloud-config files", manyFiles},
		{"assemble FILE --to nodeconfig", "script that calls bootstrap.sh", longScript},
		{"assemble FILE --to nodeagent", "containerd TOML", largeTOML},
		{"assemble FILE --to nodeagent", "cloud-config files", manyFiles},
		{"assemble FILE --to bottlerocket", "labels", manyLabels},
		{"diff FILE FILE", "labels", manyLabels},
		{"diff FILE FILE", "containerd TOML", largeTOML},
		{"diff FILE FILE", "script that calls bootstrap.sh", longScript},
		{"convert FILE --to karpenter.sh/v1", "NodePools", manyPools},
	} {
		t.Run(c.command+" "+c.input, func(t *testing.T) {
			cells := []string{"`" + c.command + "`", c.input}
			var perByte []float64
			for _, size := range []int{16 << 10, 160 << 10, 1 << 20} {
				costs := s.in(t).timeOn(c.command, c.shape(size))
				took := of(costs, wall).median()
				cells = append(cells, figure(took, "ms")+lo.Ternary(costs[0].status == 0, "", " *"))
				perByte = append(perByte, took/float64(size))
			}
			results.growth = append(results.growth, line(append(cells, fmt.Sprintf("%.1f", perByte[2]/perByte[1]))...))
		})
	}
}

// pastALimit is how a command ends that has done its work on a large input, and found it too much for kubelet or EC2.
var pastALimit = regexp.MustCompile(`past the limit of 100 KiB|EC2 takes at most 16 KiB`)

// timeOn gives a command the input both as FILE and as user-data.
func (s *sandbox) timeOn(command, input string) []cost {
	s.aws.Update(func(s *awsmock.Settings) { s.UserData = []byte(input) })
	words := strings.Fields(agent + " " + strings.ReplaceAll(command, "FILE", "/tmp/input"))
	return alternate(min(runs(s.t), 3), s.side(job{words: words, image: files{"/tmp/input": input}, excuse: pastALimit}))[0]
}
