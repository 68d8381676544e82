package vm

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/nodeagent/nodeagent/internal/awsmock"
)

// Endpoint is the API server's address.
const Endpoint = "https://" + hostIP + ":6443"

// controlPlane is etcd and kube-apiserver, with EKS's authorization and admission. There is no scheduler or controller.
type controlPlane struct {
	client    *http.Client
	apiserver *process
}

func startControlPlane(t testing.TB, dir string) *controlPlane {
	t.Helper()
	// One identity serves the API, signs service accounts, calls kubelet and is the tests' administrator.
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	cert := sign(x509.Certificate{
		Subject:     pkix.Name{CommonName: "kube-apiserver", Organization: []string{"system:masters"}},
		IPAddresses: []net.IP{net.ParseIP(hostIP)},
	}, key.Public())
	webhook := `{"apiVersion": "v1", "kind": "Config", "current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}],
		"clusters": [{"name": "c", "cluster": {"server": "http://` + awsAddress + awsmock.WebhookPath + `"}}]}`
	for name, data := range map[string][]byte{"ca.crt": CA, "api.crt": cert, "api.key": keyPEM(key), "webhook.json": []byte(webhook)} {
		check(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}

	spawn(t, dir, input(t, "CONTROL_PLANE", "etcd"), "--data-dir=etcd", "--listen-peer-urls=http://127.0.0.1:2380",
		"--listen-client-urls=http://127.0.0.1:2379", "--advertise-client-urls=http://127.0.0.1:2379")
	apiserver := spawn(t, dir, input(t, "CONTROL_PLANE", "kube-apiserver"), "--etcd-servers=http://127.0.0.1:2379",
		"--bind-address="+hostIP, "--advertise-address="+hostIP, "--service-cluster-ip-range="+ServiceCIDR,
		"--tls-cert-file=api.crt", "--tls-private-key-file=api.key", "--client-ca-file=ca.crt",
		"--authentication-token-webhook-config-file=webhook.json", "--authentication-token-webhook-cache-ttl=0",
		"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction",
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition", // each needs a controller to finish its work
		"--service-account-key-file=api.crt", "--service-account-signing-key-file=api.key", "--service-account-issuer="+Endpoint,
		"--kubelet-client-certificate=api.crt", "--kubelet-client-key=api.key", "--kubelet-certificate-authority=ca.crt",
		"--kubelet-preferred-address-types=InternalIP")

	pair, err := tls.X509KeyPair(cert, keyPEM(key))
	check(t, err)
	config := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{pair}}
	config.RootCAs.AppendCertsFromPEM(CA)
	return &controlPlane{&http.Client{Timeout: Patience, Transport: &http.Transport{TLSClientConfig: config}}, apiserver}
}

// reset waits for the API server and removes what the last test's node left in it.
func (c *controlPlane) reset(t testing.TB) {
	t.Helper()
	Eventually(t, "the API server", func() error {
		if !c.apiserver.running() {
			t.Fatalf("kube-apiserver ended:\n%s", tail(c.apiserver.log))
		}
		return c.do(http.MethodGet, "/readyz", "", nil)
	})
	for _, collection := range []string{podsPath, nodesPath, csrsPath} {
		check(t, c.do(http.MethodDelete, collection+"?gracePeriodSeconds=0", "", nil))
	}
}

func (c *controlPlane) do(method, path, body string, result any) error {
	request, err := http.NewRequest(method, Endpoint+path, bytes.NewBufferString(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := c.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, data)
	case result == nil:
		return nil
	}
	return json.Unmarshal(data, result)
}
