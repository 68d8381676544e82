// Package imds reads user-data, facts and credentials from EC2's instance metadata service:
// version 2 only, never through a proxy, and with the patience that a boot needs.
package imds

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/samber/lo"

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
	endpoints []endpoint
	current   atomic.Int32 // the endpoint that last served a request
	outage    outage
	machine   Machine
}

// Machine is what a client takes from the machine that it runs on.
type Machine struct {
	Getenv   func(string) string
	ReadFile func(path string) ([]byte, error) // for the firmware's files under /sys
	Dial     func(ctx context.Context, network, address string) (net.Conn, error)
	// WatchRoutes tells of changes to the routes until the context ends. It returns nil if it cannot.
	WatchRoutes func(context.Context) <-chan struct{}
}

// New returns a client for this machine. It sends nothing, and fails if the machine is not on EC2
// and AWS_EC2_METADATA_SERVICE_ENDPOINT names no other service.
func New() (*Client, error) {
	dialer := net.Dialer{Timeout: dialTimeout, KeepAlive: -1}
	return NewOn(Machine{Getenv: os.Getenv, ReadFile: os.ReadFile, Dial: dialer.DialContext, WatchRoutes: watchRoutes})
}

// NewOn is New for a given machine.
func NewOn(m Machine) (*Client, error) {
	urls, err := m.endpoints()
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{DialContext: m.Dial, MaxIdleConnsPerHost: 8, IdleConnTimeout: 30 * time.Second, DisableCompression: true}
	return &Client{machine: m, endpoints: lo.Map(urls, func(url string, _ int) endpoint { return newEndpoint(url, transport) })}, nil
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
		if unreachable(err) && c.awaitListener(attemptCtx) {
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
		body, err := c.endpoints[index].read(ctx, r)
		if err == nil || errors.Is(err, errAbsent) {
			c.current.Store(int32(index))
			return body, err
		}
		// The other endpoint's refusal is not final: it may be turned off, with its network merely up first.
		if i == 0 && !unreachable(err) {
			return nil, err
		}
		failures = also(failures, err)
	}
	return nil, reconnect.Again(fmt.Errorf("cannot reach IMDS: %w", failures))
}

func also(first, second error) error {
	if first == nil {
		return second
	}
	return fmt.Errorf("%w; %w", first, second)
}

func unreachable(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial"
}
