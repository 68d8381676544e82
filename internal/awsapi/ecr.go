package awsapi

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"
)

const (
	ecrPublic     = "ecr-public"
	privateHost   = `^\d{12}\.dkr([.-])ecr(-fips)?\.([a-z0-9-]+)\.([a-z0-9.-]+)$`
	publicRegion  = "us-east-1"
	privateTarget = "AmazonEC2ContainerRegistry_V20150921"
	publicTarget  = "SpencerFrontendService"
)

// Registry is one of ECR's, private or public.
type Registry struct {
	Host string // as the image spells it, with any port
	api  service
}

// Public reports whether the registry also serves those who do not log in.
func (r Registry) Public() bool { return r.api.name == ecrPublic }

// ParseRegistry finds the registry in an image's name. It refuses hosts outside AWS's domains, which must never see a password.
func ParseRegistry(image string) (Registry, error) {
	host, _, _ := strings.Cut(strings.TrimPrefix(image, "https://"), "/")
	name := strings.ToLower(strings.TrimSuffix(host, ":443"))
	if name == "public.ecr.aws" || name == "ecr-public.aws.com" {
		return Registry{host, service{name: ecrPublic, region: publicRegion, dualStack: name != "public.ecr.aws"}}, nil
	}
	if m := regexp.MustCompile(privateHost).FindStringSubmatch(name); m != nil {
		api := service{name: "ecr", region: m[3], fips: m[2] != "", dualStack: m[1] == "-"}
		if m[4] == api.registryDomain() {
			return Registry{host, api}, nil
		}
	}
	return Registry{}, fmt.Errorf("%q is not an ECR registry such as 123456789012.dkr.ecr.us-west-2.amazonaws.com", host)
}

func (s service) registryDomain() string {
	p := partitionOf(s.region)
	if s.dualStack {
		return "on." + strings.TrimPrefix(p.dualStackDomain, "api.")
	}
	return p.domain
}

// Login is a user name and password for a registry.
type Login struct {
	Username, Password string
	ValidFor           time.Duration
}

// RegistryLogin asks ECR for a password, in the registry's region rather than the client's.
func (c *Client) RegistryLogin(ctx context.Context, registry Registry) (Login, error) {
	api, target := registry.api, publicTarget
	if !registry.Public() { // the public one has no FIPS endpoint
		api.fips = api.fips || c.service(api.name).fips
		target = privateTarget
	}
	const action = "GetAuthorizationToken"
	k := call{
		service: api, action: action, method: http.MethodPost, body: "{}",
		header: http.Header{"Content-Type": {"application/x-amz-json-1.1"}, "X-Amz-Target": {target + "." + action}},
	}
	return invoke(ctx, c, k, func(body []byte) (Login, error) {
		grant := readGrant(body, registry.Public())
		pair, err := base64.StdEncoding.DecodeString(grant.AuthorizationToken)
		username, password, ok := strings.Cut(string(pair), ":")
		if err != nil || !ok {
			return Login{}, garbled()
		}
		return Login{username, password, max(0, time.Unix(int64(grant.ExpiresAt), 0).Sub(c.now()))}, nil
	})
}

type grant struct {
	AuthorizationToken string
	ExpiresAt          float64
}

// readGrant returns the zero grant for an answer that holds none.
func readGrant(body []byte, public bool) grant {
	var answer struct{ AuthorizationData json.RawMessage }
	var grants [1]grant
	_ = json.Unmarshal(body, &answer)
	if public {
		_ = json.Unmarshal(answer.AuthorizationData, &grants[0])
	} else {
		_ = json.Unmarshal(answer.AuthorizationData, &grants)
	}
	return grants[0]
}
