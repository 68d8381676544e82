package disks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/command"
)

const sysBlock = "/sys/class/block"

// probeAll looks at the devices as they are now, through no cache of udev's or blkid's.
func probeAll(ctx context.Context, devices ...string) []probe {
	mounts, mountsErr := mountinfo.GetMounts(nil)
	found, blkidErr := blkid(ctx, 0, devices)
	probes := make([]probe, len(devices))
	for i, device := range devices {
		values, answered := found[device]
		if !answered && i > 0 { // blkid stops at its first failure, which may be another disk's
			found, blkidErr = blkid(ctx, 0, devices[i:])
			values, answered = found[device]
		}
		p := probe{device: device, signature: values["TYPE"], label: values["LABEL"], partitioned: values["PTTYPE"] != ""}
		if p.err = cmp.Or(mountsErr, p.readKernel(mounts), p.readHead()); p.err == nil && !answered {
			p.err = cmp.Or(blkidErr, errors.New("blkid says nothing about it"))
		}
		probes[i] = p
	}
	return probes
}

// blkid asks for the I/O limits too, so that a blank device gets an answer. Otherwise it would look
// like a failed probe, and blkid would skip the devices after it.
func blkid(ctx context.Context, offset uint64, devices []string) (map[string]map[string]string, error) {
	args := append([]string{"-p", "-i", "-o", "export", "-O", strconv.FormatUint(offset, 10)}, devices...)
	output, err := command.Run(ctx, "blkid", args...)
	found := parseBlkid(output)
	if err != nil && len(found) == len(devices) {
		return nil, err
	}
	return found, err
}

// readKernel adds the partitions, holders and mounts that the kernel knows of.
func (p *probe) readKernel(mounts []*mountinfo.Info) error {
	name := filepath.Base(p.device)
	entries, err := os.ReadDir(filepath.Join(sysBlock, name))
	if err != nil {
		return err
	}
	p.partitioned = p.partitioned || slices.ContainsFunc(entries, func(e os.DirEntry) bool { return strings.HasPrefix(e.Name(), name) })
	number := numberOf(p.device)
	for _, m := range mounts {
		if isMountOf(m, p.device, number) {
			p.mounts = append(p.mounts, m.Mountpoint)
		}
	}
	p.holders, err = holdersOf(p.device)
	return err
}

// isMountOf also compares names, since btrfs mounts have numbers of their own.
func isMountOf(m *mountinfo.Info, device, number string) bool {
	return deviceNumber(m) == number || m.Source == device
}

func numberOf(device string) string { return attribute(sysBlock, filepath.Base(device), "dev") }

func deviceNumber(m *mountinfo.Info) string { return fmt.Sprintf("%d:%d", m.Major, m.Minor) }

func holdersOf(device string) ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(sysBlock, filepath.Base(device), "holders"))
	return lo.Map(entries, func(e os.DirEntry, _ int) string { return "/dev/" + e.Name() }), err
}

// readHead adds what blkid does not report, and proves that the device can be read.
func (p *probe) readHead() error {
	file, err := os.Open(p.device)
	if err != nil {
		return err
	}
	defer file.Close()
	var head [headSize]byte
	if _, err := io.ReadFull(file, head[:]); err != nil {
		return err
	}
	p.unfinished = xfsUnfinished(&head)
	if p.signature == "linux_raid_member" {
		if p.member = parseMember(&head); p.member != nil {
			p.member.running = slices.ContainsFunc(p.holders, isRunning)
		}
	}
	return nil
}

func isRunning(array string) bool {
	state := attribute(sysBlock, filepath.Base(array), "md/array_state")
	return state != "inactive" && state != "clear" && state != ""
}

// probeMembers is probeAll, and also looks inside the members of an array that lacks some.
func probeMembers(ctx context.Context, devices []string) []probe {
	probes := probeAll(ctx, devices...)
	present := members(probes)
	for _, p := range present {
		if !p.member.running && len(present) < p.member.disks {
			found, err := blkid(ctx, p.member.dataOffset, []string{p.device})
			values, answered := found[p.device]
			p.member.empty = err == nil && answered && values["TYPE"] == "" && values["PTTYPE"] == ""
		}
	}
	return probes
}
