// Package mimeparts turns user-data into ordered, typed parts with positions, and back.
package mimeparts

import (
	"net/textproto"

	"github.com/nodeagent/nodeagent/internal/finding"
)

// A Kind says who reads a part.
type Kind string

// The kinds of part. All but the first two are cloud-init's.
const (
	Documents     Kind = "YAML or JSON documents"
	TOML          Kind = "Bottlerocket TOML"
	Script        Kind = "a script"
	PerBoot       Kind = "a per-boot script"
	PerInstance   Kind = "a per-instance script"
	PerOnce       Kind = "a per-once script"
	Boothook      Kind = "a boothook"
	CloudConfig   Kind = "a cloud-config"
	CloudInitOnly Kind = "a part for cloud-init" // its ContentType says which
)

// IsScript reports whether a part of this kind is a program.
func (k Kind) IsScript() bool {
	return k == Script || k == PerBoot || k == PerInstance || k == PerOnce || k == Boothook
}

// A Part is one piece of user-data, with every encoding undone.
type Part struct {
	Kind Kind
	// ContentType is the media type of what the part really holds, without parameters.
	ContentType string
	Filename    string
	// Number is the NNN of cloud-init's part-NNN. Parts that cloud-init's count passes over
	// share the number before them.
	Number int
	// Headers are those that no other field stands for, such as Merge-Type.
	Headers textproto.MIMEHeader
	Body    string
	// At is the first line of Body.
	At finding.Pos
	// SeenByCloudInit is whether cloud-init would find this part, as this kind, in the original bytes,
	// and could use it.
	SeenByCloudInit bool
}

// The media types that have a meaning.
const (
	TypeNodeConfig  = "application/node.eks.aws"
	TypeYAML        = "application/yaml"
	TypeTOML        = "application/toml"
	TypeScript      = "text/x-shellscript"
	TypePerBoot     = "text/x-shellscript-per-boot"
	TypePerInstance = "text/x-shellscript-per-instance"
	TypePerOnce     = "text/x-shellscript-per-once"
	TypeBoothook    = "text/cloud-boothook"
	TypeCloudConfig = "text/cloud-config"
	TypeJSONPatch   = "text/cloud-config-jsonp"
	TypeInclude     = "text/x-include-url"
	TypeIncludeOnce = "text/x-include-once-url"
	TypePartHandler = "text/part-handler"
	TypeUpstartJob  = "text/upstart-job"
	TypeTemplate    = "text/jinja2"

	typeArchive = "text/cloud-config-archive"
	typePlain   = "text/plain"
)

// BoothookMarker is the first line by which a boothook is known.
const BoothookMarker = "#cloud-boothook"

type format struct {
	mediaType string
	kind      Kind
	marker    string // how cloud-init knows it by its first line
}

// formats lists each kind's usual type first.
var formats = []format{
	{TypeNodeConfig, Documents, ""},
	{TypeYAML, Documents, ""},
	{TypeTOML, TOML, ""},
	{TypeScript, Script, "#!"},
	{TypePerBoot, PerBoot, ""},
	{TypePerInstance, PerInstance, ""},
	{TypePerOnce, PerOnce, ""},
	{TypeBoothook, Boothook, BoothookMarker},
	{TypeCloudConfig, CloudConfig, "#cloud-config"},
	{TypeInclude, CloudInitOnly, "#include"},
	{TypeIncludeOnce, CloudInitOnly, "#include-once"},
	{TypeJSONPatch, CloudInitOnly, "#cloud-config-jsonp"},
	{TypePartHandler, CloudInitOnly, "#part-handler"},
	{TypeUpstartJob, CloudInitOnly, "#upstart-job"},
	{TypeTemplate, CloudInitOnly, "## template: jinja"},
	{typeArchive, CloudInitOnly, "#cloud-config-archive"},
}

func kindOf(mediaType string) Kind {
	for _, f := range formats {
		if f.mediaType == mediaType {
			return f.kind
		}
	}
	return ""
}

func usualType(kind Kind) string {
	for _, f := range formats {
		if f.kind == kind {
			return f.mediaType
		}
	}
	return typePlain
}
