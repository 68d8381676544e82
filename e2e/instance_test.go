//go:build e2e && e2efull

package e2e

import (
	"strings"
	"testing"

	"github.com/nodeagent/nodeagent/e2e/vm"
	"github.com/nodeagent/nodeagent/internal/awsmock"
)

func TestWarmPool(t *testing.T) {
	m := vm.New(t, vm.Options{Store: 2, UserData: "#!/bin/bash\n" + vm.Bootstrap + " --local-disks raid0\necho said $? >> /var/tmp/ran\n"})
	setState := func(state string) { m.AWS.Update(func(s *awsmock.Settings) { s.Instance.TargetState = state }) }
	expectWaiting := func() {
		m.Run("until grep -qs 'warm pool' /run/nodeagent/timeline.jsonl; do sleep 1; done; sleep 3; systemctl start kubelet")
		m.Expect("systemctl show --value -p StatusText nodeagent; cat /var/tmp/ran; systemctl is-active kubelet", "wait in the warm pool\nsaid 0\ninactive")
		if nodes := m.Nodes(); len(nodes) > 0 {
			t.Errorf("a warm instance registered: %+v", nodes)
		}
	}
	setState("Warmed:Stopped")
	m.Start()
	expectWaiting()
	m.Stop()
	m.Start()
	expectWaiting()

	// The node is made from the facts as they are on going into service.
	m.AWS.Update(func(s *awsmock.Settings) { s.Instance.Zone = "us-west-2b" })
	setState("InService")
	if node := m.WaitReady(); !strings.Contains(node.Spec.ProviderID, "us-west-2b") {
		t.Errorf("the provider ID is %s", node.Spec.ProviderID)
	}
	expectArray(m)
}

func TestImageBakedFromAJoinedNode(t *testing.T) {
	m := vm.Boot(t, vm.Options{UserData: counted("script") + vm.Bootstrap + " --kubelet-extra-args --node-labels=old=yes\n"})
	m.Configz(m.WaitReady())
	certificates := strings.Fields(m.Run("find /var/lib/kubelet/pki -type f -name '*.pem'"))
	if len(certificates) == 0 {
		t.Fatal("the first instance has no certificate to leave behind")
	}
	m.Stop()

	m.AWS.Update(func(s *awsmock.Settings) {
		s.Instance.ID, s.WebhookUser = "i-0fedcba9876543210", "system:node:i-0fedcba9876543210"
	})
	m.SetUserData(vm.MIME(counted("script"), vm.NodeConfig("featureGates: {InstanceIdNodeName: true}")))
	m.Start()
	if node := m.WaitReady(); node.Metadata.Name != "i-0fedcba9876543210" || node.Metadata.Labels["old"] != "" {
		t.Errorf("the new node is %+v", node.Metadata)
	}
	m.Expect("cat /var/tmp/ran; ls "+strings.Join(certificates, " ")+" 2>/dev/null", "script\nscript")
	m.Expect("grep -rls -e i-0123456789abcdef0 -e old=yes /etc /var/lib/{nodeagent,kubelet} /var/log/nodeagent", "")
}

func TestJoinedInstanceOutlastsAWS(t *testing.T) {
	m := vm.New(t, vm.Options{UserData: counted("script") + "/etc/eks/bootstrap.sh @NAME@ --kubelet-extra-args --node-labels=a=1\n"})
	m.AWS.Update(func(s *awsmock.Settings) {
		s.Instance.LocalHostname = "ip-10-99-0-10.corp.example.com"
		s.Faults = []awsmock.Fault{{Match: "api/token", Status: 429, Times: 3}, {Match: "user-data", Drop: true, Times: 2}}
	})
	m.Start()
	expectNode(t, m.WaitReady(), map[string]string{"a": "1"})

	m.AWS.Update(func(s *awsmock.Settings) {
		s.Faults = []awsmock.Fault{{Match: "user-data", Status: 500}, {Match: "eks:", Hang: true}, {Match: "ec2:", Status: 403, Code: "UnauthorizedOperation"}}
	})
	m.Reboot()
	expectNode(t, m.WaitReady(), map[string]string{"a": "1"})
	m.Expect("journalctl -qb -u nodeagent -p warning | grep -c 'last joined with'; cat /var/tmp/ran", "3\nscript")
}

func TestUnreadyImage(t *testing.T) {
	// The package is installed on a running machine, with no prepare-image and no reboot.
	m := vm.Boot(t, vm.Options{Layer: vm.Plain, UserData: vm.MIME(counted("script"), vm.NodeConfig())})
	m.WaitStartup()
	m.Put(vm.Dist(t, "nodeagent_*_amd64.deb"), "/root/nodeagent.deb")
	m.Run(`dpkg -i /root/nodeagent.deb
		mkdir -p /etc/containerd; printf 'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\n' > /etc/containerd/config.toml
		systemctl restart containerd; iptables -P FORWARD DROP`)

	t.Log("a full root disk is named, and leaves nothing half-written")
	m.Run("fallocate -l $(($(stat -f -c '%f * %S' /) - 100000000)) /big || true; cat /dev/zero > /rest 2>/dev/null || true; sync; cat /dev/zero >> /rest 2>/dev/null || true")
	expectFailure(t, rerun(m), "no space left on device")
	m.Expect("find /etc /var/lib -xdev -name '*.nodeagent-new'; cat /var/tmp/ran 2>/dev/null || true; systemctl is-active kubelet", "inactive")

	t.Log("containerd, running with another config, is restarted with ours")
	m.Run("rm /big /rest")
	expectSuccess(t, rerun(m))
	m.RunPod(m.WaitNode())
	m.Expect("grep -c disabled_plugins /etc/containerd/config.toml.before-nodeagent; iptables -S FORWARD | sed 1q; cat /proc/sys/kernel/pid_max",
		"1\n-P FORWARD ACCEPT\n4194304")
}

func TestStockEKSImageUnits(t *testing.T) {
	// Stand-ins for the units of the stock AL2023 image, which cannot be had here.
	stock := &vm.Layer{Name: "stock", Script: `
		unit() { printf '[Service]\nType=oneshot\nExecStart=/bin/sh -c "%s"\n[Install]\nWantedBy=multi-user.target\n' "$2" > /etc/systemd/system/$1.service; systemctl enable $1; }
		for name in nodeadm-boot-hook nodeadm-config nodeadm-run nm-cloud-setup; do unit $name "echo $name >> /run/ran"; done
		unit nvidia-kmod-load 'sleep 10; pidof kubelet >> /run/ran; echo driver >> /run/ran'
		printf '[Service]\nEnvironmentFile=/etc/eks/kubelet/environment\nExecStartPre=/bin/test -e /run/nodeadm/init\nExecStart=/usr/bin/kubelet $NODEADM_KUBELET_ARGS\n' > /etc/systemd/system/kubelet.service
		echo 'exit 1' > /etc/eks/bootstrap.sh`}
	m := vm.Boot(t, vm.Options{Layer: vm.Installed(t, stock), UserData: "#!/bin/bash\n" + vm.Bootstrap + "\n"})
	m.WaitReady()
	m.Expect("cat /run/ran; systemctl is-enabled nodeadm-config nodeadm-run nm-cloud-setup", "nodeadm-boot-hook\ndriver\nmasked\nmasked\nmasked")
	expectCleanBoot(m)
}
