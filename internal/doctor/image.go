package doctor

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/host"
	"github.com/nodeagent/nodeagent/internal/image"
	"github.com/nodeagent/nodeagent/internal/node"
)

const agentService = "nodeagent.service"

func (e *exam) programs(ctx context.Context) Result {
	root := image.Root(e.Root)
	missing := func(names ...string) string {
		return strings.Join(lo.Filter(names, func(name string, _ int) bool { return root.Program(name) == "" }), ", ")
	}
	const cure = "install in the image, in /usr/bin or /usr/local/bin"
	if names := missing("kubelet", "containerd", "ctr"); names != "" {
		return result(Failed, "not installed: %s", names).cure(cure)
	}
	if names := missing("runc", "iptables"); names != "" {
		return result(Warning, "not installed, and most pods need it: %s", names).cure(cure)
	}
	ctx, cancel := e.patiently(ctx)
	defer cancel()
	probed, _ := root.Probe(ctx) // its only error is about disks, which the input check reports
	return result(OK, "kubelet %s, containerd %s", probed.Kubelet, probed.Containerd)
}

func (e *exam) units(ctx context.Context) Result {
	for _, unit := range []string{agentService, node.ContainerdService, node.KubeletService} {
		found, err := e.System.Has(ctx, unit)
		link, _ := os.Readlink(e.path(filepath.Join(host.UnitDir, unit)))
		switch {
		case err != nil:
			return result(Failed, "%v", err).cure("see `systemctl status`")
		case link == os.DevNull:
			return result(Failed, "%s is masked", unit).cure("systemctl unmask %s && systemctl restart nodeagent", unit)
		case !found && unit != node.KubeletService: // the agent supplies that one
			return result(Failed, "%s is missing or unreadable", unit).cure("install its package in the image; see `systemctl status %s`", unit)
		}
	}
	return result(OK, "none is missing or masked")
}

func (e *exam) rivals(ctx context.Context) Result {
	active := lo.Filter(image.Rivals, func(unit string, _ int) bool {
		status, _ := e.System.Status(ctx, unit)
		return status.Pending || status.Active == "active" || status.Active == "activating"
	})
	if len(active) == 0 {
		return result(OK, "nothing else configures this node")
	}
	return result(Warning, "also configuring this node or its interfaces: %s", strings.Join(active, ", ")).
		cure("systemctl disable --now %s\nand end the image's bake with `nodeagent prepare-image`, which masks them", strings.Join(active, " "))
}

func (e *exam) cgroups(context.Context) Result {
	const list = "/sys/fs/cgroup/cgroup.controllers"
	if !e.has(list) {
		return result(Warning, "this machine uses cgroup v1, which kubelet refuses by default from 1.35").
			cure("boot with systemd.unified_cgroup_hierarchy=1")
	}
	if missing := lo.Without([]string{"cpu", "cpuset", "memory", "pids"}, strings.Fields(e.read(list))...); len(missing) > 0 {
		return result(Failed, "kubelet needs controllers that are off: %s", strings.Join(missing, ", ")).
			cure("remove cgroup_disable= from the kernel's command line, or use a kernel that has them")
	}
	return result(OK, "v2")
}

func (e *exam) sysctls(context.Context) Result {
	const cure = "remove what overrides this from /etc/sysctl.conf, /etc/sysctl.d or the input, then `systemctl restart nodeagent`"
	protected, _ := e.kubelet.config.Get("protectKernelDefaults").AsBool()
	if flag, given := e.kubelet.flags["protect-kernel-defaults"]; given {
		protected = flag != "false"
	}
	if wrong := e.wrongSysctls(host.ProtectedSysctls); protected && wrong != "" {
		return result(Failed, "kubelet will not start while %s", wrong).cure(cure)
	}
	if wrong := e.wrongSysctls(map[string]string{"net.ipv4.ip_forward": "1"}); wrong != "" {
		return result(Warning, "pods' traffic is not routed while %s", wrong).cure(cure)
	}
	return result(OK, "as kubelet and pods need them")
}

func (e *exam) wrongSysctls(want map[string]string) string {
	var wrong []string
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if got := strings.TrimSpace(e.read(host.SysctlPath(name))); got != "" && got != want[name] {
			wrong = append(wrong, fmt.Sprintf("%s is %s and not %s", name, got, want[name]))
		}
	}
	return strings.Join(wrong, ", ")
}
