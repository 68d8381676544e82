package kubelet

import (
	"cmp"
	"fmt"
	"math"
	"strconv"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/kubelet/maxpods"
	"github.com/nodeagent/nodeagent/internal/kubelet/reserve"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

const (
	kubeletMaxPods = 110
	// With prefixes, addresses are no limit, and AWS advises these by the number of vCPUs.
	addressesPerPrefix   = 16
	smallInstanceVCPUs   = 30
	largeInstanceMaxPods = 250
)

// capacityDefaults sets max pods and the reservations as Karpenter's scheduler assumes them.
func (p planner) capacityDefaults(config, asked *tree.Value) {
	k := p.spec.Kubelet
	pods := p.byExpression(p.byAddresses())
	if k.UseENILimit.Or(true) || k.MaxPodsExpression.Value != "" {
		config.Set(pods, "maxPods")
	}
	reserveFor, what := pods, "the pods worked out for this instance type"
	switch {
	case k.ReserveMemoryFor.Value == node.ReserveForMaxPods:
		reserveFor, what = cmp.Or(asked.Get("maxPods"), config.Get("maxPods"), tree.NewInt(kubeletMaxPods, pods.At)), "maxPods"
	case k.ReserveMemoryFor.Value == node.ReserveForENILimit, k.MaxPodsExpression.Value == "" && !k.PrefixDelegation.Value:
		reserveFor, what = p.eniLimit(0, 1), "the ENI limit"
	}
	config.Set(reservedMemory(reserveFor, what), "kubeReserved", "memory")
	config.Set(reservedCPU(p.vcpus()), "kubeReserved", "cpu")
	put(config, "kubeReserved.ephemeral-storage", "1Gi", eksDefault())
}

func (p planner) vcpus() int {
	if p.facts.AWS.Final {
		return cmp.Or(p.facts.Capacity.VCPUs, p.facts.Image.CPUs)
	}
	return p.facts.Capacity.VCPUs
}

// eniLimit counts the pods that the VPC CNI has addresses for, and two that use the host's.
func (p planner) eniLimit(spareENIs, perSlot int) *tree.Value {
	c := p.facts.Capacity
	switch {
	case c.ENIs == 0 && p.facts.AWS.Final:
		return tree.NewInt(kubeletMaxPods, finding.Rule("kubelet's own default, since EC2's figures for %s are unknown", p.facts.Instance.Type))
	case c.ENIs == 0:
		return tree.NewString(node.Unknown, finding.Rule("EC2 is asked about %s at boot", p.facts.Instance.Type))
	}
	enis, prefixes := fmt.Sprintf("%d ENIs", c.ENIs), ""
	if spareENIs > 0 {
		enis = fmt.Sprintf("(%s - %d)", enis, spareENIs)
	}
	if perSlot > 1 {
		prefixes = fmt.Sprintf(" x %d per prefix", perSlot)
	}
	pods := (c.ENIs-spareENIs)*(c.IPv4PerENI-1)*perSlot + 2
	return tree.NewInt(int64(pods), finding.Rule("%s x (%d addresses - 1)%s + 2", enis, c.IPv4PerENI, prefixes))
}

// byAddresses is the ENI limit for the way in which the VPC CNI is set up.
func (p planner) byAddresses() *tree.Value {
	spareENIs := 0
	if p.spec.Kubelet.CustomNetworking.Value {
		spareENIs = 1
	}
	if !p.spec.Kubelet.PrefixDelegation.Value {
		return p.eniLimit(spareENIs, 1)
	}
	pods, advised := p.eniLimit(spareENIs, addressesPerPrefix), int64(kubeletMaxPods)
	if p.vcpus() > smallInstanceVCPUs {
		advised = largeInstanceMaxPods
	}
	if n, _ := pods.AsInt(); n > advised {
		return tree.NewInt(advised, finding.Rule("%s, capped at %d for %d vCPUs", pods.At, advised, p.vcpus()))
	}
	return pods
}

// byExpression applies maxPodsExpression, if there is one, to the standard figure.
func (p planner) byExpression(standard *tree.Value) *tree.Value {
	text, c := p.spec.Kubelet.MaxPodsExpression, p.facts.Capacity
	switch {
	case text.Value == "":
		return standard
	case node.IsUnknown(text.Value):
		return tree.NewString(node.Unknown, text.At)
	}
	expression, err := maxpods.Parse(text.Value)
	if err != nil {
		p.findings.Errorf(text.At, "maxPodsExpression: %v", err)
		return standard
	}
	if c.ENIs == 0 {
		if p.facts.AWS.Final {
			p.findings.Warnf(text.At, "maxPodsExpression is not used, since EC2's figures for %s are unknown; allow ec2:DescribeInstanceTypes", p.facts.Instance.Type)
		}
		return standard
	}
	limit, _ := standard.AsInt()
	pods, err := expression.Eval(maxpods.Variables{DefaultENIs: int64(c.ENIs), IPsPerENI: int64(c.IPv4PerENI), MaxPods: limit})
	if err == nil && (pods < 1 || pods > math.MaxInt32) {
		err = fmt.Errorf("the result is %d, which is no number of pods", pods)
	}
	if err != nil {
		p.findings.Errorf(text.At, "maxPodsExpression: %v, with default_enis %d, ips_per_eni %d and max_pods %d; correct it for %s",
			err, c.ENIs, c.IPv4PerENI, limit, p.facts.Instance.Type)
		return standard
	}
	result := tree.NewInt(pods, text.At)
	result.Overrode = standard
	return result
}

func reservedMemory(pods *tree.Value, what string) *tree.Value {
	n, ok := pods.AsInt()
	if !ok {
		return tree.NewString(node.Unknown, finding.Rule("11Mi x %s + 255Mi", what))
	}
	return tree.NewString(fmt.Sprintf("%dMi", 11*max(n, 0)+255), finding.Rule("11Mi x %d (%s) + 255Mi", n, what))
}

// memoryForStaticPolicy returns what must replace the default kubeReserved.memory, or nil. kubelet's static
// memory manager wants the reservations to add up to exactly the user's reservedMemory.
func memoryForStaticPolicy(config *tree.Value) *tree.Value {
	ours := config.Get("kubeReserved", "memory")
	if config.Get("memoryManagerPolicy").AsText() != "Static" || ours == nil || !ours.At.IsRule() {
		return nil
	}
	numa, total := reserve.NUMAMemory(config), reserve.Memory(config, 0)
	amount, _ := reserve.Quantity(ours.Text)
	rest := int64(numa.Amount - total.Amount + amount)
	if numa.Unknown || total.Unknown || rest < 0 {
		return nil
	}
	text := strconv.FormatInt(rest, 10)
	if rest%reserve.MiB == 0 {
		text = fmt.Sprintf("%dMi", rest/reserve.MiB)
	}
	memory := tree.NewString(text, finding.Rule("reservedMemory - systemReserved - evictionHard, as the Static memory policy demands"))
	memory.Overrode = ours
	return memory
}

func reservedCPU(vcpus int) *tree.Value {
	const formula = "6% of the first vCPU, 1% of the second, 0.5% of the next two and 0.25% of the rest"
	if vcpus == 0 {
		return tree.NewString(node.Unknown, finding.Rule("%s", formula))
	}
	band := func(from, to, perTenThousand int) int { return max(min(vcpus, to)-from, 0) * perTenThousand / 10 }
	milli := band(0, 1, 600) + band(1, 2, 100) + band(2, 4, 50) + band(4, vcpus, 25)
	return tree.NewString(fmt.Sprintf("%dm", milli), finding.Rule("%s, of %d", formula, vcpus))
}
