package containerd

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestEnsurePause(t *testing.T) {
	root, digest := t.TempDir(), strings.Repeat("a", 64)
	blob := filepath.Join(root, "io.containerd.content.v1.content/blobs/sha256", digest)
	var calls []string
	var failing, named string
	s := store{archive: root + "/pause.tar", root: root, marker: root + "/marker", snapshotter: "overlayfs"}
	s.run = func(_ context.Context, program string, args ...string) (string, error) {
		if program == "sync" {
			calls = append(calls, program)
			return "", nil
		}
		if calls = append(calls, args[5]); args[5] == failing {
			return "", errors.New("cut")
		}
		switch args[5] {
		case "list":
			return "REF TYPE DIGEST\nalias index sha256:" + digest + " 1 KiB\nother index sha256:b 1 KiB\n", nil
		case "rm":
			calls = append(calls, args[7:]...)
		}
		if named == args[len(args)-2] && args[5] == "import" {
			t.Errorf("the index shares the name %s with the archive's image", named)
		}
		output := "unpacking " + archiveImage + " (sha256:" + digest + ")...done\nunpacking " + named + " (sha256:" + strings.Repeat("c", 64) + ")...done\n"
		return output, errors.Join(os.MkdirAll(filepath.Dir(blob), 0o700), os.WriteFile(blob, nil, 0o600))
	}
	named = localPauseImage
	for _, step := range []struct {
		name    string
		change  func() error
		failing string
		want    string
	}{
		{name: "no archive"},
		{name: "first boot", change: func() error { return os.WriteFile(s.archive, nil, 0o600) }, want: "import label sync"},
		{name: "next boot"},
		{name: "image removed", change: func() error { return os.Remove(blob) }, want: "import label sync"},
		{name: "another snapshotter", change: func() error { s.snapshotter = soci; return nil }, want: "import label sync"},
		{name: "another archive, cut short", change: func() error { return os.Truncate(s.archive, 9) }, failing: "label", want: "import label"},
		{name: "after the cut", want: "import list rm alias import label sync"},
		{name: "and the boot after that"},
		{name: "an archive with another name", change: func() error { named = publicPauseImage; return os.Truncate(s.archive, 5) }, want: "import tag label sync"},
	} {
		if step.change != nil {
			if err := step.change(); err != nil {
				t.Fatal(err)
			}
		}
		calls, failing = nil, step.failing
		if err := s.ensure(t.Context()); strings.Join(calls, " ") != step.want || (err != nil) != (failing != "") {
			t.Errorf("%s: ran %v, want %q; %v", step.name, calls, step.want, err)
		}
	}
}
