package containerd

import (
	"strings"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

const (
	localPauseImage  = "localhost/kubernetes/pause:latest"
	publicPauseImage = "registry.k8s.io/pause:3.10"
)

func defaultPauseImage(image node.Image) *tree.Value {
	if image.PauseArchive {
		return tree.NewString(localPauseImage, finding.Rule("the image has %s", PauseArchive))
	}
	return tree.NewString(publicPauseImage, finding.Rule("a public image, since there is no %s", PauseArchive))
}

// IsLocalPause reports whether a boot imports the image of this name from the archive.
func IsLocalPause(name string) bool {
	return name == localPauseImage || name+":latest" == localPauseImage
}

func (p *planner) checkPauseImage() {
	image := p.get(sandboxImage)
	host, _, _ := strings.Cut(image.Text, "/")
	switch {
	case node.IsUnknown(image.Text):
	case image.Text == "" || strings.ContainsAny(image.Text, " \t\r\n") || strings.Contains(image.Text, "://"):
		p.findings.Errorf(image.At, "the pause image %q is not an image's name such as %s", image.Text, publicPauseImage)
	case strings.Contains(host, ".dkr.ecr") && p.tableOf(registryPath, 1).Get("configs", host) == nil:
		p.findings.Warnf(image.At, "containerd pulls the pause image without kubelet's ECR credentials, so %s must be on the node already; pull it in a script, or leave the default", image.Text)
	}
}
