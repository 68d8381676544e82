package host

import (
	"strings"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
)

// ProtectedSysctls are those that kubelet exits without, under protectKernelDefaults.
var ProtectedSysctls = map[string]string{
	"vm.overcommit_memory":      "1",
	"vm.panic_on_oom":           "0",
	"kernel.panic":              "10",
	"kernel.panic_on_oops":      "1",
	"kernel.keys.root_maxkeys":  "1000000",
	"kernel.keys.root_maxbytes": "25000000",
}

// SysctlPath returns a parameter's file. As in sysctl.d, a name whose first separator is a slash keeps its dots.
func SysctlPath(name string) string {
	if i := strings.IndexAny(name, "./"); i >= 0 && name[i] == '.' {
		name = strings.NewReplacer(".", "/", "/", ".").Replace(name)
	}
	return "/proc/sys/" + name
}

func (r *Result) planSysctls(sysctls map[string]node.Text, f *finding.List) {
	r.Sysctls = map[string]string{}
	var lines []string
	for _, name := range sortedKeys(sysctls) {
		value := strings.TrimSpace(sysctls[name].Value)
		switch at := sysctls[name].At; {
		case !isWord(name, "._-/:") || !strings.ContainsAny(name, "./") || strings.Contains(SysctlPath(name), ".."):
			f.Errorf(at, "sysctl %q is not a kernel parameter's name, such as vm.max_map_count", name)
		case !isOneLine(value):
			f.Errorf(at, "sysctl %s: the value must be one line", name)
		default:
			r.Sysctls[name] = value
			lines = append(lines, name+" = "+value)
		}
	}
	// The name sorts after the distributions' 99-sysctl.conf.
	r.addSettings(node.File{Path: "/etc/sysctl.d/99-user-data.conf"}, lines)
}

func (r *Result) planModules(modules map[string]node.Module, f *finding.List) {
	var blocked []string
	for _, name := range sortedKeys(modules) {
		module := modules[name]
		at := module.Load.At
		if module.Allowed.Set {
			at = module.Allowed.At
		}
		switch {
		case !isWord(name, "_-") || name[0] == '-':
			f.Errorf(at, "%q is not a kernel module's name", name)
		case !module.Allowed.Or(true) && module.Load.Value:
			f.Errorf(at, "kernel module %s is both loaded and not allowed; choose one", name)
		case !module.Allowed.Or(true):
			blocked = append(blocked, "blacklist "+name, "install "+name+" /bin/false")
		case module.Load.Value:
			r.Modules = append(r.Modules, name)
		}
	}
	r.addSettings(node.File{Path: "/etc/modules-load.d/user-data.conf"}, r.Modules)
	r.addSettings(node.File{Path: "/etc/modprobe.d/user-data.conf"}, blocked)
}
