package atomicfile

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// wantFolder fails on a temporary file too.
func wantFolder(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	got := map[string]string{}
	for _, entry := range entries {
		content, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		got[entry.Name()] = string(content)
	}
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestManyFilesLinksAndRepeatedPaths(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	files := []File{{Path: dir + "/0", Content: "replaced below", Mode: 0o644}, {Path: dir + "/link", LinkTo: "1"}}
	want := map[string]string{"link": "1"}
	for i := range 2*maxOpen + 1 {
		name := strconv.Itoa(i)
		files, want[name] = append(files, File{Path: dir + "/" + name, Content: name, Mode: 0o644}), name
	}
	if err := Write(files...); err != nil {
		t.Fatal(err)
	}
	wantFolder(t, dir, want)
}

func TestOneFileThatCannotBeWrittenReplacesNone(t *testing.T) {
	dir := t.TempDir()
	if err := Write(File{Path: dir + "/a", Content: "old", Mode: 0o644}); err != nil {
		t.Fatal(err)
	}
	err := Write(File{Path: dir + "/a", Content: "new", Mode: 0o644}, File{Path: dir + "/a/b", Mode: 0o644}, File{Path: dir + "/c", Mode: 0o644})
	if err == nil || !strings.HasSuffix(err.Error(), "/a/b: not a directory") {
		t.Errorf("got %v", err)
	}
	wantFolder(t, dir, map[string]string{"a": "old"})
}

func TestAnExclusiveFileIsWrittenOnce(t *testing.T) {
	dir := t.TempDir()
	first := Write(File{Path: dir + "/a", Content: "first", Mode: 0o644, Exclusive: true})
	second := Write(File{Path: dir + "/a", Content: "second", Mode: 0o644, Exclusive: true})
	if first != nil || !errors.Is(second, fs.ErrExist) {
		t.Errorf("got %v, then %v", first, second)
	}
	wantFolder(t, dir, map[string]string{"a": "first"})
}
