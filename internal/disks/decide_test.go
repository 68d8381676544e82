package disks

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nodeagent/nodeagent/internal/node"
)

func outcome(next action, err error) string {
	if err != nil {
		return err.Error()
	}
	return string(next)
}

func TestDecideFilesystem(t *testing.T) {
	for _, c := range []struct {
		p          probe
		isOurArray bool
		want       string
	}{
		{probe{}, false, "make"},
		{probe{}, true, "make"},
		{probe{signature: "xfs", label: "nodeagent"}, false, "keep"},
		{probe{signature: "ext4", label: "nodeagent", mounts: []string{"/m"}}, false, "keep"},
		{probe{signature: "xfs"}, true, "keep"},
		{probe{signature: "xfs", label: "nodeagent", unfinished: true}, false, "make again"},
		{probe{signature: "xfs", unfinished: true}, true, "make again"},
		{probe{signature: "xfs", unfinished: true, mounts: []string{"/m"}}, true, "keep"},
		{probe{signature: "xfs", unfinished: true}, false, "D holds xfs data"},
		{probe{signature: "xfs", label: "nodeagent-v"}, false, `D holds xfs data labelled "nodeagent-v"`},
		{probe{signature: "swap", label: "nodeagent"}, false, `D holds swap data labelled "nodeagent"`},
		{probe{signature: "LVM2_member"}, true, "D holds LVM2_member data"},
		{probe{partitioned: true}, true, "D has a partition table"},
		{probe{holders: []string{"/dev/dm-0"}}, false, "D is in use by /dev/dm-0"},
		{probe{mounts: []string{"/m"}}, false, "D is mounted at /m"},
		{probe{err: errors.New("EIO")}, true, "D could not be probed, so it may hold data: EIO"},
		{probe{err: errors.New("EIO"), signature: "xfs", unfinished: true}, true, "D could not be probed, so it may hold data: EIO"},
	} {
		c.p.device = "D"
		if got := outcome(decideFilesystem(c.p, c.isOurArray)); got != c.want {
			t.Errorf("%+v: got %q, want %q", c, got, c.want)
		}
	}
}

func TestDecideVolume(t *testing.T) {
	for _, c := range []struct {
		p    probe
		want string
	}{
		{probe{}, "make"},
		{probe{signature: "xfs", label: "theirs"}, "keep"},
		{probe{signature: "xfs", mounts: []string{"/data", "/var/lib/kubelet"}}, "keep"},
		{probe{signature: "xfs", label: "nodeagent-v", unfinished: true}, "make again"},
		{probe{signature: "xfs", unfinished: true}, "D holds xfs data, and is wanted as xfs at /data"},
		{probe{signature: "ext4", label: "nodeagent-v"}, `D holds ext4 data labelled "nodeagent-v", and is wanted as xfs at /data`},
		{probe{signature: "xfs", mounts: []string{"/"}}, "D is mounted at /, and is wanted as xfs at /data"},
		{probe{partitioned: true}, "D has a partition table, and is wanted as xfs at /data"},
	} {
		c.p.device = "D"
		if got := outcome(decideVolume(c.p, node.Volume{Path: "/data", Filesystem: "xfs"})); got != c.want {
			t.Errorf("%+v: got %q, want %q", c.p, got, c.want)
		}
	}
}

// disksLike makes a probe of each word: blank, ext4, broken, or a member's role with any of
// the suffixes -empty, -running and -other.
func disksLike(level, size int, words string) (disks []probe) {
	for i, word := range strings.Fields(words) {
		p := probe{device: string(rune('A' + i))}
		switch word {
		case "blank":
		case "ext4":
			p.signature = word
		case "broken":
			p.err = errors.New("EIO")
		default:
			p.signature = "linux_raid_member"
			p.member = &member{array: fmt.Sprint(strings.Contains(word, "other")), level: level, disks: size, role: int(word[0] - '0'),
				empty: strings.Contains(word, "empty"), running: strings.Contains(word, "running")}
		}
		disks = append(disks, p)
	}
	return disks
}

func TestDecideArray(t *testing.T) {
	for _, c := range []struct {
		level, size int
		disks, want string
	}{
		{0, 2, "blank blank", "make"},
		{0, 2, "blank ext4", "B holds ext4 data"},
		{0, 2, "broken ext4", "A could not be probed, so it may hold data: EIO\nB holds ext4 data"},
		{0, 2, "0-running 1-running", "keep"},
		{0, 2, "0-running 1-running blank", "keep"},
		{0, 2, "0-running 1-running ext4", "C holds ext4 data"},
		{0, 2, "1 0", "assemble"},
		{0, 1, "0", "assemble"},
		{0, 3, "0-empty 1-empty blank", "make again"},
		{0, 2, "0-empty broken", "B could not be probed, so it may hold data: EIO"},
		{0, 2, "0 blank", "array kubernetes has only 1 of its 2 disks (A) and may hold data"},
		{0, 2, "blank 1-empty", "array kubernetes has only 1 of its 2 disks (B) and may hold data"},
		{0, 2, "0-empty 1-other", "A, B belong to different arrays named kubernetes"},
		{10, 4, "0-empty 1-empty blank blank", "make again"},
		{10, 4, "0-empty 1 2-empty blank", "assemble without a member"},
		{10, 4, "blank 1 2 3", "assemble without a member"},
	} {
		if got := outcome(decideArray(disksLike(c.level, c.size, c.disks))); got != c.want {
			t.Errorf("%s: got %q, want %q", c.disks, got, c.want)
		}
	}
}

// A filesystem shows on the first member, so an array that has been used has no empty first member.
func TestNothingThatMayHoldDataIsErased(t *testing.T) {
	word := rapid.SampledFrom([]string{"blank", "ext4", "broken", "0", "1", "1-empty", "2-empty", "1-running", "1-other-empty"})
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(word, 1, 8).Draw(t, "disks")
		next, _ := decideArray(disksLike(rapid.SampledFrom([]int{0, 10}).Draw(t, "level"), rapid.IntRange(1, 8).Draw(t, "size"), strings.Join(words, " ")))
		allBlank := !slices.ContainsFunc(words, func(w string) bool { return w != "blank" })
		if next == makeAgain || (next == makeNew) != allBlank {
			t.Fatalf("%s", next)
		}
	})
}
