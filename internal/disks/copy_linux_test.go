package disks

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/nodeagent/nodeagent/internal/command"
)

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	out, err := command.Run(t.Context(), "sh", "-ec", `cd "$0"; `+script, dir)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(out)
}

func TestCopyTreeKeepsEverything(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()+"/copy"
	shell(t, from, `mkdir -p a/b mounted; echo text > a/file; ln a/file a/b/link; ln -s nowhere dangling; mkfifo pipe; touch mounted/theirs
		echo start > sparse; truncate -s 8M sparse; echo end >> sparse; truncate -s 16M sparse
		chmod 4750 a/file; chmod 1777 a/b; touch -hd 2001-02-03 a/file a dangling`)
	hasAttributes := unix.Setxattr(from+"/a", "user.note", []byte("kept"), 0) == nil
	if err := copyTree(t.Context(), from, to, []string{from + "/mounted"}); err != nil {
		t.Fatal(err)
	}
	const list = `find . -mindepth 1 ! -path './mounted*' -printf '%p %y %m %n %U %T@ %l\n' | sort; cksum a/file sparse`
	if got, want := shell(t, to, list), shell(t, from, list); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if got := shell(t, to, "test ! -e mounted; du -m sparse"); got != shell(t, from, "du -m sparse") {
		t.Errorf("the holes were filled: %s", got)
	}
	if note, _ := sized(func(b []byte) (int, error) { return unix.Getxattr(to+"/a", "user.note", b) }); hasAttributes && string(note) != "kept" {
		t.Errorf("the attribute is %q", note)
	}
}

func TestCopyAllRedoesACutCopyAndKeepsAWholeOne(t *testing.T) {
	root := t.TempDir()
	shell(t, root, `mkdir -p cut done home/done "home/.nodeagent-copy$0/cut"
		echo whole > cut/f; echo wh > "home/.nodeagent-copy$0/cut/f"; echo older > done/f; echo newer > home/done/f`)
	moves := []move{{dir: root + "/cut", source: root + "/home/cut"}, {dir: root + "/done", source: root + "/home/done"}}
	if err := copyAll(t.Context(), root+"/home", moves); err != nil {
		t.Fatal(err)
	}
	if got := shell(t, root, "ls -A home; cat home/*/f cut/f done/f"); got != "cut\ndone\nwhole\nnewer\nwhole\nolder" {
		t.Errorf("got %q", got)
	}
}

func TestFailedCopyGetsNoName(t *testing.T) {
	root := t.TempDir()
	err := copyAll(t.Context(), root, []move{{dir: root + "/missing", source: root + "/copy"}})
	if _, statErr := os.Stat(root + "/copy"); !errors.Is(err, os.ErrNotExist) || statErr == nil {
		t.Errorf("got %v, and %v for the copy", err, statErr)
	}
}

func TestOutermost(t *testing.T) {
	var mounts []*mountinfo.Info
	for point := range strings.FieldsSeq("/ /k /kk/a /k/a /k/a-b /k/a/b/c /k/p/q /k/a") {
		mounts = append(mounts, &mountinfo.Info{Mountpoint: point})
	}
	if got := outermost(mounts, "/k"); !slices.Equal(got, []string{"/k/a", "/k/a-b", "/k/p/q"}) {
		t.Errorf("got %v", got)
	}
}

func TestAdminCommandHasTheKernelsLayout(t *testing.T) {
	var c nvmeAdminCommand
	if got := [...]uintptr{unsafe.Offsetof(c.address), unsafe.Offsetof(c.length), unsafe.Offsetof(c.word10), unsafe.Sizeof(c)}; got != [...]uintptr{24, 36, 40, 72} {
		t.Errorf("got %v", got)
	}
}
