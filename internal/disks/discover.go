package disks

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// The models that EC2's NVMe controllers report.
const (
	instanceStoreModel = "Amazon EC2 NVMe Instance Storage"
	ebsModel           = "Amazon Elastic Block Store"
)

type nvmeDisk struct{ device, serial string }

// Discover returns the NVMe instance-store devices of the machine whose / is root.
// They are in the order of their serial numbers, since the kernel's numbering changes between boots.
func Discover(root string) ([]string, error) {
	found, err := nvmeDisks(root, instanceStoreModel)
	return lo.Map(found, func(d nvmeDisk, _ int) string { return d.device }), err
}

func nvmeDisks(root, model string) ([]nvmeDisk, error) {
	dir := filepath.Join(root, "/sys/block")
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list the disks: %w", err)
	}
	var found []nvmeDisk
	for _, entry := range entries {
		// nvme0c0n1 is a hidden path to a multipath disk, with no device file.
		name := entry.Name()
		if strings.HasPrefix(name, "nvme") && !strings.Contains(name, "c") && attribute(dir, name, "device/model") == model {
			found = append(found, nvmeDisk{"/dev/" + name, attribute(dir, name, "device/serial")})
		}
	}
	slices.SortStableFunc(found, func(a, b nvmeDisk) int { return cmp.Compare(a.serial, b.serial) })
	return found, nil
}

// attribute returns a sysfs value, or "" if there is none.
func attribute(path ...string) string {
	value, _ := os.ReadFile(filepath.Join(path...))
	return strings.TrimSpace(string(value))
}
