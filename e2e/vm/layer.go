package vm

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// A Layer is a baked image: its parent, booted once with no user-data to take Files and run Script.
// It is cached by all that goes into it.
type Layer struct {
	Name   string
	Parent *Layer            // nil for the image that e2e/image/build makes
	Files  map[string]string // path in the guest to path on the host
	Script string
}

// Plain is the image without our package.
var Plain = &Layer{}

// Installed is parent with the package that make has just built, baked as a user would.
func Installed(t testing.TB, parent *Layer) *Layer {
	return &Layer{
		Name:   "installed",
		Parent: parent,
		Files:  map[string]string{"/tmp/nodeagent.deb": Dist(t, "nodeagent_*_amd64.deb")},
		Script: "dpkg -i /tmp/nodeagent.deb; nodeagent prepare-image",
	}
}

// Containerd2 is the plain image with containerd 2 in place of Debian's.
func Containerd2(t testing.TB) *Layer {
	files := map[string]string{}
	for _, program := range []string{"containerd", "containerd-shim-runc-v2", "ctr"} {
		files["/usr/bin/"+program] = input(t, "CONTAINERD2", program)
	}
	return &Layer{Name: "containerd2", Files: files}
}

// Dist returns the one file that matches pattern among those that make package wrote.
func Dist(t testing.TB, pattern string) string {
	t.Helper()
	paths, err := filepath.Glob(input(t, "DIST", pattern))
	if len(paths) != 1 {
		t.Fatalf("want one %s, found %q (%v)", pattern, paths, err)
	}
	return paths[0]
}

// bake returns the layer's disk, booting m to make it when it is not in the cache.
func (m *Machine) bake(l *Layer) string {
	t := m.t
	t.Helper()
	if l == nil || l == Plain {
		return input(t, "IMAGE", "base.qcow2")
	}
	parent := m.bake(l.Parent)
	disk := input(t, "CACHE", "layers", fmt.Sprintf("%s-%.8x.qcow2", l.Name, l.digest(t, parent)))
	if os.Chtimes(disk, time.Now(), time.Now()) == nil {
		return disk
	}
	t.Logf("baking layer %s", l.Name)
	prune(t)

	m.newRoot(parent)
	m.launch(Options{})
	for guestPath, hostPath := range l.Files {
		m.Put(hostPath, guestPath)
	}
	m.WaitStartup()
	m.Run(l.Script)
	m.Stop()
	check(t, os.Rename(m.path(rootSerial), disk))
	return disk
}

func (l *Layer) digest(t testing.TB, parent string) []byte {
	t.Helper()
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q", parent, l.Script)
	for _, path := range slices.Sorted(maps.Keys(l.Files)) {
		data, err := os.ReadFile(l.Files[path])
		check(t, err)
		fmt.Fprintf(hash, " %q %x", path, sha256.Sum256(data))
	}
	return hash.Sum(nil)
}

// prune removes what has lain unused for a day: each build makes new layers, and a killed test leaves its disks.
// Using a layer uses its parents too.
func prune(t testing.TB) {
	t.Helper()
	paths, err := filepath.Glob(input(t, "CACHE", "layers", "*"))
	check(t, err)
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > 24*time.Hour {
			check(t, os.RemoveAll(path))
		}
	}
}
