package vm

import (
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/nodeagent/nodeagent/internal/awsmock"
)

// awsAddress is where the guest finds IMDS and every AWS API.
const awsAddress = hostIP + ":1338"

// The cluster that the mock describes.
const (
	ClusterName = "demo"
	ServiceCIDR = "172.20.0.0/16"
)

// CABase64 is CA as user-data carries it.
var CABase64 = base64.StdEncoding.EncodeToString(CA)

// serveAWS gives the test a mock of its own.
func (m *Machine) serveAWS() {
	m.t.Helper()
	m.AWS = awsmock.New()
	m.AWS.Update(func(s *awsmock.Settings) {
		s.ClusterName, s.MAC, s.Instance.IPv4 = ClusterName, mac, guestIP
		s.Cluster.Endpoint, s.Cluster.CertificateAuthority, s.Cluster.ServiceCIDR = Endpoint, CABase64, ServiceCIDR
	})
	listener, err := net.Listen("tcp", awsAddress)
	check(m.t, err)
	server := &http.Server{Handler: m.AWS}
	go func() { _ = server.Serve(listener) }()
	m.t.Cleanup(func() { server.Close() })
}

// SetUserData changes what IMDS serves, with the cluster filled in by Fill. Empty text is a 404.
func (m *Machine) SetUserData(text string) {
	m.AWS.Update(func(s *awsmock.Settings) {
		s.UserData = nil
		if text != "" {
			s.UserData = []byte(Fill(text))
		}
	})
}

// Fill replaces @NAME@, @ENDPOINT@, @CA@ and @CIDR@ with the cluster's.
func Fill(text string) string {
	return strings.NewReplacer("@NAME@", ClusterName, "@ENDPOINT@", Endpoint, "@CA@", CABase64, "@CIDR@", ServiceCIDR).Replace(text)
}

// NodeConfig returns one that describes the cluster and has the given lines of YAML under spec.
func NodeConfig(spec ...string) string {
	return `apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  cluster: {name: "@NAME@", apiServerEndpoint: "@ENDPOINT@", certificateAuthority: "@CA@", cidr: "@CIDR@"}
  ` + strings.Join(spec, "\n  ") + "\n"
}

// RAID0 is the line of a NodeConfig that asks for the array.
const RAID0 = "instance: {localStorage: {strategy: RAID0}}"

// Bootstrap is a call of bootstrap.sh that describes the cluster. More options may follow it.
const Bootstrap = "/etc/eks/bootstrap.sh @NAME@ --apiserver-endpoint @ENDPOINT@ --b64-cluster-ca @CA@ --service-ipv4-cidr @CIDR@"

// MIME joins scripts, cloud-configs and NodeConfigs, typing each part by how it starts.
func MIME(parts ...string) string {
	var b strings.Builder
	b.WriteString("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"//\"\n\n")
	for _, part := range parts {
		contentType := "application/node.eks.aws"
		switch {
		case strings.HasPrefix(part, "#!"):
			contentType = "text/x-shellscript"
		case strings.HasPrefix(part, "#cloud-config"):
			contentType = "text/cloud-config"
		}
		fmt.Fprintf(&b, "--//\nContent-Type: %s\n\n%s\n", contentType, part)
	}
	return b.String() + "--//--\n"
}
