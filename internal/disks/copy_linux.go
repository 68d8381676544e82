package disks

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// copyWorkers overlap the reads, which are slow on a root volume that is still loading from its snapshot.
const copyWorkers = 16

// An entry is one file of any kind on its way.
type entry struct {
	from, to string
	stat     unix.Stat_t
}

// copyTree copies a folder as cp -a would, leaving out the given paths. Image layers need all of it:
// owners, hard links, holes, whiteout devices, and extended attributes, SELinux labels among them.
func copyTree(ctx context.Context, from, to string, leaveOut []string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(copyWorkers)
	var dirs, links []entry
	skipped, firstCopy := lo.Keyify(leaveOut), map[uint64]string{}
	walkErr := filepath.WalkDir(from, func(name string, d fs.DirEntry, err error) error {
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		if _, skip := skipped[name]; skip {
			return lo.Ternary(d.IsDir(), fs.SkipDir, nil)
		}
		e := entry{from: name, to: to + name[len(from):]}
		if err := unix.Lstat(name, &e.stat); err != nil {
			return &fs.PathError{Op: "lstat", Path: name, Err: err}
		}
		if d.IsDir() {
			dirs = append(dirs, e)
			return os.Mkdir(e.to, 0o700)
		}
		if first, seen := firstCopy[e.stat.Ino]; seen {
			links = append(links, entry{from: first, to: e.to})
			return nil
		}
		if e.stat.Nlink > 1 {
			firstCopy[e.stat.Ino] = e.to
		}
		group.Go(e.copy)
		return nil
	})
	if err := group.Wait(); err != nil {
		return err
	}
	if walkErr != nil {
		return walkErr
	}
	return finishTree(dirs, links)
}

// finishTree does the folders last, since filling one changes its time and a default ACL would spread.
func finishTree(dirs, links []entry) error {
	for _, link := range links {
		if err := os.Link(link.from, link.to); err != nil {
			return err
		}
	}
	for _, dir := range slices.Backward(dirs) {
		if err := dir.copyAttributes(); err != nil {
			return err
		}
	}
	return nil
}

func (e entry) copy() error {
	var err error
	switch e.stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		err = e.copyContent()
	case unix.S_IFLNK:
		var target string
		if target, err = os.Readlink(e.from); err == nil {
			err = os.Symlink(target, e.to)
		}
	default:
		err = e.failed("mknod", unix.Mknod(e.to, e.stat.Mode, int(e.stat.Rdev)))
	}
	if err != nil {
		return err
	}
	return e.copyAttributes()
}

func (e entry) copyContent() error {
	in, err := os.Open(e.from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(e.to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(copyExtents(out, in), out.Truncate(e.stat.Size), out.Close())
}

func copyExtents(out, in *os.File) error {
	for end := int64(0); ; {
		start, err := in.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return nil
		}
		if err == nil {
			end, err = in.Seek(start, unix.SEEK_HOLE)
		}
		if err == nil {
			_, err = io.Copy(io.NewOffsetWriter(out, start), io.NewSectionReader(in, start, end-start))
		}
		if err != nil {
			return err
		}
	}
}

// copyAttributes sets the owner first, since that clears set-ID bits and capabilities.
func (e entry) copyAttributes() error {
	if err := os.Lchown(e.to, int(e.stat.Uid), int(e.stat.Gid)); err != nil {
		return err
	}
	if err := e.copyExtendedAttributes(); err != nil {
		return e.failed("copy the extended attributes of", err)
	}
	if e.stat.Mode&unix.S_IFMT != unix.S_IFLNK {
		if err := unix.Chmod(e.to, e.stat.Mode&^unix.S_IFMT); err != nil {
			return e.failed("chmod", err)
		}
	}
	return e.failed("set the times of", unix.UtimesNanoAt(unix.AT_FDCWD, e.to, []unix.Timespec{e.stat.Atim, e.stat.Mtim}, unix.AT_SYMLINK_NOFOLLOW))
}

func (e entry) copyExtendedAttributes() error {
	list, err := sized(func(buffer []byte) (int, error) { return unix.Llistxattr(e.from, buffer) })
	if err != nil && !errors.Is(err, unix.ENOTSUP) {
		return err
	}
	for name := range strings.FieldsFuncSeq(string(list), func(r rune) bool { return r == 0 }) {
		value, err := sized(func(buffer []byte) (int, error) { return unix.Lgetxattr(e.from, name, buffer) })
		if err == nil {
			err = unix.Lsetxattr(e.to, name, value, 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sized makes a call that first tells the size of its answer.
func sized(call func([]byte) (int, error)) ([]byte, error) {
	size, err := call(nil)
	if err != nil || size == 0 {
		return nil, err
	}
	buffer := make([]byte, size)
	size, err = call(buffer)
	return buffer[:max(size, 0)], err
}

func (e entry) failed(op string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: e.to, Err: err}
}
