// Package atomicfile is the one way to write files: after a power cut each is whole, old or new.
package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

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

// maxOpen bounds the files that wait, open, for their sync. Past 64, the kernel stalls to enlarge the process's table.
const maxOpen = 48

// Write puts the files in place and on disk. None is replaced until all are whole, so a full disk changes nothing,
// and their syncs share a journal commit. The last file for a path wins. No two writers may write one path at once.
func Write(files ...File) error {
	last := lo.SliceToMap(files, func(file File) (string, File) { return file.Path, file })
	files = lo.Uniq(lo.Map(files, func(file File, _ int) File { return last[file.Path] }))
	err := stageAll(files)
	for _, file := range files {
		if err == nil {
			err = file.failed(lo.Ternary(file.Exclusive, os.Link, os.Rename)(file.temporary(), file.Path))
		}
		if err != nil || file.Exclusive {
			_ = os.Remove(file.temporary())
		}
	}
	if err != nil {
		return err
	}
	return each(lo.UniqMap(files, func(file File, _ int) string { return filepath.Dir(file.Path) }), syncFolder)
}

// temporary is a fixed name, so that the next boot clears what a power cut left.
func (f File) temporary() string {
	return filepath.Join(filepath.Dir(f.Path), "."+filepath.Base(f.Path)+".nodeagent-new")
}

// failed names the file in place of its temporary name.
func (f File) failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("write %s: %w", f.Path, lo.CoalesceOrEmpty(errors.Unwrap(err), err))
}

// stageAll has each file whole on the disk, under its temporary name.
func stageAll(files []File) error {
	for batch := range slices.Chunk(files, maxOpen) {
		var (
			open []draft
			err  error
		)
		for _, file := range batch {
			var out *os.File
			if out, err = file.create(); out != nil {
				open = append(open, draft{file, out})
			}
			if err = file.failed(err); err != nil {
				break
			}
		}
		if err := lo.CoalesceOrEmpty(err, each(open, draft.finish)); err != nil {
			return err
		}
	}
	return nil
}

// A draft is a temporary file that is written and still open.
type draft struct {
	File
	out *os.File
}

func (d draft) finish() error { return d.failed(lo.CoalesceOrEmpty(d.out.Sync(), d.out.Close())) }

// create returns what it has opened, even with an error. A link needs nothing opened.
func (f File) create() (*os.File, error) {
	_ = os.Remove(f.temporary())
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o755); err != nil {
		return nil, err
	}
	if f.LinkTo != "" {
		return nil, os.Symlink(f.LinkTo, f.temporary())
	}
	out, err := os.OpenFile(f.temporary(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	_, err = out.WriteString(f.Content)
	if err == nil && f.UID|f.GID != 0 {
		err = out.Chown(f.UID, f.GID)
	}
	return out, lo.CoalesceOrEmpty(err, out.Chmod(f.Mode))
}

func each[T any](items []T, do func(T) error) error {
	// Handing one item to another thread would take about as long as its sync.
	if len(items) == 1 {
		return do(items[0])
	}
	var group errgroup.Group
	group.SetLimit(16)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
