package disks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/retry"
)

// udev assembles arrays too, and holds their disks while it does, so a step can fail or be overtaken.
var (
	arrayPolicy = retry.Policy{Timeout: 5 * time.Minute}
	afterStep   = retry.Backoff{First: 20 * time.Millisecond, Max: time.Second, Patience: 20 * time.Second}
)

var errInactive = errors.New("it is not running")

// mountArray takes the array one step at a time, probing again before each, until it runs.
func (j *job) mountArray(ctx context.Context, disks []probe) error {
	fresh := true
	last, err := retry.Do(ctx, arrayPolicy, "array "+arrayName+" on "+names(disks), func(ctx context.Context) (action, error) {
		if !fresh {
			disks = probeMembers(ctx, j.Devices)
		}
		fresh = false
		return j.advance(ctx, disks)
	})
	switch {
	case err != nil:
		return err
	case last == makeNew:
		return j.mountNew(ctx)
	}
	return j.mountRunning(ctx, disks)
}

// advance succeeds once the array runs.
func (j *job) advance(ctx context.Context, disks []probe) (action, error) {
	next, err := decideArray(disks)
	if err != nil {
		return "", refusal(err)
	}
	if next == keep {
		return keep, nil
	}
	if err := cmp.Or(need("mdadm"), need(j.format().program())); err != nil {
		return "", err
	}
	if next != makeNew {
		return "", afterStep.Again(cmp.Or(j.revive(ctx, next, members(disks)), errInactive))
	}
	if err := checkFree(j.target(0), arrayDevice); err != nil {
		return "", err
	}
	j.holdOffUdev()
	if err := j.write(ctx, j.createCommand()); err != nil {
		j.letUdevIn()
		return "", afterStep.Again(err)
	}
	return makeNew, nil
}

// revive starts an array that is not running, or clears away one that was never finished.
func (j *job) revive(ctx context.Context, next action, present []probe) error {
	for _, partial := range lo.Uniq(lo.FlatMap(present, func(p probe, _ int) []string { return p.holders })) {
		if isRunning(partial) {
			return nil
		}
		if err := run(ctx, []string{"mdadm", "--stop", partial}); err != nil {
			return err
		}
	}
	if next == makeAgain {
		return j.erase(ctx, present)
	}
	words := []string{"mdadm", "--assemble", arrayDevice}
	if next == degrade {
		words = append(words, "--run") // otherwise mdadm wants every disk that the array last had
	}
	return run(ctx, append(words, devicesOf(present)...))
}

// erase takes the first member last: it is the proof that the array was never used, should the power fail again.
func (j *job) erase(ctx context.Context, present []probe) error {
	slices.SortFunc(present, func(a, b probe) int { return b.member.role - a.member.role })
	for _, p := range present {
		if err := j.write(ctx, []string{"mdadm", "--zero-superblock", p.device}); err != nil {
			return err
		}
	}
	return nil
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
		j.Warnf("array %s was made of %d disks, and runs on %d of the %d that are here: %s", array, size, len(used), len(disks), names(used))
	}
	return j.mountEach(ctx, probeAll(ctx, array), true)
}
