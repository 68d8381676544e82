package imds

import (
	"context"
	"os"

	"golang.org/x/sys/unix"
)

// watchRoutes listens to the kernel, which needs no root and sends nothing.
func watchRoutes(ctx context.Context) <-chan struct{} {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_ROUTE)
	if err != nil {
		return nil
	}
	socket := os.NewFile(uintptr(fd), "netlink")
	err = unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: unix.RTMGRP_IPV4_ROUTE | unix.RTMGRP_IPV6_ROUTE})
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	if err != nil {
		return nil
	}
	changed := make(chan struct{}, 1)
	go func() {
		// What changed does not matter, so one byte of each message is enough.
		for err := error(nil); err == nil; {
			_, err = socket.Read(make([]byte, 1))
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	}()
	return changed
}
