package containerd

import (
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// specFields is the OCI runtime spec, as deep as people edit it.
var specFields = []row{
	{kind: text, names: "ociVersion hostname domainname root/path annotations/*"},
	{kind: flag, names: "root/readonly process/terminal process/noNewPrivileges"},
	{kind: tables, names: "mounts process/rlimits"},
	{v2: "hooks", kind: tables, names: "prestart createRuntime createContainer startContainer poststart poststop"},
	{v2: "process", kind: text, names: "cwd apparmorProfile selinuxLabel"},
	{v2: "process", kind: number, names: "oomScoreAdj"},
	{v2: "process", kind: table, names: "user consoleSize scheduler ioPriority execCPUAffinity"},
	{v2: "process", kind: texts, names: `args env capabilities/bounding capabilities/effective
		capabilities/inheritable capabilities/permitted capabilities/ambient`},
	{v2: "linux", kind: text, names: "cgroupsPath rootfsPropagation mountLabel sysctl/*"},
	{v2: "linux", kind: texts, names: "maskedPaths readonlyPaths"},
	{v2: "linux", kind: tables, names: "namespaces devices uidMappings gidMappings"},
	{v2: "linux", kind: table, names: "resources seccomp intelRdt personality timeOffsets netDevices memoryPolicy"},
}

// planRuntimeSpec merges the user's fields over the default: maps by key, and a list replaces the whole list.
func planRuntimeSpec(given *tree.Value, r release, f *finding.List) *tree.Value {
	if given.IsEmpty() {
		return defaultRuntimeSpec()
	}
	checked := translate(given, newSchema(specFields), r, "baseRuntimeSpec: ", f)
	for _, limit := range checked.Get("process", "rlimits").Elements() {
		checkRlimit(limit, f)
	}
	return tree.Merge(defaultRuntimeSpec(), checked)
}

// checkRlimit catches what would fail the start of every container.
func checkRlimit(limit *tree.Value, f *finding.List) {
	if node.IsUnknown(limit.String()) {
		return
	}
	known := prefixed("RLIMIT_", "AS CORE CPU DATA FSIZE LOCKS MEMLOCK MSGQUEUE NICE NOFILE NPROC RSS RTPRIO RTTIME SIGPENDING STACK")
	name := limit.Get("type").AsText()
	if !lo.Contains(known, name) {
		f.Errorf(limit.At, "baseRuntimeSpec: %q is not a type of rlimit such as RLIMIT_NOFILE%s", name, finding.DidYouMean(name, known))
	}
	bound := func(key string) (uint64, bool) {
		v := limit.Get(key)
		if v == nil {
			return 0, true
		}
		n, err := strconv.ParseUint(v.Text, 10, 64)
		return n, err == nil && !v.Is(tree.String)
	}
	soft, softOK := bound("soft")
	hard, hardOK := bound("hard")
	if !softOK || !hardOK || soft > hard {
		f.Errorf(limit.At, "baseRuntimeSpec: %s wants whole numbers with 0 <= soft <= hard; unlimited is 18446744073709551615", name)
	}
	for _, key := range lo.Without(limit.Keys(), "type", "soft", "hard") {
		tree.Unknown("baseRuntimeSpec.process.rlimits[]", key, limit.Get(key), []string{"type", "soft", "hard"}, f)
	}
}

func prefixed(prefix, words string) []string {
	return lo.Map(strings.Fields(words), func(word string, _ int) string { return prefix + word })
}

// defaultRuntimeSpec is containerd's own default, but for the limit on open files.
func defaultRuntimeSpec() *tree.Value {
	at := finding.Rule("the EKS default")
	spec := tree.NewMap(at)
	set := func(path string, v *tree.Value) { spec.Set(v, split(path)...) }
	mount := func(destination, filesystem, options string) *tree.Value {
		m := tree.Encode(map[string]string{"destination": destination, "type": filesystem, "source": filesystem}, at)
		m.Set(tree.NewStrings(strings.Split(options, ","), at), "options")
		return m
	}
	set("ociVersion", tree.NewString("1.1.0", at))
	set("root/path", tree.NewString("rootfs", at))
	set("mounts", tree.NewList(at,
		mount("/dev", "tmpfs", "nosuid,strictatime,mode=755,size=65536k"),
		mount("/dev/mqueue", "mqueue", "nosuid,noexec,nodev"),
		mount("/dev/pts", "devpts", "nosuid,noexec,newinstance,ptmxmode=0666,mode=0620,gid=5"),
		mount("/proc", "proc", "nosuid,noexec,nodev"),
		mount("/sys", "sysfs", "nosuid,noexec,nodev,ro")))

	set("process/cwd", tree.NewString("/", at))
	set("process/user", tree.Encode(map[string]int{"uid": 0, "gid": 0}, at))
	set("process/noNewPrivileges", tree.NewBool(true, at))
	openFiles := tree.Encode(map[string]int{"soft": 1 << 16, "hard": 1 << 20}, at)
	openFiles.Set(tree.NewString("RLIMIT_NOFILE", at), "type")
	set("process/rlimits", tree.NewList(at, openFiles))
	capabilities := prefixed("CAP_", "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE NET_RAW SETFCAP SETGID SETPCAP SETUID SYS_CHROOT")
	for _, path := range prefixed("process/capabilities/", "bounding effective permitted") {
		set(path, tree.NewStrings(capabilities, at))
	}

	set("linux/maskedPaths", tree.NewStrings(append(prefixed("/proc/", "acpi asound kcore keys latency_stats sched_debug scsi timer_list timer_stats"), "/sys/firmware"), at))
	set("linux/readonlyPaths", tree.NewStrings(prefixed("/proc/", "bus fs irq sys sysrq-trigger"), at))
	set("linux/namespaces", tree.Encode(lo.Map(strings.Fields("ipc mount network pid uts"), func(name string, _ int) map[string]string {
		return map[string]string{"type": name}
	}), at))
	noDevices := tree.Encode(map[string]string{"access": "rwm"}, at)
	noDevices.Set(tree.NewBool(false, at), "allow")
	set("linux/resources/devices", tree.NewList(at, noDevices))
	return spec
}
