package command

import (
	"context"
	"os"
	"slices"
	"strings"
)

// LoadModules loads the kernel modules in order, and starts no program if the kernel has them all.
func LoadModules(ctx context.Context, modules ...string) error {
	missing := slices.DeleteFunc(slices.Clone(modules), func(name string) bool {
		_, err := os.Stat("/sys/module/" + strings.ReplaceAll(name, "-", "_"))
		return err == nil
	})
	if len(missing) == 0 {
		return nil
	}
	_, err := Run(ctx, "modprobe", append([]string{"-a"}, missing...)...)
	return err
}
