package disks

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/node"
)

// A probe is what one block device was found to hold.
type probe struct {
	device      string
	err         error
	signature   string // blkid's TYPE
	label       string
	partitioned bool
	holders     []string // the devices built on it
	mounts      []string
	unfinished  bool    // XFS that mkfs did not get to the end of; no kernel will mount it
	member      *member // set for a member of an array with our name
}

// A member is one disk's view of its md array.
type member struct {
	array      string // the UUID
	level      int
	disks      int
	role       int
	dataOffset uint64 // where the array's bytes start on this disk
	running    bool
	// empty is set once the start of its data area is known to hold no signature.
	empty bool
}

// An action is the next thing to do to a device or an array.
type action string

const (
	keep      action = "keep"
	makeNew   action = "make"
	makeAgain action = "make again" // ours, half-made, and never held data
	assemble  action = "assemble"
	degrade   action = "assemble without a member"
)

// obstacle says why nothing may be made on the device, or returns nil if it is blank.
func (p probe) obstacle() error {
	switch {
	case p.err != nil:
		return fmt.Errorf("%s could not be probed, so it may hold data: %w", p.device, p.err)
	case len(p.mounts) > 0:
		return fmt.Errorf("%s is mounted at %s", p.device, p.mounts[0])
	case p.partitioned:
		return fmt.Errorf("%s has a partition table", p.device)
	case len(p.holders) > 0:
		return fmt.Errorf("%s is in use by %s", p.device, p.holders[0])
	case p.signature != "" && p.label != "":
		return fmt.Errorf("%s holds %s data labelled %q", p.device, p.signature, p.label)
	case p.signature != "":
		return fmt.Errorf("%s holds %s data", p.device, p.signature)
	}
	return nil
}

// holds reports whether the device is nothing but one of the filesystems.
func (p probe) holds(filesystems ...string) bool {
	return p.err == nil && !p.partitioned && len(p.holders) == 0 && slices.Contains(filesystems, p.signature)
}

// decideFilesystem judges a local disk, or our array, whose filesystem is ours whatever its label.
func decideFilesystem(p probe, isOurArray bool) (action, error) {
	switch ours := p.holds(xfs, ext4) && (isOurArray || p.label == localLabel); {
	case ours && p.unfinished && len(p.mounts) == 0:
		return makeAgain, nil
	case ours:
		return keep, nil
	case p.obstacle() != nil:
		return "", p.obstacle()
	}
	return makeNew, nil
}

// decideVolume judges a volume that the input names.
func decideVolume(p probe, v node.Volume) (action, error) {
	switch stated := p.holds(v.Filesystem); {
	case stated && slices.Contains(p.mounts, v.Path):
		return keep, nil
	case stated && len(p.mounts) == 0 && !p.unfinished:
		return keep, nil
	case stated && len(p.mounts) == 0 && p.label == volumeLabel:
		return makeAgain, nil
	case p.obstacle() != nil:
		return "", fmt.Errorf("%w, and is wanted as %s at %s", p.obstacle(), v.Filesystem, v.Path)
	}
	return makeNew, nil
}

// decideArray judges the disks of an array together.
func decideArray(disks []probe) (action, error) {
	ours, others := lo.FilterReject(disks, func(p probe, _ int) bool { return p.err == nil && p.member != nil })
	if err := errors.Join(lo.Map(others, func(p probe, _ int) error { return p.obstacle() })...); err != nil {
		return "", err
	}
	if len(ours) == 0 {
		return makeNew, nil
	}
	first := ours[0].member
	switch {
	case slices.ContainsFunc(ours, func(p probe) bool { return p.member.array != first.array }):
		return "", fmt.Errorf("%s belong to different arrays named %s", names(ours), arrayName)
	case slices.ContainsFunc(ours, func(p probe) bool { return p.member.running }):
		return keep, nil
	case len(ours) >= first.disks:
		return assemble, nil
	case neverUsed(ours):
		return makeAgain, nil
	case first.level != 0:
		return degrade, nil
	}
	return "", fmt.Errorf("array %s has only %d of its %d disks (%s) and may hold data", arrayName, len(ours), first.disks, names(ours))
}

// neverUsed tells an array whose making was cut short from one that lost a disk. mdadm marks the members
// in order, and a filesystem starts on the first: so that one is here, and nothing starts on it.
func neverUsed(members []probe) bool {
	return slices.ContainsFunc(members, func(p probe) bool { return p.member.role == 0 }) &&
		lo.EveryBy(members, func(p probe) bool { return p.member.empty })
}

func members(disks []probe) []probe {
	return lo.Filter(disks, func(p probe, _ int) bool { return p.member != nil })
}

func devicesOf(disks []probe) []string {
	return lo.Map(disks, func(p probe, _ int) string { return p.device })
}

func names(disks []probe) string { return strings.Join(devicesOf(disks), ", ") }
