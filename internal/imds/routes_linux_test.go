package imds

import (
	"runtime"
	"testing"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sys/unix"
)

func TestTheKernelTellsOfANewRoute(t *testing.T) {
	runtime.LockOSThread() // the thread, and its namespace, end with the test
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		t.Skip("a network namespace needs root:", err)
	}
	routes := watchRoutes(t.Context())
	select {
	case <-routes:
		t.Fatal("told of a change before there was one")
	case <-time.After(50 * time.Millisecond):
	}

	socket := lo.Must(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0))
	defer unix.Close(socket)
	loopback := lo.Must(unix.NewIfreq("lo"))
	loopback.SetUint16(unix.IFF_UP)
	lo.Must0(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback))
	select {
	case <-routes:
	case <-time.After(time.Minute):
		t.Error("not told of the loopback's routes")
	}
}
