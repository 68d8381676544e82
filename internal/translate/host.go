package translate

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/host"
	"github.com/nodeagent/nodeagent/internal/mimeparts"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
	"github.com/nodeagent/nodeagent/internal/words"
)

// hostScriptPath is in a folder that cloud-init runs on every boot, before the ordinary scripts.
const hostScriptPath = "/var/lib/cloud/scripts/per-boot/00-host-settings"

// LowerHost moves scripts, files, sysctls, modules and units out of the settings, into parts that cloud-init alone carries out.
func (n Node) LowerHost(f *finding.List) Node {
	h := &n.Settings.Host
	files := slices.Clone(h.Files)
	for _, unit := range h.Units {
		if unit.Content.Set && !unit.Disabled {
			files = append(files, node.UserFile{Path: path.Join(host.UnitDir, unit.Name), Content: unit.Content, Mode: "0600"})
		}
	}
	if script := hostScript(*h); script != hostScript(node.Host{}) {
		files = append(files, node.UserFile{Path: hostScriptPath, Content: tree.Of(script, finding.Pos{}), Mode: "0700"})
	}
	h.Files, h.Units, h.Sysctls = nil, nil, nil
	h.Modules = lo.OmitBy(h.Modules, func(_ string, m node.Module) bool { return m.Allowed.Or(true) })

	n.Parts = slices.Clone(n.Parts)
	for i, script := range n.Settings.Scripts.Run {
		kind, ok := map[node.Stage]mimeparts.Kind{
			node.User: mimeparts.Script, node.Boothook: mimeparts.Boothook,
			node.PerOnce: mimeparts.PerOnce, node.PerBoot: mimeparts.PerBoot, node.PerInstance: mimeparts.PerInstance,
		}[cmp.Or(script.Stage, node.User)]
		name := cmp.Or(script.Name, fmt.Sprintf("script-%03d", i+1))
		if !ok {
			f.Errorf(script.Content.At, "a stock image cannot run the script %s at stage %s; change its stage, or assemble to nodeagent", name, script.Stage)
			continue
		}
		n.Parts = append(n.Parts, mimeparts.Part{Kind: kind, Filename: name, Body: script.Content.Value, At: script.Content.At, SeenByCloudInit: true})
	}
	n.Settings.Scripts.Run = nil
	if len(files) > 0 {
		n.Parts = append(n.Parts, mimeparts.Part{Kind: mimeparts.CloudConfig, Body: writeFiles(files), SeenByCloudInit: true})
	}
	return n
}

func writeFiles(files []node.UserFile) string {
	type entry struct {
		Path        string    `json:"path"`
		Content     node.Text `json:"content"`
		Encoding    string    `json:"encoding"`
		Permissions string    `json:"permissions"`
		Owner       string    `json:"owner"`
		Append      bool      `json:"append"`
	}
	var at finding.Pos
	config := tree.NewMap(at)
	// Without this, the list would replace that of an earlier cloud-config.
	config.Set(tree.NewString("list(append)+dict(no_replace,recurse_list)+str()", at), "merge_how")
	config.Set(tree.Encode(lo.Map(files, func(file node.UserFile, _ int) entry {
		e := entry{Path: file.Path, Content: tree.Of(file.Content.Value, at), Permissions: file.Mode, Owner: file.Owner, Append: file.Append}
		if !utf8.ValidString(e.Content.Value) {
			e.Content.Value, e.Encoding = base64.StdEncoding.EncodeToString([]byte(e.Content.Value)), "b64"
		}
		return e
	}), at), "write_files")
	return configText(config)
}

// The commands of the host script. Each takes one word.
const (
	loadModule  = "modprobe"
	setSysctl   = "sysctl -w"
	stopUnit    = "systemctl disable --now"
	startUnit   = "systemctl start --no-block"
	scriptStart = "#!/bin/sh\n"
)

func hostScript(h node.Host) string {
	var out strings.Builder
	out.WriteString(scriptStart)
	add := func(command, word string) { fmt.Fprintf(&out, "%s -- %s\n", command, words.ShellQuote(word)) }
	for _, name := range slices.Sorted(maps.Keys(h.Modules)) {
		if h.Modules[name].Load.Value {
			add(loadModule, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(h.Sysctls)) {
		add(setSysctl, name+"="+strings.TrimSpace(h.Sysctls[name].Value))
	}
	if len(h.Units) > 0 {
		out.WriteString(daemonReload + "\n")
	}
	for _, unit := range h.Units {
		add(lo.Ternary(unit.Disabled, stopUnit, startUnit), unit.Name)
	}
	return out.String()
}

// Raise turns the scripts that LowerHost and LowerFacts wrote back into settings.
func Raise(spec node.Spec) node.Spec {
	raiseFacts(&spec)
	file, i, found := lo.FindLastIndexOf(spec.Host.Files, func(file node.UserFile) bool { return file.Path == hostScriptPath })
	src, ok := parse(file.Content.Value)
	if !found || !ok {
		return spec
	}
	h := node.Host{Modules: map[string]node.Module{}, Sysctls: map[string]node.Text{}}
	for _, stmt := range src.statements {
		switch command, word, _ := strings.Cut(strings.Join(src.words(stmt), " "), " -- "); command {
		case loadModule:
			h.Modules[word] = node.Module{Load: tree.Of(true, file.At)}
		case setSysctl:
			name, value, _ := strings.Cut(word, "=")
			h.Sysctls[name] = tree.Of(value, file.At)
		case stopUnit, startUnit:
			h.Units = append(h.Units, node.Unit{Name: word, Disabled: command == stopUnit, At: file.At})
		}
	}
	if hostScript(h) != file.Content.Value {
		return spec
	}
	spec.Host.Files = lo.DropByIndex(spec.Host.Files, i)
	var raised node.Spec
	raised.Merge(spec)
	raised.Merge(node.Spec{Host: h})
	return raised
}
