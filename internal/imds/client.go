// Package imds reads user-data, facts and credentials from EC2's instance metadata service:
// version 2 only, never through a proxy, and with the patience that a boot needs.
package imds

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/nodeagent/nodeagent/internal/retry"
)

// dialTimeout is well under the second after which the kernel would resend a SYN that a half-configured network lost.
const dialTimeout = 250 * time.Millisecond

var (
	policy = retry.Policy{Timeout: 5 * time.Minute, AttemptTimeout: 2 * time.Second}
	// The agent starts before the network is up, and must notice at once when it is.
	reconnect = retry.Backoff{First: 10 * time.Millisecond, Max: 40 * time.Millisecond}
	busy      = retry.Backoff{First: 50 * time.Millisecond, Max: 2 * time.Second}

	errAbsent = errors.New("IMDS answered 404 Not Found")
)

// Client is safe for concurrent use. All its requests share one session token.
type Client struct {
	sdk       *sdk.Client
	endpoints []string
	current   atomic.Int32 // the endpoint that last took a connection
	outage    outage
}

// Machine is what a client takes from the machine that it runs on.
type Machine struct {
	Getenv   func(string) string
	ReadFile func(path string) ([]byte, error) // for the firmware's files under /sys
	Dial     func(ctx context.Context, network, address string) (net.Conn, error)
}

// New returns a client for this machine. It sends nothing, and fails if the machine is not on EC2
// and AWS_EC2_METADATA_SERVICE_ENDPOINT names no other service.
func New() (*Client, error) {
	dialer := net.Dialer{Timeout: dialTimeout, KeepAlive: -1}
	return NewOn(Machine{Getenv: os.Getenv, ReadFile: os.ReadFile, Dial: dialer.DialContext})
}

// NewOn is New for a given machine.
func NewOn(m Machine) (*Client, error) {
	endpoints, err := m.endpoints()
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{DialContext: m.Dial, MaxIdleConnsPerHost: 8, IdleConnTimeout: 30 * time.Second, DisableCompression: true}
	return &Client{endpoints: endpoints, sdk: sdk.New(sdk.Options{
		HTTPClient:            smithyhttp.ClientDoFunc(transport.RoundTrip), // follows no redirect
		Retryer:               aws.NopRetryer{},
		EnableFallback:        aws.FalseTernary,
		DisableDefaultTimeout: true,
		// AWS_EC2_METADATA_DISABLED is set to steer other programs' credentials; a boot cannot do without IMDS.
		ClientEnableState: sdk.ClientEnabled,
	})}, nil
}

// fetch reads a resource, waiting out transient faults.
func (c *Client) fetch(ctx context.Context, r resource, check verdict) ([]byte, error) {
	watch := watcher{outage: &c.outage}
	defer watch.leave()
	return retry.Do(ctx, policy, "fetch "+r.path, func(attemptCtx context.Context) ([]byte, error) {
		body, err := c.request(attemptCtx, r)
		for unreachable(err) && watch.sitOut(attemptCtx) {
			body, err = c.request(attemptCtx, r)
		}
		if !unreachable(err) {
			watch.leave()
		}
		return check(body, err)
	})
}

// request makes one attempt, at the first endpoint that takes a connection.
func (c *Client) request(ctx context.Context, r resource) ([]byte, error) {
	var failures error
	first := int(c.current.Load())
	for i := range c.endpoints {
		index := (first + i) % len(c.endpoints)
		endpoint := c.endpoints[index]
		content, err := r.read(ctx, c.sdk, func(o *sdk.Options) { o.Endpoint = endpoint })
		if dial, ok := dialError(err); ok {
			failures = also(failures, dial)
			continue
		}
		c.current.Store(int32(index))
		if err != nil {
			return nil, classify(endpoint, err)
		}
		return io.ReadAll(content) // the SDK has it in memory
	}
	return nil, reconnect.Again(fmt.Errorf("cannot reach IMDS: %w", failures))
}

func also(first, second error) error {
	if first == nil {
		return second
	}
	return fmt.Errorf("%w; %w", first, second)
}

func dialError(err error) (*net.OpError, bool) {
	op, ok := errors.AsType[*net.OpError](err)
	return op, ok && op.Op == "dial"
}

func unreachable(err error) bool {
	_, ok := dialError(err)
	return ok
}

// classify replaces the SDK's nest of wrappers with the cause, and says whether to try again.
func classify(endpoint string, err error) error {
	response, answered := errors.AsType[*smithyhttp.ResponseError](err)
	if !answered {
		if errors.Is(err, context.DeadlineExceeded) {
			return reconnect.Again(fmt.Errorf("no answer from IMDS at %s", endpoint))
		}
		return reconnect.Again(fmt.Errorf("no usable answer from IMDS at %s: %w", endpoint, rootCause(err)))
	}
	status := response.HTTPStatusCode()
	err = fmt.Errorf("IMDS at %s answered %d %s", endpoint, status, http.StatusText(status))
	switch {
	case status == http.StatusUnauthorized, // the SDK has dropped the token and will get another
		status == http.StatusRequestTimeout, status == http.StatusTooManyRequests, status >= http.StatusInternalServerError:
		return busy.Again(err)
	case status == http.StatusForbidden:
		return fmt.Errorf("%w; set HttpEndpoint to enabled in the instance's metadata options", err)
	case response.Response.Request.Method == http.MethodPut:
		return fmt.Errorf("%w to the request for a token; only IMDSv2 is supported", err)
	case status == http.StatusNotFound:
		return errAbsent
	}
	return err
}

func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
