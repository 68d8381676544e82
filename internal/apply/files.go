// Package apply changes the machine to match a plan, and leaves alone what already matches.
package apply

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/nodeagent/nodeagent/internal/atomicfile"
	"github.com/nodeagent/nodeagent/internal/host"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/state"
)

// BackupSuffix names the copy of what the image had at a path that the agent takes over.
const BackupSuffix = ".before-nodeagent"

// Files writes planned files under a root folder. Written is the record of earlier plans, which it updates.
type Files struct {
	Root    string
	Written map[string]state.Written
}

// Write puts the files in place, and marks the units that must restart for them.
func (w Files) Write(files []node.File) error {
	var writes []atomicfile.File
	for _, file := range files {
		if file.ByCloudInit {
			continue
		}
		path := w.target(file)
		current, err := readExisting(path, file)
		if err != nil {
			return err
		}
		last, known := w.Written[file.Path]
		content, err := wanted(file, current, last, known)
		if err != nil {
			return err
		}
		// A file that has come to hold a secret must not stay readable.
		exposed := file.Mode&0o044 == 0 && current.mode&0o044 != 0 && current.mode.IsRegular() && (!file.UserText || !known)
		if current.exists && current.content == content && !exposed || !current.exists && known && file.Policy.IsOnce() {
			continue
		}
		if current.exists && !known && !file.UserText && file.Policy != node.Block && file.LinkTo == "" {
			// A second name keeps its owner and mode too. An earlier backup is nearer the original.
			if err := os.Link(path, path+BackupSuffix); err != nil && !errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("keep the image's file: %w", err)
			}
		}
		write, err := w.prepare(file, path, content)
		if err != nil {
			return err
		}
		writes = append(writes, write)
	}
	if err := atomicfile.Write(writes...); err != nil {
		return err
	}
	for _, file := range files {
		if !file.ByCloudInit {
			w.Written[file.Path] = Record(file)
		}
	}
	return nil
}

// Record returns what is remembered of a file.
func Record(file node.File) state.Written {
	record := state.Written{Policy: file.Policy, Service: file.Service, UserFile: file.UserText && file.Service == ""}
	if file.Policy != node.Replace && !file.Policy.IsOnce() {
		record.Content = file.Content
	}
	return record
}

func (w Files) prepare(file node.File, path, content string) (atomicfile.File, error) {
	write := atomicfile.File{Path: path, Content: content, Mode: file.Mode, LinkTo: file.LinkTo}
	if w.Root == "/" && file.Owner != "" {
		var err error
		if write.UID, write.GID, err = lookUpOwner(file.Owner); err != nil {
			return write, fmt.Errorf("write %s: %w", file.Path, err)
		}
	}
	// The mark goes first: an agent killed between the two must still restart the unit next time.
	return write, w.markStale(file.Path, file.Service)
}

// target follows a link where the file is the user's or the image's, as an editor would.
func (w Files) target(file node.File) string {
	if w.Root == "/" && (file.UserText && file.Service == "" || file.Policy == node.Block) {
		if resolved, err := filepath.EvalSymlinks(file.Path); err == nil {
			return resolved
		}
	}
	return filepath.Join(w.Root, file.Path)
}

type existing struct {
	exists  bool
	content string
	mode    fs.FileMode
}

func readExisting(path string, file node.File) (existing, error) {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return existing{}, nil
	} else if err != nil {
		return existing{}, err
	}
	if file.LinkTo != "" {
		target, _ := os.Readlink(path)
		return existing{exists: target == file.LinkTo, mode: info.Mode()}, nil
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return existing{}, nil
	}
	return existing{true, string(data), info.Mode()}, err
}

// RemoveAllBut takes away what earlier plans wrote and this one does not, bringing back what the image had.
// The input's own files are data, and stay.
func (w Files) RemoveAllBut(keep map[string]bool) error {
	for path, last := range w.Written {
		if keep[path] || last.UserFile {
			continue
		}
		if err := w.remove(path, last); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		delete(w.Written, path)
	}
	return nil
}

func (w Files) remove(path string, last state.Written) error {
	if last.Policy == node.Block {
		return w.Write([]node.File{{Path: path, Mode: 0o644, Policy: node.Block}})
	}
	if err := w.markStale(path, last.Service); err != nil {
		return err
	}
	path = filepath.Join(w.Root, path)
	if os.Rename(path+BackupSuffix, path) == nil {
		return nil
	}
	return os.Remove(path)
}

func (w Files) markStale(path, service string) error {
	var err error
	if strings.HasPrefix(path, host.UnitDir+"/") {
		err = mark(w.Root, staleDir, manager)
	}
	if service != "" && err == nil {
		err = mark(w.Root, staleDir, service)
	}
	return err
}

func lookUpOwner(owner string) (uid, gid int, err error) {
	name, group, _ := strings.Cut(owner, ":")
	if uid, err = strconv.Atoi(name); err != nil && name != "" {
		found, err := user.Lookup(name)
		if err != nil {
			return 0, 0, err
		}
		uid, _ = strconv.Atoi(found.Uid)
	}
	if gid, err = strconv.Atoi(group); err != nil && group != "" {
		found, err := user.LookupGroup(group)
		if err != nil {
			return 0, 0, err
		}
		gid, _ = strconv.Atoi(found.Gid)
	}
	return uid, gid, nil
}
