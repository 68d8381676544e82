package apply

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/state"
	"github.com/nodeagent/nodeagent/internal/systemd"
)

// mayStart, under /run/nodeagent, is the condition of kubelet's unit.
const mayStart = "kubelet-may-start"

// nodeServices use the state folders. They stop in this order.
var nodeServices = []string{node.KubeletService, node.ContainerdService, node.SOCIService}

// Services starts this machine's units, and restarts only those whose files changed.
type Services struct{ *systemd.Manager }

// Ensure has a unit running with its current files.
func (s Services) Ensure(ctx context.Context, unit string) error {
	status, err := s.Status(ctx, unit)
	switch {
	case err != nil:
		return err
	case marked(staleDir, unit) && status.Active != "inactive" || status.Sub == "auto-restart":
		err = s.Restart(ctx, unit)
	case status.Active != "active":
		// A start that was under way may predate the cure for what fails it.
		if err = s.Start(ctx, unit); err != nil && status.Active == "activating" {
			err = s.Restart(ctx, unit)
		}
	}
	if err == nil {
		unmark(staleDir, unit)
	} else if found, askErr := s.Has(ctx, unit); !found && askErr == nil {
		return fmt.Errorf("%s is missing or masked; install it in the image", unit)
	}
	return err
}

// Refresh brings systemd, and the running units other than the node's own, up to date with changed files.
func (s Services) Refresh(ctx context.Context) error {
	if marked(staleDir, manager) {
		if err := s.Reload(ctx); err != nil {
			return err
		}
		unmark(staleDir, manager)
	}
	stale, _ := os.ReadDir(staleDir)
	for _, entry := range stale {
		unit := entry.Name()
		if slices.Contains(nodeServices, unit) {
			continue
		}
		status, err := s.Status(ctx, unit)
		if err == nil && status.Active == "active" {
			err = s.Queue(ctx, unit, true)
		}
		if err != nil {
			return err
		}
		unmark(staleDir, unit)
	}
	return nil
}

// StartUnits starts the input's units once per boot, or stops them. It does not wait: one that is
// ordered before kubelet holds kubelet's job back by itself.
func (s Services) StartUnits(ctx context.Context, units []node.Unit) error {
	for _, unit := range units {
		if marked(startedDir, unit.Name) {
			continue
		}
		var err error
		if unit.Disabled {
			err = s.turnOff(ctx, unit.Name)
		} else {
			err = s.Queue(ctx, unit.Name, false)
		}
		if err == nil {
			err = mark("/", startedDir, unit.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// turnOff stops and disables a unit, if the machine has it.
func (s Services) turnOff(ctx context.Context, unit string) error {
	if found, err := s.Has(ctx, unit); err != nil || !found {
		return err
	}
	if err := s.Stop(ctx, unit); err != nil {
		return err
	}
	return s.Disable(ctx, unit)
}

// Release stops what uses the state folders, and keeps kubelet from starting until it is allowed again.
func (s Services) Release(ctx context.Context) error {
	unmark(state.RunDir, mayStart)
	for _, unit := range nodeServices {
		if err := s.Stop(ctx, unit); err != nil {
			return err
		}
	}
	return nil
}

// Running returns the node's services that run, in the order in which they start.
func (s Services) Running(ctx context.Context) (units []string) {
	for _, unit := range slices.Backward(nodeServices) {
		if status, _ := s.Status(ctx, unit); status.Active == "active" {
			units = append(units, unit)
		}
	}
	return units
}
