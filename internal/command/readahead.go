package command

import (
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

// ReadAhead brings a program into memory in one pass. Starting it cold would fetch it piece by piece,
// which is slow on a volume that is still loading from its snapshot. A failure costs only that time.
func ReadAhead(name string) { ReadStart(name, 1<<30) }

// ReadStart is ReadAhead for at most so many bytes.
func ReadStart(name string, bytes int) {
	path, err := exec.LookPath(name)
	if err != nil {
		return
	}
	program, err := os.Open(path)
	if err != nil {
		return
	}
	defer program.Close()
	nowhere, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return
	}
	defer nowhere.Close()
	// Unlike read, sendfile copies nothing; unlike fadvise, it does not stop at the device's read-ahead limit.
	_, _ = unix.Sendfile(int(nowhere.Fd()), int(program.Fd()), new(int64), bytes)
}
