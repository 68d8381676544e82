package bottlerocket

import (
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/mimeparts"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

const (
	staticPodDir   = "/etc/kubernetes/static-pods"
	serverCertPath = "/etc/kubernetes/pki/kubelet-server.crt"
	serverKeyPath  = "/etc/kubernetes/pki/kubelet-server.key"
	// Go programs, kubelet and containerd among them, trust every file in this folder on every distribution.
	bundlePrefix = "/etc/ssl/certs/nodeagent-"
	bundleSuffix = ".pem"

	publicMode  = "0644"
	privateMode = "0600"
)

// addFile adds the file that a setting holds in base64.
func (r *reader) addFile(path, mode string, encoded node.Text, setting string, at finding.Pos) {
	content, err := mimeparts.DecodeBase64(encoded.Value)
	switch {
	case encoded.Value == "":
		r.findings.Errorf(at, "%s is missing; give it in base64", setting)
	case err != nil:
		r.findings.Errorf(encoded.At, "%s is not base64; encode it", setting)
	default:
		r.spec.Host.Files = append(r.spec.Host.Files, node.UserFile{Path: path, Mode: mode, Content: tree.Of(content, encoded.At), At: encoded.At})
	}
}

func (r *reader) checkName(name, setting string, at finding.Pos) bool {
	if !isName(name) {
		r.findings.Errorf(at, "%s: the name may hold only letters, digits, hyphens and underscores", setting)
	}
	return isName(name)
}

func (r *reader) staticPods(pods map[string]staticPod) {
	for _, name := range sortedKeys(pods) {
		switch pod, setting := pods[name], pathOf(kubernetesTable, "static-pods", name); {
		case !pod.Enabled.Set:
			r.findings.Warnf(pod.At, "%s has no effect until it has enabled = true", setting)
		case !pod.Enabled.Value:
			r.findings.Notef(pod.At, "%s is not enabled, so it has no effect", setting)
		case r.checkName(name, setting, pod.At):
			r.addFile(staticPodDir+"/"+name+".yaml", privateMode, pod.Manifest, setting+".manifest", pod.At)
			r.spec.Kubelet.SetConfig(tree.NewString(staticPodDir, pod.At), "staticPodPath")
		}
	}
}

func (r *reader) servingCertificate(in kubernetes) {
	if in.ServerCert.Value == "" && in.ServerKey.Value == "" {
		return
	}
	at := lo.Ternary(in.ServerCert.Set, in.ServerCert.At, in.ServerKey.At)
	r.addFile(serverCertPath, publicMode, in.ServerCert, pathOf(kubernetesTable, "server-certificate"), at)
	r.addFile(serverKeyPath, privateMode, in.ServerKey, pathOf(kubernetesTable, "server-key"), at)
	kubelet := &r.spec.Kubelet
	if on, _ := kubelet.Config.Get("serverTLSBootstrap").AsBool(); on {
		r.findings.Notef(at, "%s takes the place of server-tls-bootstrap, as on Bottlerocket", pathOf(kubernetesTable, "server-certificate"))
	}
	kubelet.SetConfig(tree.NewString(serverCertPath, at), "tlsCertFile")
	kubelet.SetConfig(tree.NewString(serverKeyPath, at), "tlsPrivateKeyFile")
	kubelet.SetConfig(tree.NewBool(false, at), "serverTLSBootstrap")
}

func (r *reader) certificates(bundles map[string]bundle) {
	for _, name := range sortedKeys(bundles) {
		b, setting := bundles[name], pathOf("pki", name)
		switch pem, err := mimeparts.DecodeBase64(b.Data.Value); {
		case !b.Trusted:
			r.findings.Warnf(b.At, "%s is not trusted, and no certificate is taken out of the image's trust store; set trusted = true, or remove it there", setting)
		case err == nil && pem != "" && !strings.Contains(pem, "-----BEGIN CERTIFICATE-----"):
			r.findings.Errorf(b.Data.At, "%s.data holds no PEM certificate; give base64 of a PEM bundle", setting)
		case r.checkName(name, setting, b.At):
			r.addFile(bundlePrefix+name+bundleSuffix, publicMode, b.Data, setting+".data", b.At)
			r.findings.Notef(b.At, "%s is trusted by kubelet and containerd; for other programs, add it to the image's trust store", setting)
		}
	}
}
