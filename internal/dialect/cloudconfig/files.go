package cloudconfig

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeagent/nodeagent/internal/mimeparts"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// A fileEntry is an item of write_files.
type fileEntry struct {
	Path        string      `json:"path"`
	Content     node.Text   `json:"content"`
	Encoding    string      `json:"encoding" enum:"text/plain,b64,base64,gz,gzip,gz+b64,gz+base64,gzip+b64,gzip+base64"`
	Permissions *tree.Value `json:"permissions"`
	Owner       string      `json:"owner"`
	Append      bool        `json:"append"`
	Defer       bool        `json:"defer"`
	Source      *tree.Value `json:"source"`
}

func (r *reader) files(list *tree.Value, seen bool) {
	if !list.Is(tree.List) {
		r.findings.Errorf(list.KeyAt, "write_files: want a list, not %s; start each file with \"- path:\"", list.Kind)
	}
	var deferred []node.UserFile
	for _, item := range list.Items {
		switch file, ok := r.file(item, seen); {
		case ok && file.Deferred:
			deferred = append(deferred, file)
		case ok:
			r.spec.Host.Files = append(r.spec.Host.Files, file)
		}
	}
	r.spec.Host.Files = append(r.spec.Host.Files, deferred...)
}

func (r *reader) file(item *tree.Value, seen bool) (node.UserFile, bool) {
	entry := tree.Decode[fileEntry](item, "write_files[]", r.findings)
	switch {
	case !item.Is(tree.Map):
		return node.UserFile{}, false
	case entry.Path == "":
		r.findings.Errorf(item.At, "write_files: this entry has no path; add one, or take the \"- \" off a line that belongs to the entry above")
		return node.UserFile{}, false
	case !isEmpty(entry.Source):
		r.downloadWork(entry, item, seen)
		return node.UserFile{}, false
	}
	file := node.UserFile{
		Path: path.Join("/", entry.Path), Owner: strings.TrimSpace(entry.Owner), Append: entry.Append, At: item.At,
		FromCloudConfig: true, SeenByCloudInit: seen, Deferred: entry.Defer,
	}
	file.Mode = r.mode(file.Path, entry.Permissions)
	content, err := r.unpack(entry.Content.Value, entry.Encoding)
	if err != nil {
		r.findings.Errorf(entry.Content.At, "write_files: %s: %v", file.Path, err)
		return file, false
	}
	if file.Content = tree.Of(content, entry.Content.At); !entry.Content.Set {
		file.Content.At = item.At
	}
	return file, true
}

func (r *reader) unpack(content, encoding string) (string, error) {
	var err error
	if strings.HasSuffix(encoding, "64") {
		if content, err = mimeparts.DecodeBase64(content); err != nil {
			return "", fmt.Errorf("the content is not valid base64; encode it again, or remove encoding: %s", encoding)
		}
	}
	if !strings.HasPrefix(encoding, "gz") {
		return content, nil
	}
	content, err = mimeparts.Gunzip(content, r.budget)
	r.budget -= len(content)
	switch {
	case errors.Is(err, mimeparts.ErrTooLarge):
		r.budget = 0
		return "", errors.New("the files are too large once unpacked: the limit is 16 MiB; have a script download large content")
	case err != nil:
		return "", fmt.Errorf("the content is not valid gzip (%w); encode it again, with encoding: gz+b64 for gzip in base64", err)
	}
	return content, nil
}

// mode reads permissions as cloud-init does: text is octal, and a number is what YAML makes of it.
func (r *reader) mode(file string, permissions *tree.Value) string {
	const everyBit = 0o7777
	if isEmpty(permissions) {
		return "0644"
	}
	typed := strings.TrimSpace(permissions.AsText())
	mode, err := strconv.ParseUint(strings.TrimPrefix(typed, "0o"), 8, 32)
	meantAsOctal := err == nil && typed[0] != '0' && mode <= everyBit
	if permissions.Is(tree.Int) {
		mode, err = strconv.ParseUint(permissions.Text, 10, 32)
		// Generators write 0644 as 420, so only a decimal that makes an odd mode is a slip.
		if meantAsOctal && (mode > 0o777 || slices.Contains([]uint64{400, 440, 444, 500}, mode)) {
			r.findings.Warnf(permissions.At, "write_files: %s: permissions %s is a decimal number, which means mode %04o; write '0%[2]s'", file, typed, mode)
		}
	}
	if err != nil || mode > everyBit {
		r.findings.Errorf(permissions.At, "write_files: %s: permissions must be an octal mode such as '0644'", file)
		return "0644"
	}
	return fmt.Sprintf("%04o", mode)
}
