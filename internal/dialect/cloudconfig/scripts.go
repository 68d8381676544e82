package cloudconfig

import (
	"fmt"
	"path"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/mimeparts"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
	"github.com/nodeagent/nodeagent/internal/words"
)

// maxName leaves room for suffixes within a file name's 255 bytes.
const maxName = 200

// A scriptName is unique within its stage, which to cloud-init is a folder.
type scriptName struct {
	stage node.Stage
	name  string
}

func stageOf(kind mimeparts.Kind) node.Stage {
	switch kind {
	case mimeparts.Boothook:
		return node.Boothook
	case mimeparts.PerOnce:
		return node.PerOnce
	case mimeparts.PerBoot:
		return node.PerBoot
	case mimeparts.PerInstance:
		return node.PerInstance
	}
	return node.User
}

func (r *reader) scriptPart(part mimeparts.Part) {
	script := node.Script{Stage: stageOf(part.Kind), Content: tree.Of(part.Body, part.At), SeenByCloudInit: part.SeenByCloudInit}
	filename := part.Filename
	switch script.Stage {
	case node.Boothook:
		script.Content = withoutMarker(script.Content)
	case node.PerOnce, node.PerBoot, node.PerInstance:
		filename = path.Base(filename)
	}
	if script.Name = cleanName(filename); script.Name == "" {
		script.Name = fmt.Sprintf("part-%03d", part.Number)
	}
	// Boothooks run as they are read, and unnamed parts share a number only after a repair that was reported.
	r.addScript(script, script.Stage != node.Boothook && part.Filename != "")
}

// cleanName returns the name that cloud-init saves a part under, or "" if that is no file name.
func cleanName(filename string) string {
	name := strings.Map(func(r rune) rune {
		switch {
		case r == '/':
			return '_'
		case r >= 'a' && r <= 'z', r >= 'A' && r <= 'Z', r >= '0' && r <= '9', strings.ContainsRune("_-.()", r):
			return r
		}
		return -1
	}, filename)
	if name == "." || name == ".." {
		return ""
	}
	return name[:min(len(name), maxName)]
}

// withoutMarker takes off a boothook's first line, so that the #! line after it counts.
func withoutMarker(content node.Text) node.Text {
	first, rest, _ := strings.Cut(content.Value, "\n")
	if !strings.HasPrefix(strings.ToLower(first), mimeparts.BoothookMarker) {
		return content
	}
	rest = strings.TrimLeft(rest, " \t\r\n")
	skipped := strings.Count(content.Value[:len(content.Value)-len(rest)], "\n")
	return tree.Of(rest, content.At.Within(1+skipped, 0))
}

// addScript gives the script a name of its own. Where cloud-init overwrites a namesake, both are kept.
func (r *reader) addScript(script node.Script, overwrites bool) {
	wanted := scriptName{script.Stage, script.Name}
	namesakes := r.names[wanted]
	for _, i := range namesakes {
		earlier := &r.spec.Scripts.Run[i]
		if overwrites && earlier.Content.Value == script.Content.Value {
			r.findings.Notef(script.Content.At, "script %s is given twice with the same text, and runs once", script.Name)
			earlier.SeenByCloudInit = earlier.SeenByCloudInit || script.SeenByCloudInit
			return
		}
		earlier.SeenByCloudInit = earlier.SeenByCloudInit && (!overwrites || !script.SeenByCloudInit)
	}
	for n := len(namesakes) + 1; lo.HasKey(r.names, scriptName{script.Stage, script.Name}); n++ {
		script.Name = fmt.Sprintf("%s.%03d", wanted.name, n)
	}
	index := len(r.spec.Scripts.Run)
	r.spec.Scripts.Run = append(r.spec.Scripts.Run, script)
	r.names[wanted] = append(namesakes, index)
	if script.Name == wanted.name {
		return
	}
	r.names[scriptName{script.Stage, script.Name}] = nil // taken, though no script asked for it
	if overwrites {
		r.findings.Warnf(script.Content.At, "two scripts are named %s, and cloud-init would keep only one; both run, this one as %s; give it a name of its own", wanted.name, script.Name)
	}
}

// commands makes bootcmd or runcmd into the one script that cloud-init would.
func (r *reader) commands(key string, stage node.Stage, list *tree.Value, seen bool) {
	switch {
	case list.Is(tree.Map):
		r.findings.Errorf(list.KeyAt, "%s: want a list of commands, not a map; start each with \"- \"", key)
		return
	case list.IsScalar():
		r.findings.Warnf(list.KeyAt, "%s: want a list of commands; this text is read as a list of one, which cloud-init would refuse; start it with \"- \"", key)
		seen = false
	}
	entries := lo.Reject(list.Elements(), func(entry *tree.Value, _ int) bool { return entry.Is(tree.Null) })
	if len(entries) == 0 {
		return
	}
	var text strings.Builder
	text.WriteString("#!/bin/sh\n")
	for _, entry := range entries {
		text.WriteString(r.command(key, entry) + "\n")
		seen = seen && (entry.Is(tree.String) || entry.Is(tree.List))
	}
	// The #! line stands for the line before the first command, so that commands keep their line numbers.
	at := entries[0].At
	at.Line = max(at.Line-1, min(at.Line, 1))
	r.addScript(node.Script{Name: key, Stage: stage, Content: tree.Of(text.String(), at), SeenByCloudInit: seen}, true)
}

// command returns text as it is, and a list quoted word by word.
func (r *reader) command(key string, entry *tree.Value) string {
	if entry.IsScalar() {
		return entry.AsText()
	}
	if entry.Is(tree.Map) || !lo.EveryBy(entry.Items, (*tree.Value).IsScalar) {
		r.findings.Errorf(entry.At, "%s: YAML does not read this command as text or as a list of words, usually because it holds \": \"; put it in quotes", key)
		return ""
	}
	return strings.Join(lo.Map(entry.Items, func(word *tree.Value, _ int) string {
		return words.ShellQuote(word.AsText())
	}), " ")
}
