// Package awsapi makes the few AWS calls that a node needs. It takes only the signer from the SDK,
// whose service and configuration packages would cost megabytes and milliseconds at every boot.
package awsapi

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/nodeagent/nodeagent/internal/imds"
	"github.com/nodeagent/nodeagent/internal/retry"
)

const (
	connectTimeout = 5 * time.Second
	requestTimeout = 20 * time.Second
	maxAnswer      = 16 << 20
)

// Client is safe for concurrent use.
type Client struct {
	metadata  *imds.Client
	region    string
	getenv    func(string) string
	transport http.RoundTripper
	role      atomic.Pointer[aws.Credentials]
	skew      atomic.Int64 // how far AWS's clock is ahead of ours, in nanoseconds
}

// New returns a client that takes its keys, proxy and endpoints from getenv at each call.
// Without static keys it uses the instance role. metadata may be nil off EC2.
func New(metadata *imds.Client, region string, getenv func(string) string) *Client {
	c := &Client{metadata: metadata, region: region, getenv: getenv}
	c.transport = &http.Transport{
		Proxy:               func(r *http.Request) (*url.URL, error) { return Proxy(r.URL, getenv) },
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout,
		IdleConnTimeout:     requestTimeout,
	}
	return c
}

// call is a request to one of AWS's APIs.
type call struct {
	service service
	action  string
	method  string
	path    string // escaped, below the endpoint's own
	header  http.Header
	body    string
}

func (k call) name() string { return k.service.name + ":" + k.action }

// invoke makes a call until read accepts its answer. read may mark its error for another attempt.
func invoke[T any](ctx context.Context, c *Client, k call, read func(body []byte) (T, error)) (T, error) {
	var zero T
	endpoint, err := c.endpoint(ctx, k.service)
	if err != nil {
		return zero, fmt.Errorf("call %s: %w", k.name(), err)
	}
	what := fmt.Sprintf("call %s at %s://%s", k.name(), endpoint.Scheme, endpoint.Host)
	proxy, err := Proxy(endpoint, c.getenv)
	if err != nil {
		return zero, fmt.Errorf("%s: %w", what, err)
	}
	if proxy != nil {
		what += " through the proxy " + proxy.Host
	}
	target := strings.TrimSuffix(endpoint.String(), "/") + "/" + k.path
	return retry.Do(ctx, policy, what, func(ctx context.Context) (T, error) {
		body, err := c.send(ctx, k, target)
		if err != nil {
			return zero, err
		}
		return read(body)
	})
}

// send signs and makes one attempt.
func (c *Client) send(ctx context.Context, k call, target string) ([]byte, error) {
	keys, err := c.credentials(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, k.method, target, strings.NewReader(k.body))
	if err != nil {
		return nil, err
	}
	request.Header = k.header.Clone()
	request.Header.Set("User-Agent", "nodeagent")
	if err := v4.NewSigner().SignHTTP(ctx, keys, request, digest(k.body), k.service.name, k.service.region, c.now()); err != nil {
		return nil, err
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, noAnswer(k, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err != nil {
		return nil, noAnswer(k, err)
	}
	if response.StatusCode != http.StatusOK {
		return nil, c.judge(k, keys, response, body)
	}
	return body, nil
}

func digest(body string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(body))) }

// now is the time by AWS's clock, as far as we know it.
func (c *Client) now() time.Time { return time.Now().Add(time.Duration(c.skew.Load())) }

func (c *Client) credentials(ctx context.Context) (aws.Credentials, error) {
	id, secret := c.getenv("AWS_ACCESS_KEY_ID"), c.getenv("AWS_SECRET_ACCESS_KEY")
	switch {
	case id != "" && secret != "":
		return aws.Credentials{
			AccessKeyID: id, SecretAccessKey: secret, SessionToken: c.getenv("AWS_SESSION_TOKEN"),
			Source: "the owner of AWS_ACCESS_KEY_ID",
		}, nil
	case id != "" || secret != "":
		return aws.Credentials{}, errors.New("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set; set both, or neither to use the instance role")
	case c.metadata == nil:
		return aws.Credentials{}, errors.New("no credentials, as this is not an EC2 instance; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	if keys := c.role.Load(); keys != nil && c.now().Before(keys.Expires) {
		return *keys, nil
	}
	keys, err := c.metadata.Credentials(ctx)
	if err == nil {
		c.role.Store(&keys)
	}
	return keys, err
}
