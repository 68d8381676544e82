package imds

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"sync"
	"syscall"
	"time"

	"github.com/samber/lo"
)

const (
	// A knock is a bare connection, which costs a fraction of a request.
	knockPause = 25 * time.Millisecond
	// With no route to an endpoint, knocking can wait for the kernel's word of a new one.
	unroutedPause = 250 * time.Millisecond
)

// awaitListener reports whether an endpoint has taken a connection within a second or so.
func (c *Client) awaitListener(ctx context.Context) bool {
	watching, stop := context.WithTimeout(ctx, time.Second)
	defer stop()
	routes := c.machine.WatchRoutes(watching)
	for {
		unrouted := routes != nil
		for _, e := range c.endpoints {
			conn, err := c.machine.Dial(ctx, "tcp", e.address)
			if err == nil {
				return conn.Close() == nil
			}
			unrouted = unrouted && errors.Is(err, syscall.ENETUNREACH)
		}
		select {
		case <-watching.Done():
			return false
		case <-routes:
		case <-time.After(lo.Ternary(unrouted, unroutedPause, knockPause)):
		}
	}
}

func addressOf(endpoint string) string {
	u, _ := url.Parse(endpoint) // Machine.endpoints has checked it
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), u.Scheme))
}

// outage lets one request poll for the network while the others sleep, so that quick polling
// does not take the processor from the programs that are bringing the network up.
type outage struct {
	mu   sync.Mutex
	over chan struct{} // nil while nobody polls
}

// watcher is one request's part in an outage.
type watcher struct {
	outage  *outage
	polling bool
}

// sitOut reports true after waiting for another request to stop polling.
// It reports false if the caller is the one to poll, or its time is up.
func (w *watcher) sitOut(ctx context.Context) bool {
	w.outage.mu.Lock()
	if w.outage.over == nil {
		w.outage.over, w.polling = make(chan struct{}), true
	}
	over := w.outage.over
	w.outage.mu.Unlock()
	if w.polling {
		return false
	}
	select {
	case <-over:
		return true
	case <-ctx.Done():
		return false
	}
}

// leave wakes the others, if this request was polling for them.
func (w *watcher) leave() {
	if !w.polling {
		return
	}
	w.outage.mu.Lock()
	defer w.outage.mu.Unlock()
	close(w.outage.over)
	w.outage.over, w.polling = nil, false
}
