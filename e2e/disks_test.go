//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/nodeagent/nodeagent/e2e/vm"
)

// diskHelpers lets one boot serve many scenarios. D is the instance-store disks, in the agent's order.
const diskHelpers = `
mapfile -t D < <(lsblk -dnpo SERIAL,NAME | sort | awk '/^AWS/ {print $2}')
quietly() { "$@" > /tmp/said 2>&1 || { cat /tmp/said >&2; return 1; }; grep -o "disks: done.*" /tmp/said >&2 || true; }
unmount() {
	findmnt -rno TARGET | { grep -E '^/(var/lib/(kubelet|containerd|soci)|var/log/pods|mnt/|srv/)' || true; } | sort -ru | xargs -r umount
	udevadm settle; mdadm -q --stop --scan
}
blank() { unmount; rm -f /var/lib/nodeagent/state.json; for d in "${D[@]}"; do blkdiscard -f $d 2> /dev/null; done; udevadm settle; }
create() { quietly mdadm --create /dev/md/kubernetes --run --force --name=kubernetes --level=$1 -n $(($# - 1)) "${@:2}"; }
shape() { local d; d=$(findmnt -nvo SOURCE $1); echo $(lsblk -dno TYPE $d | head -1) $(findmnt -no FSTYPE $1); }
written() { for d in "${D[@]}"; do awk '{print $7}' /sys/block/${d#/dev/}/stat; done; }
# refused PATTERN COMMAND... prints "refused" if the command fails in those words, and no sector is written.
refused() {
	local before; sync; before=$(written)
	if "${@:2}" > /tmp/said 2>&1; then echo accepted; return; fi
	grep -qE "$1" /tmp/said && grep -q 'nothing was written' /tmp/said || cat /tmp/said
	[ "$before" = "$(written)" ] && echo refused
}
`

type diskScenario struct{ name, script, want string }

// runDiskScenarios starts each from blank disks, on a machine that is no node.
func runDiskScenarios(t *testing.T, m *vm.Machine, scenarios []diskScenario) {
	t.Helper()
	m.WaitStartup()
	for _, s := range scenarios {
		result := m.Try(diskHelpers + "blank\n" + s.script)
		if strings.TrimSpace(result.Stdout) != s.want {
			t.Errorf("%s: want %q, got %+v", s.name, s.want, result)
		} else {
			t.Logf("%s: %q", s.name, result.Stderr)
		}
	}
}

func TestDisks(t *testing.T) {
	runDiskScenarios(t, vm.Boot(t, vm.Options{Store: 2}), []diskScenario{
		{"a filesystem on the last disk", `
			mkfs.ext4 -q -E nodiscard -J size=4 ${D[1]} 64M
			refused "${D[1]} holds ext4" setup-local-disks raid0
			refused "${D[1]} holds ext4" setup-local-disks mount`,
			"refused\nrefused"},
		{"blank disks, then a second run", `
			cd /var/lib; mkdir -p kubelet; echo kept > kubelet/file; chown 12:34 kubelet/file; ln -f kubelet/file kubelet/link; mknod kubelet/whiteout c 0 0
			systemctl start containerd; quietly setup-local-disks raid0
			shape kubelet; stat -c '%u:%g %h %F' kubelet/{file,whiteout}; findmnt -no PROPAGATION kubelet; ls -A /mnt/k8s-disks/0 | xargs
			mkdir kubelet/volume; mount -t tmpfs none kubelet/volume; grep -c /volume /proc/mounts
			state() { cat /proc/mounts; systemctl show -p MainPID containerd; }
			before=$(state); quietly setup-local-disks raid0; [ "$before" = "$(state)" ] && systemctl is-active containerd
			systemctl stop containerd`,
			"raid0 xfs\n12:34 2 regular file\n0:0 1 character special file\nshared\ncontainerd kubelet pods soci-snapshotter-grpc\n1\nactive"},
		{"a member is lost", `
			quietly setup-local-disks raid0; unmount; blkdiscard -f ${D[1]} 2> /dev/null
			refused "only 1 of its 2 disks" setup-local-disks raid0`,
			"refused"},
		{"a cut while the members were being marked", `
			create 0 "${D[@]}"; unmount; blkdiscard -f ${D[1]} 2> /dev/null; mdadm -q --incremental ${D[0]} || true
			quietly setup-local-disks raid0; shape /var/lib/kubelet`,
			"raid0 xfs"},
	})
}
