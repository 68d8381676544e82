package boot

import (
	"runtime"
	"testing"
	"time"
)

func TestWaitingIsToldFromWork(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	time.Sleep(time.Millisecond) // the kernel adds up a thread's time as it leaves the processor
	before, _ := threadTimes()
	if before == 0 {
		t.Skip("this kernel keeps no times")
	}
	if mostlyWaits(func() {
		for ran := before; ran-before < 200*time.Millisecond; {
			ran, _ = threadTimes()
		}
	}) {
		t.Error("work counts as waiting")
	}
	if !mostlyWaits(func() { time.Sleep(200 * time.Millisecond) }) {
		t.Error("sleep counts as work")
	}
}
