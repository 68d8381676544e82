package doctor

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/awsapi"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// apiServer is kubelet's way to the cluster.
type apiServer struct {
	path          string // of the kubeconfig
	url, proxy    *url.URL
	cluster, user *tree.Value
	// bootstrapping is set until kubelet has traded this kubeconfig for a certificate.
	bootstrapping bool
}

// A login is what kubelet shows to the API server.
type login struct {
	token        string
	certificates []tls.Certificate
	role         string // the instance role, if that signed the token
}

func (e *exam) kubeconfig(context.Context) Result {
	const cure = "`systemctl restart nodeagent` writes it again"
	a := &e.api
	if a.path = e.kubelet.flags["kubeconfig"]; a.path == "" {
		return result(Skipped, "kubelet is standalone")
	}
	if first := e.kubelet.flags["bootstrap-kubeconfig"]; first != "" && !e.has(a.path) {
		a.path, a.bootstrapping = first, true
	}
	file, err := e.readYAML(a.path)
	if err != nil {
		return result(Failed, "%v", err).cure(cure)
	}
	named := func(key string, name *tree.Value) *tree.Value {
		entry, _ := lo.Find(file.Get(key+"s").Elements(), func(v *tree.Value) bool { return v.Get("name").AsText() == name.AsText() })
		return entry.Get(key)
	}
	current := named("context", file.Get("current-context"))
	a.cluster, a.user = named("cluster", current.Get("cluster")), named("user", current.Get("user"))
	if a.url, err = url.Parse(a.cluster.Get("server").AsText()); err != nil || a.url.Scheme != "https" || a.url.Host == "" {
		return result(Failed, "%s names no https server", a.path).cure(cure)
	}
	own := a.cluster.Get("proxy-url").AsText()
	getenv := lo.Ternary(own == "", e.kubelet.environment, map[string]string{"HTTPS_PROXY": own})
	if a.proxy, err = awsapi.Proxy(a.url, func(name string) string { return getenv[name] }); err != nil {
		return result(Failed, "kubelet's %v", err).cure("mend it in the input or in kubelet's drop-in; see `systemctl cat kubelet`")
	}
	return result(OK, "%s", a.url)
}

// pem returns a kubeconfig's key, which is either a path or, with -data, the content.
func (e *exam) pem(section *tree.Value, key string) ([]byte, error) {
	if data := section.Get(key + "-data").AsText(); data != "" {
		return base64.StdEncoding.DecodeString(data)
	}
	path := section.Get(key).AsText()
	if path == "" {
		return nil, nil
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(e.api.path), path)
	}
	return os.ReadFile(e.path(path))
}

// argument returns an option of the credential plugin, or a placeholder for a cure.
func (a apiServer) argument(name, placeholder string) string {
	return cmp.Or(flagsOf(a.pluginArgs())[name], placeholder)
}

func (a apiServer) pluginArgs() []string {
	return lo.Map(a.user.Get("exec", "args").Elements(), func(v *tree.Value, _ int) string { return v.AsText() })
}

func (e *exam) credentials(ctx context.Context) Result {
	user := e.api.user
	if plugin := user.Get("exec"); plugin != nil {
		return e.pluginCredentials(ctx, plugin)
	}
	if e.login.token = user.Get("token").AsText(); e.login.token != "" {
		return result(OK, "the token in %s", e.api.path)
	}
	certificate, certificateErr := e.pem(user, "client-certificate")
	key, keyErr := e.pem(user, "client-key")
	pair, err := tls.X509KeyPair(certificate, key)
	if err = cmp.Or(certificateErr, keyErr, err); err != nil {
		return result(Failed, "%s has no usable certificate: %v", e.api.path, err).cure("%s", e.startOver())
	}
	e.login.certificates = []tls.Certificate{pair}
	return result(OK, "a certificate for %s, until %s", pair.Leaf.Subject.CommonName, stamp(pair.Leaf.NotAfter))
}

func (e *exam) startOver() string {
	return fmt.Sprintf("remove %s and %s/pki, then `systemctl restart nodeagent kubelet`", e.api.path, node.KubeletDir)
}

// pluginCredentials runs the plugin as kubelet does.
func (e *exam) pluginCredentials(ctx context.Context, plugin *tree.Value) Result {
	variables := lo.Assign(e.kubelet.environment)
	for _, v := range plugin.Get("env").Elements() {
		variables[v.Get("name").AsText()] = v.Get("value").AsText()
	}
	variables["KUBERNETES_EXEC_INFO"] = fmt.Sprintf(`{"kind":"ExecCredential","apiVersion":%q,"spec":{"interactive":false}}`, plugin.Get("apiVersion").AsText())
	program, source := plugin.Get("command").AsText(), ""
	if variables["AWS_ACCESS_KEY_ID"] != "" {
		source = ", with the keys in kubelet's environment"
	} else if program == node.AgentPath {
		// The plugin itself would wait most of a minute for a role.
		if skip, blocked := e.await("imds"); blocked {
			return skip
		}
		var err error
		if e.login.role, err = e.instanceRole(ctx); err != nil {
			return result(Failed, "%v", err).
				cure("aws ec2 associate-iam-instance-profile --instance-id %s --iam-instance-profile Name=PROFILE\nand name the profile in the launch template", e.instance.ID)
		}
		source = ", as the instance role " + e.login.role
	}

	ctx, cancel := e.patiently(ctx)
	defer cancel()
	environment := lo.MapToSlice(variables, func(name, value string) string { return name + "=" + value })
	slices.Sort(environment)
	output, err := e.System.Run(ctx, environment, program, e.api.pluginArgs()...)
	var credential struct{ Status struct{ Token string } }
	if err == nil && (json.Unmarshal([]byte(output), &credential) != nil || credential.Status.Token == "") {
		err = errors.New(program + " printed no token")
	}
	if err != nil {
		return result(Failed, "kubelet's credential plugin fails: %v", err).cure("mend that; the plugin is named in %s", e.api.path)
	}
	e.login.token = credential.Status.Token
	return result(OK, "from %s%s", filepath.Base(program), source)
}

func (e *exam) instanceRole(ctx context.Context) (string, error) {
	ctx, cancel := e.briefly(ctx)
	defer cancel()
	metadata, err := e.Metadata()
	if err != nil {
		return "", err
	}
	keys, err := metadata.Credentials(ctx)
	return lo.LastOrEmpty(strings.Fields(keys.Source)), err
}
