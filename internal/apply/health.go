package apply

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/nodeagent/nodeagent/internal/node"
)

const (
	healthPatience = 5 * time.Minute
	// kubelet opens this socket last in starting its container manager, which is where a reservation
	// that is too large kills it, some time after /healthz has begun to answer.
	devicePluginSocket = "/var/lib/kubelet/device-plugins/kubelet.sock"
)

var errDied = errors.New("kubelet died")

// AwaitKubelet waits until kubelet is healthy. If it dies instead, the error holds its last words.
// since is when all that it needs was in place, in seconds since the kernel started.
func (s Services) AwaitKubelet(ctx context.Context, healthzURL string, since float64) error {
	err := s.watchKubelet(ctx, healthzURL)
	if !errors.Is(err, errDied) {
		return err
	}
	// A kubelet from a crash loop may predate the cure for what kills it.
	if started, askErr := s.StartedAt(ctx, node.KubeletService); askErr != nil || started >= since {
		return err
	}
	if err := s.Restart(ctx, node.KubeletService); err != nil {
		return err
	}
	return s.watchKubelet(ctx, healthzURL)
}

func (s Services) watchKubelet(ctx context.Context, healthzURL string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, healthPatience, fmt.Errorf("not healthy after %s", healthPatience))
	defer cancel()
	for attempt := 0; ; attempt++ {
		unhealthy := KubeletHealth(ctx, healthzURL)
		// Asking systemd costs far more than a probe.
		if unhealthy == nil || attempt%8 == 7 {
			status, err := s.Status(ctx, node.KubeletService)
			if err == nil && status.Active != "active" && (!status.Pending || status.Sub == "auto-restart") {
				return fmt.Errorf("%w: %s", errDied, s.LastWords(ctx, node.KubeletService))
			}
			if unhealthy == nil {
				return err
			}
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("wait for kubelet: %w: %w; its log says: %s", context.Cause(ctx), unhealthy,
				s.LastWords(context.WithoutCancel(ctx), node.KubeletService))
		}
	}
}

// KubeletHealth probes kubelet once. An empty URL means that /healthz is turned off.
func KubeletHealth(ctx context.Context, healthzURL string) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "unix", devicePluginSocket)
	if err != nil {
		return errors.New("its container manager has not started")
	}
	if _ = socket.Close(); healthzURL == "" {
		return nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, healthzURL, nil)
	if err != nil {
		return err
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	if _ = response.Body.Close(); response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", healthzURL, response.Status)
	}
	return nil
}
