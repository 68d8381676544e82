package bootstrapsh

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// DisksUsage is the text of setup-local-disks --help.
const DisksUsage = `usage: setup-local-disks [options] raid0|raid10|mount|none

Sets up the NVMe instance-store disks. With raid0 and raid10, the folders of
kubelet, containerd, SOCI and the pod logs move onto the array.

  -d, --dir FOLDER       where to mount them; /mnt/k8s-disks by default
  --no-bind-kubelet      leave /var/lib/kubelet where it is
  --no-bind-containerd   leave /var/lib/containerd where it is
  --no-bind-pods-logs    leave /var/log/pods where it is
  --no-bind-soci         leave /var/lib/soci-snapshotter-grpc where it is
  --no-bind-mounts       leave all four where they are
`

var strategies = []string{node.StrategyRAID0, node.StrategyRAID10, node.StrategyMount, node.StrategyNone}

func unbindOptions() map[string][]string {
	return map[string][]string{
		"--no-bind-kubelet":    {node.KubeletDir},
		"--no-bind-containerd": {node.ContainerdDir},
		"--no-bind-pods-logs":  {node.PodLogsDir},
		"--no-bind-soci":       {node.SOCIDir},
		"--no-bind-mounts":     {node.KubeletDir, node.ContainerdDir, node.PodLogsDir, node.SOCIDir},
	}
}

// ReadDisks returns what a call of setup-local-disks asks for.
func ReadDisks(args []string, at finding.Pos, f *finding.List) node.Spec {
	return readDisks(wordsAt(args, at), at, f)
}

func readDisks(words []word, at finding.Pos, f *finding.List) node.Spec {
	var disks node.Disks
	var strategy node.Text
	unbind := unbindOptions()
	for i := 0; i < len(words); i++ {
		w := stray{word: words[i]}
		switch {
		case unbind[w.text] != nil:
			disks.Unbound = tree.Of(lo.Union(disks.Unbound.Value, unbind[w.text]), w.at)
		case w.text == "--dir" || w.text == "-d":
			if i+1 == len(words) || words[i+1].text == "" || strings.HasPrefix(words[i+1].text, "-") {
				f.Errorf(w.at, "setup-local-disks: %s has no value; name a folder, or remove the option", w.text)
				continue
			}
			i++
			disks.MountPath = tree.Of(words[i].text, words[i].at)
		case w.text == "":
		case !strategy.Set && !w.isFlag() && w.bare() != "":
			strategy = tree.Of(w.bare(), w.at)
		case !node.IsUnknown(w.text):
			f.Warnf(w.at, "setup-local-disks ignores %s: %s", w.name(), w.disksCause())
		}
	}
	if !strategy.Set {
		f.Errorf(at, "setup-local-disks is given no strategy; pass %s", strings.Join(strategies, " or "))
	}
	disks.Strategy = choose("setup-local-disks: the strategy", strategy, strategies, f)
	return node.Spec{Disks: disks}
}

func (s stray) disksCause() string {
	if cause := s.typingCause(); cause != "" {
		return cause
	}
	switch {
	case strings.HasPrefix(s.text, "--dir="):
		return noEquals
	case !s.isFlag():
		return "it takes one strategy; remove the word"
	}
	known := append(slices.Collect(maps.Keys(unbindOptions())), "--dir")
	if hint := finding.DidYouMean(s.text, known); hint != "" {
		return "it has no such option" + hint
	}
	return "it has no such option; --help lists them"
}
