package containerd

import "github.com/nodeagent/nodeagent/internal/node"

// Paths are written with slashes, since plugin names hold dots. A star is a name of the user's choice.
const (
	// Config version 2 has one table for CRI. Version 3 moves most of it to two others.
	cri     = "plugins/io.containerd.grpc.v1.cri"
	images  = "plugins/io.containerd.cri.v1.images"
	runtime = "plugins/io.containerd.cri.v1.runtime"

	runtimesV2 = cri + "/containerd/runtimes/*"
	runtimesV3 = runtime + "/containerd/runtimes/*"
)

// A release is a containerd version as major*10 + minor, which is all that the table needs.
type release int

const (
	oldest release = 16
	// newest is the last release whose source the table was checked against.
	newest release = 22
)

func releaseOf(v node.Version) release {
	if v == (node.Version{}) {
		return newest
	}
	return release(v.Major*10 + min(v.Minor, 9))
}

func (r release) version() node.Version { return node.Version{Major: int(r) / 10, Minor: int(r) % 10} }

func (r release) String() string { return r.version().String() }

// A row is some settings of one kind in one table. A name "old>new" differs between the config versions.
type row struct {
	v2, v3       string // the table; no v3 means that it is the same
	kind         kind
	names        string
	since, until release // the first release that has them, and the first that does not
}

// settings is every key that we know, and where each config version keeps it.
var settings = []row{
	{kind: number, names: "version oom_score"},
	{kind: text, names: "root state temp plugin_dir cgroup/path timeouts/*"},
	{kind: texts, names: "disabled_plugins required_plugins imports"},
	{v2: "grpc", kind: text, names: "address tcp_address tcp_tls_ca tcp_tls_cert tcp_tls_key tcp_tls_common_name"},
	{v2: "grpc", kind: number, names: "uid gid max_recv_message_size max_send_message_size"},
	{kind: text, names: "ttrpc/address debug/address debug/level debug/format metrics/address"},
	{kind: number, names: "ttrpc/uid ttrpc/gid debug/uid debug/gid"},
	{kind: flag, names: "metrics/grpc_histogram"},
	{v2: "proxy_plugins/*", kind: text, names: "type address platform exports/*"},
	{v2: "proxy_plugins/*", kind: texts, names: "capabilities"},
	{v2: "stream_processors/*", kind: text, names: "returns path"},
	{v2: "stream_processors/*", kind: texts, names: "accepts args env"},

	{v2: cri, kind: flag, names: "disable_tcp_service enable_tls_streaming"},
	{v2: cri, kind: text, names: "stream_server_address stream_server_port x509_key_pair_streaming/tls_cert_file x509_key_pair_streaming/tls_key_file"},
	{v2: cri, kind: duration, names: "stream_idle_timeout"},

	{v2: cri, v3: images, kind: text, names: "sandbox_image>pinned_images/sandbox image_decryption/key_model"},
	{v2: cri, v3: images, kind: number, names: "max_concurrent_downloads stats_collect_period"},
	{v2: cri, v3: images, kind: duration, names: "image_pull_progress_timeout", since: 17},
	{v2: cri, v3: images, kind: flag, names: "image_pull_with_sync_fs"},
	{v2: images, kind: text, names: "pinned_images/* runtime_platforms/*/platform runtime_platforms/*/snapshotter", since: 20},
	{v2: cri, v3: images, kind: flag, names: "use_local_image_pull", since: 21},
	{v2: cri, v3: images, kind: number, names: "concurrent_layer_fetch_buffer", since: 21},
	{v2: cri + "/containerd", v3: images, kind: text, names: "snapshotter"},
	{v2: cri + "/containerd", v3: images, kind: flag, names: "disable_snapshot_annotations discard_unpacked_layers"},

	{v2: cri + "/registry", v3: images + "/registry", kind: text, names: "config_path auths/*/username auths/*/password auths/*/auth auths/*/identitytoken"},
	{v2: cri + "/registry", v3: images + "/registry", kind: texts, names: "mirrors/*/endpoint headers/*"},
	{v2: cri + "/registry/configs/*", v3: images + "/registry/configs/*", kind: text,
		names: "auth/username auth/password auth/auth auth/identitytoken tls/ca_file tls/cert_file tls/key_file"},
	{v2: cri + "/registry/configs/*", v3: images + "/registry/configs/*", kind: flag, names: "tls/insecure_skip_verify"},

	{v2: cri, v3: runtime, kind: flag, names: `enable_selinux disable_apparmor restrict_oom_score_adj disable_proc_mount
		tolerate_missing_hugetlb_controller disable_hugetlb_controller device_ownership_from_security_context
		ignore_image_defined_volumes netns_mounts_under_state_dir enable_unprivileged_ports enable_unprivileged_icmp
		enable_criu enable_experimental_restore_via_create containerd/ignore_rdt_not_enabled_errors`},
	{v2: cri, v3: runtime, kind: flag, names: "enable_cdi containerd/ignore_blockio_not_enabled_errors", since: 17},
	{v2: cri, v3: runtime, kind: number, names: "selinux_category_range max_container_log_line_size cni/max_conf_num"},
	{v2: cri, v3: runtime, kind: text, names: "unset_seccomp_profile containerd/default_runtime_name"},
	{v2: cri, v3: runtime, kind: texts, names: "ignore_deprecation_warnings"},
	{v2: cri, v3: runtime, kind: texts, names: "cdi_spec_dirs", since: 17},
	{v2: cri, v3: runtime, kind: duration, names: "drain_exec_sync_io_timeout"},
	{v2: cri + "/cni", v3: runtime + "/cni", kind: text, names: "bin_dir conf_dir conf_template ip_pref"},
	{v2: cri + "/cni", v3: runtime + "/cni", kind: texts, names: "bin_dirs"},
	{v2: cri + "/cni", v3: runtime + "/cni", kind: flag, names: "setup_serially", since: 17},
	{v2: cri + "/cni", v3: runtime + "/cni", kind: flag, names: "use_internal_loopback", since: 20},

	{v2: runtimesV2, v3: runtimesV3, kind: text, names: "runtime_type runtime_path base_runtime_spec cni_conf_dir"},
	{v2: runtimesV2, v3: runtimesV3, kind: text, names: "snapshotter sandbox_mode>sandboxer", since: 17},
	{v2: runtimesV2, v3: runtimesV3, kind: text, names: "io_type", since: 20},
	{v2: runtimesV2, v3: runtimesV3, kind: texts, names: "pod_annotations container_annotations"},
	{v2: runtimesV2, v3: runtimesV3, kind: number, names: "cni_max_conf_num"},
	{v2: runtimesV2, v3: runtimesV3, kind: table, names: "options"},
	{v2: runtimesV2, v3: runtimesV3, kind: flag, names: "privileged_without_host_devices"},
	{v2: runtimesV2, v3: runtimesV3, kind: flag, names: "privileged_without_host_devices_all_devices_allowed", since: 17},
	{v2: runtimesV2, v3: runtimesV3, kind: flag, names: "cgroup_writable", since: 21},

	{v2: cri, v3: runtime, kind: flag, names: "disable_cgroup", until: 20},
	{v2: cri + "/containerd", kind: table, names: "default_runtime untrusted_workload_runtime", until: 20},
	// These belong to the runtime of containerd 1.0. Beside any other, they keep CRI from loading.
	{v2: cri, v3: runtime, kind: flag, names: "systemd_cgroup containerd/no_pivot", until: oldest},
	{v2: runtimesV2, v3: runtimesV3, kind: text, names: "runtime_engine runtime_root", until: oldest},

	// The other plugins' tables are passed on unread.
	{v2: "plugins", kind: table, names: `
		io.containerd.internal.v1.restart>io.containerd.monitor.container.v1.restart
		io.containerd.monitor.v1.cgroups>io.containerd.monitor.task.v1.cgroups
		io.containerd.differ.v1.erofs io.containerd.gc.v1.scheduler io.containerd.image-verifier.v1.bindir
		io.containerd.internal.v1.opt io.containerd.internal.v1.tracing io.containerd.metadata.v1.bolt
		io.containerd.mount-handler.v1.erofs io.containerd.nri.v1.nri io.containerd.runtime.v1.linux
		io.containerd.runtime.v2.task io.containerd.service.v1.diff-service io.containerd.service.v1.tasks-service
		io.containerd.shim.v1.manager io.containerd.snapshotter.v1.aufs io.containerd.snapshotter.v1.blockfile
		io.containerd.snapshotter.v1.btrfs io.containerd.snapshotter.v1.devmapper io.containerd.snapshotter.v1.erofs
		io.containerd.snapshotter.v1.native io.containerd.snapshotter.v1.overlayfs io.containerd.snapshotter.v1.zfs
		io.containerd.tracing.processor.v1.otlp io.containerd.transfer.v1.local`},
}

// runcOptions is what the runc shim reads in a runtime's options.
var runcOptions = []row{
	{kind: flag, names: "SystemdCgroup NoPivotRoot NoNewKeyring"},
	{kind: text, names: "BinaryName Root ShimCgroup CriuPath CriuImagePath CriuWorkPath TaskApiAddress"},
	{kind: number, names: "IoUid IoGid TaskApiVersion"},
}
