package main

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

const busyScript = `#!/bin/bash
exec > >(tee /tmp/log) 2>&1
mkdir -p /tmp/made; touch /tmp/made/file; echo x > /tmp/made/other; rm -rf /tmp/made
diff <(cat /etc/passwd) <(ls ~root /etc/*)
exec 3<>/dev/tcp/127.0.0.1/9
name=$(curl -s http://127.0.0.1:9/name) &
source /etc/os-release
/etc/eks/bootstrap.sh shop --kubelet-extra-args "--node-labels=os=$ID"
`

// TestDryRunIsSealed has the kernel kill a preview that opens a socket, starts a program or changes a file.
func TestDryRunIsSealed(t *testing.T) {
	const sealed = "NODEAGENT_TEST_SEALED"
	if args := os.Getenv(sealed); args != "" {
		seal(t)
		os.Args = strings.Fields(args)
		main()
	}
	run := func(args string) (string, error) {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env, cmd.Stdin = append(os.Environ(), sealed+"=nodeagent "+args), strings.NewReader(busyScript)
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	if output, err := run("dry-run -"); err != nil || !strings.Contains(output, "os=(known at boot)") {
		t.Errorf("%v:\n%s", err, output)
	}
	if _, err := run("dry-run - --out " + t.TempDir()); err == nil || !strings.Contains(err.Error(), "bad system call") {
		t.Errorf("the seal let --out write: %v", err)
	}
}

func seal(t *testing.T) {
	const load, equals, hasBits, answer = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JSET, unix.BPF_RET
	kill := unix.SockFilter{Code: answer, K: unix.SECCOMP_RET_KILL_PROCESS}
	filter := []unix.SockFilter{{Code: load}}
	for _, call := range []uint32{unix.SYS_SOCKET, unix.SYS_EXECVE, unix.SYS_EXECVEAT, unix.SYS_MKNODAT, unix.SYS_MKDIRAT, unix.SYS_UNLINKAT, unix.SYS_SYMLINKAT} {
		filter = append(filter, unix.SockFilter{Code: equals, K: call, Jf: 1}, kill)
	}
	filter = append(filter,
		unix.SockFilter{Code: equals, K: unix.SYS_OPENAT, Jf: 3},
		unix.SockFilter{Code: load, K: 32}, // openat's flags
		unix.SockFilter{Code: hasBits, K: unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT, Jf: 1}, kill,
		unix.SockFilter{Code: answer, K: unix.SECCOMP_RET_ALLOW})

	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program))); errno != 0 {
		t.Fatal(errno)
	}
}
