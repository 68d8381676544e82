package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/nodeagent/nodeagent/internal/command"
	"github.com/nodeagent/nodeagent/internal/host"
)

// NodeKernel makes sure of what kubelet and pod networking cannot do without. The package's files see to it
// at boot, but not when the package has just been installed, or when a hardened image overrides them.
func (s Services) NodeKernel(ctx context.Context, chosen map[string]string) error {
	needed := maps.Clone(host.ProtectedSysctls)
	needed["net.ipv4.ip_forward"], needed["net.bridge.bridge-nf-call-iptables"] = "1", "1"
	maps.DeleteFunc(needed, func(name, value string) bool { return chosen[name] != "" || sysctlIs(name, value) })
	if len(needed) == 0 {
		return nil
	}
	return errors.Join(
		command.LoadModules(ctx, "overlay", "br_netfilter"),
		s.Restart(ctx, "systemd-sysctl.service"),
		setSysctls(needed))
}

// Kernel carries out the input's own kernel settings. It goes on after a failure.
func Kernel(ctx context.Context, plan host.Result) error {
	errs := []error{command.LoadModules(ctx, plan.Modules...), setSysctls(plan.Sysctls)}
	if plan.Hostname != "" {
		errs = append(errs, setSysctls(map[string]string{"kernel.hostname": plan.Hostname}))
	}
	if plan.MountBPF {
		if mounts, _ := os.ReadFile("/proc/self/mounts"); !strings.Contains(string(mounts), " /sys/fs/bpf ") {
			_, err := command.Run(ctx, "mount", "-t", "bpf", "bpf", "/sys/fs/bpf")
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// AllowForwarding undoes the DROP policy that Docker and some firewalls set, which would cut pods off.
func AllowForwarding(ctx context.Context) error {
	_, err := command.Run(ctx, "iptables", "-w", "5", "-P", "FORWARD", "ACCEPT")
	return err
}

func setSysctls(values map[string]string) error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if sysctlIs(name, values[name]) {
			continue
		}
		if err := os.WriteFile(host.SysctlPath(name), []byte(values[name]+"\n"), 0); err != nil {
			errs = append(errs, fmt.Errorf("set sysctl %s: %w", name, err))
		}
	}
	return errors.Join(errs...)
}

func sysctlIs(name, value string) bool {
	current, err := os.ReadFile(host.SysctlPath(name))
	return err == nil && slices.Equal(strings.Fields(string(current)), strings.Fields(value))
}
