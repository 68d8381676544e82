package node

import "github.com/nodeagent/nodeagent/internal/finding"

// Host holds the operating system's settings.
type Host struct {
	Sysctls     map[string]Text            `json:"sysctls" doc:"Kernel parameters."`
	Modules     map[string]Module          `json:"modules" doc:"Kernel modules, by name."`
	Environment map[string]map[string]Text `json:"environment" doc:"Variables, by service name; default is every service and script."`
	Nameservers Texts                      `json:"nameservers" doc:"DNS servers."`
	Domains     Texts                      `json:"domains" doc:"DNS search domains."`
	Hosts       map[string]Texts           `json:"hosts" doc:"Names to add to /etc/hosts, by address."`
	Hostname    Text                       `json:"hostname" doc:"The machine's host name, which is not the node's name."`
	Files       []UserFile                 `json:"files" doc:"Files to write before the scripts."`
	Units       []Unit                     `json:"units" doc:"systemd units to install and start, or to stop."`
	Updates     Text                       `json:"updates" enum:"automatic,external" doc:"Turn APT's unattended upgrades on or off."`
	MountBPF    Switch                     `json:"mountBPF" doc:"Make sure that /sys/fs/bpf is mounted."`
}

// DefaultEnvironment is the key of Host.Environment that reaches every service and script.
const DefaultEnvironment = "default"

// A Module is a kernel module.
type Module struct {
	Load    Switch `json:"load" doc:"Load it at boot."`
	Allowed Switch `json:"allowed" doc:"False keeps it from being loaded."`
}

// A UserFile is a file that the input asks for.
type UserFile struct {
	Path    string `json:"path" doc:"An absolute path."`
	Content Text   `json:"content" doc:"The file's text."`
	Mode    string `json:"mode" doc:"Octal permissions; 0644 by default."`
	Owner   string `json:"owner" doc:"user or user:group; root by default."`
	Append  bool   `json:"append" doc:"Add to the file, once per instance, instead of replacing it."`
	At      finding.Pos

	// FromCloudConfig files are written once per instance, as cloud-init does.
	FromCloudConfig bool `json:"-"`
	// SeenByCloudInit files are left to cloud-init when it is enabled.
	SeenByCloudInit bool `json:"-"`
	// Deferred files are written by cloud-init only in cloud-final, so scripts must wait for that stage.
	Deferred bool `json:"-"`
}

// A Unit is identified by its name.
type Unit struct {
	Name     string `json:"name" doc:"The unit's name, with its suffix."`
	Content  Text   `json:"content" doc:"The whole unit file. Without it, the image's unit of that name is meant."`
	Disabled bool   `json:"disabled" doc:"Stop and disable the unit instead."`
	At       finding.Pos
}
