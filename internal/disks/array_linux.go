package disks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/samber/lo"
)

// udev assembles arrays too, and holds their disks while it does, so a step can fail or be overtaken.
const (
	arrayAttempts = 8
	arrayPause    = 250 * time.Millisecond
)

var errInactive = errors.New("it stays inactive")

// mountArray takes the array one step at a time, probing again before each, until it runs.
func (j *job) mountArray(ctx context.Context, disks []probe) error {
	var last error
	for attempt := range arrayAttempts {
		if attempt > 0 {
			disks = probeMembers(ctx, j.Devices)
		}
		next, err := decideArray(disks)
		if err != nil {
			return refusal(err)
		}
		if next == keep {
			return j.mountRunning(ctx, disks)
		}
		if err := cmp.Or(need("mdadm"), need(j.format().program()), checkFree(j.target(0), probe{device: arrayDevice})); err != nil && next == makeNew {
			return err
		}
		if last = j.step(ctx, next, members(disks)); last == nil && next == makeNew {
			return j.mountNew(ctx)
		}
		if last != nil && !sleep(ctx, time.Duration(attempt+1)*arrayPause) {
			break
		}
	}
	return fmt.Errorf("array %s on %s does not start: %w", arrayName, names(disks), cmp.Or(last, errInactive))
}

func (j *job) step(ctx context.Context, next action, present []probe) error {
	if next == makeNew {
		return j.write(ctx, j.createCommand())
	}
	for _, partial := range lo.Uniq(lo.FlatMap(present, func(p probe, _ int) []string { return p.holders })) {
		if isRunning(partial) {
			return nil
		}
		if err := run(ctx, []string{"mdadm", "--stop", partial}); err != nil {
			return err
		}
	}
	if next == makeAgain {
		// The first member goes last: it is the proof that the array was never used, should the power fail again.
		slices.SortFunc(present, func(a, b probe) int { return b.member.role - a.member.role })
		return j.write(ctx, append([]string{"mdadm", "--zero-superblock"}, devicesOf(present)...))
	}
	return run(ctx, append([]string{"mdadm", "--assemble", arrayDevice, lo.Ternary(next == degrade, "--run", "--no-degraded")}, devicesOf(present)...))
}

// mountNew formats an array just made of blank disks. Any signature in it is a remnant of what was erased.
func (j *job) mountNew(ctx context.Context) error {
	holders, err := holdersOf(j.Devices[0])
	if len(holders) != 1 {
		return fmt.Errorf("array %s on %s: %w", arrayName, j.Devices[0], cmp.Or(err, errInactive))
	}
	return j.mountOne(ctx, probe{device: holders[0]}, makeAgain, j.target(0))
}

func (j *job) mountRunning(ctx context.Context, disks []probe) error {
	used, unused := lo.FilterReject(disks, func(p probe, _ int) bool { return p.member != nil && p.member.running })
	array, size := used[0].holders[0], used[0].member.disks
	if len(used) < size || len(unused) > 0 {
		slog.WarnContext(ctx, fmt.Sprintf("array %s of %d disks runs on %s, of %s", array, size, names(used), names(disks)))
	}
	return j.mountEach(ctx, probeAll(ctx, array), true)
}

// sleep reports whether the time passed before the context ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
