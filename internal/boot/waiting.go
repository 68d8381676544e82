package boot

import (
	"fmt"
	"os"
	"time"
)

// mostlyWaits reports whether do slept five times as long as it ran. The goroutine must be locked to its thread.
func mostlyWaits(do func()) bool {
	start := time.Now()
	ranBefore, queuedBefore := threadTimes()
	do()
	ran, queued := threadTimes()
	ran, queued = ran-ranBefore, queued-queuedBefore
	return time.Since(start)-ran-queued > 5*ran
}

// threadTimes returns how long this thread has been on a processor, and in line for one. Both are 0 if the kernel does not say.
func threadTimes() (ran, queued time.Duration) {
	text, _ := os.ReadFile("/proc/thread-self/schedstat")
	_, _ = fmt.Sscan(string(text), &ran, &queued)
	return ran, queued
}
