//go:build !linux

package scripts

import "syscall"

func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func syncFilesystems() { _ = syscall.Sync() }
