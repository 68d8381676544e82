package disks

import (
	"context"

	"github.com/nodeagent/nodeagent/internal/command"
)

// Warm reads the programs and loads the kernel modules that Apply will need, and touches no disk of the layout.
// It is only a head start: the kernel loads what it needs, and Apply reports what is missing.
func Warm(ctx context.Context, l Layout) {
	if len(l.Devices) == 0 {
		return
	}
	programs, modules := []string{"blkid", l.format().program()}, []string{l.Filesystem}
	if l.isArray() && len(l.Devices) > 1 {
		programs, modules = append(programs, "mdadm"), []string{l.Strategy, l.Filesystem}
	}
	for _, program := range programs {
		command.ReadAhead(program)
	}
	_ = command.LoadModules(ctx, modules...)
}
