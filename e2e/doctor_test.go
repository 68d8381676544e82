//go:build e2e

package e2e

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/nodeagent/nodeagent/e2e/vm"
	"github.com/nodeagent/nodeagent/internal/awsmock"
)

const proxyPassword = "planted-proxy-password"

// TestStatusAndDoctor breaks one thing at a time on one node.
func TestStatusAndDoctor(t *testing.T) {
	m := vm.Boot(t, vm.Options{UserData: "#!/bin/bash -e\n" + vm.Bootstrap + "\n"})
	node := m.WaitReady()
	// This is the cloud controller's work.
	if err := m.API(http.MethodPatch, "/api/v1/nodes/"+node.Metadata.Name, `{"spec": {"taints": null}}`, nil); err != nil {
		t.Fatal(err)
	}
	checkStatus(t, m)

	diagnose := func(failed string, words ...string) {
		t.Helper()
		result := m.Try("nodeagent doctor")
		t.Logf("\n%s\n%s", result.Stdout, result.Stderr)
		verdict, status := "Failed: "+failed+".", 1
		if failed == "" {
			verdict, status = "This node is in its cluster.", 0
		}
		if result.Status != status || regexp.MustCompile(`(?m)^warning|`+proxyPassword).MatchString(result.Stdout) {
			t.Errorf("want exit status %d, no warning and no secret; got status %d", status, result.Status)
		}
		for _, text := range append(words, verdict) {
			if !strings.Contains(result.Stdout, text) {
				t.Errorf("doctor does not say %q", text)
			}
		}
	}
	diagnose("", "as the instance role node", "known as system:node:"+node.Metadata.Name)

	// Tokens signed in the same second are equal, and the API server remembers one that it has accepted for ten.
	remap := func(change func(*awsmock.Settings)) {
		m.AWS.Update(change)
		m.Run("sleep 1")
	}
	remap(func(s *awsmock.Settings) { s.ClusterName = "another" })
	diagnose("access", "401: the cluster does not know the role node", "create-access-entry --cluster-name demo")
	remap(func(s *awsmock.Settings) {
		s.ClusterName, s.WebhookUser = vm.ClusterName, "system:node:i-0123456789abcdef0"
	})
	diagnose("name", "403", "turn the InstanceIdNodeName feature gate on")
	remap(func(s *awsmock.Settings) { s.WebhookUser = "" })

	m.Run(`cd /etc/kubernetes/pki; cp ca.crt /run/ca.crt; cp /etc/ssl/certs/ISRG_Root_X1.pem ca.crt`)
	diagnose("ca", "did not sign the API server's certificate")
	m.Run(`cp /run/ca.crt /etc/kubernetes/pki/ca.crt; mv /etc/cni/net.d/*.conflist /run`)
	diagnose("cni", "/etc/cni/net.d has no network config")
	m.Run(`mv /run/*.conflist /etc/cni/net.d; ctr -n k8s.io images rm --sync localhost/kubernetes/pause:latest; systemctl stop containerd`)
	diagnose("containerd", "containerd.service is stopped")
	m.Run(`systemctl start containerd`)
	// kubelet may not have told the cluster yet that containerd is back.
	m.Expect(`nodeagent doctor -o json | jq -r '.checks[] | select(.outcome == "failed" and .name != "ready" and .name != "kubelet") | .name, .cure'`,
		"pause\n`systemctl restart nodeagent` imports it from /etc/eks/pause.tar")
	// This time the archive calls the image something else, as one that prepare-image has pulled does.
	m.Run(`cd $(mktemp -d); tar -xf /etc/eks/pause.tar; sed -i s,localhost/kubernetes,registry.k8s.io, manifest.json
		tar -cf /etc/eks/pause.tar *; systemctl restart nodeagent`)
	m.WaitReady()
	m.Run(`date -s '+20 min'`)
	diagnose("clock", "ahead of the API server's")
	m.Run(`date -s '-20 min'`)

	m.Run(`mkdir -p /run/systemd/system/kubelet.service.d; cd /run/systemd/system/kubelet.service.d
		printf '[Service]\nEnvironment=HTTPS_PROXY=http://me:` + proxyPassword + `@127.0.0.1:9 KUBELET_EXTRA_ARGS=--no-such-flag\n' > broken.conf
		systemctl daemon-reload; systemctl stop kubelet; systemctl restart nodeagent || true`)
	failed := m.WaitAgent()
	t.Logf("\n%s", failed.Stdout)
	if failed.Status != 1 || !strings.Contains(failed.Stdout, "unknown flag: --no-such-flag") {
		t.Errorf("status exits with %d, or does not give kubelet's last words", failed.Status)
	}
	diagnose("boot, kubelet, route", "unknown flag: --no-such-flag", "through the proxy 127.0.0.1:9")
}

func checkStatus(t *testing.T, m *vm.Machine) {
	t.Helper()
	const asNobody = "setpriv --reuid=65534 --regid=65534 --clear-groups "
	t.Logf("\n%s\n\n%s", m.Run(asNobody+"nodeagent status"), m.Run("systemctl status nodeagent"))
	m.Expect(`nodeagent status -o json | jq -r '.steps[] | select(.called) | .name' | grep -x 'wait for kubelet'`, "wait for kubelet")
	m.Expect(`systemctl status nodeagent | grep -o 'Status: "kubelet is healthy'`, `Status: "kubelet is healthy`)
	m.Expect(`journalctl -b -u nodeagent NODEAGENT_STEP=run -o json | jq -r '.NODEAGENT_OUTCOME, (.NODEAGENT_SECONDS | tonumber > 0)'`, "done\ntrue")
	m.Expect(asNobody+`nodeagent doctor 2>&1 | grep -o 'needs root'`, "needs root")
}
