package host

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
)

var unitSuffixes = []string{".service", ".socket", ".timer", ".path", ".mount", ".automount", ".swap", ".target", ".slice"}

func (r *Result) planUnits(units []node.Unit, f *finding.List) {
	index := map[string]int{}
	for _, unit := range units {
		if !isWord(unit.Name, `_.@:-\`) || !slices.Contains(unitSuffixes, path.Ext(unit.Name)) {
			f.Errorf(unit.At, "%q is not a unit's name, such as warm-cache.service", unit.Name)
		} else if i, again := index[unit.Name]; again {
			r.Units[i] = unit
		} else {
			index[unit.Name] = len(r.Units)
			r.Units = append(r.Units, unit)
		}
	}
	for _, unit := range r.Units {
		if unit.Content.Set && !unit.Disabled {
			// Only root reads it, as it may hold a secret.
			r.Files = append(r.Files, node.File{Path: path.Join(UnitDir, unit.Name), Mode: 0o600, Content: unit.Content.Value, Service: unit.Name, UserText: true})
		}
	}
}

func (r *Result) planUserFiles(files []node.UserFile, image node.Image, f *finding.List) {
	index := map[string]int{}
	for _, in := range files {
		file, ok := userFile(in, f)
		if !ok {
			continue
		}
		file.ByCloudInit = in.SeenByCloudInit && image.CloudInit
		i, again := index[file.Path]
		switch {
		case !again:
			index[file.Path] = len(r.UserFiles)
			r.UserFiles = append(r.UserFiles, file)
		case in.Append:
			r.UserFiles[i].Content += file.Content
		default:
			r.UserFiles[i] = file
		}
	}
}

func userFile(in node.UserFile, f *finding.List) (node.File, bool) {
	file := node.File{Path: path.Clean(in.Path), Content: in.Content.Value, Owner: in.Owner, Policy: node.KeepEdits, UserText: true, At: in.Content.At}
	switch {
	case in.Append:
		file.Policy = node.AppendOnce
	case in.FromCloudConfig:
		file.Policy = node.Once
	}
	bits, err := strconv.ParseUint(strings.TrimPrefix(cmp.Or(in.Mode, "0644"), "0o"), 8, 12)
	file.Mode = node.ModeOf(uint32(bits))
	switch {
	case !path.IsAbs(file.Path) || strings.HasSuffix(in.Path, "/") || !isOneLine(in.Path):
		f.Errorf(in.At, "file path %q must be absolute and name a file", in.Path)
	case err != nil:
		f.Errorf(in.At, "file %s: mode %q is not octal permissions such as 0644", in.Path, in.Mode)
	case in.Owner != "" && !isWord(in.Owner, "_.:$@-"):
		f.Errorf(in.At, "file %s: owner %q is not user or user:group", in.Path, in.Owner)
	default:
		return file, true
	}
	return file, false
}
