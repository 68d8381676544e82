package state

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// Lock takes a lock that all of the agent's processes share. It ends with its holder, whatever becomes of it.
func (s Store) Lock(ctx context.Context, name string, patience time.Duration) (unlock func(), err error) {
	path := filepath.Join(s.Root, RunDir, name+".lock")
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = file.Close() }
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		switch err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); {
		case err == nil:
			return unlock, nil
		case !errors.Is(err, unix.EWOULDBLOCK) || ctx.Err() != nil:
			unlock()
			return nil, fmt.Errorf("lock %s: %w", path, errors.Join(context.Cause(ctx), err))
		case time.Now().After(deadline):
			unlock()
			return nil, fmt.Errorf("gave up after %s waiting for another nodeagent, which holds %s; see `nodeagent status`", patience, path)
		}
	}
}
