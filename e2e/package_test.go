//go:build e2e

package e2e

import (
	"testing"

	"github.com/nodeagent/nodeagent/e2e/vm"
)

// The stock EKS images have these two, owned by no package.
const stockScripts = "printf '#!/bin/sh\\necho stock\\n' | tee /etc/eks/bootstrap.sh /usr/bin/setup-local-disks"

// newerDeb repacks the deb as a later version whose bootstrap.sh differs, which is when dpkg asks about a conffile.
const newerDeb = `dpkg-deb -R /root/nodeagent.deb /tmp/newer
	sed -i 's/^Version: .*/Version: 999/' /tmp/newer/DEBIAN/control
	echo '# newer' >> /tmp/newer/etc/eks/bootstrap.sh
	dpkg-deb -Znone -b /tmp/newer /root/newer.deb`

const kubeletState = "systemctl show -p ActiveState -p InvocationID kubelet containerd"

// The life of the packages on one instance, whose script cloud-init ran before they came.
func TestPackages(t *testing.T) {
	m := vm.Boot(t, vm.Options{Layer: vm.Plain, CloudInit: true, UserData: vm.MIME(counted("user"), vm.NodeConfig())})
	m.Put(vm.Dist(t, "nodeagent_*_amd64.deb"), "/root/nodeagent.deb")
	m.Put(vm.Dist(t, "nodeagent-*.x86_64.rpm"), "/root/nodeagent.rpm")
	m.WaitStartup()
	m.Expect("cat /var/tmp/ran", "user")

	t.Log("the rpm")
	install(m, "rpm --install --nodeps /root/nodeagent.rpm") // rpm cannot see what dpkg has installed
	m.Run("rpm --verify --nodeps nodeagent")
	remove(m, "rpm --erase nodeagent")

	t.Log("the deb")
	install(m, "dpkg --install /root/nodeagent.deb")
	m.Reboot()
	node := m.WaitReady()
	m.RunPod(node)
	m.Expect("cat /var/tmp/ran", "user")
	expectCleanBoot(m)
	running := m.Run(kubeletState)

	t.Log("an upgrade, after user-data has edited bootstrap.sh")
	m.Run(newerDeb + "; sed -i '2i# edited' /etc/eks/bootstrap.sh; dpkg --install /root/newer.deb < /dev/null")
	m.Expect("tail -n 1 /etc/eks/bootstrap.sh; systemctl is-enabled nodeagent", "# newer\nenabled")
	m.Expect(kubeletState, running)

	t.Log("removal, from an image where prepare-image has masked nodeadm")
	m.Run(`cd /etc/systemd/system; echo '# stock' > nodeadm-run.service.before-nodeagent; ln -s /dev/null nodeadm-run.service`)
	remove(m, "dpkg --remove nodeagent")
	m.Expect(kubeletState, running)
	m.Expect("cat /etc/systemd/system/nodeadm-run.service", "# stock")
	m.Expect(`rm -r /run/nodeagent; systemctl restart kubelet
		curl -fs --retry 60 --retry-delay 1 --retry-all-errors http://127.0.0.1:10248/healthz`, "ok")
}

// install replaces the stock scripts, enables the unit and starts nothing.
func install(m *vm.Machine, command string) {
	m.Run(stockScripts + "; " + command)
	m.Expect("grep -l nodeagent /etc/eks/bootstrap.sh /usr/bin/setup-local-disks", "/etc/eks/bootstrap.sh\n/usr/bin/setup-local-disks")
	m.Expect("systemctl is-enabled nodeagent; systemctl is-active nodeagent kubelet", "enabled\ninactive\ninactive")
}

// remove leaves no program, unit, link or drop-in behind.
func remove(m *vm.Machine, command string) {
	m.Run(command)
	m.Expect(`find /usr/bin /usr/lib/systemd /etc/systemd /etc/eks/bootstrap.sh ! -type d \( -name '*nodeagent*' -o -name bootstrap.sh \)`, "")
}
