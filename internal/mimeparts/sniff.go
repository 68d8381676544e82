package mimeparts

import (
	"slices"
	"strings"
)

// A shape is what a text with no marker line looks like.
type shape int

const (
	shapeUnknown shape = iota
	shapeComments
	shapeBinary
	shapeWindows
	shapeManifest // a map with apiVersion or kind
	shapeJSON
	shapeSettings // TOML that opens with Bottlerocket's table
	shapeTOML
	shapeBareNodeConfig
	shapeBareCloudConfig
	shapeYAML
	shapeShell
)

// markedType returns the type that cloud-init gives a text by its first line, or "".
func markedType(text string) string {
	text = strings.TrimLeft(text, blanks)
	var best format
	for _, f := range formats {
		if len(f.marker) > len(best.marker) && hasPrefixFold(text, f.marker) {
			best = f
		}
	}
	return best.mediaType
}

// shapeOf goes by the first statement, so that a here-document never decides what its script is.
func shapeOf(text string) shape {
	switch first := firstStatement(text); {
	case strings.ContainsFunc(head(text, sampleSize), isControl):
		return shapeBinary
	case first == "":
		return shapeComments
	case slices.ContainsFunc([]string{"<powershell", "<script", "<persist>", "<runaslocalsystem>", "<detach>"},
		func(tag string) bool { return hasPrefixFold(first, tag) }):
		return shapeWindows
	case first[0] == '{':
		return bracedShape(text)
	case strings.HasPrefix(first, "---") || strings.HasPrefix(first, "%YAML") || isYAMLKey(first):
		return yamlShape(text)
	case isTOML(first) && hasPrefixFold(strings.TrimLeft(first, `["' `), "settings"):
		return shapeSettings
	case isTOML(first):
		return shapeTOML
	case isShell(first, text):
		return shapeShell
	}
	return shapeUnknown
}

// bracedShape tells a JSON or YAML map from a shell group.
func bracedShape(text string) shape {
	_, inside, _ := strings.Cut(text, "{")
	first := firstStatement(inside)
	switch {
	case !strings.HasPrefix(first, `"`) && !strings.HasPrefix(first, "}") && !isYAMLKey(first):
		return shapeShell
	case strings.Contains(text, `"apiVersion"`) || strings.Contains(text, "apiVersion:"):
		return shapeManifest
	}
	return shapeJSON
}

func isYAMLKey(line string) bool {
	key, value, ok := strings.Cut(line, ":")
	key = strings.Trim(strings.TrimRight(key, " "), `"'`)
	return ok && isToken(key) && (value == "" || value[0] == ' ' || value[0] == '\t' || strings.EqualFold(key, "apiVersion"))
}

// yamlShape looks at the keys line by line, so that a syntax error is left for the YAML reader to report.
func yamlShape(text string) shape {
	found, top := shapeYAML, -1
	for line := range statements(text) {
		line = strings.TrimPrefix(line, "--- ")
		key, _, isKey := strings.Cut(line, ":")
		if top < 0 && isKey {
			top = len(indentOf(line))
		}
		if !isKey || len(indentOf(line)) > top {
			continue
		}
		switch strings.ToLower(strings.Trim(key, " \t{\"'")) {
		case "apiversion", "kind":
			return shapeManifest
		case "spec", "cluster", "kubelet", "containerd", "instance", "featuregates":
			found = shapeBareNodeConfig
		case "runcmd", "bootcmd", "write_files", "packages", "package_update", "package_upgrade", "users",
			"ssh_authorized_keys", "mounts", "fs_setup", "disk_setup", "ntp", "yum_repos", "apt", "ca_certs":
			found = shapeBareCloudConfig
		case "tasks":
			if strings.Contains(text, "executeScript") { // EC2Launch v2
				return shapeWindows
			}
		}
	}
	return found
}

// isTOML knows a table's heading, or a pair that shell would not take for an assignment.
func isTOML(line string) bool {
	if name, ok := strings.CutPrefix(line, "["); ok {
		name = strings.TrimPrefix(name, "[")
		return hasPrefixFold(strings.TrimLeft(name, `"' `), "settings") || isToken(head(strings.TrimLeft(name, `"'`), 1))
	}
	key, _, ok := strings.Cut(line, "=")
	name := strings.TrimRight(key, " \t")
	return ok && (hasPrefixFold(name, "settings.") || name != key && isToken(strings.Trim(name, `"'`)))
}

// isShell wants positive evidence: what it accepts runs as root.
func isShell(first, text string) bool {
	if isCommand(first) {
		return true
	}
	if first[0] < 'a' || first[0] > 'z' {
		return false
	}
	for line := range statements(text) {
		if isCommand(strings.TrimSpace(line)) || slices.ContainsFunc([]string{" --", " && ", " | ", " > /", " >> ", "$(", "() {"},
			func(syntax string) bool { return strings.Contains(line, syntax) }) {
			return true
		}
	}
	return false
}

const commonCommands = " . [ [[ apt apt-get aws bash cat cd chmod chown cp curl dnf echo exec exit export for function if ln mkdir modprobe" +
	" mount mv nodeadm nodeagent printf reboot rm rpm sed set sh sleep snap source sudo sysctl systemctl tee touch trap true wget while yum "

func isCommand(line string) bool {
	word, _, _ := strings.Cut(line, " ")
	name, _, assigns := strings.Cut(word, "=")
	return assigns && isToken(name) && !strings.Contains(name, "-") || strings.Contains(commonCommands, " "+word+" ") ||
		strings.HasPrefix(word, "./") || strings.HasPrefix(word, "/") && isToken(head(word[1:], 1))
}
