package cloudconfig

import (
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/mimeparts"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// finalKeys are the keys that give cloud-final work, unless they are empty or false.
var finalKeys = []string{
	"ansible", "apt_reboot_if_required", "apt_update", "apt_upgrade", "chef", "drivers", "fan", "landscape", "lxd",
	"mcollective", "package_reboot_if_required", "package_update", "package_upgrade", "packages", "phone_home",
	"power_state", "puppet", "salt_minion",
}

// otherKeys are the rest of cloud-init's schema, its base configuration, and Amazon Linux's additions.
const otherKeys = `allow_public_ssh_keys allow_userdata apk_repos apt apt_pipelining apt_preserve_sources_list apt_proxy
	apt_http_proxy apt_https_proxy apt_ftp_proxy apt_mirror apt_sources authkey_hash autoinstall bootcmd byobu_by_default
	ca-certs ca_certs chpasswd cloud_config_modules cloud_final_modules cloud_init_modules create_hostname_file
	datasource datasource_list device_aliases disable_ec2_metadata disable_root disable_root_opts disk_setup final_message
	fqdn fs_setup groups growpart grub-dpkg grub_dpkg hostname keyboard launch-index locale locale_configfile
	manage_etc_hosts manage_resolv_conf manual_cache_clean merge_how merge_type migrate mount_default_fields mounts network
	no_ssh_fingerprints ntp output password prefer_fqdn_over_hostname preserve_hostname random_seed repo_releasever
	repo_update repo_upgrade repo_upgrade_exclude reporting resize_rootfs resolv_conf rh_subscription rpi rsyslog runcmd
	selinux snap spacewalk ssh ssh_authorized_keys ssh_deletekeys ssh_fp_console_blacklist ssh_genkeytypes ssh_import_id
	ssh_key_console_blacklist ssh_keys ssh_publish_hostkeys ssh_pwauth ssh_quiet_keygen swap syslog_fix_perms system_info
	timezone ubuntu_advantage ubuntu_pro updates user users vendor_data version wireguard write_files yum_repo_dir
	yum_repos zypper`

var knownKeys = sync.OnceValue(func() []string { return append(strings.Fields(otherKeys), finalKeys...) })

// HasFinalWork reports whether a cloud-config, such as the image's cloud.cfg, gives cloud-final work.
func HasFinalWork(config *tree.Value) bool {
	return lo.SomeBy(finalKeys, func(key string) bool { return !isEmpty(config.Get(key)) && !isFalse(config.Get(key)) }) ||
		lo.SomeBy(config.Get("write_files").Elements(), func(file *tree.Value) bool {
			deferred, _ := file.Get("defer").AsBool()
			return deferred
		})
}

func isFalse(v *tree.Value) bool {
	value, ok := v.AsBool()
	return ok && !value
}

func (r *reader) otherKey(key string, value *tree.Value, seen bool) {
	final := slices.Contains(finalKeys, key)
	switch {
	case final && isFalse(value):
		r.findings.Notef(value.KeyAt, "cloud-config key %s is false, so it asks for nothing", key)
		return
	case key == "apiVersion":
		r.findings.Errorf(value.KeyAt, "a document with apiVersion stands in a cloud-config, where it has no effect; put it in a part of its own, without #cloud-config")
		return
	case slices.Contains(knownKeys(), key):
	case finding.Closest(key, knownKeys()) != "":
		tree.Unknown("", key, value, knownKeys(), r.findings)
		return
	default:
		r.findings.Warnf(value.KeyAt, "%s: unknown cloud-config key, which only a module of the image's own could use; check its indentation or remove it", key)
	}
	config := tree.NewMap(value.At)
	config.Set(value, key)
	r.configWork("cloud-config key "+key, value.KeyAt, config, seen)
}

// downloadWork passes on a write_files entry that has a source.
func (r *reader) downloadWork(entry fileEntry, item *tree.Value, seen bool) {
	config := tree.NewMap(item.At)
	config.Set(tree.NewList(item.At, item), "write_files")
	config.Set(tree.NewString("dict(no_replace,recurse_list)+list(append)", item.At), "merge_how")
	r.configWork("the write_files source of "+entry.Path, entry.Source.KeyAt, config, seen)
}

func (r *reader) configWork(what string, at finding.Pos, config *tree.Value, seen bool) {
	r.spec.CloudInitWork = append(r.spec.CloudInitWork, node.CloudInitWork{
		What: what, At: at, Final: HasFinalWork(config), SeenByCloudInit: seen,
		ContentType: mimeparts.TypeCloudConfig, Body: "#cloud-config\n" + withBooleans(config.Clone()).YAML(),
	})
}

// withBooleans turns an unquoted yes or no into the boolean that cloud-init's YAML 1.1 reads. It changes v.
func withBooleans(v *tree.Value) *tree.Value {
	if value, ok := v.AsBool(); ok && v.Raw != "" {
		return tree.NewBool(value, v.At)
	}
	for i, item := range v.Items {
		v.Items[i] = withBooleans(item)
	}
	for key, field := range v.Fields {
		v.Fields[key] = withBooleans(field)
	}
	return v
}

func partWork(part mimeparts.Part) node.CloudInitWork {
	work := node.CloudInitWork{
		At: part.At, Final: true, Opaque: true, SeenByCloudInit: part.SeenByCloudInit, ContentType: part.ContentType, Body: part.Body,
	}
	switch part.ContentType {
	case mimeparts.TypeInclude, mimeparts.TypeIncludeOnce:
		work.What = "an #include"
	case mimeparts.TypeTemplate:
		work.What = "a jinja template"
	case mimeparts.TypeJSONPatch:
		work.What = "a #cloud-config-jsonp patch"
	default:
		work.What, work.Final, work.Opaque = "a part of type "+part.ContentType, false, false
	}
	return work
}
