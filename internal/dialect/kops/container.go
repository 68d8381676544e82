package kops

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

type container struct {
	Image       string               `json:"image"`
	Command     []string             `json:"command"`
	Environment map[string]node.Text `json:"environment"`
	At          finding.Pos
}

// containerService ends the [Unit] section and adds a oneshot that runs the image with the host in reach.
func (r *reader) containerService(name string, c container) string {
	image := strings.TrimSpace(c.Image)
	if image == "" || strings.HasPrefix(image, "-") || strings.ContainsAny(image, " \t\n") {
		r.f.Errorf(c.At, "hook %s: execContainer.image must be an image's name, such as busybox:1.37", name)
	}
	image = qualified(image)
	ctr := []string{"/usr/bin/env", "ctr", "--namespace", "k8s.io"}
	run := slices.Concat(ctr, []string{
		"run", "--rm", "--privileged", "--net-host",
		"--mount", "type=bind,src=/,dst=/rootfs,options=rbind:rslave",
		"--mount", "type=bind,src=/var/run/dbus,dst=/var/run/dbus,options=rbind:rprivate",
		"--mount", "type=bind,src=/run/systemd,dst=/run/systemd,options=rbind:rprivate",
	}, r.environment(name, c), []string{image, containerID(name)}, c.Command)
	return fmt.Sprintf("Requires=%[1]s\nAfter=%[1]s\n\n[Service]\nType=oneshot\nExecStartPre=%s\nExecStart=%s\n",
		node.ContainerdService, commandLine(slices.Concat(ctr, []string{"image", "pull", image})), commandLine(run))
}

// environment returns ctr's arguments for the variables. They go in a root-only file, since anyone can
// read a unit; only a value of several lines, which that file cannot hold, goes on the command line.
func (r *reader) environment(name string, c container) []string {
	var args []string
	var lines strings.Builder
	for _, key := range slices.Sorted(maps.Keys(c.Environment)) {
		switch value := c.Environment[key]; {
		case key == "" || strings.ContainsAny(key, "= \t\r\n"):
			r.f.Errorf(value.At, "hook %s: %q is not a variable's name", name, key)
		case strings.ContainsAny(value.Value, "\r\n"):
			r.f.Warnf(value.At, "hook %s: %s has several lines, so it goes in the unit, where every user of the host can read it; "+
				"if it is secret, make it a file asset", name, key)
			args = append(args, "--env", key+"="+value.Value)
		default:
			lines.WriteString(key + "=" + value.Value + "\n")
		}
	}
	if lines.Len() == 0 {
		return args
	}
	file := "/etc/kubernetes/hooks/" + name + ".env"
	r.spec.Host.Files = append(r.spec.Host.Files, node.UserFile{Path: file, Content: tree.Of(lines.String(), c.At), Mode: "0600", At: c.At})
	return append(args, "--env-file", file)
}

// containerID turns a unit's name into one that containerd accepts: at most 76 characters, with single separators.
func containerID(unit string) string {
	words := strings.FieldsFunc(unit, func(r rune) bool { return strings.ContainsRune(`:.@\-_`, r) })
	id := strings.Join(words, "-")
	return strings.TrimRight(id[:min(len(id), 76)], "-")
}

// qualified spells out the registry and tag that Docker assumes and ctr does not.
func qualified(image string) string {
	host, rest, hasSlash := strings.Cut(image, "/")
	if !hasSlash || !strings.ContainsAny(host, ".:") && host != "localhost" {
		host, rest = "docker.io", image
	}
	if host == "docker.io" && !strings.Contains(rest, "/") {
		rest = "library/" + rest
	}
	if !strings.ContainsAny(path.Base(rest), ":@") {
		rest += ":latest"
	}
	return host + "/" + rest
}

// commandLine quotes words so that systemd expands no specifier, variable or escape in them.
func commandLine(words []string) string {
	expansions := strings.NewReplacer("%", "%%", "$", "$$")
	return strings.Join(lo.Map(words, func(word string, _ int) string { return expansions.Replace(quoted(word)) }), " ")
}

// quoted returns a text that systemd splits into this one word.
func quoted(word string) string {
	if word != "" && !strings.ContainsFunc(word, func(r rune) bool { return r <= ' ' || strings.ContainsRune("\"'\\;\x7f", r) }) {
		return word
	}
	var out strings.Builder
	for _, b := range []byte(word) {
		switch {
		case b == '"' || b == '\\':
			out.Write([]byte{'\\', b})
		case b < ' ' || b == 0x7f:
			fmt.Fprintf(&out, `\x%02x`, b)
		default:
			out.WriteByte(b)
		}
	}
	return `"` + out.String() + `"`
}
