package disks

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/retry"
)

// A volume may be attached by something else while the instance boots.
var (
	volumePolicy = retry.Policy{Timeout: 2 * time.Minute}
	volumePoll   = retry.Backoff{First: 50 * time.Millisecond, Max: 500 * time.Millisecond}
)

// awaitVolumes returns each volume's kernel device.
func awaitVolumes(ctx context.Context, volumes []node.Volume) ([]string, error) {
	return retry.Do(ctx, volumePolicy, "wait for them to be attached", func(context.Context) ([]string, error) {
		devices := make([]string, len(volumes))
		for i, v := range volumes {
			if devices[i] = findVolume(v.Device); devices[i] == "" {
				return nil, volumePoll.Again(fmt.Errorf("there is no %s; check the launch template's block device mappings", v.Device))
			}
		}
		return devices, nil
	})
}

// findVolume returns "" while no such volume is attached.
func findVolume(name string) string {
	serial, letters := volumeSerial(name), launchName(name)
	paths := []string{name}
	if letters != "" {
		paths = append(paths, "/dev/xvd"+letters, "/dev/sd"+letters)
	}
	for _, path := range paths {
		if isBlockDevice(path) {
			return resolved(path)
		}
	}
	// Only Amazon's udev rules make those links, so ask the controllers.
	attached, _ := nvmeDisks("/", ebsModel)
	for _, disk := range attached {
		if serial != "" && disk.serial == serial && isBlockDevice(disk.device) || letters != "" && launchName(attachedAs(disk.device)) == letters {
			return disk.device
		}
	}
	return ""
}

func isBlockDevice(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Type() == fs.ModeDevice
}

// nvmeAdminCommand is struct nvme_passthru_cmd of the kernel's nvme_ioctl.h.
type nvmeAdminCommand struct {
	opcode  uint8
	_       [23]byte
	address uint64
	_       uint32
	length  uint32
	word10  uint32
	_       [28]byte
}

// attachedAs returns the device name that EBS puts first in the vendor's part of Identify Controller, or "".
func attachedAs(device string) string {
	const (
		adminIoctl         = 0xc0484e41
		identify           = 0x06
		identifyController = 1
		nameAt, nameSize   = 3072, 32
	)
	file, err := os.Open(device)
	if err != nil {
		return ""
	}
	defer file.Close()
	data := new([4096]byte)
	var pinner runtime.Pinner
	pinner.Pin(data)
	defer pinner.Unpin()
	request := nvmeAdminCommand{opcode: identify, address: uint64(uintptr(unsafe.Pointer(data))), length: uint32(len(data)), word10: identifyController}
	if status, _, errno := unix.Syscall(unix.SYS_IOCTL, file.Fd(), adminIoctl, uintptr(unsafe.Pointer(&request))); status != 0 || errno != 0 {
		return ""
	}
	return strings.Trim(string(data[nameAt:nameAt+nameSize]), " \x00")
}
