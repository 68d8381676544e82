package mimeparts

import (
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
)

// classify returns the type of what a body holds, or "" after saying why it is not read.
func classify(declared string, body span, f *finding.List) string {
	actual := markedType(body.text)
	switch {
	case actual == "":
		actual = classifyUnmarked(declared, body, f)
	case actual == TypeScript && (kindOf(declared).IsScript() || declared == TypePartHandler):
		return declared // a #! line does not say when to run
	}
	if actual != "" && !isVague(declared) && kindOf(actual) != kindOf(declared) && actual != cloudInitType(declared, body.text) {
		f.Warnf(body.at, "this part is declared as %q but holds %s, and is read as that; set its Content-Type to %s", declared, kindOf(actual), actual)
	}
	return actual
}

// isVague reports whether a type leaves it to the content to say what it is.
func isVague(declared string) bool {
	subtype := declared[strings.IndexByte(declared, '/')+1:]
	return lo.Contains([]string{"plain", "x-not-multipart", "octet-stream", "yaml", "x-yaml", "json"}, subtype)
}

func classifyUnmarked(declared string, body span, f *finding.List) string {
	kind := kindOf(declared)
	switch shape := shapeOf(body.text); {
	case shape == shapeWindows:
		f.Errorf(body.at, "this is Windows user-data (PowerShell or EC2Launch), which a Linux node cannot use; give the user-data of a Linux AMI family")
	case strings.HasPrefix(body.text, "```"):
		f.Errorf(body.at, "this text is inside a Markdown code fence; remove the lines that start with ```")
	case strings.HasPrefix(body.text, "//"):
		f.Errorf(body.at, "this text starts with a // comment, which no user-data format has; remove it")
	case shape == shapeBinary:
		f.Errorf(body.at, "this is binary data, not user-data; only gzip, base64 and UTF-16 are undone")
	case shape == shapeManifest, shape == shapeJSON && (kind == "" || kind == Script):
		return lo.Ternary(declared == TypeNodeConfig || strings.Contains(body.text, "node.eks.aws/"), TypeNodeConfig, TypeYAML)
	case shape == shapeSettings, shape == shapeTOML && kind == "":
		return TypeTOML
	case kind == CloudInitOnly, kind == CloudConfig && shape != shapeShell && shape != shapeBareNodeConfig:
		return declared
	case shape == shapeBareNodeConfig:
		f.Errorf(body.at, "this looks like a NodeConfig without its header; start it with the lines \"apiVersion: node.eks.aws/v1alpha1\" and \"kind: NodeConfig\"")
	case shape == shapeBareCloudConfig:
		f.Warnf(body.at, "this looks like a cloud-config without its header, and is read as one; make #cloud-config its first line")
		return TypeCloudConfig
	case shape == shapeShell && !kind.IsScript():
		f.Notef(body.at, "this text has no #! line; it is taken for a script and runs in bash")
		return TypeScript
	case kind != "":
		return declared
	case shape == shapeComments:
		f.Notef(body.at, "this text holds only comments")
	case isVague(declared):
		f.Warnf(body.at, "this text is in no known format and has no effect; start a script with #!, a cloud-config with #cloud-config, a NodeConfig with apiVersion, or Bottlerocket's TOML with [settings]")
	default:
		known := lo.Map(formats, func(f format, _ int) string { return f.mediaType })
		f.Warnf(body.at, "this part has the unknown type %q and no effect%s", declared, lo.CoalesceOrEmpty(finding.DidYouMean(declared, known), "; correct its Content-Type or remove it"))
	}
	return ""
}
