package secrets_test

import (
	"strings"
	"testing"

	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/secrets"
)

func TestSecretsAreHidden(t *testing.T) {
	var spec node.Spec
	spec.Kubelet.BootstrapToken.Value = "abcdef.hunter2"
	for _, text := range []string{
		`HTTPS_PROXY="http://ops:hunter2@proxy.example.com:3128"`,
		`https_proxy=ops:hunter2@proxy.example.com`,
		`http://ops:p@ss/hunter2@proxy.example.com`,
		`DB_PASSWORD="a \" hunter2"`,
		`AWS_SECRET_ACCESS_KEY=hunter2`,
		`GITHUB_PAT="hunter2"`, `LICENSE_KEY=hunter2`, `MY_TOKEN_FOR_X=hunter2`, `PASS=hunter2`,
		`  password = 'hunter2'`,
		`  authorization = ['Basic hunter2']`,
		`{"auths": {"r": {"auth": "hunter2"}}}`,
		`    token: hunter2`,
		`kubelet said abcdef.hunter2 is wrong`,
	} {
		if got := secrets.In(spec).HideInFile(text); strings.Contains(got, "hunter2") {
			t.Errorf("%s shows as %s", text, got)
		}
	}
}

func TestOtherTextIsLeftAlone(t *testing.T) {
	for _, text := range []string{
		`"authorization": {`, `PATH="/usr/bin"`, `"key": "dedicated"`, `NO_PROXY=a,b`, `registry.example.com:5000/pause@sha256:abc`, `https://example.com:443/a@b`,
		`settings.kubernetes.bootstrap-token: want text, not a map`,
	} {
		if got := (secrets.Mask{}).Hide(text); got != text {
			t.Errorf("%s shows as %s", text, got)
		}
	}
}
