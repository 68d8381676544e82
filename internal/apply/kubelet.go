package apply

import (
	"context"
	"errors"

	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/state"
)

// EnsureContainerd is Ensure, with a stopped kubelet put in line behind a containerd that is yet to come up.
// systemd then works out both jobs at once, and starts kubelet the moment that containerd is ready.
// All that kubelet needs must be in place.
func (s Services) EnsureContainerd(ctx context.Context) error {
	if !s.bothAreToStart(ctx) {
		return s.Ensure(ctx, node.ContainerdService)
	}
	err := allowKubelet()
	// Whatever keeps the jobs from being queued, the ordinary starts report.
	if err == nil && s.Queue(ctx, node.KubeletService, false) == nil {
		unmark(staleDir, node.KubeletService)
		unmark(staleDir, node.ContainerdService)
		err = s.Await(ctx, node.ContainerdService)
	}
	if err == nil {
		err = s.Ensure(ctx, node.ContainerdService)
	}
	if err != nil {
		unmark(state.RunDir, mayStart)
		return errors.Join(err, s.Stop(context.WithoutCancel(ctx), node.KubeletService))
	}
	return nil
}

// bothAreToStart reports whether kubelet and containerd will come up with their current files, with no restart.
func (s Services) bothAreToStart(ctx context.Context) bool {
	containerd, _ := s.Status(ctx, node.ContainerdService)
	starting := containerd.Active == "activating" && containerd.Pending && !marked(staleDir, node.ContainerdService)
	if containerd.Active != "inactive" && !starting {
		return false
	}
	kubelet, _ := s.Status(ctx, node.KubeletService)
	return kubelet.Active == "inactive"
}

// StartKubelet lets kubelet start, and starts it.
func (s Services) StartKubelet(ctx context.Context) error {
	if err := allowKubelet(); err != nil {
		return err
	}
	return s.Ensure(ctx, node.KubeletService)
}

func allowKubelet() error {
	// On the stock EKS image, networkd leaves the CNI's interfaces alone only once this file exists.
	if err := mark("/", "/run/nodeadm", "init"); err != nil {
		return err
	}
	return mark("/", state.RunDir, mayStart)
}
