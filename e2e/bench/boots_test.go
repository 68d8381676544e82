//go:build bench

package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/e2e/vm"
)

func boots(t *testing.T) int { return pairs(t, "VM_PAIRS", 3) }

// onMachine returns a side that has a new machine for each run.
func onMachine[T any](t *testing.T, name string, options vm.Options, measure func(*testing.T, *vm.Machine) T) func() T {
	return func() (sample T) {
		for range 2 {
			if !t.Run(name, func(t *testing.T) { sample = measure(t, vm.Boot(t, options)) }) {
				t.FailNow()
			}
			if len(vm.TakeSkipped()) == 0 {
				return sample
			}
		}
		t.Fatal("the guest's kernel locked up twice")
		return sample
	}
}

// floors returns two sides with no script and no disks: a baked static config, and the agent.
func floors[T any](t *testing.T, measure func(*testing.T, *vm.Machine) T) []func() T {
	config := vm.NodeConfig(poolFlags)
	return []func() T{
		onMachine(t, "static", vm.Options{Layer: floorLayer(t, config)}, measure),
		onMachine(t, "nodeagent", vm.Options{UserData: config}, measure),
	}
}

// stacks returns three sides with a script and RAID0: the stock one if it was given, and ours with and without cloud-init.
func stacks[T any](t *testing.T, measure func(*testing.T, *vm.Machine) T) []func() T {
	alone := vm.Options{UserData: vm.MIME("#!/bin/bash\necho ran >> /var/tmp/ran", vm.NodeConfig(poolFlags, vm.RAID0)), Store: 2}
	beside := alone
	beside.CloudInit = true
	var stock func() T
	if hasStock() {
		options := beside
		options.Layer = stockLayer(t)
		stock = onMachine(t, "stock", options, measure)
	}
	return []func() T{stock, onMachine(t, "cloud-init", beside, measure), onMachine(t, "alone", alone, measure)}
}

func floor(t *testing.T, results *table) {
	r := alternate(boots(t), floors(t, func(t *testing.T, m *vm.Machine) record { return observe(t, m, "") })...)
	within := goal{"within 5%", func(ratio, _ float64) bool { return 1/ratio <= 1.05 }}
	results.compare("VM, no disks, kernel to kubelet started, beside a baked static config", "s", of(r[0], started), of(r[1], started), within)
	results.compare("The same, to Node Ready", "s", of(r[0], ready), of(r[1], ready), noGoal)
}

// seconds times a command by the guest's clock.
func seconds(t *testing.T, m *vm.Machine, command string) float64 {
	t.Helper()
	return number(t, m.Run(`TIMEFORMAT=%R; { time { `+command+`; } &> /run/output || { cat /run/output; exit 1; }; } 2>&1`))
}

// A life is an instance's first boot, and then a reboot.
type life struct{ first, again record }

func live(t *testing.T, m *vm.Machine) (l life) {
	const work = `cat /var/tmp/ran; findmnt -no FSTYPE /var/lib/kubelet | tail -n 1; grep -o 'active raid0' /proc/mdstat`
	l.first = observe(t, m, "")
	m.Expect(work, "ran\nxfs\nactive raid0")
	restart(t, m)
	l.again = observe(t, m, l.first.bootID)
	m.Expect(work, "ran\nxfs\nactive raid0")
	return l
}

// restart keeps every disk and starts a new QEMU. One that has been reset stalls for seconds before systemd starts.
func restart(t *testing.T, m *vm.Machine) {
	t.Helper()
	m.Run("systemd-run --on-active=100ms --timer-property=AccuracySec=1ms systemctl poweroff")
	vm.Eventually(t, "the machine to power off", func() error {
		return lo.Validate(strings.Contains(m.Console(), "Power down"), "it is still on")
	})
	m.PowerCut()
	m.Start()
}

func boot(t *testing.T, results *table) {
	lives := alternate(boots(t), stacks(t, live)...)
	for _, row := range []struct {
		work          string
		quantity      func(life) float64
		with, without goal
	}{
		{"VM, a script and RAID0, kernel to kubelet started", func(l life) float64 { return l.first.started }, times(2), times(3.8)},
		{"To Node Ready", func(l life) float64 { return l.first.ready }, noGoal, noGoal},
		{"A reboot, to kubelet started", func(l life) float64 { return l.again.started }, noGoal, noGoal},
		{"A reboot, to Node Ready", func(l life) float64 { return l.again.ready }, noGoal, noGoal},
	} {
		peer := of(lives[0], row.quantity)
		results.compare(row.work+"; cloud-init on both sides", "s", peer, of(lives[1], row.quantity), row.with)
		results.compare("The same, with no cloud-init on our side", "s", peer, of(lives[2], row.quantity), row.without)
	}
	if hasStock() {
		svg := chart([]panel{
			{"cloud-init and nodeadm", middle(lives[0])}, {"cloud-init and nodeagent", middle(lives[1])}, {"nodeagent alone", middle(lives[2])},
		})
		check(t, os.WriteFile(os.Getenv("BENCH_CHART"), []byte(svg), 0o644))
	}
}

// disks times setup-local-disks by itself, on an idle machine where no agent has run or warmed anything up.
func disks(t *testing.T, results *table) {
	timed := func(t *testing.T, m *vm.Machine) float64 {
		m.WaitStartup()
		took := seconds(t, m, "setup-local-disks raid0")
		m.Expect(`for dir in /var/lib/{kubelet,containerd} /var/log/pods; do findmnt -no FSTYPE $dir | tail -n 1; done`, "xfs\nxfs\nxfs")
		return took
	}
	for _, count := range []int{2, 8} {
		options := vm.Options{Store: count, Kernel: "systemd.mask=nodeagent.service systemd.mask=nodeadm-config.service systemd.mask=nodeadm-run.service"}
		ours := onMachine(t, "nodeagent", options, timed)
		var stock func() float64
		if hasStock() {
			options.Layer = stockLayer(t)
			stock = onMachine(t, "stock", options, timed)
		}
		took := alternate(boots(t), stock, ours)
		results.compare(fmt.Sprintf("VM, `setup-local-disks raid0`, %d disks", count), "s", took[0], took[1], times(8))
	}
}
