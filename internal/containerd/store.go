package containerd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/command"
	"github.com/nodeagent/nodeagent/internal/node"
)

// EnsurePause makes the archive's image usable by the running containerd, if the config names it.
// In a store that has not been used it trusts its marker and starts no program; a used one may have lost the name.
func EnsurePause(ctx context.Context, r Result, used bool) error {
	if !IsLocalPause(r.PauseImage) {
		return nil
	}
	s := r.store()
	if used {
		if names, err := s.images(ctx, "list", "--quiet", "name=="+localPauseImage); err == nil && strings.TrimSpace(names) == "" {
			_ = os.Remove(s.marker)
		}
	}
	return s.ensure(ctx)
}

// CachePause is for baking an image: it makes the archive from the planned pause image unless there
// is one, and imports it. containerd must be running.
func CachePause(ctx context.Context, r Result) error {
	s := r.store()
	if _, err := os.Stat(s.archive); errors.Is(err, fs.ErrNotExist) {
		image := r.PauseImage
		if IsLocalPause(image) {
			image = publicPauseImage
		}
		if err := s.export(ctx, image); err != nil {
			return fmt.Errorf("cache the pause image: %w", err)
		}
	}
	return s.ensure(ctx)
}

// A store is containerd's images and one snapshotter's layers.
type store struct {
	archive, socket, root, snapshotter string
	// marker records the last import. It lies among the layers, so that it moves and vanishes with them.
	marker string
	// local keeps ctr 2 off the transfer service, which unpacks only for the snapshotters that it was told of.
	local []string
	run   func(ctx context.Context, name string, args ...string) (string, error)
}

func (r Result) store() store {
	s := store{archive: PauseArchive, socket: r.socket(), root: cmp.Or(r.Config.Get("root").AsText(), node.ContainerdDir), snapshotter: r.Snapshotter, run: command.Run}
	s.marker = filepath.Join(cmp.Or(r.Config.Get("proxy_plugins", r.Snapshotter, "exports", "root").AsText(), s.root), "nodeagent-pause")
	if r.release >= 20 {
		s.local = []string{"--local"}
	}
	return s
}

func (s store) images(ctx context.Context, args ...string) (string, error) {
	return s.run(ctx, "ctr", append([]string{"--address", s.socket, "--namespace", "k8s.io", "images"}, args...)...)
}

// importing is the marker's text from the start of an import until its layers are on the disk.
const importing = "importing"

func (s store) ensure(ctx context.Context) error {
	archive, err := os.Stat(s.archive)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // the image was put in the store by other means
	}
	if err != nil {
		return err
	}
	stamp := fmt.Sprintf("v1 %s %d %d ", s.snapshotter, archive.Size(), archive.ModTime().Unix())
	last, _ := os.ReadFile(s.marker)
	if digest, same := strings.CutPrefix(string(last), stamp); same && s.hasBlob(digest) {
		return nil
	}
	digest, err := s.load(ctx, string(last) == importing)
	if err != nil {
		return fmt.Errorf("import the pause image: %w", err)
	}
	return s.mark(stamp + digest)
}

// hasBlob notices an image that was removed, since containerd then collects its content.
func (s store) hasBlob(digest string) bool {
	info, err := os.Stat(filepath.Join(s.root, "io.containerd.content.v1.content/blobs/sha256", digest))
	return err == nil && info.Mode().IsRegular()
}

// load imports and pins the archive, and returns its digest.
func (s store) load(ctx context.Context, wasCut bool) (string, error) {
	if err := s.mark(importing); err != nil {
		return "", err
	}
	digests, err := s.importArchive(ctx)
	if err == nil && wasCut {
		// containerd records a layer before its files are on the disk, and never unpacks it twice.
		if err = s.remove(ctx, lo.Values(digests)); err == nil {
			digests, err = s.importArchive(ctx)
		}
	}
	if err == nil && digests[localPauseImage] == "" {
		_, err = s.images(ctx, slices.Concat([]string{"tag", "--force"}, s.local, []string{archiveImage, localPauseImage})...)
	}
	if err != nil {
		return "", err
	}
	if _, err := s.images(ctx, "label", localPauseImage, "io.cri-containerd.pinned=pinned"); err != nil {
		return "", err
	}
	// Only this filesystem: the whole machine may have gigabytes to write.
	_, err = s.run(ctx, "sync", "--file-system", s.marker)
	return digests[archiveImage], err
}

// archiveImage names the archive's index, whatever the archive calls the image. A name that the archive
// uses too would be taken from the index, which containerd could then collect before ctr has unpacked it.
const archiveImage = "localhost/nodeagent/pause:archive"

// importArchive returns each name's digest.
func (s store) importArchive(ctx context.Context) (map[string]string, error) {
	output, err := s.images(ctx, slices.Concat([]string{"import"}, s.local, []string{"--snapshotter", s.snapshotter, "--index-name", archiveImage, s.archive})...)
	digests := map[string]string{}
	for line := range strings.Lines(output) {
		var name, digest string
		if _, scanErr := fmt.Sscanf(line, "unpacking %s (sha256:%64s", &name, &digest); scanErr == nil {
			digests[name] = digest
		}
	}
	return digests, err
}

// remove deletes every name for the digests, CRI's own aliases too, and so frees the layers.
func (s store) remove(ctx context.Context, digests []string) error {
	list, err := s.images(ctx, "list")
	if err != nil {
		return err
	}
	args := []string{"rm", "--sync"}
	for line := range strings.Lines(list) {
		if columns := strings.Fields(line); len(columns) > 2 && slices.Contains(digests, strings.TrimPrefix(columns[2], "sha256:")) {
			args = append(args, columns[0])
		}
	}
	_, err = s.images(ctx, args...)
	return err
}

// mark needs no rename: a torn marker only causes another import.
func (s store) mark(text string) error {
	file, err := os.OpenFile(s.marker, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_SYNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

func (s store) export(ctx context.Context, image string) error {
	if _, err := s.images(ctx, slices.Concat([]string{"pull"}, s.local, []string{"--snapshotter", s.snapshotter, image})...); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(s.archive), 0o755); err != nil {
		return err
	}
	partial := s.archive + ".partial"
	defer os.Remove(partial)
	if _, err := s.images(ctx, slices.Concat([]string{"export"}, s.local, []string{partial, image})...); err != nil {
		return err
	}
	return os.Rename(partial, s.archive)
}
