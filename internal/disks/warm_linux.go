package disks

import (
	"context"
	"os"
	"sync"

	"github.com/nodeagent/nodeagent/internal/command"
)

// Warm loads the kernel modules and reads the programs that Apply will need, and touches no disk of the layout.
// It returns when that is done. A failure only leaves the work to Apply.
func Warm(ctx context.Context, l Layout) {
	if len(l.Devices) == 0 {
		return
	}
	var loading sync.WaitGroup
	defer loading.Wait()
	loading.Go(func() { loadModule(ctx, l.Filesystem) })
	programs := []string{"blkid", l.format().program()}
	if l.isArray() && len(l.Devices) > 1 {
		programs = append(programs, "mdadm")
		loading.Go(func() { loadModule(ctx, l.Strategy) })
	}
	for _, program := range programs {
		command.ReadAhead(program)
	}
}

// loadModule is only a head start: the kernel loads what it needs, and reports what it cannot.
func loadModule(ctx context.Context, name string) {
	if _, err := os.Stat("/sys/module/" + name); err != nil {
		_ = run(ctx, []string{"modprobe", name})
	}
}
