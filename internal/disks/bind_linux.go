package disks

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// stagingDir holds copies until they are whole. Whatever is found in it was cut short.
const stagingDir = ".nodeagent-copy"

// A move is a folder that is still to be bound.
type move struct {
	dir, source string
	// beneath is the outermost mounts under dir.
	beneath []string
}

func (j *job) bindAll(ctx context.Context) error {
	var moves []move
	for _, dir := range j.Binds {
		needed, err := j.needsBind(dir)
		if err == nil && needed {
			moves = append(moves, move{dir: resolved(dir), source: j.bindSource(dir)})
		}
		if err != nil {
			return fmt.Errorf("move %s to %s: %w", dir, j.bindHome(), err)
		}
	}
	if len(moves) == 0 {
		return nil
	}
	if err := j.Release(ctx); err != nil {
		return err
	}
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil {
		return err
	}
	for i := range moves {
		moves[i].beneath = outermost(mounts, moves[i].dir)
	}
	if err := copyAll(ctx, j.bindHome(), moves); err != nil {
		return fmt.Errorf("copy to %s: %w; the originals are unchanged", j.bindHome(), err)
	}
	for _, m := range moves {
		if err := m.bind(); err != nil {
			return fmt.Errorf("bind %s to %s: %w", m.source, m.dir, err)
		}
	}
	return nil
}

func (j *job) needsBind(dir string) (bool, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return false, err
	}
	var home, aboveHome, own, parent unix.Stat_t
	if err := errors.Join(unix.Stat(j.bindHome(), &home), unix.Stat(j.bindHome()+"/..", &aboveHome), unix.Stat(dir, &own), unix.Stat(dir+"/..", &parent)); err != nil {
		return false, err
	}
	switch {
	case home.Dev == aboveHome.Dev:
		return false, errors.New("nothing is mounted there")
	case own.Dev == home.Dev:
		return false, nil
	case own.Dev != parent.Dev:
		j.Warnf("%s has a filesystem of its own, so it stays there instead of moving to %s", dir, j.bindHome())
		return false, nil
	}
	return true, nil
}

func outermost(mounts []*mountinfo.Info, dir string) []string {
	beneath := map[string]bool{}
	for _, m := range mounts {
		if m.Mountpoint != dir && within(m.Mountpoint, dir) {
			beneath[m.Mountpoint] = true
		}
	}
	var outer []string
	for point := range beneath {
		above := filepath.Dir(point)
		for above != dir && !beneath[above] {
			above = filepath.Dir(above)
		}
		if above == dir {
			outer = append(outer, point)
		}
	}
	slices.Sort(outer)
	return outer
}

// copyAll gives each folder its copy, unless an earlier boot did: that one has been in use since.
// A copy gets its name only once it is on the disk, and is used only once its name is.
func copyAll(ctx context.Context, home string, moves []move) error {
	staging := filepath.Join(home, stagingDir)
	if err := os.RemoveAll(staging); err != nil {
		return err
	}
	staged := map[string]string{}
	for _, m := range moves {
		if _, err := os.Lstat(m.source); !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		temporary := filepath.Join(staging, m.dir)
		if err := errors.Join(os.MkdirAll(filepath.Dir(temporary), 0o700), os.MkdirAll(filepath.Dir(m.source), 0o755)); err != nil {
			return err
		}
		if err := copyTree(ctx, m.dir, temporary, m.beneath); err != nil {
			return err
		}
		staged[temporary] = m.source
	}
	if len(staged) == 0 {
		return nil
	}
	if err := syncFilesystem(home); err != nil {
		return err
	}
	for temporary, source := range staged {
		if err := os.Rename(temporary, source); err != nil {
			return err
		}
	}
	return errors.Join(os.RemoveAll(staging), syncFilesystem(home))
}

func syncFilesystem(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return os.NewSyscallError("syncfs", unix.Syncfs(int(dir.Fd())))
}

// bind mounts the copy over the folder. Mounts beneath it are lifted off and put back on top,
// since hidden they could be neither used nor unmounted.
func (m move) bind() (err error) {
	for _, point := range m.beneath {
		tree, liftErr := m.lift(point)
		if liftErr != nil {
			return fmt.Errorf("carry over the mount at %s: %w", point, liftErr)
		}
		defer func() {
			if moveErr := unix.MoveMount(tree, "", unix.AT_FDCWD, point, unix.MOVE_MOUNT_F_EMPTY_PATH); moveErr != nil {
				err = errors.Join(err, fmt.Errorf("put back the mount at %s: %w", point, moveErr))
			}
			unix.Close(tree)
		}()
	}
	if err := unix.Mount(m.source, m.dir, "", unix.MS_BIND, ""); err != nil {
		return err
	}
	// kubelet needs a shared mount. It gets a peer group of its own, or each pod's volumes
	// would be mounted a second time under the array's mount point.
	return errors.Join(unix.Mount("", m.dir, "", unix.MS_PRIVATE, ""), unix.Mount("", m.dir, "", unix.MS_SHARED, ""))
}

// lift detaches a mount with those beneath it, and returns a descriptor that keeps them alive.
func (m move) lift(point string) (int, error) {
	if err := ensureMountPoint(point, filepath.Join(m.source, point[len(m.dir):])); err != nil {
		return 0, err
	}
	tree, err := unix.OpenTree(unix.AT_FDCWD, point, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil {
		return 0, err
	}
	// Private first, so that the unmount does not reach the clone or running containers.
	if err = unix.Mount("", point, "", unix.MS_PRIVATE|unix.MS_REC, ""); err == nil {
		err = unix.Unmount(point, unix.MNT_DETACH)
	}
	if err != nil {
		unix.Close(tree)
	}
	return tree, err
}

// ensureMountPoint makes an empty folder or file for what is mounted at point.
func ensureMountPoint(point, place string) error {
	info, err := os.Stat(point)
	if err != nil {
		return err
	}
	if info.IsDir() {
		return os.MkdirAll(place, 0o750)
	}
	if err := os.MkdirAll(filepath.Dir(place), 0o750); err != nil {
		return err
	}
	file, err := os.OpenFile(place, os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}
