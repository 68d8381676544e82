package scripts

import "syscall"

// ownGroup lets a time-out end the script's children too, and ends the script with a killed agent,
// so that the next run cannot start a second copy beside it.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

func syncFilesystems() { syscall.Sync() }
