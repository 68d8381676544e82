//go:build !linux

package disks

import (
	"context"
	"errors"
)

// Apply needs Linux.
func Apply(context.Context, Layout, Host) error {
	return errors.ErrUnsupported
}

// MountVolumes needs Linux.
func MountVolumes(context.Context, Layout, Host) error {
	return errors.ErrUnsupported
}

// Warm needs Linux.
func Warm(context.Context, Layout) {}
