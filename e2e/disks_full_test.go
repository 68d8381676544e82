//go:build e2e && e2efull

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/nodeagent/nodeagent/e2e/vm"
)

// configure is a shell function that runs the agent with the given YAML as its disks.
const configure = `
configure() {
	mkdir -p /etc/nodeagent/conf.d
	echo "{apiVersion: nodeagent/v1, kind: Node, spec: {disks: $1}}" > /etc/nodeagent/conf.d/disks.yaml
	local status=0; nodeagent run || status=$?
	rm /etc/nodeagent/conf.d/disks.yaml; return $status
}
`

func TestDisksThatAreNotOurs(t *testing.T) {
	runDiskScenarios(t, vm.Boot(t, vm.Options{Store: 2}), []diskScenario{
		{"a partition table", `
			printf '\x83\0\0\0\0\x08\0\0\0\x08' | dd of=${D[0]} bs=1 seek=450 status=none; printf '\x55\xaa' | dd of=${D[0]} bs=1 seek=510 conv=fsync status=none
			refused "${D[0]} has a partition table" setup-local-disks raid0`, "refused"},
		{"a mount", `
			mkfs.xfs -qK ${D[1]}; mkdir -p /srv/own; mount -o ro ${D[1]} /srv/own
			refused "${D[1]} is mounted at /srv/own" setup-local-disks raid0`, "refused"},
		{"another array", `
			quietly mdadm --create /dev/md/data --run --level=0 -n 2 "${D[@]}"
			refused "is in use by /dev/md" setup-local-disks raid0; unmount
			refused 'linux_raid_member data labelled .*data' setup-local-disks raid0`, "refused\nrefused"},
		{"swap in our array", `
			create 0 "${D[@]}"; quietly mkswap /dev/md/kubernetes 1024
			refused "holds swap" setup-local-disks raid0`, "refused"},
		{"the first member is lost", `
			quietly setup-local-disks raid0; unmount; blkdiscard -f ${D[0]} 2> /dev/null
			refused "only 1 of its 2 disks" setup-local-disks raid0`, "refused"},
		{"a probe that fails", `
			mkdir -p /tmp/broken; printf '#!/bin/sh\nexit 2\n' > /tmp/broken/blkid; chmod +x /tmp/broken/blkid
			refused "could not be probed" env PATH=/tmp/broken:$PATH setup-local-disks raid0`, "refused"},
		{"another mount in the way", `
			mkdir -p /mnt/k8s-disks/0; mount -t tmpfs other /mnt/k8s-disks/0
			refused "where other is mounted" setup-local-disks raid0`, "refused"},
	})
}

func TestDisksHalfMade(t *testing.T) {
	runDiskScenarios(t, vm.Boot(t, vm.Options{Store: 2}), []diskScenario{
		{"an array with no filesystem", `
			create 0 "${D[@]}"; quietly setup-local-disks raid0; shape /var/lib/kubelet`, "raid0 xfs"},
		{"mkfs was cut", `
			create 0 "${D[@]}"; mkfs.xfs -qK -l su=8b /dev/md/kubernetes; printf '\1' | dd of=/dev/md/kubernetes bs=1 seek=126 conv=fsync status=none
			unmount; quietly setup-local-disks raid0; shape /var/lib/kubelet`, "raid0 xfs"},
		{"a copy was cut, and another was finished", `
			quietly setup-local-disks raid0 --no-bind-mounts; rm -f /var/lib/nodeagent/state.json
			cd /mnt/k8s-disks/0; mkdir -p .nodeagent-copy/var/lib/kubelet pods /var/log/pods /var/lib/kubelet
			echo ha > .nodeagent-copy/var/lib/kubelet/file; echo whole > /var/lib/kubelet/file; echo newer > pods/log; echo older > /var/log/pods/log
			quietly setup-local-disks raid0; cat /var/lib/kubelet/file /var/log/pods/log; ls -A | xargs`,
			"whole\nnewer\ncontainerd kubelet pods soci-snapshotter-grpc"},
		{"not assembled, partly assembled, and while udev assembles it", `
			quietly setup-local-disks raid0; echo data > /var/lib/kubelet/mine
			unmount; quietly setup-local-disks raid0; cat /var/lib/kubelet/mine
			unmount; mdadm -q --incremental ${D[1]} || true; quietly setup-local-disks raid0; cat /var/lib/kubelet/mine
			for pause in 0.1 0.3 0.5; do
				unmount; (sleep $pause; udevadm trigger --action=add "${D[@]}") &
				quietly setup-local-disks raid0; wait; udevadm settle; cat /var/lib/kubelet/mine
			done`, "data\ndata\ndata\ndata\ndata"},
		{"two callers at once", `
			setup-local-disks raid0 &> /tmp/first & quietly setup-local-disks raid0; wait $!; grep -c ' /var/lib/kubelet ' /proc/mounts`, "1"},
		{"mounts beneath a folder", `
			cd /var/lib/kubelet; mkdir -p pod/volume; mount -t tmpfs none pod/volume; mkdir pod/volume/inner; mount -t tmpfs none pod/volume/inner
			echo secret > pod/volume/inner/token; touch pod/subpath; mount --bind pod/volume/inner/token pod/subpath; cd /
			quietly setup-local-disks raid0; shape /var/lib/kubelet
			cat /var/lib/kubelet/pod/{volume/inner/token,subpath}; grep -c kubelet/pod/ /proc/mounts; grep -r secret /mnt/k8s-disks/0/kubelet || echo 'not copied'`,
			"raid0 xfs\nsecret\nsecret\n3\nnot copied"},
	})
}

func TestDiskLayouts(t *testing.T) {
	const volume = "V=$(realpath /dev/disk/by-id/*vol00000000000000001); blkdiscard -f $V 2> /dev/null\n" + configure
	runDiskScenarios(t, vm.Boot(t, vm.Options{Store: 8, EBS: 1}), []diskScenario{
		{"RAID0 of eight", `quietly setup-local-disks raid0; shape /var/log/pods; cat /sys/block/md*/md/raid_disks`, "raid0 xfs\n8"},
		{"RAID10, which outlives a member", `
			quietly setup-local-disks raid10 --dir /mnt/fast --no-bind-pods-logs; shape /mnt/fast/0; mountpoint /var/log/pods || true
			echo data > /var/lib/kubelet/mine; unmount; blkdiscard -f ${D[0]} 2> /dev/null
			quietly setup-local-disks raid10 --dir /mnt/fast --no-bind-pods-logs; cat /var/lib/kubelet/mine; grep -o 'runs on 7 of the 8' /tmp/said`,
			"raid10 xfs\n/var/log/pods is not a mountpoint\ndata\nruns on 7 of the 8"},
		{"each disk by itself", `
			quietly setup-local-disks mount; echo data > /mnt/k8s-disks/8/mine; unmount
			quietly setup-local-disks mount; cat /mnt/k8s-disks/8/mine; grep -c k8s-disks /proc/mounts; mountpoint /var/lib/kubelet`,
			"data\n8\n/var/lib/kubelet is not a mountpoint"},
		{"one chosen disk, ext4 and a folder of the user's", configure + `
			quietly configure "{strategy: raid0, filesystem: ext4, devices: [${D[3]}], binds: [/srv/cache]}"
			shape /srv/cache; [ $(findmnt -nvo SOURCE /srv/cache) = ${D[3]} ] && ls /mnt/k8s-disks/0/binds/srv`, "disk ext4\ncache"},
		{"a volume by its ID, for the container folders", volume + `
			disks='{volumes: [{device: vol-00000000000000001, path: /srv/containers, containerDirs: true, mountOptions: [noatime, nofail]}]}'
			quietly configure "$disks"; echo data > /var/lib/containerd/mine; unmount
			quietly configure "$disks"; cat /srv/containers/containerd/mine; shape /var/lib/containerd`, "data\ndisk xfs"},
		{"a volume that gets its name late, and one with another filesystem", volume + `
			(sleep 2; ln -s $V /dev/sdd) &
			quietly configure '{volumes: [{device: /dev/xvdd, path: /srv/data, filesystem: ext4}]}'; shape /srv/data; unmount
			D=($V); refused 'holds ext4' configure '{volumes: [{device: /dev/xvdd, path: /srv/data, filesystem: xfs}]}'`, "disk ext4\nrefused"},
		{"the root disk", configure + `
			refused 'is the root disk' configure '{volumes: [{device: vol-00000000000000000, path: /srv/data, filesystem: ext4}]}'`, "refused"},
	})
}

// oldArray is what Amazon's setup-local-disks leaves behind: an array with no label, and mount units.
const oldArray = `
systemctl stop containerd; create 0 "${D[@]}"; mkdir -p /.aws /var/lib/kubelet; mdadm --detail --scan > /.aws/mdadm.conf
mkfs.xfs -qK -l su=8b /dev/md/kubernetes
unit() {
	printf '[Mount]\nWhat=%s\nWhere=%s\nType=%s\nOptions=%s\n[Install]\nWantedBy=multi-user.target\n' "$@" > "/etc/systemd/system/$(systemd-escape -p --suffix=mount $2)"
	systemctl -q enable --now "$(systemd-escape -p --suffix=mount $2)"
}
unit UUID=$(blkid -s UUID -o value /dev/md/kubernetes) /mnt/k8s-disks/0 xfs defaults,noatime
cp -a /var/lib/kubelet /mnt/k8s-disks/0/; unit /mnt/k8s-disks/0/kubelet /var/lib/kubelet none bind
echo data > /var/lib/kubelet/mine; echo renamed > /etc/hostname`

func TestDisksAcrossBoots(t *testing.T) {
	m := vm.Boot(t, vm.Options{Store: 2})
	m.WaitStartup()
	m.Run(diskHelpers + oldArray)
	m.SetUserData(vm.MIME("#!/bin/bash -e\nsetup-local-disks raid0\n", vm.NodeConfig(vm.RAID0)))
	const look = diskHelpers + "shape /var/lib/containerd; shape /var/lib/kubelet; cat /var/lib/kubelet/mine 2> /dev/null"

	m.Reboot()
	m.RunPod(m.WaitReady())
	m.Expect(look, "raid0 xfs\nraid0 xfs\ndata")

	m.PowerCut()
	if err := os.Remove(m.StoreFile(2)); err != nil {
		t.Fatal(err)
	}
	m.Start()
	if status := m.WaitAgent(); !strings.Contains(status.Stdout+status.Stderr, "may hold data") {
		t.Errorf("with a member lost, the status is %+v", status)
	}
	m.Expect("systemctl is-active kubelet", "inactive")

	m.Stop()
	m.Store = 1
	m.Start()
	m.RunPod(m.WaitReady())
	m.WaitStartup() // the old units give up on their UUID
	m.Expect(look, "disk xfs\ndisk xfs")

	m.Run("rm /etc/systemd/system/*.mount")
	m.Stop()
	m.Store = 0
	m.Start()
	m.RunPod(m.WaitReady())
	m.Expect("grep -c k8s-disks /proc/mounts", "0")
}
