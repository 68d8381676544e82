package host

import (
	"maps"
	"path"
	"strings"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/words"
)

// Anyone can read a unit's Environment=, so values go in root-only files that the units name.
const environmentDir = "/etc/nodeagent/environment"

func (r *Result) planEnvironment(environment map[string]map[string]node.Text, f *finding.List) {
	services := map[string]map[string]string{node.DefaultEnvironment: {}, "kubelet": {}, "containerd": {}}
	for _, key := range sortedKeys(environment) {
		service := strings.TrimSuffix(key, ".service")
		if services[service] == nil {
			services[service] = map[string]string{}
		}
		for name, value := range environment[key] {
			if checkVariable(service, name, value, f) {
				services[service][name] = value.Value
			}
		}
	}
	for _, service := range sortedKeys(services) {
		variables := services[service]
		file := node.File{Path: path.Join(environmentDir, service), Mode: 0o600, Service: service + ".service"}
		dropIns := service + ".service.d/20-nodeagent-environment.conf"
		switch service {
		case node.DefaultEnvironment:
			file.Service, dropIns = "", "service.d/10-nodeagent-environment.conf"
		case "kubelet", "containerd":
			// The package's drop-ins name these two files. With the default in them, a change to it restarts both.
			variables, dropIns = maps.Clone(services[node.DefaultEnvironment]), ""
			maps.Copy(variables, services[service])
		case "nodeagent":
			continue
		}
		r.addSettings(file, assignments(variables))
		if len(variables) > 0 && dropIns != "" {
			r.addSettings(node.File{Path: path.Join(UnitDir, dropIns)}, []string{"[Service]", "EnvironmentFile=-" + file.Path})
		}
	}
}

func checkVariable(service, name string, value node.Text, f *finding.List) bool {
	switch {
	case !isWord(service, "_.@:-") || service[0] == '.':
		f.Errorf(value.At, "environment: %q is not a service's name; use default, or a name such as kubelet", service)
	case !isWord(name, "_") || name[0] >= '0' && name[0] <= '9':
		f.Errorf(value.At, "environment: %q is not a variable's name; use letters, digits and underscores", name)
	case !isOneLine(value.Value):
		f.Errorf(value.At, "environment: %s holds a line break; a value must be one line (in YAML, use >- for a long one)", name)
	default:
		if meant := finding.Closest(service, []string{node.DefaultEnvironment, "kubelet", "containerd"}); meant != "" && meant != service {
			f.Errorf(value.At, "environment: there is no service %s; did you mean %s?", service, meant)
		}
		return true
	}
	return false
}

func assignments(variables map[string]string) (lines []string) {
	for _, name := range sortedKeys(variables) {
		lines = append(lines, strings.TrimSuffix(words.Assignment(name, variables[name]), "\n"))
	}
	return lines
}
