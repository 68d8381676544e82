package disks

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/nodeagent/nodeagent/internal/command"
)

// A job is one run over the disks. It knows whether it has written to any, so that a failure can say so.
type job struct {
	Layout
	Host
	wrote atomic.Bool
	locks []*os.File
}

// Apply makes or finds the local filesystems, mounts them, and moves the binds.
// What is already so is left alone. Callers must not overlap.
func Apply(ctx context.Context, l Layout, host Host) error {
	j := &job{Layout: l, Host: host}
	defer j.letUdevIn()
	if len(l.Devices) > 0 {
		if err := j.mountLocal(ctx); err != nil {
			return j.explain("instance store", err)
		}
	}
	return j.bindAll(ctx)
}

func (j *job) explain(subject string, err error) error {
	if j.wrote.Load() {
		return fmt.Errorf("%s: %w", subject, err)
	}
	return fmt.Errorf("%s: %w; nothing was written", subject, err)
}

// refusal adds the cure to a decision's error.
func refusal(err error) error {
	return fmt.Errorf("%w; use other disks, or if the data is not needed, erase it with wipefs --all", err)
}

func (j *job) mountLocal(ctx context.Context) error {
	var loading sync.WaitGroup
	defer loading.Wait()
	loading.Go(func() { Warm(ctx, j.Layout) })

	disks := probeMembers(ctx, j.Devices)
	// A lone disk is an array only if setup-local-disks made it one.
	if j.isArray() && (len(disks) > 1 || disks[0].member != nil) {
		return j.mountArray(ctx, disks)
	}
	return j.mountEach(ctx, disks, false)
}

// mountEach judges every device, and only then formats and mounts them, side by side.
func (j *job) mountEach(ctx context.Context, devices []probe, isOurArray bool) error {
	actions, problems := make([]action, len(devices)), make([]error, len(devices))
	for i, p := range devices {
		actions[i], problems[i] = decideFilesystem(p, isOurArray)
	}
	if err := errors.Join(problems...); err != nil {
		return refusal(err)
	}
	for i, p := range devices {
		if err := checkFree(j.targetOf(i), p.device); err != nil {
			return err
		}
	}
	var group errgroup.Group
	for i, p := range devices {
		group.Go(func() error { return j.mountOne(ctx, p, actions[i], j.targetOf(i)) })
	}
	return group.Wait()
}

func (j *job) mountOne(ctx context.Context, p probe, next action, target string) error {
	if slices.Contains(p.mounts, resolved(target)) {
		return nil
	}
	filesystem := p.signature
	if next != keep {
		filesystem = j.Filesystem
		if err := j.write(ctx, j.format().command(p.device, next == makeAgain)); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	err := unix.Mount(p.device, target, filesystem, unix.MS_NOATIME, "")
	// A mount unit left by setup-local-disks may have got there first.
	if errors.Is(err, unix.EBUSY) && slices.Contains(probeAll(ctx, p.device)[0].mounts, resolved(target)) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("mount %s at %s: %w", p.device, target, err)
	}
	return nil
}

// checkFree refuses to hide another device's mount.
func checkFree(target, device string) error {
	mounts, err := mountinfo.GetMounts(mountinfo.SingleEntryFilter(resolved(target)))
	if err == nil && len(mounts) > 0 && !isMountOf(mounts[0], device, numberOf(device)) {
		return fmt.Errorf("%s cannot go to %s, where %s is mounted; unmount it or choose another path", device, target, mounts[0].Source)
	}
	return err
}

// resolved returns a path as the kernel's list of mounts spells it.
func resolved(path string) string {
	if actual, err := filepath.EvalSymlinks(path); err == nil {
		return actual
	}
	return path
}

// write runs a program that destroys what a device held.
func (j *job) write(ctx context.Context, words []string) error {
	if err := need(words[0]); err != nil {
		return err
	}
	j.wrote.Store(true)
	return run(ctx, words)
}

func need(program string) error {
	if _, err := exec.LookPath(program); err != nil {
		return fmt.Errorf("%s is not installed; add it to the image", program)
	}
	return nil
}

func run(ctx context.Context, words []string) error {
	_, err := command.Run(ctx, words[0], words[1:]...)
	return err
}
