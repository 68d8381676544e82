package disks

import (
	"os"

	"golang.org/x/sys/unix"
)

// holdOffUdev takes the lock that tells udev to leave a disk alone, until letUdevIn. Otherwise udev probes each
// member while it is being written, and offers it to mdadm. A disk that cannot be locked costs only that time.
func (j *job) holdOffUdev() {
	for _, device := range j.Devices {
		// Closing a device that was open for writing is what has udev look at it again.
		if file, err := os.OpenFile(device, os.O_WRONLY, 0); err == nil {
			_ = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
			j.locks = append(j.locks, file)
		}
	}
}

func (j *job) letUdevIn() {
	for _, file := range j.locks {
		_ = file.Close()
	}
	j.locks = nil
}
