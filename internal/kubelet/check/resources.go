package check

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/kubelet/reserve"
	"github.com/nodeagent/nodeagent/internal/tree"
)

var evictionSignals = []string{
	"memory.available", "nodefs.available", "nodefs.inodesFree", "imagefs.available", "imagefs.inodesFree",
	"containerfs.available", "containerfs.inodesFree", "pid.available", "allocatableMemory.available",
}

func notQuantity(text string) string {
	return fmt.Sprintf("want a quantity such as 100m, 500Mi or 1Gi, not %.40q", text)
}

// entries judges a map's keys against a list, and its values by a function that returns what is wrong.
func (v view) entries(path string, keys []string, fault func(key, text string) string) {
	v.each(path, func(key string, value *tree.Value) {
		if !v.oneOf(value.KeyAt, v.name(path), key, keys) {
			return
		}
		if message := fault(key, value.Text); message != "" {
			v.Findings.Errorf(value.At, "%s: %s: %s", v.name(path), key, message)
		} else if isTinySize(key, value.Text) {
			v.Findings.Warnf(value.At, "%s: %s: %s is less than a kilobyte, since m means thousandths and a bare number means bytes; write Mi or Gi", v.name(path), key, value.Text)
		}
	})
}

func isTinySize(key, text string) bool {
	isSize := key == "memory" || key == "ephemeral-storage" || strings.HasSuffix(key, ".available") && key != "pid.available"
	amount, ok := reserve.Quantity(text)
	return isSize && ok && amount > 0 && amount < 1000
}

func amountFault(_, text string) string {
	switch amount, ok := reserve.Quantity(text); {
	case !ok:
		return notQuantity(text)
	case amount < 0:
		return "want an amount that is not negative"
	}
	return ""
}

func (v view) reservations() {
	for _, path := range []string{"kubeReserved", "systemReserved"} {
		v.entries(path, []string{"cpu", "memory", "ephemeral-storage", "pid"}, amountFault)
	}
	v.entries("qosReserved", []string{"memory"}, func(_, text string) string {
		n, err := strconv.Atoi(strings.TrimSuffix(text, "%"))
		return lo.Ternary(err == nil && strings.HasSuffix(text, "%") && n >= 0 && n <= 100, "", "want a whole percentage from 0% to 100%")
	})
}

func (v view) evictions() {
	for _, path := range []string{"evictionHard", "evictionSoft"} {
		v.entries(path, evictionSignals, func(_, text string) string {
			percent, isPercent := reserve.Percent(text)
			if amount, _ := reserve.Quantity(text); amount > 0 || isPercent && percent >= 0 && percent <= 100 {
				return ""
			}
			return fmt.Sprintf("want a quantity above zero such as 500Mi, or 0%% to 100%%, not %.40q", text)
		})
	}
	v.entries("evictionMinimumReclaim", evictionSignals, func(key, text string) string {
		if percent, isPercent := reserve.Percent(text); isPercent {
			return lo.Ternary(percent > 0, "", "want a percentage above zero")
		}
		return amountFault(key, text)
	})
	const periods = "evictionSoftGracePeriod"
	v.each(periods, func(signal string, period *tree.Value) {
		if d, err := time.ParseDuration(period.Text); v.oneOf(period.KeyAt, v.name(periods), signal, evictionSignals) && (err != nil || d < 0) {
			v.Findings.Errorf(period.At, "%s: %s: want a duration such as 1m30s, not %.40q", v.name(periods), signal, period.Text)
		}
	})
	v.each("evictionSoft", func(signal string, threshold *tree.Value) {
		off := threshold.Text == "0%" || threshold.Text == "100%"
		if !off && slices.Contains(evictionSignals, signal) && v.raw(periods).Get(signal) == nil && !v.unknownAny(periods) {
			v.Findings.Errorf(threshold.At, "%s: %s has no grace period; give it one in %s (--eviction-soft-grace-period)", v.name("evictionSoft"), signal, periods)
		}
	})
}

// fit compares the reservations with the machine. kubelet exits when they are larger.
func (v view) fit() {
	m := v.Machine
	capacity := float64(m.MemoryMiB) * reserve.MiB
	if memory := reserve.Memory(v.config, capacity); capacity > 0 && !memory.Unknown && memory.Amount >= capacity {
		v.Findings.Errorf(largest(memory), "kubeReserved, systemReserved and evictionHard keep back %.0fMi of memory, and %s has %dMi; reserve less, or use a larger instance type",
			memory.Amount/reserve.MiB, m.Type, m.MemoryMiB)
	}
	const list = "reservedSystemCPUs"
	_, highest, isList := reserve.CPUSet(v.text(list))
	switch cpu := reserve.CPU(v.config); {
	case v.text(list) != "" && !isList:
		v.errorf(list, "want a list of CPUs such as 0-1,4, not %.40q", v.text(list))
	case m.CPUs == 0 || cpu.Unknown:
	case highest >= m.CPUs:
		v.errorf(list, "it names CPU %d, and %s has only 0 to %d; name those, or use a larger instance type", highest, m.Type, m.CPUs-1)
	case cpu.Amount >= float64(m.CPUs):
		v.Findings.Addf(lo.Ternary(cpu.Amount > float64(m.CPUs), finding.Error, finding.Warning), largest(cpu),
			"%s keep back %.0fm of cpu, and %s has %d vCPUs, which leaves none for pods; reserve less (100m is a tenth of a vCPU), or use a larger instance type",
			lo.Ternary(isList, list, "kubeReserved and systemReserved"), cpu.Amount*1000, m.Type, m.CPUs)
	}
}

// largest returns the position of the largest part that the user gave.
func largest(sum reserve.Sum) finding.Pos {
	weight := func(part *tree.Value) float64 {
		amount, _ := reserve.Quantity(part.Text)
		return lo.Ternary(part.At.IsRule(), -1, amount)
	}
	return lo.MaxBy(sum.Parts, func(a, b *tree.Value) bool { return weight(a) > weight(b) }).At
}

// enforcement judges enforceNodeAllocatable, whose default is pods.
func (v view) enforcement() {
	const path = "enforceNodeAllocatable"
	allowed := []string{"pods", "system-reserved", "kube-reserved", "none"}
	if v.Version.AtLeast(1, 32) {
		allowed = append(allowed, "system-reserved-compressible", "kube-reserved-compressible")
	}
	seen := map[string]bool{}
	for _, item := range v.items(path) {
		level := strings.TrimSuffix(item.Text, "-compressible")
		cgroup := map[string]string{"system-reserved": "systemReservedCgroup", "kube-reserved": "kubeReservedCgroup"}[level]
		switch {
		case !v.oneOf(item.At, v.name(path), item.Text, allowed):
		case seen[level] && v.Version.AtLeast(1, 31):
			v.errorf(path, "%s is given twice; keep one", level)
		case level == "none" && len(v.get(path).Items) > 1:
			v.errorf(path, "none cannot stand beside other levels; remove it or them")
		case cgroup != "" && v.raw(cgroup).AsText() == "":
			v.errorf(path, "%s needs %s, which is not set and cannot be beside reservedSystemCPUs; set it, or remove the level", item.Text, cgroup)
		}
		seen[level] = true
	}
	if v.Version.AtLeast(1, 31) {
		delete(seen, "none")
	}
	if v.is("cgroupsPerQOS", false) && (len(seen) > 0 || v.raw(path) == nil) {
		v.errorf("cgroupsPerQOS", "false leaves no cgroups to enforce limits with; set %s to [] too", path)
	}
}
