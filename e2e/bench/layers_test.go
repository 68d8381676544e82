//go:build bench

package bench

import (
	"path/filepath"
	"testing"

	"github.com/nodeagent/nodeagent/e2e/vm"
)

func hasStock() bool { return nodeadm != "" && setupLocalDisks != "" }

// stockLayer is nodeadm with the units, settings and helpers of its own image.
func stockLayer(t *testing.T) *vm.Layer {
	t.Helper()
	runtime := filepath.Dir(filepath.Dir(setupLocalDisks))
	archive := filepath.Join(t.TempDir(), "rootfs.tar")
	host(t, "tar", "--create", "--sort=name", "--mtime=@0", "--owner=0", "--group=0", "--file", archive, "--directory", runtime, "rootfs")
	return &vm.Layer{
		Name: "stock",
		Files: map[string]string{
			"/usr/bin/nodeadm": nodeadm, "/usr/bin/setup-local-disks": setupLocalDisks, "/tmp/rootfs.tar": archive,
			"/usr/bin/ebs-initialize": filepath.Join(runtime, "bin/ebs-initialize"), "/usr/lib/token-signer": agentProgram(t),
		},
		Script: `
			# The udev rule and the boot hook manage Amazon Linux's network files, which Debian lacks.
			tar -xf /tmp/rootfs.tar -C / --strip-components=1 --no-overwrite-dir --exclude=udev
			printf '%s\n' overlay br_netfilter > /etc/modules-load.d/containerd.conf
			kubelet --version > /etc/eks/kubelet-version.txt
			containerd --version > /etc/eks/containerd-version.txt
			ctr --namespace k8s.io images import /etc/eks/pause.tar
			mkdir -p /etc/eks/nodeadm.d
			install -D /bin/true /etc/eks/image-credential-provider/ecr-credential-provider

			# The AWS CLI would add seconds to the peer's time to Ready. It gets our signer instead.
			printf '%s\n' '#!/bin/sh' 'shift 2' 'exec /usr/lib/token-signer token "$@"' > /usr/bin/aws
			chmod +x /usr/bin/aws

			# Debian puts cloud-init before sysinit.target and after multi-user.target, which default dependencies make a cycle.
			mkdir /etc/systemd/system/nodeadm-{config,run}.service.d
			printf '%s\n' '[Unit]' DefaultDependencies=no After=local-fs.target |
				tee /etc/systemd/system/nodeadm-{config,run}.service.d/debian.conf
			systemctl disable containerd
			systemctl enable nodeadm-config nodeadm-run cni-cache-reset ebs-initialize-bin@{containerd,kubelet}`,
	}
}

// floorLayer has no agent at work: the files that ours would write are baked in, and kubelet is simply enabled.
func floorLayer(t *testing.T, nodeConfig string) *vm.Layer {
	t.Helper()
	return &vm.Layer{
		Name: "floor", Parent: vm.Installed(t, vm.Plain),
		Files: map[string]string{"/etc/nodeagent/conf.d/floor.yaml": write(t, filepath.Join(t.TempDir(), "floor.yaml"), vm.Fill(nodeConfig))},
		Script: `
			nodeagent run --config-only
			printf '%s\n' '[Unit]' ConditionPathExists= Wants=network-online.target After=network-online.target |
				install -D -m 644 /dev/stdin /etc/systemd/system/kubelet.service.d/90-floor.conf
			systemctl disable nodeagent
			systemctl enable containerd kubelet`,
	}
}
