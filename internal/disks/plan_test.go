package disks

import (
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

func planYAML(t *testing.T, text string, disks int) (Layout, string) {
	t.Helper()
	var f finding.List
	documents, _ := tree.ParseYAML(text, finding.Start("in", text), &f)
	spec := tree.Decode[node.Disks](documents[0], "", &f)
	l := Plan(spec, []string{"/dev/a", "/dev/b", "/dev/c", "/dev/d"}[:disks], &f)
	return l, strings.Join(lo.Map(f, func(f finding.Finding, _ int) string { return string(f.Severity) + ": " + f.Message }), "\n")
}

func TestCommands(t *testing.T) {
	for _, c := range []struct {
		spec  string
		disks int
		want  string
	}{
		{"{}", 2, ""},
		{"{strategy: raid0, unbound: [/var/lib/containerd/, /var/log/pods, /var/lib/soci-snapshotter-grpc]}", 2, `
mdadm --create /dev/md/kubernetes --run --metadata=1.2 --homehost=any --name=kubernetes --level=raid0 --raid-devices=2 /dev/a /dev/b
mkfs.xfs -q -f -L nodeagent -K -l su=8b /dev/md/kubernetes
mount -o noatime /dev/md/kubernetes /mnt/k8s-disks/0
cp -a /var/lib/kubelet /mnt/k8s-disks/0/kubelet
mount --bind /mnt/k8s-disks/0/kubelet /var/lib/kubelet`},
		{"{strategy: raid0, filesystem: ext4, devices: [/dev/b], mountPath: /my disks/, binds: [/srv/kubelet]}", 2, `
mkfs.ext4 -q -L nodeagent -E nodiscard -m 0 /dev/b
mount -o noatime /dev/b '/my disks/0'
cp -a /srv/kubelet '/my disks/0/binds/srv/kubelet'
mount --bind '/my disks/0/binds/srv/kubelet' /srv/kubelet`},
		{"{strategy: mount}", 2, `
mkfs.xfs -q -L nodeagent -K -l su=8b /dev/a
mount -o noatime /dev/a /mnt/k8s-disks/1
mkfs.xfs -q -L nodeagent -K -l su=8b /dev/b
mount -o noatime /dev/b /mnt/k8s-disks/2`},
		{`{binds: [/var/lib/containerd], volumes: [{device: /dev/sdb, path: /old}, {device: vol-0a, path: /d/e, formatOptions: [-L, mine]},
		   {device: xvdb, path: /d/, filesystem: ext4, mountOptions: [nofail, nodev], containerDirs: true}]}`, 0, `
mkfs.ext4 -q -L nodeagent-v /dev/xvdb
mount -t ext4 -o nofail,nodev /dev/xvdb /d
mkfs.xfs -q -L mine vol-0a
mount -t xfs vol-0a /d/e
cp -a /var/lib/containerd /d/containerd
mount --bind /d/containerd /var/lib/containerd`},
	} {
		l, findings := planYAML(t, strings.ReplaceAll(c.spec, "\t", " "), c.disks)
		if got := strings.Join(l.Commands(), "\n"); got != strings.TrimSpace(c.want) || findings != "" {
			t.Errorf("%s:\n%s\n%s", c.spec, got, findings)
		}
	}
}

func TestFindings(t *testing.T) {
	for _, c := range []struct {
		spec  string
		disks int
		want  string
	}{
		{"{strategy: raid10}", 4, ""},
		{"{strategy: raid0, mountPath: " + node.Unknown + ", devices: [" + node.Unknown + "]}", 2, ""},
		{"{strategy: raid10}", 0, "note: this instance type has no NVMe instance-store disks"},
		{"{strategy: raid10}", 2, "error: raid10 needs at least 4 instance-store disks and has 2"},
		{"{strategy: raid0, devices: [/dev/nvme0n1]}", 2, `error: "/dev/nvme0n1" is not an instance-store disk`},
		{"{strategy: raid0, mountPath: disks}", 2, `error: the disks' mount path "disks" is not an absolute path`},
		{"{strategy: raid0, mountPath: /var/lib/kubelet}", 2, "error: bind /var/lib/kubelet overlaps /var/lib/kubelet/0"},
		{"{strategy: raid0, binds: [/var/lib]}", 2, "error: bind /var/lib would hide /var/lib/nodeagent"},
		{"{strategy: raid0, binds: [/srv, /srv/a]}", 2, "error: bind /srv/a overlaps /srv"},
		{"{strategy: raid0, unbound: [/var/lib/kublet]}", 2, "did you mean /var/lib/kubelet?"},
		{"{strategy: mount, binds: [/srv]}", 2, "warning: the binds have no effect under strategy mount"},
		{"{mountPath: /m}", 2, `note: "/m" has no effect without a strategy`},
		{"{strategy: raid0, volumes: [{device: sdb, path: /var/lib/containerd}]}", 2, "note: /var/lib/containerd stays on volume /dev/sdb"},
		{"{strategy: raid0, volumes: [{device: sdb, path: /d, containerDirs: true}]}", 2, "note: the container folders move to this volume"},
		{"{volumes: [{device: sdb, path: /}]}", 0, "error: the volume's path / would hide /bin"},
		{"{volumes: [{device: --all, path: /d}]}", 0, `error: the volume's device "--all" is neither`},
		{"{volumes: [{device: sdb, path: /d}, {device: sdc, path: /d/}]}", 0, "error: volumes /dev/sdb and /dev/sdc are both mounted at /d"},
		{"{volumes: [{device: sdb, path: /d, containerDirs: true}, {device: sdc, path: /e, containerDirs: true}]}", 0, "both have containerDirs"},
	} {
		if _, got := planYAML(t, c.spec, c.disks); !strings.Contains(got, c.want) || strings.Contains(got, "\n") || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", c.spec, got, c.want)
		}
	}
}

func TestDiscover(t *testing.T) {
	files := fstest.MapFS{}
	for name, disk := range map[string][2]string{
		"nvme0n1": {ebsModel, "vol01"}, "nvme1n1": {instanceStoreModel, "AWS2"}, "nvme2n1": {instanceStoreModel, "AWS1"},
		"nvme2c2n1": {instanceStoreModel, "AWS1"}, "nvme3n1": {"Some SSD", "AWS0"},
	} {
		files["sys/block/"+name+"/device/model"] = &fstest.MapFile{Data: []byte(disk[0] + "   \n")}
		files["sys/block/"+name+"/device/serial"] = &fstest.MapFile{Data: []byte(disk[1] + "\n")}
	}
	root := t.TempDir()
	if got, err := Discover(root); len(got) > 0 || err != nil {
		t.Errorf("with no sysfs: %v, %v", got, err)
	}
	if err := os.CopyFS(root, files); err != nil {
		t.Fatal(err)
	}
	if got, err := Discover(root); !slices.Equal(got, []string{"/dev/nvme2n1", "/dev/nvme1n1"}) || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
}
