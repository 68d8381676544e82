package vm

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/samber/lo"
)

// On rare boots the emulated kernel locks up on both processors. That says nothing about the package,
// so the test is skipped and run afresh. No other failure gets a second try.
var (
	lockup   = regexp.MustCompile(`self-detected stall on CPU|soft lockup`)
	lockedUp atomic.Bool // the current machine
	current  *Machine
	skipped  []string // the tests that still have to run
)

// watchKernel ends a QEMU whose guest has locked up, and with it any wait for that guest.
func watchKernel(qemu *process, console string) {
	for ; qemu.running(); time.Sleep(2 * time.Second) {
		if text, _ := os.ReadFile(console); lockup.Match(text) {
			lockedUp.Store(true)
			_ = qemu.Kill()
		}
	}
}

// skipIfSilent is for a wait that has run out. A kernel may lock up without a word, and then its guest agent does not answer.
func skipIfSilent(t testing.TB) {
	t.Helper()
	if current != nil && current.running() {
		if _, err := current.exec("true", 10*time.Second); err != nil {
			current.PowerCut()
			lockedUp.Store(true)
		}
	}
	SkipIfLockedUp(t)
}

// SkipIfLockedUp belongs in every wait for the guest.
func SkipIfLockedUp(t testing.TB) {
	t.Helper()
	if lockedUp.Swap(false) {
		name, _, _ := strings.Cut(t.Name(), "/")
		skipped = append(skipped, name)
		t.Skip("the guest's kernel locked up")
	}
}

// TakeSkipped returns the tests that a lockup has cut short since the last call. The caller must run them again.
func TakeSkipped() (names []string) {
	names, skipped = lo.Uniq(skipped), nil
	return names
}

func runAll(m *testing.M) int {
	status := m.Run()
	if names := TakeSkipped(); len(names) > 0 {
		lo.Must0(flag.Set("test.run", "^("+strings.Join(names, "|")+")$"))
		status = max(status, m.Run())
	}
	if names := TakeSkipped(); len(names) > 0 {
		fmt.Println("the guest's kernel locked up again, in", strings.Join(names, ", "))
		return 1
	}
	return status
}
