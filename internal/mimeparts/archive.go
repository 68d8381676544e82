package mimeparts

import (
	"cmp"
	"mime"
	"net/textproto"
	"strings"

	"github.com/nodeagent/nodeagent/internal/tree"
)

// archive reads a #cloud-config-archive: a YAML list of parts.
func (r *reader) archive(body span, in scope) {
	in, ok := r.descend(in, body.at)
	if !ok {
		return
	}
	in.inMIME = false
	documents, _ := tree.ParseYAML(tidy(body.text, CloudConfig), body.at, r.findings)
	for _, document := range documents {
		if !document.Is(tree.List) {
			r.findings.Errorf(document.At, "#cloud-config-archive: want a list of parts, not %s", document.Kind)
		}
		for _, entry := range document.Items {
			if !r.refused {
				r.archiveEntry(entry, in)
			}
		}
	}
}

func (r *reader) archiveEntry(entry *tree.Value, in scope) {
	content := cmp.Or(entry.Get("content"), entry)
	if !content.Is(tree.String) {
		r.findings.Errorf(entry.At, "#cloud-config-archive: an entry must be text, or a map whose content is text")
		r.count(&r.leaves, entry.At)
		return
	}
	h := header{fields: textproto.MIMEHeader{}}
	h.fields.Set(contentType, cmp.Or(entry.Get("type").AsText(), markedType(content.Text), TypeCloudConfig))
	for _, key := range entry.Keys() {
		switch value := entry.Fields[key]; {
		case key == "content" || key == "type":
		case key == "filename":
			h.fields.Set(contentDisposition, disposition(value.AsText()))
		case opensHeader(key + ":"):
			h.fields.Add(key, strings.Join(strings.Fields(value.AsText()), " "))
		default:
			tree.Unknown("#cloud-config-archive", key, value, []string{"content", "type", "filename"}, r.findings)
		}
	}
	if r.spend(len(content.Text), content.At) { // aliases can multiply it
		r.leaf(h, span{content.Text, content.At}, in)
	}
}

func disposition(filename string) string {
	if isToken(strings.ReplaceAll(filename, ".", "_")) {
		return `attachment; filename="` + filename + `"`
	}
	return mime.FormatMediaType("attachment", map[string]string{"filename": filename})
}
