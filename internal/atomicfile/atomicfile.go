// Package atomicfile is the one way to write files: after a power cut each is whole, old or new.
package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
)

// A File is content for a path, or a symbolic link. Its folders are made as needed.
type File struct {
	Path    string
	Content string
	Mode    fs.FileMode
	LinkTo  string
	// UID and GID are set when either is not root's.
	UID, GID int
	// Exclusive fails with fs.ErrExist instead of replacing a file.
	Exclusive bool
}

// Write puts the files in place and on disk. It syncs them side by side, so that they share a journal commit.
// No two writers may write one path at once.
func Write(files ...File) error {
	if err := each(files, write); err != nil {
		return err
	}
	return each(lo.UniqMap(files, func(file File, _ int) string { return filepath.Dir(file.Path) }), syncFolder)
}

func each[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(16)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}

func write(file File) error {
	// The name is fixed, so that the next boot clears what a power cut left.
	temporary := filepath.Join(filepath.Dir(file.Path), "."+filepath.Base(file.Path)+".nodeagent-new")
	_ = os.Remove(temporary)
	place := lo.Ternary(file.Exclusive, os.Link, os.Rename)
	err := os.MkdirAll(filepath.Dir(file.Path), 0o755)
	if err == nil {
		err = create(temporary, file)
	}
	if err == nil {
		err = place(temporary, file.Path)
	}
	if err != nil || file.Exclusive {
		_ = os.Remove(temporary)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", file.Path, cause(err))
	}
	return nil
}

// cause drops the temporary name from an error.
func cause(err error) error {
	if inner := errors.Unwrap(err); inner != nil {
		return inner
	}
	return err
}

func create(path string, file File) error {
	if file.LinkTo != "" {
		return os.Symlink(file.LinkTo, path)
	}
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = out.WriteString(file.Content)
	if err == nil && file.UID|file.GID != 0 {
		err = out.Chown(file.UID, file.GID)
	}
	return lo.CoalesceOrEmpty(err, out.Chmod(file.Mode), out.Sync(), out.Close())
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
