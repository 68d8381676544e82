package awsapi

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// EKS accepts a token for 15 minutes; the last is left for clocks and requests under way.
const tokenLife = 14 * time.Minute

// Token is a bearer token for a cluster's API server.
type Token struct {
	Value   string
	Expires time.Time
}

// Token presigns a call to STS's GetCallerIdentity, which the API server makes to learn who we are.
// It calls nothing but IMDS. cluster is the cluster's name, or on a local Outpost its ID.
func (c *Client) Token(ctx context.Context, cluster string) (Token, error) {
	sts := c.service("sts")
	// The control plane dials this host and knows only STS's own, so how the node reaches AWS has no say.
	endpoint, err := c.override(sts.variable())
	if endpoint == nil && err == nil {
		endpoint, err = sts.url()
	}
	if err != nil {
		return Token{}, err
	}
	keys, err := c.credentials(ctx)
	if err != nil {
		return Token{}, err
	}
	endpoint.RawQuery = "Action=GetCallerIdentity&Version=2011-06-15&X-Amz-Expires=60"
	request := &http.Request{Method: http.MethodGet, URL: endpoint, Header: http.Header{"X-K8s-Aws-Id": {cluster}}}
	signed, _, err := v4.NewSigner().PresignHTTP(ctx, keys, request, digest(""), sts.name, sts.region, c.now())
	if err != nil {
		return Token{}, fmt.Errorf("sign the token: %w", err)
	}
	token := Token{"k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte(signed)), time.Now().Add(tokenLife)}
	if keys.CanExpire && keys.Expires.Before(token.Expires) { // a token dies with the keys that signed it
		token.Expires = keys.Expires
	}
	return token, nil
}
